"""Targets in the form that a quality takes: signed labels, or standardised numbers."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hyperkernels.data.labels import coded_labels
from hyperkernels.data.rows import Rows
from hyperkernels.data.sample import Sample
from hyperkernels.data.weights import check_weights
from hyperkernels.encoding.targets import Task, class_targets, numeric_targets
from hyperkernels.encoding.training import Training
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.errors import InputError


def sample_of_table(training: Training, task: Task | None) -> Sample:
    targets, labels = _coded(training.targets, training.weights, task)
    return replace(training.as_sample(), targets=targets, labels=labels)


def sample_of_numbers(
    x: Matrix, y: Any, sample_weight: ArrayLike | None, task: Task | None
) -> Sample:
    """The rows of `x` that have any weight, in their order and with their own weights."""
    weights = check_weights(sample_weight, len(x))
    weights = np.ones(len(x)) if weights is None else weights
    positive = weights > 0
    if task is not None:
        y = (class_targets(y)[1] if task == "classification" else numeric_targets(y))[positive]
    targets, labels = _coded(y, weights[positive], task)
    rows = Rows.of(x[positive], objects=x.dtype == object)
    return Sample(rows, targets, weights[positive], np.maximum(weights[positive], 1), labels)


def centred(targets: Matrix, weights: Vector) -> Matrix:
    return targets - np.average(targets, axis=0, weights=weights)


def _coded(targets: Any, weights: Vector, task: Task | None) -> tuple[Matrix, Indices]:
    """A sample's targets and labels."""
    if task == "classification":
        labels = np.unique(targets, return_inverse=True)[1]
        return _signed(labels), labels
    numbers = np.zeros((len(weights), 1)) if task is None else targets
    return _standardised(numbers, weights), np.zeros(len(weights), np.intp)


def _signed(labels: Indices) -> Matrix:
    """Two classes as one column of ±1; more as the unit vectors to the corners of a simplex."""
    n_classes = labels.max() + 1
    if n_classes == 1:
        raise InputError("y holds one class, which says nothing of a kernel; give rows of another")
    scale = 0.5 if n_classes == 2 else np.sqrt(1 - 1 / n_classes)
    return coded_labels(labels, n_classes, 1 / n_classes, scale)


def _standardised(targets: Matrix, weights: Vector) -> Matrix:
    # Scaling by a power of two is exact, and keeps the squares from overflowing or vanishing.
    targets = np.ldexp(targets, -np.frexp(np.abs(targets).max(axis=0))[1])
    targets = centred(targets - targets[0], weights)  # a constant becomes exactly 0
    deviations = np.sqrt(np.average(targets**2, axis=0, weights=weights))
    return targets / np.where(deviations > 0, deviations, 1)
