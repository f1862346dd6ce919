"""A least-recently-used cache whose size is given in bytes."""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

Prepared = TypeVar("Prepared")

_DEFAULT_BYTES = 2**26


def bounded_cache(
    prepare: Callable[[int], Prepared], bytes_each: float, limit: int = _DEFAULT_BYTES
) -> Callable[[int], Prepared]:
    """`prepare`, caching as many of its latest results as fit in `limit` bytes, and at least one.

    Threads may share it. If `prepare` is a method of the object that holds the cache, the two form
    a reference cycle and are freed only by the garbage collector.
    """
    return lru_cache(max(int(limit / max(bytes_each, 1)), 1))(prepare)
