"""What a new row can hold that no held-out row did: a gap, a new level, or a number out of range.

Calibration says nothing of such rows, so their answers are widened here.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hyperkernels.data.rows import UNSEEN_LEVEL, Layout, Rows
from hyperkernels.encoding.columns.numbers import MAX_DEVIATIONS
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.model.expansion import Predictor
from hyperkernels.runtime.arrays import Indices, Mask, Matrix, Vector
from hyperkernels.runtime.threads import slices
from hyperkernels.storage.registry import storable

_STAND_INS = 16
_MEASURED_ROWS = 2000
_VALUES_AT_ONCE = 2**20
# The outermost training rows lie about this many ranges beyond the others when they are held out.
_USUAL_EXCESS = 0.5
# A row counts as wholly strange once it lies this many ranges outside the training rows.
_MARGIN = 0.1


@storable("Unknowns")
@dataclass(frozen=True, eq=False)
class Unknowns:
    """stand_ins: rows whose values fill a gap in turn, as in multiple imputation.
    variables: the variable of each number, rank and code.
    closed: the codes that are filled too if their level is new.
    shares: for each number, its column's share of the kernel.
    ranges: for each number, its range in the training rows.
    unclipped: for each number, over how many ranges below and above the data its score goes on.
    The rest are the constants of the same names, as they were at fit.
    """

    stand_ins: Rows
    variables: Indices
    closed: Mask
    shares: Vector
    ranges: Vector
    unclipped: Matrix
    usual_excess: float = _USUAL_EXCESS
    margin: float = _MARGIN

    @classmethod
    def of(cls, kernel: LearnedKernel, rows: Rows, weights: Vector, layout: Layout) -> Self:
        """From the training rows. A category is closed if no level has just one of them."""
        closed = np.array([1 not in np.unique_counts(each).counts for each in rows.codes.T], bool)
        closed &= ~np.isin(layout.codes, layout.texts) & (np.arange(len(closed)) != layout.group)
        ends = np.stack([-rows.numbers.min(axis=0), rows.numbers.max(axis=0)])
        unclipped = np.maximum(MAX_DEVIATIONS - ends, 0) / np.maximum(ends.sum(axis=0), 1e-12)
        rows, weights = rows[:_MEASURED_ROWS], weights[:_MEASURED_ROWS]
        shares = kernel.importances(rows, layout)[layout.numbers]
        return cls(
            _stand_ins(rows, weights), layout.variables, closed, shares, ends.sum(axis=0), unclipped
        )

    def without_levels(self) -> Self:
        """For a model whose own variance tells what a new level leaves unknown."""
        return replace(self, closed=np.zeros_like(self.closed))

    def imputed(self, function: Predictor, rows: Rows) -> Iterator[tuple[Indices, Matrix]]:
        """Some rows with gaps at a time, and their answers, of shape (rows, stand-ins, q)."""
        if rows.excess is None and not self.closed.any():
            return
        new = (rows.codes == UNSEEN_LEVEL) & self.closed
        empty = np.zeros(rows.numbers.shape, bool) if rows.excess is None else np.isnan(rows.excess)
        incomplete, count = np.flatnonzero(new.any(axis=1) | empty.any(axis=1)), len(self.stand_ins)
        cuts = np.cumsum(rows.widths[:2])
        for chunk in slices(len(incomplete), _VALUES_AT_ONCE // (count * sum(rows.widths) + 1) + 1):
            at = incomplete[chunk]
            lacking = np.zeros((len(at), self._places.max() + 1), bool)
            for gaps, places in (empty, self._places[: cuts[0]]), (new, self._places[cuts[1] :]):
                which, features = np.nonzero(gaps[at])
                lacking[which, places[features]] = True
            masks = np.hsplit(np.repeat(lacking[:, self._places], count, axis=0), cuts)
            own, fill = rows[np.repeat(at, count)], self.stand_ins[np.tile(range(count), len(at))]
            filled = Rows(
                np.where(masks[0], fill.numbers, own.numbers),
                np.where(masks[1], fill.ranks, own.ranks),
                np.where(masks[2], fill.codes, own.codes),
                own.texts,
            )
            yield at, function(filled).reshape(len(at), count, -1)

    def strangeness(self, rows: Rows) -> Vector:
        """1 for a row with a new level. It rises from 0 to 1 as a row leaves the data's range."""
        new = np.where((rows.codes <= UNSEEN_LEVEL).any(axis=1), 1.0, 0.0)
        if rows.excess is None:
            return new
        return np.minimum(new + ranges_beyond(rows).sum(axis=1) / self.margin, 1)

    def trend_variances(self, rows: Rows) -> Vector:
        """That of the columns' trends, if they went on from where the scores are clipped.

        It is in units of the target's variance, of which each column is taken to have its share.
        """
        followed = np.where(rows.numbers < 0, *self.unclipped)
        return np.maximum(ranges_beyond(rows) - followed, 0) ** 2 @ (self.shares * self.ranges**2)

    def odds_against(self, rows: Rows) -> Vector:
        """Against a classifier's answer. They are even one range away in its only column."""
        return np.maximum(ranges_beyond(rows) - self.usual_excess, 0) ** 2 @ self.shares

    def rank_variances(self, rows: Rows, kernel: LearnedKernel) -> Vector:
        """The variogram of `kernel` over the steps that ranks would take past their last value."""
        steps = np.zeros((len(rows), len(kernel.additive)))
        p, r = rows.widths[:2]
        steps[:, p : p + r] = ranges_beyond(rows)[:, self._numbers_of_ranks]
        return kernel.variogram(steps)

    @cached_property
    def _places(self) -> Indices:
        return np.unique(self.variables, return_inverse=True)[1]

    @cached_property
    def _numbers_of_ranks(self) -> Indices:
        """The first number of each rank's variable, which holds its excess."""
        p, r = self.stand_ins.widths[:2]
        order = np.argsort(self.variables[:p], kind="stable")
        return order[np.searchsorted(self.variables[order], self.variables[p : p + r])]


def ranges_beyond(rows: Rows) -> Matrix:
    """For each number, by how many ranges of the training rows it lies outside them."""
    return np.zeros(rows.numbers.shape) if rows.excess is None else np.nan_to_num(rows.excess)


def _stand_ins(rows: Rows, weights: Vector) -> Rows:
    """Evenly spaced quantiles of each feature, ordered as its values are in some actual rows.

    That keeps the features' correlations, and gives a better mean than those rows would.
    """
    shares, first = (np.arange(_STAND_INS) + 0.5) / _STAND_INS, np.arange(_STAND_INS) % len(rows)

    def spread(view: NDArray[Any]) -> NDArray[Any]:
        quantiles = np.quantile(view, shares, axis=0, weights=weights, method="inverted_cdf")
        places = np.argsort(np.argsort(view[first], axis=0, kind="stable"), axis=0)
        return np.take_along_axis(quantiles, places, 0)

    codes = np.empty((_STAND_INS, rows.widths[2]), np.int32)
    for own, column in zip(codes.T, rows.codes.T, strict=True):
        # Levels are ordered by their first rows, which owes nothing to their names.
        _, firsts, places = np.unique(column, return_index=True, return_inverse=True)
        own[:] = column[spread(firsts[places][:, None])[:, 0]]
    return Rows(spread(rows.numbers), spread(rows.ranks), codes)
