"""Warnings about suspicious data. Each concern gives one, which names all the columns at once."""

import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace

from hyperkernels.runtime.errors import InputWarning

_COLUMNS_NAMED = 50


@dataclass(frozen=True)
class _Example:
    """The first of `count` cells of a column that share a concern."""

    row: int | None
    value: object
    count: int

    def __str__(self) -> str:
        cell = "" if self.value is None else f"{self.value!r:.60}"
        place = "" if self.row is None else f"row {self.row}"
        others = f" and {self.count - 1:,} more" if self.count > 1 else ""
        return " in ".join(filter(None, [cell, place])) + others


_gathered: ContextVar[dict[str, dict[object, _Example]] | None] = ContextVar(
    "remarks", default=None
)
_lock = threading.Lock()


def remark(
    concern: str, column: object, *, row: int | None = None, value: object = None, count: int = 1
) -> None:
    """Note `count` cells of a column, by their first. `concern` has {} where the columns go."""
    gathered = _gathered.get()
    if gathered is None:
        with gathering_remarks():
            return remark(concern, column, row=row, value=value, count=count)
    with _lock:
        examples = gathered.setdefault(concern, {})
        first = examples.get(column, _Example(row, value, 0))
        examples[column] = replace(first, count=first.count + count)
    return None


@contextmanager
def gathering_remarks() -> Iterator[None]:
    """Hold remarks back, and warn once for each concern at the end of the outermost scope."""
    if _gathered.get() is not None:
        yield
        return
    gathered: dict[str, dict[object, _Example]] = {}
    token = _gathered.set(gathered)
    try:
        yield
    finally:
        _gathered.reset(token)
    for concern, examples in gathered.items():
        named = [
            f"{column!r:.60} ({each})".removesuffix(" ()") for column, each in examples.items()
        ]
        more = len(named) - _COLUMNS_NAMED
        listed = ", ".join(named[:_COLUMNS_NAMED]) + (f" and {more:,} more" if more > 0 else "")
        warn(concern.replace("{}", listed))


def warn(message: str) -> None:
    """Issue an `InputWarning` at the caller's own line, however deep in the library it arose."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(
        ("hyperkernels.", "contextlib")
    ):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, InputWarning, stacklevel=level)
