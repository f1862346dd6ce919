"""Keeping what is costly to prepare, in bounded memory."""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

Prepared = TypeVar("Prepared")

KEPT_BYTES = 2**26


def keeping(
    prepare: Callable[[int], Prepared], bytes_each: float, room: int = KEPT_BYTES
) -> Callable[[int], Prepared]:
    """`prepare`, which keeps its latest results as far as they fit in `room` bytes; at least one.

    Threads may share it. If `prepare` is a method of the object that holds the result, the two are
    freed only by the garbage collector.
    """
    return lru_cache(max(int(room / max(bytes_each, 1)), 1))(prepare)
