"""What a student learns from a regression of plain or censored numbers."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri

from hyperkernels.compaction.counts import FEWEST_ROWS
from hyperkernels.compaction.lessons import RegressionLessons, root_mean_squares
from hyperkernels.compaction.rounding import step_within
from hyperkernels.data.rows import Rows
from hyperkernels.model.compact.heads import RisingCurve, TargetHead
from hyperkernels.model.model import RegressionModel
from hyperkernels.model.recall import find_rows, row_keys
from hyperkernels.model.regression.base import FittedRegression, Latent
from hyperkernels.model.regression.censored import CensoredRegression, censored_means
from hyperkernels.model.regression.fitted import Regression
from hyperkernels.model.regression.several import parts_of
from hyperkernels.runtime.arrays import Indices, Matrix, Vector

# The usual intervals end at these levels, so they need no interpolation.
_SCORES = ndtri([0.001, 0.005, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975, 0.995, 0.999])
# The curves are tabulated for these latent values, which are standardised.
_STEP = 1 / 32
_GRID = np.arange(-8, 8 + _STEP, _STEP)
_LEAST_DEVIATION = 1e-4
# A quantile at a bound is taught as lying beyond it, by this share of a residual for each further
# quantile there. Otherwise half of the student's would miss a pile of zeros by a hair.
_MARGIN = 0.15
_SPREAD_WEIGHTS = np.append(0.3, np.full(len(_SCORES), 0.05))


class NumberLessons(RegressionLessons):
    """Each target's latent value and spread, for rows with no known error."""

    _heads: list[TargetHead]

    def __init__(self, teacher: RegressionModel, common: Rows, *, found_bounds: bool) -> None:
        self._parts = parts_of(teacher.task)
        self._common_keys = row_keys(common)
        heads = {
            target: _head(fit, j, found_bounds)
            for fit, targets in self._parts
            for j, target in enumerate(targets.tolist())
        }
        self._heads = [heads[target] for target in range(teacher.n_outputs)]
        super().__init__(teacher, self._heads, np.append(1, _SPREAD_WEIGHTS))

    def targets(self, rows: Rows, *, n_spreads: int) -> Matrix:
        found = np.full((len(rows), len(self._heads), 2 + len(_SCORES)), np.nan)
        for fit, targets in self._parts:
            latent = fit.latent_at(rows)
            values = latent.values
            if isinstance(fit, Regression) and fit.counts is not None:
                # The mean is shared with a machine for counts, so it tells the latent value.
                values = np.interp(latent.means, self._heads[targets[0]].mean_curve.values, _GRID)
            found[:, targets, 0] = self._with_listed(fit, targets, rows, values)
            if not n_spreads:
                continue
            first = Latent(*(each[:n_spreads] for each in latent))
            parts = fit.quantiles_of(rows[:n_spreads], first, ndtr(_SCORES))
            quantiles = np.concatenate(list(parts))
            for j, target in enumerate(targets):
                margin = _MARGIN * _residual_sizes(fit)[j]
                on_scale = _on_latent_scale(self._heads[target], quantiles[:, j], margin)
                found[:n_spreads, target, 1:] = _spread(on_scale - values[:n_spreads, j, None])
        return found.reshape(len(rows), -1)

    def _with_listed(
        self, fit: FittedRegression, targets: Indices, rows: Rows, latent: Matrix
    ) -> Matrix:
        """A row that is common in a price list gets the latent value whose mean is its price."""
        if fit.listed is None:
            return latent
        places, known = find_rows(fit.listed.keys, rows)
        is_common, latent = np.isin(fit.listed.keys[places], self._common_keys), latent.copy()
        for j, target in enumerate(targets):
            prices, means = fit.listed.targets[places[is_common], j], self._heads[target].mean_curve
            latent[known[is_common], j] = np.interp(prices, means.values, _GRID)
        return latent

    def excess_error(self, targets: Matrix, outputs: Matrix) -> float:
        """For the target that is copied worst. Its squared misses add to its squared residuals."""
        held, ratios = self._teacher.task.leave_one_out, []
        residuals = root_mean_squares(held.truth - held.predicted)
        for j, (head, residual) in enumerate(zip(self._heads, residuals, strict=True)):
            at = self.monotone_outputs[j]
            misses = head.mean(outputs[:, at]) - head.mean(targets[:, at])
            ratios.append(root_mean_squares(misses) / residual if residual else 0.0)
        return float(np.hypot(1, max(ratios)) - 1)


def _head(fit: FittedRegression, j: int, found_bounds: bool) -> TargetHead:
    """Tabulates the transform and the calibration of target j, whose own fields hold targets."""
    transform = fit.transforms[j]
    means = _means_of(fit, np.repeat(_GRID[:, None], len(fit.transforms), axis=1))[:, j]
    # A root or a logarithm flattens out below the training targets, where the link must still rise.
    grid = _GRID[min(transform.floor, 0) <= _GRID]
    values = replace(transform, low=-np.inf, high=np.inf).inverse(grid)
    low, high = transform.low, transform.high
    if found_bounds:
        truth = fit.leave_one_out.truth[:, j]
        low, high = _shared_floor(low, truth), -_shared_floor(-high, -truth) + 0.0
    curves = (
        RisingCurve(_GRID[0], _STEP, means.clip(low, high)),
        RisingCurve(grid[0], _STEP, values),
    )
    return TargetHead(*curves, _SCORES, low, high, copy_error=0.0)


def _means_of(fit: FittedRegression, latent: Matrix) -> Matrix:
    if isinstance(fit, CensoredRegression):
        return censored_means(latent, fit.typical_deviation, fit.shape, fit.transforms[0])
    assert isinstance(fit, Regression)
    return fit.means_of(latent)


def _residual_sizes(fit: FittedRegression) -> Vector:
    if isinstance(fit, CensoredRegression):
        return np.array([fit.typical_deviation])
    assert isinstance(fit, Regression)
    return fit.residual_sizes


def _shared_floor(low: float, targets: Vector) -> float:
    """A bound that is the target of just a few rows is rounded inwards."""
    if not 0 < np.count_nonzero(
        np.isclose(targets, low, rtol=1e-9, atol=0)
    ) < FEWEST_ROWS or not np.ptp(targets):
        return low
    step = step_within(np.ptp(targets) / 100)
    return float(np.ceil(low / step) * step)


def _on_latent_scale(head: TargetHead, quantiles: Matrix, margin: float) -> Matrix:
    """The inverse of the head's link, with `quantiles` at a bound moved beyond it."""
    link = head.link
    below = np.searchsorted(link.values[1:-1], quantiles)
    rises = np.diff(link.values)[below]
    shares = np.divide(quantiles - link.values[below], rises, np.zeros_like(rises), where=rises > 0)
    n_floored = np.cumsum((quantiles <= head.low)[:, ::-1], axis=1)[:, ::-1]
    n_capped = np.cumsum(quantiles >= head.high, axis=1)
    return np.asarray(link.first + link.step * (below + shares) + margin * (n_capped - n_floored))


def _spread(offsets: Matrix) -> Matrix:
    """As `TargetHead.quantiles` takes it. The deviation is that of a Gaussian as wide."""
    low, high = 3, -4  # the places of the 90% interval among the scores
    widths = (offsets[:, high] - offsets[:, low]) / (_SCORES[high] - _SCORES[low])
    deviations = np.maximum(widths, _LEAST_DEVIATION)[:, None]
    return np.hstack([np.log(deviations), np.arcsinh(offsets / deviations)])
