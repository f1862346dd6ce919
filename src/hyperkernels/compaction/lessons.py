"""What a student learns from each kind of teacher, and the model that it then becomes."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri, rel_entr, softmax

from hyperkernels.compaction.counts import FEWEST_ROWS
from hyperkernels.compaction.rounding import step_within
from hyperkernels.data.rows import Rows
from hyperkernels.model.compact.heads import RisingCurve, TargetHead
from hyperkernels.model.compact.model import CompactClassification, CompactModel, CompactRegression
from hyperkernels.model.embedding import Floats
from hyperkernels.model.model import ClassificationModel, RegressionModel
from hyperkernels.model.recall import Recall, find_rows, row_keys
from hyperkernels.model.regression.fitted import Latent, Regression
from hyperkernels.model.regression.several import parts_of
from hyperkernels.runtime.arrays import Indices, Matrix, Vector

# The usual intervals end at these levels, so they need no interpolation.
_SCORES = ndtri([0.001, 0.005, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975, 0.995, 0.999])
# The curves are tabulated for these latent values, which are standardised.
_STEP = 1 / 32
_GRID = np.arange(-8, 8 + _STEP, _STEP)
_LEAST_DEVIATION, _TINY = 1e-4, 1e-12
# A quantile at a bound is taught as lying beyond it, by this share of a residual for each further
# quantile there. Otherwise half of the student's would miss a pile of zeros by a hair.
_MARGIN = 0.15
_SPREAD_WEIGHTS = np.append(0.3, np.full(len(_SCORES), 0.05))
# Probabilities are softened (Hinton et al., 2015), so that small ones are put in order too.
_TEMPERATURE = 2.0
_HUBER = 1.0  # a larger miss counts only in proportion, as some rows are far from the data


class Lessons(ABC):
    """The teacher's side of training.

    A teacher may recall the targets of its training rows. It does so here only for the `common`
    ones, or the student would learn the target of a single row by heart.
    """

    @abstractmethod
    def targets(self, rows: Rows, *, n_spreads: int) -> Matrix:
        """What these rows teach. After the first `n_spreads`, any spread is NaN."""

    @abstractmethod
    def intercepts(self, targets: Floats) -> Vector:
        """The best constant outputs."""

    @abstractmethod
    def gradient(self, targets: Floats, outputs: Floats) -> Floats:
        """That of the loss by the student's outputs."""

    @abstractmethod
    def excess_error(self, targets: Matrix, outputs: Matrix) -> float:
        """The share by which the student's misses can be expected to raise the teacher's error."""

    @abstractmethod
    def model(self, targets: Matrix, outputs: Matrix, **fields: Any) -> CompactModel:
        """Around a student that gave these `outputs` for rows that it was not taught with."""

    @abstractmethod
    def agreement(self, full: Matrix, compact: Matrix) -> dict[str, float]:
        """Between the two models' answers for the same rows."""


class ClassLessons(Lessons):
    """The probabilities before any class weights, by cross-entropy."""

    def __init__(self, teacher: ClassificationModel, common: Rows) -> None:
        self._teacher = teacher
        self._task = replace(teacher.task, recall=_restricted(teacher.task.recall, common))

    def targets(self, rows: Rows, *, n_spreads: int) -> Matrix:
        return softmax(self._task.logits(rows, self._teacher.n_outputs), axis=1)

    def intercepts(self, targets: Floats) -> Vector:
        return np.log(targets.mean(axis=0, dtype=np.float64) + 1e-6)

    def gradient(self, targets: Floats, outputs: Floats) -> Floats:
        softened = targets ** (1 / _TEMPERATURE)
        softened /= softened.sum(axis=1, keepdims=True)
        return np.asarray(softmax(outputs / _TEMPERATURE, axis=1) - softened)

    def excess_error(self, targets: Matrix, outputs: Matrix) -> float:
        """The Kullback–Leibler divergence, over the teacher's log loss on held-out rows."""
        held = self._task.leave_one_out
        losses = -np.log(held.predicted[np.arange(len(held.truth)), held.truth] + _TINY)
        divergence = rel_entr(targets, softmax(outputs, axis=1) + _TINY).sum(axis=1).mean()
        return float(divergence / (abs(np.average(losses, weights=held.weights)) + _TINY))

    def model(self, targets: Matrix, outputs: Matrix, **fields: Any) -> CompactModel:
        teacher = self._teacher
        offsets = np.full(teacher.n_outputs, -np.inf)
        offsets[self._task.present] = 0.0
        if teacher.log_class_weights is not None:
            offsets += teacher.log_class_weights
        return CompactClassification(classes=teacher.classes, offsets=offsets, **fields)

    def agreement(self, full: Matrix, compact: Matrix) -> dict[str, float]:
        return {
            "same_class": float(np.mean(full.argmax(axis=1) == compact.argmax(axis=1))),
            "probability_difference": float(np.abs(full - compact).max(axis=1).mean()),
        }


