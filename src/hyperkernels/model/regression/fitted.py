"""A fitted regression: from a latent function to the means and quantiles of the targets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from scipy.special import ndtr

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.model.expansion import Predictor
from hyperkernels.model.groups import KnownGroups
from hyperkernels.model.held_out import HeldOut
from hyperkernels.model.regression.extremes import Extremes
from hyperkernels.model.regression.mean_curve import MeanCurve
from hyperkernels.model.regression.transform import TargetTransform
from hyperkernels.model.regression.uncertainty import ScoreQuantiles, Uncertainty
from hyperkernels.model.variance import NOISE_FLOOR
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.storage.registry import storable


@storable("Regression")
@dataclass(frozen=True, eq=False)
class Regression:
    """`latent` predicts the q transformed targets, and misses them by `residual_sizes` on average.

    `curves` calibrate the means. They include the `extremes` of each target, if the table had any.
    The methods take the values of `latent` at m rows. `Predictive` applies them to new rows, and
    leaves the rows of `known` groups to their own fit.
    """

    kernel: LearnedKernel
    transforms: tuple[TargetTransform, ...]
    latent: Predictor
    residual_sizes: Vector
    uncertainty: Uncertainty
    leave_one_out: HeldOut
    curves: tuple[MeanCurve, ...]
    known: KnownGroups["Regression"] | None = None
    extremes: tuple[Extremes, ...] = ()

    @property
    def noise(self) -> float:
        """The σ² that was learned with the kernel."""
        return self.uncertainty.noise - NOISE_FLOOR

    def local_kernel(self) -> tuple[LearnedKernel, float] | None:
        """The kernel and the noise of the residuals' local scale, if a later fit can keep them."""
        return cast(LearnedKernel, self.uncertainty.local.kernel), self.uncertainty.local_noise

    def means_of(self, latent: Matrix) -> Matrix:
        """Shape (m, q)."""
        return calibrated_means(latent, self.transforms, self.residual_sizes, self.curves)

    def quantiles_of(self, rows: Rows, latent: Matrix, levels: Vector) -> Iterator[Matrix]:
        """The quantiles, some levels at a time, each part of shape (levels, m, q)."""
        latent = confined(latent, self.transforms)
        for offsets in self.uncertainty.offsets(rows, latent, levels):
            own, levels = levels[: len(offsets)], levels[len(offsets) :]
            parts = zip(self.transforms, latent.T, offsets.transpose(2, 0, 1), strict=True)
            found = [transform.shifted(t, offset) for transform, t, offset in parts]
            for j, extremes in enumerate(self.extremes):
                found[j] = found[j].T.clip(*extremes.limits(own)).T
            yield np.stack(found, -1)

    def deviations_of(self, rows: Rows, latent: Matrix) -> Matrix:
        """The root mean square distance of the quantiles from the means; shape (m, q)."""
        grid = cast(ScoreQuantiles, self.uncertainty.shapes[0]).deviations
        means, masses = self.means_of(latent), np.exp(-(grid**2) / 2)
        roots, deviations = np.sqrt(masses / masses.sum())[:, None, None], np.zeros_like(means)
        for quantiles in self.quantiles_of(rows, latent, ndtr(grid)):
            own, roots = roots[: len(quantiles)], roots[len(quantiles) :]
            deviations = np.hypot(deviations, np.hypot.reduce(own * (quantiles - means)))
        return deviations


def calibrated_means(
    latent: Matrix,
    transforms: Sequence[TargetTransform],
    sizes: Vector,
    curves: Sequence[MeanCurve],
) -> Matrix:
    """The means if the residuals were Gaussian with these `sizes`, passed through the `curves`."""
    parts = zip(transforms, latent.T, sizes, curves, strict=True)
    return np.column_stack([curve(transform.mean(t, size)) for transform, t, size, curve in parts])


def confined(latent: Matrix, transforms: Sequence[TargetTransform]) -> Matrix:
    """The nearest latent values whose targets lie within their bounds."""
    parts = zip(transforms, latent.T, strict=True)
    return np.column_stack([transform.confined(t) for transform, t in parts])
