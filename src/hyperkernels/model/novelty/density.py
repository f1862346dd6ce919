"""How densely the known rows lie round a row.

If a known row equals the row, its `spare` weight is left out, so that no row counts for itself.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.base import in_bands
from hyperkernels.kernels.metric import Metric
from hyperkernels.model.novelty.reconstruction import CountedRows, find_twins
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.compiled import compiled
from hyperkernels.storage.registry import storable


class Density(Protocol):
    def prepared(
        self, metric: Metric, known: CountedRows, tolerance: float
    ) -> Callable[[Rows], Vector]:
        """A function from m rows to their densities among the `known` rows; shape (m,)."""


@storable("NeighbourDensity")
@dataclass(frozen=True)
class NeighbourDensity:
    """1 / (`least_distance` + the mean of D(x, x_i) over the nearest `share` of the weight)."""

    share: float
    least_distance: float
    bisections: int

    def prepared(
        self, metric: Metric, known: CountedRows, tolerance: float
    ) -> Callable[[Rows], Vector]:
        distances_to = metric.against(known.rows)

        def densities(rows: Rows) -> Vector:
            distances = distances_to(rows)
            nearest = distances.argmin(axis=1)
            fitted, twins = find_twins(rows, known.rows, nearest, tolerance)
            left_out = np.zeros(len(rows))
            left_out[fitted] = known.spare[twins]
            means = _nearest_means(
                distances, known.weights, nearest, left_out, self.share, self.bisections
            )
            return 1 / (means + self.least_distance)

        return in_bands(densities, len(known), ())


@compiled
def _nearest_means(
    distances: Matrix,
    shared_weights: Vector,
    nearest: Indices,
    left_out: Vector,
    share: float,
    bisections: int,
) -> Vector:
    """Each row's mean distance to the nearest `share` of the weight.

    Bisection finds the radius that holds this weight, several times as fast as a sort would.
    """
    weights, means = shared_weights.copy(), np.empty(len(distances))
    total = weights.sum()
    for i in range(len(distances)):
        row, first, moment = distances[i], nearest[i], 0.0
        weights[first] -= left_out[i]
        for j in range(len(row)):
            moment += weights[j] * row[j]
        low = row[first]
        high = max(low, moment / ((1 - share) * max(total - left_out[i], share * total)))  # Markov
        for _ in range(bisections):
            middle, inside = (low + high) / 2, 0.0
            for j in range(len(row)):
                inside += weights[j] * (row[j] < middle)
            low, high = (middle, high) if inside < share * total else (low, middle)
        short = 0.0
        for j in range(len(row)):
            short += weights[j] * max(low - row[j], 0.0)
        means[i] = low - short / (share * total)
        weights[first] = shared_weights[first]
    return means