class NumberLessons(Lessons):
    """Each target's latent value and spread, by Huber's loss."""

    def __init__(self, teacher: RegressionModel, common: Rows, *, found_bounds: bool) -> None:
        self._teacher, self._parts = teacher, parts_of(teacher.task)
        self._common_keys = row_keys(common)
        heads = {
            target: _head(fit, j, found_bounds)
            for fit, targets in self._parts
            for j, target in enumerate(targets.tolist())
        }
        self._heads = [heads[target] for target in range(teacher.n_outputs)]
        self._weights = np.tile(np.append(1, _SPREAD_WEIGHTS), len(heads)).astype(np.float32)

    def targets(self, rows: Rows, *, n_spreads: int) -> Matrix:
        found = np.full((len(rows), len(self._heads), 2 + len(_SCORES)), np.nan)
        for fit, targets in self._parts:
            latent = fit.latent_at(rows)
            found[:, targets, 0] = self._with_listed(fit, targets, rows, latent.values)
            if not n_spreads:
                continue
            first = Latent(*(each[:n_spreads] for each in latent))
            parts = fit.quantiles_of(rows[:n_spreads], first, ndtr(_SCORES))
            quantiles = np.concatenate(list(parts))
            for j, target in enumerate(targets):
                margin = _MARGIN * fit.residual_sizes[j]
                on_scale = _on_latent_scale(self._heads[target], quantiles[:, j], margin)
                found[:n_spreads, target, 1:] = _spread(on_scale - first.values[:, j, None])
        return found.reshape(len(rows), -1)

    def _with_listed(self, fit: Regression, targets: Indices, rows: Rows, latent: Matrix) -> Matrix:
        """A row that is common in a price list gets the latent value whose mean is its price."""
        if fit.listed is None:
            return latent
        places, known = find_rows(fit.listed.keys, rows)
        is_common, latent = np.isin(fit.listed.keys[places], self._common_keys), latent.copy()
        for j, target in enumerate(targets):
            prices, means = fit.listed.targets[places[is_common], j], self._heads[target].mean_curve
            latent[known[is_common], j] = np.interp(prices, means.values, _GRID)
        return latent

    def intercepts(self, targets: Floats) -> Vector:
        return np.nanmedian(targets, axis=0)

    def gradient(self, targets: Floats, outputs: Floats) -> Floats:
        misses = (outputs - targets).clip(-_HUBER, _HUBER)
        return np.where(np.isnan(misses), 0, misses * self._weights)

    def excess_error(self, targets: Matrix, outputs: Matrix) -> float:
        """For the target that is copied worst. Its squared misses add to its squared residuals."""
        held, ratios = self._teacher.task.leave_one_out, []
        residuals = _root_mean_squares(held.truth - held.predicted)
        for j, (head, residual) in enumerate(zip(self._heads, residuals, strict=True)):
            at = j * (2 + len(_SCORES))
            misses = head.mean(outputs[:, at]) - head.mean(targets[:, at])
            ratios.append(_root_mean_squares(misses) / residual if residual else 0.0)
        return float(np.hypot(1, max(ratios)) - 1)

    def model(self, targets: Matrix, outputs: Matrix, **fields: Any) -> CompactModel:
        misses = (outputs - targets)[:, :: 2 + len(_SCORES)]
        # New rows are missed by more than blends, so a 90% interval must hold 95% of these misses.
        errors = np.quantile(np.abs(misses), 0.95, axis=0) / ndtri(0.95)
        pairs = zip(self._heads, errors.tolist(), strict=True)
        heads = tuple(replace(head, copy_error=error) for head, error in pairs)
        return CompactRegression(heads=heads, flat_target=self._teacher.flat_target, **fields)

    def agreement(self, full: Matrix, compact: Matrix) -> dict[str, float]:
        """The difference is in deviations of the targets, and is that of the worst target."""
        truth = self._teacher.task.leave_one_out.truth
        deviations = _root_mean_squares(truth - truth.mean(axis=0))
        differences = _root_mean_squares(full - compact) / np.where(deviations, deviations, 1)
        return {"difference": float(differences.max())}


def _restricted(recall: Recall | None, rows: Rows) -> Recall | None:
    if recall is None or not (common := np.isin(recall.keys, row_keys(rows))).any():
        return None
    return replace(recall, keys=recall.keys[common], counts=recall.counts[common])


def _root_mean_squares(values: Matrix) -> Vector:
    return np.hypot.reduce(values, axis=0, initial=0.0) / np.sqrt(len(values))


def _head(fit: Regression, j: int, found_bounds: bool) -> TargetHead:
    """Tabulates the transform and the calibration of target j, whose own fields hold targets."""
    transform = fit.transforms[j]
    means = fit.means_of(np.repeat(_GRID[:, None], len(fit.transforms), axis=1))[:, j]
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
