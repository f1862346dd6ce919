"""How a descent ended."""

from dataclasses import dataclass
from enum import Enum

from hyperkernels.learning.objective import Evaluation
from hyperkernels.runtime.arrays import Vector

Curvature = tuple[tuple[Vector, Vector], ...]
"""Recent steps, each with the change that it made in the gradient."""


class Status(Enum):
    CONVERGED = "converged"
    STEP_LIMIT = "step limit"
    STALLED = "stalled"


@dataclass(frozen=True, eq=False)
class Result:
    """The best point found, after `steps` evaluations of the objective.

    `gap` bounds how far a convex objective lies above its minimum, where the step rule knows.
    """

    best: Evaluation
    status: Status
    steps: int
    gap: float | None = None
    curvature: Curvature = ()
