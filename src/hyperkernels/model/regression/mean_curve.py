"""The calibration of a target's mean."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hyperkernels.runtime.arrays import Vector
from hyperkernels.storage.registry import storable


@storable("MeanCurve")
@dataclass(frozen=True, eq=False)
class MeanCurve:
    """A rising line through `guesses` and their `means`, which goes on beyond them at `slope`."""

    guesses: Vector
    means: Vector
    slope: float

    @classmethod
    def straight(cls, through: float) -> Self:
        """The curve that leaves every guess as it is."""
        return cls(np.array([through]), np.array([through]), 1.0)

    def __call__(self, guessed: Vector) -> Vector:
        inside = guessed.clip(self.guesses[0], self.guesses[-1])
        return np.interp(inside, self.guesses, self.means) + self.slope * (guessed - inside)
