"""What a student learns from a regression of counts with an exposure."""

from dataclasses import replace

import numpy as np

from hyperkernels.compaction.lessons import RegressionLessons
from hyperkernels.compaction.rounding import rounded
from hyperkernels.data.rows import Rows
from hyperkernels.model.compact.heads import CountHead
from hyperkernels.model.model import RegressionModel
from hyperkernels.model.regression.base import Latent
from hyperkernels.model.regression.counts import CountRegression
from hyperkernels.runtime.arrays import Matrix

_SPREAD_WEIGHT, _LEAST_VARIANCE = 0.1, 1e-8


class CountLessons(RegressionLessons):
    """The log rate, and the logarithm of its deviation. Neither depends on the exposure."""

    def __init__(self, teacher: RegressionModel, fit: CountRegression) -> None:
        self._fit = fit
        curve = replace(fit.curve, highest=rounded(fit.curve.highest, 0.01))
        head = CountHead(curve, fit.spread, copy_error=0.0)
        super().__init__(teacher, [head], np.array([1, _SPREAD_WEIGHT]))

    def targets(self, rows: Rows, *, n_spreads: int) -> Matrix:
        latent = self._fit.latent_at(rows)
        found = np.column_stack([latent.values, np.full(len(rows), np.nan)])
        if n_spreads:
            first = Latent(*(each[:n_spreads] for each in latent))
            variances = self._fit.log_variances(rows[:n_spreads], first)
            found[:n_spreads, 1:] = np.log(variances + _LEAST_VARIANCE) / 2
        return found

    def excess_error(self, targets: Matrix, outputs: Matrix) -> float:
        """The squared misses of the log rate add to the variance that a typical count has there."""
        return float(np.mean((outputs - targets)[:, 0] ** 2) / self._fit.typical_noise)
