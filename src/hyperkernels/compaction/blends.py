"""Synthetic rows, on which a student learns its teacher's answers.

The given rows alone are too few, and the teacher's answers for its own training rows are close to
their targets. So each synthetic row takes some of its cells from a second row, as in MUNGE
(Buciluǎ et al., 2006).
"""

import numpy as np
from scipy import sparse

from hyperkernels.compaction.cells import Cells, Slots
from hyperkernels.compaction.texts import as_vectors
from hyperkernels.data.rows import UNSEEN_LEVEL
from hyperkernels.data.vectors import Vectors
from hyperkernels.encoding.columns.numbers import NumericEncoder
from hyperkernels.runtime.arrays import Matrix, Vector

# A row takes up to this share of its cells, or up to so many cells if that is more.
_MOST_SHARE, _MOST_CELLS = 0.4, 3
_CONTINUOUS = 20  # a number with more values moves part of the way, and any other is replaced
# So many rows get an empty cell or a new level, and as many a number beyond the training range,
# since the teacher answers those with more doubt.
_ODD_SHARE = 0.01
_FARTHEST = 2.0  # ranges beyond


class Blender:
    """Draws blends of the `seeds`."""

    def __init__(self, seeds: Cells, slots: Slots) -> None:
        self._seeds, self._slots = seeds, slots
        self._is_continuous = np.array([_n_knots(each) for each in slots.encoders]) > _CONTINUOUS
        self._most_share = max(_MOST_SHARE, _MOST_CELLS / max(len(seeds.values), _MOST_CELLS))
        self._ends = np.fmin.reduce(seeds.values, axis=1), np.fmax.reduce(seeds.values, axis=1)

    def blends(self, count: int, random: np.random.Generator) -> Cells:
        firsts, seconds = random.integers(len(self._seeds), size=(2, count))
        own, other = self._seeds[firsts], self._seeds[seconds]
        shares = random.uniform(0, self._most_share, count)
        taken = random.random(own.values.shape) < shares
        # Most steps are short or nearly whole, or the values would crowd into the middle.
        steps = np.sin(np.pi / 2 * random.random(taken.shape)) ** 2
        moved = own.values + steps * (other.values - own.values)
        can_move = self._is_continuous[:, None] & ~np.isnan(moved)
        values = np.where(taken, np.where(can_move, moved, other.values), own.values)
        pairs = zip(own.texts, other.texts, strict=True)
        return Cells(values, tuple(_blended_texts(*pair, shares, random) for pair in pairs))

    def with_oddities(self, cells: Cells, random: np.random.Generator) -> Cells:
        """With a gap or a new level in the first few rows, and a far number in the next few."""
        values, count = cells.values.copy(), int(_ODD_SHARE * len(cells))
        if len(values):
            self._empty(values[:, :count], random)
            self._push_out(values[:, count : 2 * count], random)
        return Cells(values, cells.texts)

    def _empty(self, values: Matrix, random: np.random.Generator) -> None:
        owners, is_code = self._slots.owners, self._slots.is_code
        emptied = owners[:, None] == random.choice(owners, values.shape[1])
        np.copyto(values, np.where(is_code, UNSEEN_LEVEL, np.nan)[:, None], where=emptied)

    def _push_out(self, values: Matrix, random: np.random.Generator) -> None:
        if not len(numeric := np.flatnonzero(~self._slots.is_code)):
            return
        rows = np.arange(values.shape[1])
        slots = random.choice(numeric, len(rows))
        least, most = (each[slots] for each in self._ends)
        steps = _FARTHEST * random.uniform(-1, 1, len(rows)) ** 3  # most lie just outside
        values[slots, rows] = np.where(steps < 0, least, most) + steps * (most - least)


def _n_knots(slot: object) -> int:
    return len(slot.ranks) if isinstance(slot, NumericEncoder) else 0


def _blended_texts(
    own: Vectors, other: Vectors, shares: Vector, random: np.random.Generator
) -> Vectors:
    """Each text loses about its share of its n-grams, and gains that share of the other's."""
    if own.is_blank:
        return own

    def thinned(vectors: Vectors, chances: Vector) -> sparse.csr_array:
        matrix = vectors.matrix()
        is_kept = random.random(matrix.nnz) < np.repeat(chances, np.diff(matrix.indptr))
        is_kept[matrix.indptr[:-1]] = True  # no vector may be empty
        matrix.data *= is_kept
        return matrix

    squares = (1 - shares) * own.norms + shares * other.norms
    return as_vectors(thinned(own, 1 - shares) + thinned(other, shares), squares)
