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

_MOST_TAKEN = 0.4  # of a row's cells
_CONTINUOUS = 20  # a number with more values moves part of the way, and any other is replaced
# So many rows get an empty cell or a new level, and as many a number beyond the training range,
# since the teacher answers those with more doubt.
_ODD_SHARE = 0.01
_FARTHEST = 2.0  # ranges beyond


class Blender:
    """Draws blends of the `seeds`."""

    def __init__(self, seeds: Cells, slots: Slots) -> None:
        self._seeds, self._slots = seeds, slots
        self._is_continuous = np.array([_n_knots(each) > _CONTINUOUS for each in slots.encoders])
        self._ends = np.fmin.reduce(seeds.values, axis=1), np.fmax.reduce(seeds.values, axis=1)

    def blends(self, count: int, random: np.random.Generator) -> Cells:
        firsts, seconds = random.integers(len(self._seeds), size=(2, count))
        own, other = self._seeds[firsts], self._seeds[seconds]
        shares = random.uniform(0, _MOST_TAKEN, count)
        taken = random.random(own.values.shape) < shares
        moved = own.values + random.random(taken.shape) * (other.values - own.values)
        can_move = self._is_continuous.astype(bool)[:, None] & ~np.isnan(moved)
        values = np.where(taken, np.where(can_move, moved, other.values), own.values)
        pairs = zip(own.texts, other.texts, strict=True)
        return Cells(values, tuple(_blended_texts(*pair, shares, random) for pair in pairs))

    def with_oddities(self, cells: Cells, random: np.random.Generator) -> Cells:
        """With a gap, a new level or a far number in a few of the rows."""
        values = cells.values.copy()
        if len(values):
            self._empty(values, random)
            self._push_out(values, random)
        return Cells(values, cells.texts)

    def _empty(self, values: Matrix, random: np.random.Generator) -> None:
        owners, is_code = self._slots.owners, self._slots.is_code
        rows = np.flatnonzero(random.random(values.shape[1]) < _ODD_SHARE)
        emptied = owners[:, None] == random.choice(owners, len(rows))
        blanks = np.where(is_code, UNSEEN_LEVEL, np.nan)[:, None]
        values[:, rows] = np.where(emptied, blanks, values[:, rows])

    def _push_out(self, values: Matrix, random: np.random.Generator) -> None:
        rows = np.flatnonzero(random.random(values.shape[1]) < _ODD_SHARE)
        slots = random.integers(len(values), size=len(rows))
        rows, slots = rows[~self._slots.is_code[slots]], slots[~self._slots.is_code[slots]]
        least, most = (each[slots] for each in self._ends)
        steps = random.uniform(-_FARTHEST, _FARTHEST, len(rows))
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
