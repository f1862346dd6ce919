"""What only the whole table can tell of its targets, where a fit holds or checks a part of it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hyperkernels.data.sample import Sample
from hyperkernels.runtime.arrays import Indices, Vector


@dataclass(frozen=True, eq=False)
class TargetSummary:
    """Each target's extremes and mean, over rows of this total `weight`. Parts add up."""

    least: Vector
    most: Vector
    mean: Vector
    weight: float

    @classmethod
    def of(cls, sample: Sample) -> Self:
        counted = sample.weights > 0
        targets, weights = sample.targets[counted], sample.weights[counted]
        least, most = targets.min(axis=0, initial=np.inf), targets.max(axis=0, initial=-np.inf)
        return cls(least, most, weights / weights.sum() @ targets, float(weights.sum()))

    def __getitem__(self, places: Indices) -> Self:
        return type(self)(self.least[places], self.most[places], self.mean[places], self.weight)

    def __add__(self, other: Self) -> Self:
        weight = self.weight + other.weight
        share = other.weight / weight if weight else 0.0
        return type(self)(
            np.minimum(self.least, other.least),
            np.maximum(self.most, other.most),
            (1 - share) * self.mean + share * other.mean,
            weight,
        )
