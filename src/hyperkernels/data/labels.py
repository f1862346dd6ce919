"""Classes as columns of numbers, for whatever is fitted by least squares."""

import numpy as np

from hyperkernels.runtime.arrays import Indices, Matrix, Vector


def coded_labels(
    labels: Indices, n_classes: int, centre: Vector | float = 0.0, scale: float = 1.0
) -> Matrix:
    """(1 in the column of each row's class − centre) / scale; shape (n, n_classes).

    Centred, two classes mirror each other, and only the second has a column.
    """
    codes = ((labels[:, None] == np.arange(n_classes)) - np.asarray(centre, float)) / scale
    return codes[:, 1:].copy() if n_classes == 2 and np.any(centre) else codes


def class_scores(coded: Matrix) -> Matrix:
    """One score for each class, from predictions of `coded_labels`."""
    return np.hstack([-coded, coded]) if coded.shape[1] == 1 else coded
