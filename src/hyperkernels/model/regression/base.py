"""What every fitted regression offers, whatever its likelihood."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.model.expansion import Predictor
from hyperkernels.model.groups import KnownGroups
from hyperkernels.model.held_out import HeldOut
from hyperkernels.model.recall import ListedTargets
from hyperkernels.model.regression.transform import TargetTransform
from hyperkernels.model.unknowns import Unknowns
from hyperkernels.model.variance import Variance
from hyperkernels.runtime.arrays import Matrix, Vector


class Latent(NamedTuple):
    """The latent function at m rows; each array has shape (m, q).

    gaps: the variance that their gaps add to the `values`.
    unfamiliar: that, and what the Gaussian process adds for new levels and numbers out of range.
    means: those of the targets.
    """

    values: Matrix
    gaps: Matrix
    unfamiliar: Matrix
    means: Matrix


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedRegression(ABC):
    """`latent` predicts the q targets on the scale of their `transforms`.

    `optimism` was learned with the kernel, and `cross_fitted` says whether each held-out answer
    came from a kernel of its own fold. Embeddings have the `embedding_share` of `latent`.
    `Predictive` applies the methods to new rows, and leaves the rows of `known` groups to their
    own fit. It also gives the rows that are `listed` their targets.
    """

    kernel: LearnedKernel
    transforms: tuple[TargetTransform, ...]
    latent: Predictor
    leave_one_out: HeldOut
    unknowns: Unknowns
    optimism: float
    cross_fitted: bool
    embedding_share: float
    known: KnownGroups["FittedRegression"] | None = None
    listed: ListedTargets | None = None

    @property
    @abstractmethod
    def variance(self) -> Variance:
        """That of the latent function."""

    @property
    @abstractmethod
    def noise(self) -> float:
        """The parameter of the likelihood that was learned with the kernel."""

    @property
    @abstractmethod
    def typical_noise(self) -> float:
        """The variance that a typical observation adds to the latent function."""

    @abstractmethod
    def latent_at(self, rows: Rows) -> Latent: ...

    @abstractmethod
    def quantiles_of(self, rows: Rows, latent: Latent, levels: Vector) -> Iterator[Matrix]:
        """Some rows at a time, each part of shape (rows, q, levels)."""

    @abstractmethod
    def deviations_of(self, rows: Rows, latent: Latent) -> Matrix:
        """Those of new observations about the means; shape (m, q)."""

    def noises_at(self, rows: Rows, latent: Latent) -> Vector:
        """As `typical_noise`, for each of these rows."""
        return np.full(len(rows), self.typical_noise)

    @property
    def least_variance(self) -> float:
        """Of the latent function and the noise together."""
        return 0.0

    def draws_follow_quantiles(self, *, noise: bool) -> bool:
        """Otherwise the quantiles are first moved to the mean and the deviation of the draws."""
        return noise

    def rounded(self, draws: Matrix) -> Matrix:
        """The nearest values that an observation can have."""
        return draws

    def imputed(self, function: Predictor, rows: Rows) -> tuple[Matrix, Matrix]:
        """The mean of `function` over the values that a row's gaps may hide, and its variance."""
        values = function(rows)
        gaps = np.zeros_like(values)
        for at, found in self.unknowns.imputed(function, rows):
            values[at], gaps[at] = found.mean(axis=1), found.var(axis=1)
        return values, gaps

    def variances_beyond(self, rows: Rows) -> Vector:
        """What the latent function gains past the training range, where its features stop."""
        if rows.excess is None:
            return np.zeros(len(rows))
        return self.unknowns.rank_variances(rows, self.kernel) + self.unknowns.trend_variances(rows)
