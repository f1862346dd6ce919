"""Which rows judge a fit, and what the fit may know when it answers for them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hyperkernels.data.sample import Observations, Sample
from hyperkernels.runtime.arrays import Indices, Matrix, Vector

N_FOLDS = 5


def group_folds(sample: Sample) -> Indices | None:
    """Each row's fold, which its group alone decides; None if the sample has no groups."""
    return None if sample.groups is None else sample.groups % N_FOLDS


def leave_one_out_factors(complements: Vector, copies: Vector) -> Vector:
    """How much of its residual a row's fitted value loses when one of its copies is left out.

    `complements` are 1 − h, for the leverages h of a weighted least-squares fit. The factor is
    h / (copies − h). Applied to the last Newton step, this is approximate leave-one-out.
    """
    return (1 - complements) / (copies - 1 + complements)


@dataclass(frozen=True, eq=False)
class Holdout:
    """The validation `rows` of a sample, ascending.

    Without `folds`, each is answered with one of its copies left out. Otherwise every row of the
    sample has a fold, or −1, and a row is answered by a fit without its fold. That leaves out all
    copies if the folds are `of_groups`, and else one.
    """

    rows: Indices
    folds: Indices | None = None
    of_groups: bool = True

    @classmethod
    def of(cls, sample: Sample, rows: Indices | None = None) -> Self:
        """By groups, if the sample has them. None stands for all rows."""
        return cls(np.arange(len(sample)) if rows is None else rows, group_folds(sample))

    @classmethod
    def last(cls, sample: Sample, count: int) -> Self:
        """An exact fit leaves out its last rows most cheaply."""
        return cls.of(sample, np.arange(max(len(sample) - count, 0), len(sample)))

    def in_folds(self, count: int, n_rows: int) -> Self:
        """For a solver that has no leverages: unless they are by groups, the rows in folds."""
        if self.folds is not None:
            return self
        folds = np.full(n_rows, -1)
        folds[self.rows] = np.arange(len(self.rows)) % count
        return type(self)(self.rows, folds, of_groups=False)

    def among(self, members: Indices) -> tuple[Self, Indices]:
        """For the ascending `members` as a sample; and the places of its rows in `self.rows`."""
        places = np.searchsorted(self.rows, members)
        inside = np.append(self.rows, -1)[places] == members
        folds = None if self.folds is None else self.folds[members]
        return type(self)(np.flatnonzero(inside), folds, self.of_groups), places[inside]

    def without(self, fold: int, observed: Observations) -> Observations:
        """With the weight of this fold taken out."""
        left = 0.0 if self.of_groups else 1 - 1 / observed.copies
        return replace(observed, weights=observed.weights * np.where(self.folds == fold, left, 1))

    def scores(
        self,
        leave_one_out: Callable[[], Matrix],
        without_fold: Callable[[int, Indices], Matrix],
        n_outputs: int,
    ) -> Matrix:
        """The held-out answers for the `rows`. `without_fold` is given a fold and its rows."""
        if self.folds is None and len(self.rows):
            return leave_one_out()
        scores = np.empty((len(self.rows), n_outputs))
        own = self.rows if self.folds is None else self.folds[self.rows]
        for fold in np.unique(own).tolist():
            scores[own == fold] = without_fold(fold, self.rows[own == fold])
        return scores
