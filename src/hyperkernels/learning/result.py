"""How a descent ended."""

from dataclasses import dataclass
from enum import Enum

from hyperkernels.learning.objective import Evaluation
from hyperkernels.runtime.arrays import Vector

Curvature = tuple[tuple[Vector, Vector], ...]
"""The curvature pairs (s, y) of L-BFGS: recent steps, each with its change in the gradient."""


class Status(Enum):
    CONVERGED = "converged"
    STEP_LIMIT = "step limit"
    STALLED = "stalled"


@dataclass(frozen=True, eq=False)
class Result:
    """The best point found, after `steps` evaluations of the objective.

    `gap` bounds how far a convex objective lies above its minimum, if the optimiser gives one.
    """

    best: Evaluation
    status: Status
    steps: int
    gap: float | None = None
    curvature: Curvature = ()
