"""Warnings about suspicious data. Each concern gives one, which names all the columns at once."""

import re
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from hyperkernels.runtime.errors import InputWarning

COLUMNS_NAMED = 50


@dataclass
class Example:
    """The first of `count` cells of a column that share a concern."""

    row: int | None
    value: object
    count: int = 0
    beside: object = None

    def without_phrases(self) -> "Example":
        """A model keeps its warnings, so those must not quote what may be a private note."""
        is_phrase = isinstance(self.value, str) and re.search(r"\w\w\s", self.value)
        return replace(self, value=None, beside=None) if is_phrase else self

    def __str__(self) -> str:
        cell = "" if self.value is None else f"{self.value!r:.60}"
        place = "" if self.row is None else f"row {self.row}"
        beside = "" if self.beside is None else f", beside {self.beside!r:.60}"
        return " in ".join(filter(None, [cell, place])) + and_more(self.count - 1) + beside


Tally = TypeVar("Tally")


@dataclass
class _Gathered:
    concerns: dict[str, dict[object, Example]] = field(default_factory=dict)
    tallies: dict[object, Any] = field(default_factory=dict)


_gathered: ContextVar[_Gathered | None] = ContextVar("remarks", default=None)
_said: ContextVar[list[str] | None] = ContextVar("warnings", default=None)
_lock = threading.Lock()


def remark(
    concern: str,
    column: object,
    *,
    row: int | None = None,
    value: object = None,
    count: int = 1,
    beside: object = None,
) -> None:
    """Note `count` cells of a column, by their first. `concern` has {} where the columns go."""
    with gathering_remarks() as gathered, _lock:
        examples = gathered.concerns.setdefault(concern, {})
        examples.setdefault(column, Example(row, value, 0, beside)).count += count


@contextmanager
def tallying(key: object, start: Callable[[], Tally]) -> Iterator[Tally]:
    """The one tally for `key` in the outermost scope, at whose end it may `tell` its remarks."""
    with gathering_remarks() as gathered:
        yield gathered.tallies.setdefault(key, start())


@contextmanager
def gathering_remarks() -> Iterator[_Gathered]:
    """Hold remarks back, and warn once for each concern at the end of the outermost scope."""
    if (outer := _gathered.get()) is not None:
        yield outer
        return
    token = _gathered.set(gathered := _Gathered())
    try:
        yield gathered
        for tally in gathered.tallies.values():
            tally.tell()
    finally:
        _gathered.reset(token)
    for message, recorded in zip(
        _messages(gathered), _messages(gathered, recorded=True), strict=True
    ):
        warn(message, recorded)


@contextmanager
def recording_warnings() -> Iterator[list[str]]:
    """The warnings of this scope; at its end, also those that an outer scope still holds back."""
    token = _said.set(said := list[str]())
    try:
        yield said
    finally:
        _said.reset(token)
    if (outer := _gathered.get()) is not None:
        said.extend(_messages(outer, recorded=True))


def _messages(gathered: _Gathered, *, recorded: bool = False) -> Iterator[str]:
    for concern, examples in gathered.concerns.items():
        if recorded:
            examples = {column: each.without_phrases() for column, each in examples.items()}
        named = [
            f"{column!r:.100} ({each})".removesuffix(" ()") for column, each in examples.items()
        ]
        yield concern.replace("{}", first_few(named, COLUMNS_NAMED))


def shortest_number(number: Any) -> int | float:
    """For a message: with the fewest digits, also of a 32-bit float, and 3 for 3.0."""
    value = float(str(number))
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def and_more(count: int) -> str:
    """The end of a list of which `count` things go unnamed, if any do."""
    return f" and {count:,} more" if count > 0 else ""


def first_few(names: list[str], most: int = 8) -> str:
    """At most so many of the names, and how many more there are."""
    return ", ".join(names[:most]) + and_more(len(names) - most)


def warn(message: str, recorded: str | None = None) -> None:
    """Issue an `InputWarning` at the caller's own line, however deep in the library it arose."""
    if (said := _said.get()) is not None:
        said.append(recorded or message)
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(
        ("hyperkernels.", "contextlib")
    ):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, InputWarning, stacklevel=level)
