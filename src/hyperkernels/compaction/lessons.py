"""What a student learns from each kind of teacher, and the model that it then becomes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri, rel_entr, softmax

from hyperkernels.data.rows import Rows
from hyperkernels.model.compact.heads import Head
from hyperkernels.model.compact.model import CompactClassification, CompactModel, CompactRegression
from hyperkernels.model.embedding import Floats
from hyperkernels.model.model import ClassificationModel, RegressionModel
from hyperkernels.model.recall import Recall, row_keys
from hyperkernels.runtime.arrays import Indices, Matrix, Vector

_TINY = 1e-12
# Probabilities are softened (Hinton et al., 2015), so that small ones are put in order too.
_TEMPERATURE = 2.0
_HUBER = 1.0  # a larger miss counts only in proportion, as some rows are far from the data


class Lessons(ABC):
    """The teacher's side of training.

    A teacher may recall the targets of its training rows. It does so here only for the `common`
    ones, or the student would learn the target of a single row by heart.

    monotone_outputs: the places of the student's outputs with which its answers rise.
    """

    monotone_outputs: Indices

    @abstractmethod
    def targets(self, rows: Rows, *, n_spreads: int) -> Matrix:
        """What these rows teach. After the first `n_spreads`, any spread is NaN."""

    @abstractmethod
    def ideal_outputs(self, rows: Rows) -> Matrix:
        """Those of a student that gives the teacher's answers."""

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
        self.monotone_outputs = np.arange(teacher.n_outputs)

    def targets(self, rows: Rows, *, n_spreads: int) -> Matrix:
        return softmax(self._task.logits(rows, self._teacher.n_outputs), axis=1)

    def ideal_outputs(self, rows: Rows) -> Matrix:
        logits = self._task.logits(rows, self._teacher.n_outputs)
        logits = np.nan_to_num(logits, neginf=0.0)  # the model's offsets rule those classes out
        return logits - logits[:, :1]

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


class RegressionLessons(Lessons):
    """For each of the `heads`, a latent value and then its spread, by Huber's loss.

    `weights` are those of one head's outputs.
    """

    def __init__(self, teacher: RegressionModel, heads: Sequence[Head], weights: Vector) -> None:
        self._teacher, self._heads = teacher, heads
        self._weights = np.tile(weights, len(heads)).astype(np.float32)
        self.monotone_outputs = len(weights) * np.arange(len(heads))

    def ideal_outputs(self, rows: Rows) -> Matrix:
        return self.targets(rows, n_spreads=len(rows))

    def intercepts(self, targets: Floats) -> Vector:
        return np.nanmedian(targets, axis=0)

    def gradient(self, targets: Floats, outputs: Floats) -> Floats:
        misses = (outputs - targets).clip(-_HUBER, _HUBER)
        return np.where(np.isnan(misses), 0, misses * self._weights)

    def model(self, targets: Matrix, outputs: Matrix, **fields: Any) -> CompactModel:
        misses = (outputs - targets)[:, self.monotone_outputs]
        # New rows are missed by more than blends, so a 90% interval must hold 95% of these misses.
        errors = np.quantile(np.abs(misses), 0.95, axis=0) / ndtri(0.95)
        pairs = zip(self._heads, errors.tolist(), strict=True)
        heads = tuple(replace(head, copy_error=error) for head, error in pairs)
        return CompactRegression(
            heads=heads,
            flat_target=self._teacher.flat_target,
            is_censored=self._teacher.is_censored,
            **fields,
        )

    def agreement(self, full: Matrix, compact: Matrix) -> dict[str, float]:
        """The difference is in deviations of the targets, and is that of the worst target."""
        truth = self._teacher.task.leave_one_out.truth
        deviations = root_mean_squares(truth - np.nanmean(truth, axis=0))
        differences = root_mean_squares(full - compact) / np.where(deviations, deviations, 1)
        return {"rms_difference": float(differences.max())}


def _restricted(recall: Recall | None, rows: Rows) -> Recall | None:
    if recall is None or not (common := np.isin(recall.keys, row_keys(rows))).any():
        return None
    return replace(recall, keys=recall.keys[common], counts=recall.counts[common])


def root_mean_squares(values: Matrix) -> Vector:
    """Of each column, where it is not NaN."""
    known = ~np.isnan(values)
    return np.asarray(
        np.hypot.reduce(values, axis=0, initial=0.0, where=known) / np.sqrt(known.sum(axis=0))
    )
