"""A fitted regression: from a latent function to the means and quantiles of the targets."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
from scipy.special import ndtr, ndtri, softmax

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.model.expansion import Predictor
from hyperkernels.model.groups import KnownGroups
from hyperkernels.model.held_out import HeldOut
from hyperkernels.model.recall import ListedTargets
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
# In the transformed target's variances. A row far from the data is taken to be no more uncertain
# than that on a curved scale, where variance raises the mean.
_MOST_EXCESS = 1

QuantileFunction = Callable[[slice, Vector], Matrix]
"""From some of the rows and some levels to quantiles, of shape (rows, q, levels)."""


class Latent(NamedTuple):
    """The latent function at m rows; each array has shape (m, q).

    gaps: the variance that their gaps add to the `values`.
    unfamiliar: that, and what the Gaussian process adds for new levels and numbers out of range.
    """

    values: Matrix
    gaps: Matrix
    unfamiliar: Matrix


@storable("Regression")
@dataclass(frozen=True, eq=False)
class Regression:
    """`latent` predicts the q transformed targets, and misses them by `residual_sizes` on average.

    `curves` calibrate the means. They include the `extremes` of each target, if the table had any.
    `tempering` and `optimism` were learned with the kernel, and `cross_fitted` says whether each
    held-out answer came from a kernel of its own fold. Embeddings have the `embedding_share` of
    `latent`. `Predictive` applies the methods to new
    rows, and leaves the rows of `known` groups to their own fit. It also gives the rows that are
    `listed` their targets.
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
    listed: ListedTargets | None = None

    @property
    def noise(self) -> float:
        """The σ² that was learned with the kernel."""
        return self.uncertainty.noise - NOISE_FLOOR

    def local_kernel(self) -> tuple[LearnedKernel, float] | None:
        """The kernel and the noise of the residuals' local scale, if a later fit can keep them."""
        return cast(LearnedKernel, self.uncertainty.local.kernel), self.uncertainty.local_noise

    def latent_at(self, rows: Rows) -> Latent:
        values, unknowns = self.latent(rows), self.unknowns
        gaps = np.zeros_like(values)
        for at, found in unknowns.imputed(self.latent, rows):
            values[at], gaps[at] = found.mean(axis=1), found.var(axis=1)
        # The variance costs far more than the values, and only a curved transform's mean needs it.
        is_linear = all(each.is_linear for each in self.transforms)
        if is_linear or not (strangeness := unknowns.strangeness(rows)).any():
            return Latent(values, gaps, gaps)
        strange, unfamiliar = np.flatnonzero(strangeness), gaps.copy()
        excess = self.uncertainty.excess_variances(rows[strange])
        excess += unknowns.rank_variances(rows[strange], self.kernel)
        unfamiliar[strange] += (strangeness[strange] * np.minimum(excess, _MOST_EXCESS))[:, None]
        return Latent(values, gaps, unfamiliar)

    def means_of(self, values: Matrix, unfamiliar: Matrix | float = 0.0) -> Matrix:
        """From the latent `values`, and any further variance of theirs; shape (m, q)."""
        sizes = np.sqrt(self.residual_sizes**2 + unfamiliar)
        return calibrated_means(values, self.transforms, sizes, self.curves)

    def quantile_function(self, rows: Rows, latent: Latent) -> QuantileFunction:
        values = confined(latent.values, self.transforms)
        near, far = self.uncertainty.variances(rows, values)
        if rows.excess is not None:
            far = far + self.unknowns.rank_variances(rows, self.kernel)[:, None]
        # Past a limit the mean no longer follows, so the rest of the variance must not be skewed.
        curved = np.minimum(
            far, [np.inf if each.is_linear else _MOST_EXCESS for each in self.transforms]
        )
        spreads = self._symmetric_spreads(rows, values, far - curved)
        far, means = curved + latent.gaps, self.means_of(latent.values, latent.unfamiliar)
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
        """Some rows at a time, each part of shape (rows, q, levels)."""
        quantiles = self.quantile_function(rows, latent)
        width = len(self.transforms) * max(len(levels), len(SCORES))
        for at in slices(max(len(rows), 1), _VALUES_AT_ONCE // width + 1):
            found = quantiles(at, levels)
            for j, extremes in enumerate(self.extremes):
                found[:, j] = found[:, j].clip(*extremes.limits(levels))
            yield found

    def draws_follow_quantiles(self, *, noise: bool) -> bool:
        """Otherwise the quantiles are first moved to the mean and the deviation of the draws."""
        return noise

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
