"""A regression of format 1, whose residuals are symmetric on the transformed scale."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from scipy.special import stdtrit

from hyperkernels.data.rows import Rows
from hyperkernels.data.weights import weighted_quantile
from hyperkernels.legacy.untilted_regression import UntiltedRegression
from hyperkernels.model.regression.base import Latent
from hyperkernels.model.regression.transform import MASSES, NODES, TargetTransform
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.storage.registry import storable


@storable("SymmetricScores")
@dataclass(frozen=True, eq=False)
class SymmetricScores:
    """The quantiles of one target's scores, from their `sizes`, each held `copies` times."""

    sizes: Vector
    copies: Vector

    def __call__(self, predicted: Vector, levels: Vector) -> Matrix:
        """Shape (len(levels), 1), as they do not depend on the prediction."""
        return np.array([[np.sign(level - 0.5) * self._size_at(level)] for level in levels])

    @property
    def root_mean_square(self) -> float:
        return float(np.sqrt(np.average(self.sizes**2, weights=self.copies)))

    def _size_at(self, level: float) -> float:
        n = self.copies.sum()
        share = abs(2 * level - 1) * (n + 1) / n
        size = float(weighted_quantile(self.sizes, self.copies, min(share, 1)))
        if share > 1:  # there are too few residuals for this level
            return max(size, abs(stdtrit(n, level)) * self.root_mean_square)
        return size


@storable("SymmetricRegression")
@dataclass(frozen=True, eq=False)
class SymmetricRegression(UntiltedRegression):
    """Its deviations take the residuals to be Gaussian, and it holds no `local_noise`."""

    def local_kernel(self) -> None:
        return None

    def deviations_of(self, rows: Rows, latent: Latent) -> Matrix:
        shapes = cast(tuple[SymmetricScores, ...], self.uncertainty.shapes)
        near, far = self.uncertainty.variances(rows, latent.values)
        spreads = np.sqrt(near * np.square([each.root_mean_square for each in shapes]) + far)
        return np.column_stack(
            list(map(gaussian_deviation, self.transforms, latent.values.T, spreads.T))
        )


def gaussian_deviation(transform: TargetTransform, t: Vector, spread: Vector) -> Vector:
    """That of the target, if its transformed value is Gaussian around `t`."""
    at_nodes = np.maximum(t, transform.floor) + NODES[:, None] * spread
    values = replace(transform, origin=0.0, unit=1.0).inverse(at_nodes)  # no square overflows
    return transform.unit * np.sqrt(MASSES @ (values - MASSES @ values) ** 2)
