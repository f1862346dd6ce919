"""How far a regression's predictions miss, learned from its leave-one-out residuals.

A residual's scale is the Gaussian process's deviation, which grows away from the data, times a
local factor, which a second default kernel learns from the columns and the prediction.
Residuals over their scales then give the quantiles, so no Gaussian shape is assumed.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from hyperkernels.data.rows import Layout, Rows
from hyperkernels.data.sample import Sample
from hyperkernels.data.weights import weighted_quantile
from hyperkernels.default.kernel import Learned, blocks_of, learn_kernel
from hyperkernels.predictors.ridge import NOISE_FLOOR, Expansion, Variance, fit_ridge, row_noise
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.storage.registry import storable

# Enough residuals to place a 90% interval within a point; a prediction costs their square.
CHECKED_ROWS = 2000
# The size of residuals is a weak signal, for which small blocks and few steps are enough.
_BLOCK_ROWS = 250
_MAX_STEPS = 10
# The root of a local factor stays above this share of its mean.
_LEAST_ROOT = 0.4
_ROOT_DEVIATION = 0.42  # of √|z| over its mean, for a Gaussian z
# A kernel that was learned on n rows flatters their residuals by about this many rows' worth.
_FLATTERY_ROWS = 22.0


@storable("Uncertainty")
@dataclass(frozen=True, eq=False)
class Uncertainty:
    """`scores`, shape (m, q), are the sizes of m residuals over their scales, held `copies` times.

    Variance above `familiar`, the most that a checked row had, is not scaled by the local factor.
    """

    variance: Variance
    noise: float
    familiar: float
    local: Expansion
    scores: Matrix
    copies: Vector
    root_deviation: float = _ROOT_DEVIATION
    least_root: float = _LEAST_ROOT

    @classmethod
    def fit(
        cls, learned: Learned, layout: Layout, checked: Sample, leave_one_out: Matrix
    ) -> "Uncertainty":
        """From at most `CHECKED_ROWS` rows and their leave-one-out predictions."""
        variance = Variance(learned.kernel, checked.rows, row_noise(learned.noise, checked.weights))
        noise = learned.noise + NOISE_FLOOR
        variances = variance.leave_one_out(checked.copies) + noise
        sizes = np.abs(checked.targets - leave_one_out) / np.sqrt(variances)[:, None]
        roots = np.sqrt(sizes)
        roots /= np.maximum(np.average(roots, 0, checked.copies), 1e-150)
        sample = Sample(
            _with_predictions(checked.rows, leave_one_out),
            (roots - 1) / _ROOT_DEVIATION,
            checked.copies,
            checked.copies,
            checked.labels,
        )
        # Dealt by size, the blocks do not depend on the order of rows or columns.
        blocks = blocks_of(sample, np.argsort(roots.sum(axis=1), kind="stable"), _BLOCK_ROWS)
        wider = _layout_with_predictions(layout, leave_one_out.shape[1])
        of_sizes = learn_kernel(blocks, wider, max_steps=_MAX_STEPS, may_widen=False)
        local, local_leave_one_out = fit_ridge(of_sizes.kernel, sample, of_sizes.noise)
        scores = sizes / _factors(local_leave_one_out, _ROOT_DEVIATION, _LEAST_ROOT)
        scores *= 1 + _FLATTERY_ROWS / checked.copies.sum()
        return cls(variance, noise, float(variances.max()), local, scores, checked.copies)

    def deviations(self, rows: Rows, predicted: Matrix) -> Matrix:
        """The root mean square of the residual at each row; shape (len(rows), q)."""
        return self._scaled(rows, predicted, self._typical_score(), 1.0)

    def half_widths(self, rows: Rows, predicted: Matrix, coverage: float) -> Matrix:
        """How far `coverage` of the residuals reach at each row; shape (len(rows), q)."""
        n = self.copies.sum()
        share = coverage * (n + 1) / n
        student = stdtrit(n, (1 + coverage) / 2)
        reach = np.array([weighted_quantile(s, self.copies, min(share, 1)) for s in self.scores.T])
        if share > 1:  # too few residuals to count off this coverage
            reach = np.maximum(reach, student * self._typical_score())
        return self._scaled(rows, predicted, reach, student)

    def _typical_score(self) -> Vector:
        return np.sqrt(np.average(self.scores**2, 0, self.copies))

    def _scaled(self, rows: Rows, predicted: Matrix, score: Vector, far_score: float) -> Matrix:
        variances = (self.variance(rows) + self.noise)[:, None]
        near = np.minimum(variances, self.familiar)
        roots = self.local(_with_predictions(rows, predicted))
        factors = _factors(roots, self.root_deviation, self.least_root)
        return np.sqrt(near * (score * factors) ** 2 + (variances - near) * far_score**2)


def _factors(standardised_roots: Matrix, deviation: float, least: float) -> Matrix:
    return np.maximum(1 + deviation * standardised_roots, least) ** 2


def _with_predictions(rows: Rows, predicted: Matrix) -> Rows:
    return Rows(np.hstack([rows.numbers, predicted]), rows.ranks, rows.codes)


def _layout_with_predictions(layout: Layout, n_targets: int) -> Layout:
    numbers = np.append(layout.numbers, layout.n_columns + np.arange(n_targets))
    return Layout(numbers, layout.ranks, layout.codes, layout.n_columns + n_targets)
