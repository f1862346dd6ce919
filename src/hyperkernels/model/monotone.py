"""A function that rises or falls with some columns by its construction."""

from dataclasses import dataclass, replace

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.model.expansion import Predictor
from hyperkernels.runtime.arrays import Indices, Mask, Matrix, Vector
from hyperkernels.storage.registry import storable


@storable("MonotoneTerms")
@dataclass(frozen=True, eq=False)
class MonotoneTerms:
    """A piecewise linear term for each of the numbers at `places`, all monotone.

    Each has its `knots`, and its `heights` there, of shape (knots, q).
    """

    places: Indices
    knots: tuple[Vector, ...]
    heights: tuple[Matrix, ...]

    def __call__(self, rows: Rows) -> Matrix:
        """Their sum; shape (m, q)."""
        total = np.zeros((len(rows), self.heights[0].shape[1]))
        for place, knots, heights in zip(self.places, self.knots, self.heights, strict=True):
            for column, own in zip(total.T, heights.T, strict=True):
                column += np.interp(rows.numbers[:, place], knots, own)
        return total


@storable("Pinning")
@dataclass(frozen=True, eq=False)
class Pinning:
    """Gives all rows the same `values` in the numbers and ranks that are `pinned`."""

    pinned: Mask
    values: Vector

    def __call__(self, rows: Rows) -> Rows:
        p = rows.widths[0]
        return replace(
            rows,
            numbers=np.where(self.pinned[:p], self.values[:p], rows.numbers),
            ranks=np.where(self.pinned[p:], self.values[p:], rows.ranks),
            excess=None if rows.excess is None else np.where(self.pinned[:p], 0.0, rows.excess),
        )


@storable("MonotoneSum")
@dataclass(frozen=True, eq=False)
class MonotoneSum:
    """The `terms` of the monotone columns, plus a `free` function that never sees them vary."""

    free: Predictor
    pinning: Pinning
    terms: MonotoneTerms

    def __call__(self, rows: Rows) -> Matrix:
        return self.free(self.pinning(rows)) + self.terms(rows)


def without_monotone_columns(function: Predictor, rows: Rows) -> Rows:
    """The rows from which to compute anything else that moves the answer of `function`."""
    return function.pinning(rows) if isinstance(function, MonotoneSum) else rows
