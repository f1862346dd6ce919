"""Learning a metric with no target: a number weighs more the closer neighbours agree on it."""

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.base import in_bands
from hyperkernels.kernels.metric import Metric
from hyperkernels.runtime.arrays import Matrix, Vector

_NEIGHBOURS = 20
# Weights and neighbours decide each other. Further rounds rank no better.
_ROUNDS = 2
# A number on which neighbours always agree still counts as differing by this share of the mean.
_LEAST_SQUARE = 0.1


def learn_widths(metric: Metric, rows: Rows) -> Metric:
    """`metric`, with the weight of its numbers shared out anew.

    A number of one or two values keeps its weight: neighbours agree on it, whatever it means.
    """
    steps = np.diff(np.sort(rows.numbers, axis=0), axis=0)
    graded = np.flatnonzero(np.count_nonzero(steps, axis=0) > 1)
    for _ in range(_ROUNDS if len(graded) > 1 else 0):
        squares = _neighbour_differences(metric, rows)[graded] ** 2
        inverses = 1 / (squares + _LEAST_SQUARE * squares.mean() + 1e-12)
        weights = metric.weights.copy()
        weights[graded] = weights[graded].sum() * inverses / inverses.sum()
        metric = Metric(weights)
    return metric


def _neighbour_differences(metric: Metric, rows: Rows) -> Vector:
    """For each number, the mean absolute difference between neighbours; shape (p,).

    A neighbour counts by how far it lies inside the last one, so ties decide nothing.
    """
    distances_to, last = metric.against(rows), min(_NEIGHBOURS + 1, len(rows) - 1)

    def differences(some: Rows) -> Matrix:
        distances = distances_to(some)
        places = np.argpartition(distances, last, axis=1)[:, : last + 1]
        near = np.take_along_axis(distances, places, axis=1)
        closeness = 1 - near / np.maximum(near[:, -1:], 1e-9)
        total = np.zeros(some.numbers.shape)
        for k in range(last):
            total += closeness[:, k, None] * np.abs(some.numbers - rows.numbers[places[:, k]])
        return total

    return in_bands(differences, len(rows), (rows.widths[0],))(rows).mean(axis=0)
