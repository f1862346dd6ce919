"""A fitted regression: from a latent function to the means and quantiles of the targets."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np
from scipy.special import ndtr, ndtri, softmax

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.model.expansion import Predictor
from hyperkernels.model.groups import KnownGroups
from hyperkernels.model.held_out import HeldOut
from hyperkernels.model.regression.extremes import Extremes
from hyperkernels.model.regression.mean_curve import MeanCurve
from hyperkernels.model.regression.tilting import SCORES, tilted_quantiles
from hyperkernels.model.regression.transform import TargetTransform
from hyperkernels.model.regression.uncertainty import Uncertainty
from hyperkernels.model.unknowns import Unknowns
from hyperkernels.model.variance import NOISE_FLOOR
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.threads import slices
from hyperkernels.storage.registry import storable

_VALUES_AT_ONCE = 2**15
_LEVELS = ndtr(SCORES)
_MASS_ROOTS = np.sqrt(softmax(-(SCORES**2) / 2))

QuantileFunction = Callable[[slice, Vector], Matrix]
"""From some of the rows and some levels to quantiles, of shape (rows, q, levels)."""


class Latent(NamedTuple):
    """The latent function at m rows; each array has shape (m, q).

    unknown: the variance that their gaps and their numbers out of range add to the `values`.
    unfamiliar: that, and what the Gaussian process adds for such rows and for new levels.
    """

    values: Matrix
    unknown: Matrix
    unfamiliar: Matrix


@storable("Regression")
@dataclass(frozen=True, eq=False)
class Regression:
    """`latent` predicts the q transformed targets, and misses them by `residual_sizes` on average.

    `curves` calibrate the means. They include the `extremes` of each target, if the table had any.
    `tempering` and `optimism` were learned with the kernel, and `cross_fitted` says whether each
    held-out answer came from a kernel of its own fold. Embeddings have the `embedding_share` of
    `latent`. `Predictive` applies the methods to new
    rows, and leaves the rows of `known` groups to their own fit.
    """

    kernel: LearnedKernel
    transforms: tuple[TargetTransform, ...]
    latent: Predictor
    residual_sizes: Vector
    uncertainty: Uncertainty
    leave_one_out: HeldOut
    curves: tuple[MeanCurve, ...]
    unknowns: Unknowns
    tempering: float
    optimism: float
    cross_fitted: bool
    embedding_share: float
    known: KnownGroups["Regression"] | None = None
    extremes: tuple[Extremes, ...] = ()

    @property
    def noise(self) -> float:
        """The σ² that was learned with the kernel."""
        return self.uncertainty.noise - NOISE_FLOOR

    def local_kernel(self) -> tuple[LearnedKernel, float] | None:
        """The kernel and the noise of the residuals' local scale, if a later fit can keep them."""
        return cast(LearnedKernel, self.uncertainty.local.kernel), self.uncertainty.local_noise

    def latent_at(self, rows: Rows) -> Latent:
        values, unknowns = self.latent(rows), self.unknowns
        unknown = np.zeros_like(values)
        if rows.excess is not None:
            for at, found in unknowns.imputed(self.latent, rows):
                values[at], unknown[at] = found.mean(axis=1), found.var(axis=1)
            unknown += unknowns.trend_variances(rows)[:, None]
            unknown += unknowns.rank_variances(rows, self.kernel)[:, None]
        # The variance costs far more than the values, and only a curved transform's mean needs it.
        is_linear = all(each.is_linear for each in self.transforms)
        if is_linear or not (strangeness := unknowns.strangeness(rows)).any():
            return Latent(values, unknown, unknown)
        strange, unfamiliar = np.flatnonzero(strangeness), unknown.copy()
        excess = self.uncertainty.excess_variances(rows[strange])
        unfamiliar[strange] += (strangeness[strange] * excess)[:, None]
        return Latent(values, unknown, unfamiliar)

    def means_of(self, values: Matrix, unfamiliar: Matrix | float = 0.0) -> Matrix:
        """From the latent `values`, and any further variance of theirs; shape (m, q)."""
        sizes = np.sqrt(self.residual_sizes**2 + unfamiliar)
        return calibrated_means(values, self.transforms, sizes, self.curves)

    def quantile_function(self, rows: Rows, latent: Latent) -> QuantileFunction:
        values = confined(latent.values, self.transforms)
        near, far = self.uncertainty.variances(rows, values)
        far, means = far + latent.unknown, self.means_of(latent.values, latent.unfamiliar)
        for j, extremes in enumerate(self.extremes):
            means[:, j] = extremes.removed_from(means[:, j])

        def quantiles(at: slice, levels: Vector) -> Matrix:
            table = self.untilted_quantiles(values[at], near[at], far[at], _LEVELS)
            found = np.empty((*table.shape[:2], len(levels)))
            for j, transform in enumerate(self.transforms):
                tilted = tilted_quantiles(table[:, j], means[at, j], ndtri(levels))
                found[:, j] = tilted.clip(transform.low, transform.high)
            return found

        return quantiles

    def untilted_quantiles(
        self, values: Matrix, near: Matrix, far: Matrix, levels: Vector
    ) -> Matrix:
        """Those of the ordinary targets, from the residuals alone; shape (m, q, levels)."""
        offsets = self.uncertainty.offsets(values, near, far, levels)
        parts = zip(self.transforms, values.T, offsets.transpose(2, 0, 1), strict=True)
        return np.stack([transform.shifted(t, offset).T for transform, t, offset in parts], axis=1)

    def quantiles_of(self, rows: Rows, latent: Latent, levels: Vector) -> Iterator[Matrix]:
        """Some rows at a time, each part of shape (rows, q, levels)."""
        quantiles = self.quantile_function(rows, latent)
        width = len(self.transforms) * max(len(levels), len(SCORES))
        for at in slices(max(len(rows), 1), _VALUES_AT_ONCE // width + 1):
            found = quantiles(at, levels)
            for j, extremes in enumerate(self.extremes):
                found[:, j] = found[:, j].clip(*extremes.limits(levels))
            yield found

    def deviations_of(self, rows: Rows, latent: Latent) -> Matrix:
        """The root mean square distance of the quantiles from the means; shape (m, q)."""
        means, first = self.means_of(latent.values, latent.unfamiliar), 0
        deviations = np.empty_like(means)
        for quantiles in self.quantiles_of(rows, latent, _LEVELS):
            at = slice(first, first := first + len(quantiles))
            deviations[at] = np.hypot.reduce(_MASS_ROOTS * (quantiles - means[at, :, None]), axis=2)
        return deviations


def calibrated_means(
    latent: Matrix,
    transforms: Sequence[TargetTransform],
    sizes: Matrix,
    curves: Sequence[MeanCurve],
) -> Matrix:
    """The means if the residuals were Gaussian with these `sizes`, passed through the `curves`."""
    parts = zip(transforms, latent.T, sizes.T, curves, strict=True)
    return np.column_stack([curve(transform.mean(t, size)) for transform, t, size, curve in parts])


def confined(latent: Matrix, transforms: Sequence[TargetTransform]) -> Matrix:
    """The nearest latent values whose targets lie within their bounds."""
    parts = zip(transforms, latent.T, strict=True)
    return np.column_stack([transform.confined(t) for transform, t in parts])
