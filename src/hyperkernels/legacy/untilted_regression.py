"""A regression of format 2, whose quantiles were not made to agree with its means."""

from dataclasses import dataclass

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.model.regression.base import Latent
from hyperkernels.model.regression.fitted import QuantileFunction, Regression, confined
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.storage.registry import storable


@storable("UntiltedRegression")
@dataclass(frozen=True, eq=False)
class UntiltedRegression(Regression):
    """It has no `unknowns`: a gap holds the median, and a far number is clipped."""

    def latent_at(self, rows: Rows) -> Latent:
        values = self.latent(rows)
        no_gaps = np.zeros_like(values)
        return Latent(values, no_gaps, no_gaps, self.means_of(values))

    def draws_follow_quantiles(self, *, noise: bool) -> bool:
        return False

    def quantile_function(self, rows: Rows, latent: Latent) -> QuantileFunction:
        values = confined(latent.values, self.transforms)
        near, far = self.uncertainty.variances(rows, values)

        def quantiles(at: slice, levels: Vector) -> Matrix:
            return self.untilted_quantiles(values[at], near[at], far[at], levels)

        return quantiles
