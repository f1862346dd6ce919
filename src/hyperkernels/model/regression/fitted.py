"""A fitted regression: from a latent function to the means and quantiles of the targets."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
from scipy.special import ndtr, ndtri, softmax

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.model.expansion import Predictor
from hyperkernels.model.monotone import without_monotone_columns
from hyperkernels.model.regression.base import FittedRegression, Latent
from hyperkernels.model.regression.counts import RateCurve
from hyperkernels.model.regression.extremes import Extremes
from hyperkernels.model.regression.mean_curve import MeanCurve
from hyperkernels.model.regression.tilting import SCORES, tilted_quantiles
from hyperkernels.model.regression.transform import TargetTransform
from hyperkernels.model.regression.uncertainty import Uncertainty
from hyperkernels.model.variance import NOISE_FLOOR, Variance
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.threads import slices
from hyperkernels.storage.registry import storable

_VALUES_AT_ONCE = 2**15
_LEVELS = ndtr(SCORES)
_MASS_ROOTS = np.sqrt(softmax(-(SCORES**2) / 2))
# In the transformed target's variances. A row far from the data is taken to be no more uncertain
# than that on a curved scale, where variance raises the mean.
_MOST_EXCESS = 1

QuantileFunction = Callable[[slice, Vector], Matrix]
"""From some of the rows and some levels to quantiles, of shape (rows, q, levels)."""


@storable("CountShare")
@dataclass(frozen=True, eq=False)
class CountShare:
    """A Poisson machine's `share` of the mean. Its `curve` turns its `latent` value into one.

    The first three fields let a later fit go on from this one.
    """

    kernel: LearnedKernel
    dispersion: float
    optimism: float
    latent: Predictor
    curve: RateCurve
    share: float


@storable("Regression")
@dataclass(frozen=True, eq=False, kw_only=True)
class Regression(FittedRegression):
    """By least squares. `latent` misses the transformed targets by `residual_sizes` on average.

    `curves` calibrate the means. They include the `extremes` of each target, if the table had any.
    `tempering` and `known_noise` are as in `Hyperparameters`. The mean of a single target may be
    shared with a machine for `counts`.
    """

    residual_sizes: Vector
    uncertainty: Uncertainty
    curves: tuple[MeanCurve, ...]
    tempering: float
    known_noise: float = 0.0
    extremes: tuple[Extremes, ...] = ()
    counts: CountShare | None = None

    @property
    def variance(self) -> Variance:
        return self.uncertainty.variance

    @property
    def typical_noise(self) -> float:
        return self.uncertainty.noise + self.known_noise

    @property
    def least_variance(self) -> float:
        return self.uncertainty.least

    def noises_at(self, rows: Rows, latent: Latent) -> Vector:
        return self.uncertainty.noise + self._error_variances(rows, latent.values)

    def _error_variances(self, rows: Rows, values: Matrix) -> Vector:
        if rows.auxiliary is None:
            return np.zeros(len(rows))
        return self.transforms[0].error_variances(rows.auxiliary_or(0.0), values[:, 0])

    @property
    def noise(self) -> float:
        return self.typical_noise - NOISE_FLOOR

    def local_kernel(self) -> tuple[LearnedKernel, float] | None:
        """The kernel and the noise of the residuals' local scale, if a later fit can keep them."""
        return cast(LearnedKernel, self.uncertainty.local.kernel), self.uncertainty.local_noise

    def latent_at(self, rows: Rows) -> Latent:
        values, gaps = self.imputed(self.latent, rows)
        unfamiliar = self._unfamiliar(without_monotone_columns(self.latent, rows), gaps)
        means = self.means_of(values, unfamiliar)
        if (counts := self.counts) is not None:
            means = self.shared_with_counts(
                means, counts.curve(self.imputed(counts.latent, rows)[0])
            )
        return Latent(values, gaps, unfamiliar, means)

    def shared_with_counts(self, means: Matrix, of_counts: Matrix) -> Matrix:
        """The `means`, moved towards those of the machine for counts wherever it gives any."""
        assert self.counts is not None
        for extremes in self.extremes:
            of_counts = extremes.included_in(of_counts)
        mixed = means + self.counts.share * np.nan_to_num(of_counts - means)
        return mixed.clip(self.transforms[0].low, self.transforms[0].high)

    def _unfamiliar(self, rows: Rows, gaps: Matrix) -> Matrix:
        # The variance costs far more than the values, and only a curved transform's mean needs it.
        is_linear, unknowns = all(each.is_linear for each in self.transforms), self.unknowns
        if is_linear or not (strangeness := unknowns.strangeness(rows)).any():
            return gaps
        strange, unfamiliar = np.flatnonzero(strangeness), gaps.copy()
        excess = self.uncertainty.excess_variances(rows[strange])
        excess += unknowns.rank_variances(rows[strange], self.kernel)
        unfamiliar[strange] += (strangeness[strange] * np.minimum(excess, _MOST_EXCESS))[:, None]
        return unfamiliar

    def means_of(self, values: Matrix, unfamiliar: Matrix | float = 0.0) -> Matrix:
        """From the latent `values`, and any further variance of theirs; shape (m, q)."""
        sizes = np.sqrt(self.residual_sizes**2 + unfamiliar)
        return calibrated_means(values, self.transforms, sizes, self.curves)

    def quantile_function(self, rows: Rows, latent: Latent) -> QuantileFunction:
        values = confined(latent.values, self.transforms)
        near, far = self.uncertainty.variances(rows, values, self._error_variances(rows, values))
        if rows.excess is not None:
            far = far + self.unknowns.rank_variances(rows, self.kernel)[:, None]
        # Past a limit the mean no longer follows, so the rest of the variance must not be skewed.
        curved = np.minimum(
            far, [np.inf if each.is_linear else _MOST_EXCESS for each in self.transforms]
        )
        spreads = self._symmetric_spreads(rows, values, far - curved)
        far, means = curved + latent.gaps, latent.means.copy()
        for j, extremes in enumerate(self.extremes):
            means[:, j] = extremes.removed_from(means[:, j])

        def quantiles(at: slice, levels: Vector) -> Matrix:
            table = self.untilted_quantiles(values[at], near[at], far[at], _LEVELS)
            found, scores = np.empty((*table.shape[:2], len(levels))), ndtri(levels)
            for j, transform in enumerate(self.transforms):
                tilted = tilted_quantiles(table[:, j], means[at, j], scores)
                found[:, j] = transform.moved_within_bounds(tilted, spreads[at, j, None] * scores)
            return found

        return quantiles

    def _symmetric_spreads(self, rows: Rows, values: Matrix, variances: Matrix) -> Matrix:
        """The doubt of rows far from the data, as deviations in the targets' own units.

        On a logarithm's scale it would raise the mean without bound.
        """
        if rows.excess is not None:
            variances = variances + self.unknowns.trend_variances(rows)[:, None]
        overshoots = [each.overshoot(t) for each, t in zip(self.transforms, values.T, strict=True)]
        return np.hypot(np.sqrt(variances) * self._deviations, np.column_stack(overshoots))

    @cached_property
    def _deviations(self) -> Vector:
        truth = self.leave_one_out.truth
        return np.hypot.reduce(truth - truth.mean(axis=0), axis=0) / np.sqrt(len(truth))

    def untilted_quantiles(
        self, values: Matrix, near: Matrix, far: Matrix, levels: Vector
    ) -> Matrix:
        """Those of the ordinary targets, from the residuals alone; shape (m, q, levels)."""
        offsets = self.uncertainty.offsets(values, near, far, levels)
        parts = zip(self.transforms, values.T, offsets.transpose(2, 0, 1), strict=True)
        return np.stack([transform.shifted(t, offset).T for transform, t, offset in parts], axis=1)

    def quantiles_of(self, rows: Rows, latent: Latent, levels: Vector) -> Iterator[Matrix]:
        quantiles = self.quantile_function(rows, latent)
        width = len(self.transforms) * max(len(levels), len(SCORES))
        for at in slices(max(len(rows), 1), _VALUES_AT_ONCE // width + 1):
            found = quantiles(at, levels)
            for j, extremes in enumerate(self.extremes):
                found[:, j] = found[:, j].clip(*extremes.limits(levels))
            yield found

    def deviations_of(self, rows: Rows, latent: Latent) -> Matrix:
        """The root mean square distance of the quantiles from the means; shape (m, q)."""
        means, first = latent.means, 0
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
