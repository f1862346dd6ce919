"""Rows that take some of their input columns from one row, and the rest from another."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperkernels.data.rows import Layout, Rows
from hyperkernels.runtime.arrays import Indices, Mask
from hyperkernels.runtime.threads import slices

_VALUES_AT_ONCE = 2**19
# About what a thread holds while it makes a chunk of hybrids and has it answered.
CHUNK_BYTES = 8 * 8 * _VALUES_AT_ONCE


def hybrids(rows: Rows, layout: Layout, first: Indices, second: Indices, taken: Mask) -> Rows:
    """Row i is `rows[first[i]]` in the used columns where `taken[i]`, else `rows[second[i]]`."""
    used = np.unique(layout.owners)
    sources = np.where(taken, first[:, None], second[:, None])

    def view(values: NDArray[Any], owners: Indices) -> NDArray[Any]:
        return np.take_along_axis(values, sources.take(np.searchsorted(used, owners), 1), 0)

    of_texts = zip(rows.texts, np.searchsorted(used, layout.texts), strict=True)
    return Rows(
        view(rows.numbers, layout.numbers),
        view(rows.ranks, layout.ranks),
        view(rows.codes, layout.codes),
        tuple(text[sources[:, k]] for text, k in of_texts),
        None if rows.excess is None else view(rows.excess, layout.numbers),
    )


def hybrid_width(rows: Rows, n_outputs: int) -> int:
    """How many values a hybrid of such rows takes with its answer. A text takes many."""
    return int(rows.row_bytes / 8) + n_outputs


def chunks(count: int, width: int) -> Iterator[Indices]:
    """The numbers up to `count`, as many at a time as there is room for, at `width` values each."""
    for chunk in slices(count, _VALUES_AT_ONCE // width + 1):
        yield np.arange(chunk.start, chunk.stop)
