"""Inner products of the n-gram vectors of text columns, in compiled tiles."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hyperkernels.data.vectors import VALUE_BITS, Entries, Vectors
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.compiled import compiled

# A hash bucket that occurs in more than this share of the vectors is added faster as a dense row.
_DENSE_SHARE = 1 / 24
_LANES = 64  # a loop over a multiple of this has no slow remainder

Lists = tuple[NDArray[Any], ...]


@dataclass(frozen=True, eq=False)
class Index:
    """An inverted index of fixed rows. Their distinct vectors are numbered as they first occur.

    A bucket whose slot s is negative has the values `dense[-1 - s]`. Any other has `values` in the
    vectors `postings`, both from `starts[s]` to `starts[s + 1]`; slot 0 is empty.
    """

    codes: Indices
    scales: Vector
    lists: Lists  # slots, dense, starts, holders, values

    @classmethod
    def of(cls, y: Vectors) -> Self:
        codes, used = pd.factorize(y.codes)
        most = int(_DENSE_SHARE * len(used)) + 1
        return cls(
            codes, y.scales[y.codes], _inverted_index(used, y.starts, y.entries, most, VALUE_BITS)
        )

    def products(self, x: Vectors) -> Matrix:
        """The inner products of `x` with all the fixed rows; on one thread."""
        self.multiply(x, tile := np.empty((len(x), len(self.codes))))
        return tile

    def multiply(self, x: Vectors, tile: Matrix) -> None:
        """tile ← the inner products with as many of the fixed rows as it is wide; on one thread."""
        if tile.size:
            left = x.codes, x.starts, x.entries, x.scales
            right = self.codes[: tile.shape[1]].view(np.uintp), self.scales
            _multiply(tile, *left, *right, self.lists, VALUE_BITS)


class Indexes:
    """The `Index` of each of the `texts` that is `used`."""

    def __init__(self, texts: Sequence[Vectors], used: Indices) -> None:
        self._indexes = {int(c): Index.of(texts[c]) for c in used}

    def products(self, texts: Sequence[Vectors], shape: tuple[int, int]) -> Matrix:
        """The inner products of each used text, as a tile of this shape."""
        tiles = np.empty((len(self._indexes), *shape))
        for k, (c, index) in enumerate(self._indexes.items()):
            index.multiply(texts[c], tiles[k])
        return tiles


def mean_squared_distance(text: Vectors) -> float:
    """The squared distance of the vectors, averaged over all pairs of rows."""
    mean = np.full(len(text), 1 / len(text)) @ text.matrix()
    return max(2 * float(text.norms.mean() - mean @ mean), 0.0)


@compiled
def _inverted_index(
    used: Indices, firsts: Indices, entries: Entries, most: int, bits: int
) -> Lists:
    slots, total = np.zeros(1 << (32 - bits), np.int32), 0
    for k in used:
        total += firsts[k + 1] - firsts[k]
    seen, n_seen = np.empty(min(total, len(slots)) + 1, np.uint32), 0
    for k in used:
        for entry in entries[firsts[k] : firsts[k + 1]]:
            bucket = np.uint32(entry >> bits)
            seen[n_seen] = bucket
            n_seen += slots[bucket] == 0
            slots[bucket] += 1
    starts, n_dense, n_sparse, total = np.zeros(n_seen + 2, np.uint32), 0, 0, 0
    for bucket in seen[:n_seen]:
        if slots[bucket] > most:
            n_dense += 1
            slots[bucket] = -n_dense
        else:
            n_sparse += 1
            starts[n_sparse + 1] = total  # moves to the list's end as the list is filled
            total += slots[bucket]
            slots[bucket] = n_sparse
    dense = np.zeros((n_dense, _padded(len(used))), np.int16)
    postings, values = np.empty(total, np.uint32), np.empty(total, np.int16)
    for j, k in enumerate(used):
        for entry in entries[firsts[k] : firsts[k + 1]]:
            slot, value = slots[np.uint32(entry >> bits)], entry & ((1 << bits) - 1)
            if slot < 0:
                dense[-1 - slot, j] = value
            else:
                at = starts[slot + 1]
                postings[at], values[at], starts[slot + 1] = j, value, at + 1
    return slots, dense, starts, postings, values


@compiled
def _padded(count: int | np.intp) -> int:
    return int(count + -count % _LANES)


@compiled
def _multiply(
    tile: Matrix,
    rows: Indices,
    firsts: Indices,
    entries: Entries,
    row_scales: Vector,
    columns: NDArray[np.uintp],
    column_scales: Vector,
    lists: Lists,
    bits: int,
) -> None:
    slots, dense, starts, postings, values = lists
    sums, needed = np.empty(dense.shape[1], np.int32), _padded(np.intp(columns.max()) + 1)
    common, factors = np.zeros(len(dense) + 4, np.uint32), np.zeros(len(dense) + 4, np.int16)
    for i, k in enumerate(rows):
        sums[:] = 0
        n_common = 0
        for entry in entries[firsts[k] : firsts[k + 1]]:
            slot, value = slots[np.uint32(entry >> bits)], np.int16(entry & ((1 << bits) - 1))
            common[n_common], factors[n_common] = max(-1 - slot, 0), value
            n_common += slot < 0
            listed = np.uint32(max(slot, 0))
            for at in range(starts[listed], starts[listed + np.uint32(1)]):
                sums[postings[at]] += np.int32(value) * values[at]
        factors[n_common : n_common + 4] = 0
        for f in range(0, n_common, 4):  # four at a time, to load and store the sums less often
            # Numba widens a product by itself, but NumPy, under NUMBA_DISABLE_JIT, does not.
            x0, x1 = np.int32(factors[f]), np.int32(factors[f + 1])
            x2, x3 = np.int32(factors[f + 2]), np.int32(factors[f + 3])
            s0, s1, s2, s3 = common[f], common[f + 1], common[f + 2], common[f + 3]
            for j in range(needed):
                sums[j] += (
                    x0 * dense[s0, j] + x1 * dense[s1, j] + x2 * dense[s2, j] + x3 * dense[s3, j]
                )
        row, scale = tile[i], row_scales[k]
        for j in range(len(row)):
            row[j] = sums[columns[j]] * (scale * column_scales[j])
