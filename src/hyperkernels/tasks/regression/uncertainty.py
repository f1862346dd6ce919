"""How far a regression's predictions miss, learned from its leave-one-out residuals.

A residual's scale is the Gaussian process's deviation, which grows away from the data, times a
local factor, which a second default kernel learns from the columns and the prediction.
Residuals over their scales then give the quantiles, so no Gaussian or symmetric shape is assumed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from scipy.special import stdtrit

from hyperkernels.data.rows import Layout, Rows
from hyperkernels.data.sample import Sample
from hyperkernels.data.weights import weighted_quantile
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.learning.blocks import blocks_of
from hyperkernels.learning.default_kernel import learn_faint_kernel
from hyperkernels.learning.warm_start import Hyperparameters
from hyperkernels.model.expansion import Expansion
from hyperkernels.model.variance import NOISE_FLOOR, Variance, row_noise
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.threads import slices
from hyperkernels.solvers.exact import fit_ridge, held_out_variances
from hyperkernels.storage.registry import storable
from hyperkernels.tasks.regression.score_quantiles import ScoreQuantiles
from hyperkernels.tasks.regression.transform import TargetTransform

# Enough residuals to place a 90% interval within a point; a prediction costs their square.
CHECKED_ROWS = 2000
# The size of residuals is a weak signal, for which small blocks are enough.
_BLOCK_ROWS = 250
# The root of a local factor stays above this share of its mean.
_LEAST_ROOT = 0.4
_ROOT_DEVIATION = 0.42  # of √|z| over its mean, for a Gaussian z
# A kernel that was learned on n rows flatters their residuals by about this many rows' worth. Its
# prior counts as further rows, so the flattery levels off in the shortest tables.
_FLATTERY_ROWS, _PRIOR_ROWS = 25.0, 60.0
_FLATTERY_GROUPS = 2.0  # likewise: the spread between a few groups is itself uncertain
# Where most targets are zero, the local factor tells how often one is not, and not how large it is
# then. So the factor is raised to whichever of these powers places these quantiles best.
_POWERS = (1.0, 0.5, 0.0)
_JUDGED_LEVELS = (0.005, 0.05, 0.95, 0.995)
_VALUES_AT_ONCE = 2**14  # so a few rows take all their levels in one pass
_LEAST_LOSS = 1e-6  # a quantile that lies on a bound may lose nothing


@storable("Uncertainty")
@dataclass(frozen=True, eq=False)
class Uncertainty:
    """`scores`, shape (m, q), are the sizes of m residuals over their scales, held `copies` times.

    Variance above `familiar`, the most that a checked row had, is not scaled by the local factor.
    `shapes` has each target's signed scores; a model of format 1 has none, and is symmetric.
    `local_noise` goes with the kernel of `local`, so that a later fit can keep both.
    """

    variance: Variance
    noise: float
    familiar: float
    local: Expansion
    scores: Matrix
    copies: Vector
    root_deviation: float = _ROOT_DEVIATION
    least_root: float = _LEAST_ROOT
    shapes: tuple[ScoreQuantiles, ...] = ()
    local_powers: Vector | float = 1.0
    local_noise: float | None = None

    @classmethod
    def fit(
        cls,
        learned: Hyperparameters,
        layout: Layout,
        checked: Sample,
        leave_one_out: Matrix,
        transforms: Sequence[TargetTransform],
        kept: "Uncertainty | None" = None,
    ) -> "Uncertainty":
        """From at most `CHECKED_ROWS` rows and their leave-one-out predictions.

        The kernel of the local factor is learned, unless that of `kept` can stay.
        """
        variance = Variance(learned.kernel, checked.rows, row_noise(learned.noise, checked.weights))
        noise = learned.noise + NOISE_FLOOR
        variances = noise + held_out_variances(variance, checked)
        residuals = checked.targets - leave_one_out
        sizes = np.abs(residuals) / np.sqrt(variances)[:, None]
        roots = np.sqrt(sizes)
        roots /= np.maximum(np.average(roots, 0, checked.copies), 1e-150)
        sample = Sample(
            _with_predictions(checked.rows, leave_one_out),
            (roots - 1) / _ROOT_DEVIATION,
            checked.copies,
            checked.copies,
            checked.labels,
            checked.groups,
        )
        # Dealt by size, the blocks do not depend on the order of rows or columns.
        blocks = blocks_of(sample, np.argsort(roots.sum(axis=1), kind="stable"), _BLOCK_ROWS)
        wider = layout.with_more_numbers(leave_one_out.shape[1])
        if kept is not None and kept.local_noise is not None:
            of_sizes = Hyperparameters(cast(LearnedKernel, kept.local.kernel), kept.local_noise)
        else:
            of_sizes = learn_faint_kernel(blocks, wider)
        local = fit_ridge(of_sizes.kernel, sample, of_sizes.noise)
        factors = _factors(local.held_out, _ROOT_DEVIATION, _LEAST_ROOT)
        scale = np.sqrt(variances)
        parts = zip(transforms, leave_one_out.T, residuals.T, factors.T, strict=True)
        powers = np.array([_best_power(*part, scale, checked.copies) for part in parts])
        flattery = 1 + _FLATTERY_ROWS / (checked.copies.sum() + _PRIOR_ROWS)
        if checked.groups is not None:
            flattery += _FLATTERY_GROUPS / len(np.unique(checked.groups))
        scores = flattery * sizes / factors**powers
        shapes = tuple(
            ScoreQuantiles.fit(np.copysign(each, r), checked.copies, t, r.std())
            for each, r, t in zip(scores.T, residuals.T, leave_one_out.T, strict=True)
        )
        familiar = float(variances.max())
        return cls(
            variance,
            noise,
            familiar,
            local.function,
            scores,
            checked.copies,
            shapes=shapes,
            local_powers=powers,
            local_noise=of_sizes.noise,
        )

    def deviations(self, rows: Rows, predicted: Matrix) -> Matrix:
        """The root mean square of the residual at each row; shape (len(rows), q)."""
        near, far = self._variances(rows, predicted)
        return np.sqrt(near * self._typical_score() ** 2 + far)

    def offsets(self, rows: Rows, predicted: Matrix, levels: Vector) -> Iterator[Matrix]:
        """The residual's quantiles at each row, some levels at a time; (levels, len(rows), q)."""
        near, far = self._variances(rows, predicted)
        for part in slices(len(levels), _VALUES_AT_ONCE // max(predicted.size, 1) + 1):
            student = stdtrit(self.copies.sum(), levels[part])[:, None, None]
            scores = self._scores(predicted, levels[part], student.ravel())
            # Variances add; with their signs, so that quantiles never cross.
            squares = near * scores * np.abs(scores) + far * student * np.abs(student)
            yield np.copysign(np.sqrt(np.abs(squares)), squares)

    def _scores(self, predicted: Matrix, levels: Vector, students: Vector) -> Matrix:
        if self.shapes:
            parts = zip(self.shapes, predicted.T, strict=True)
            return np.stack([shape(t, levels) for shape, t in parts], axis=-1)
        return np.array(list(map(self._symmetric_scores, levels, students)))[:, None]

    def _symmetric_scores(self, level: float, student: float) -> Vector:
        n = self.copies.sum()
        share = abs(2 * level - 1) * (n + 1) / n
        reach = np.array([weighted_quantile(s, self.copies, min(share, 1)) for s in self.scores.T])
        if share > 1:  # too few residuals to count off this level
            reach = np.maximum(reach, abs(student) * self._typical_score())
        return np.sign(level - 0.5) * reach

    def _typical_score(self) -> Vector:
        return np.sqrt(np.average(self.scores**2, 0, self.copies))

    def _variances(self, rows: Rows, predicted: Matrix) -> tuple[Matrix, Matrix]:
        """The part that the scores scale, and the part that is new to them."""
        variances = (self.variance(rows) + self.noise)[:, None]
        near = np.minimum(variances, self.familiar)
        roots = self.local(_with_predictions(rows, predicted))
        factors = _factors(roots, self.root_deviation, self.least_root) ** self.local_powers
        return near * factors**2, variances - near


def _best_power(
    transform: TargetTransform,
    predicted: Vector,
    residuals: Vector,
    factors: Vector,
    scale: Vector,
    copies: Vector,
) -> float:
    """Of the local `factors`. Quantiles are judged in the target's own units."""
    if transform.unit == 0:
        return _POWERS[0]
    y = transform.inverse(predicted + residuals)

    def loss(power: float) -> float:
        """The product of the levels' pinball losses."""
        scales, product = scale * factors**power, 1.0
        shape = ScoreQuantiles.fit(residuals / scales, copies, predicted, residuals.std())
        for level in _JUDGED_LEVELS:
            over = (
                y - transform.shifted(predicted, scales * shape(predicted, level))
            ) / transform.unit
            product *= np.average(over * (level - (over < 0)), weights=copies) + _LEAST_LOSS
        return product

    return min(_POWERS, key=loss)


def _factors(standardised_roots: Matrix, deviation: float, least: float) -> Matrix:
    return np.maximum(1 + deviation * standardised_roots, least) ** 2


def _with_predictions(rows: Rows, predicted: Matrix) -> Rows:
    return replace(rows, numbers=np.hstack([rows.numbers, predicted]))
