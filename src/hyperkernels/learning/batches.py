"""The step rule for an objective that is seen a few blocks at a time: Adam."""

from collections.abc import Callable

import numpy as np

from hyperkernels.learning.objective import Evaluation, Objective
from hyperkernels.runtime.arrays import Vector
from hyperkernels.runtime.progress import stage

# Steps are about this long in every parameter, and shrink to nothing over the second half.
_STEP = 0.3
_MOMENTUM, _MEMORY = 0.8, 0.95
_LEAST_GRADIENT = 1e-3
_RETREAT = 0.1


def descend_by_batches(
    draw: Callable[[Vector], Objective], start: Vector, steps: int, stride: float = 1.0
) -> tuple[Evaluation, Objective] | None:
    """Take each step on the fresh objective that `draw` gives for the present parameters.

    Each parameter moves by its gradient over that gradient's usual size, so one whose effect is
    still faint, such as the weight of a column that matters only with another, grows all the same.
    A `stride` below 1 shortens the steps. Returns the last evaluation and its objective, if any
    succeeded.
    """
    params, mean, square = start, np.zeros_like(start), np.zeros_like(start)
    found = None
    with stage("Learning from more rows", steps) as advance:
        for step in range(1, steps + 1):
            objective = draw(params)
            advance()
            try:
                found = objective(params), objective
            except np.linalg.LinAlgError:  # too little noise for the closest rows: step back
                params = params + _RETREAT * (objective.start - params)
                continue
            gradient = found[0].gradient
            mean += (1 - _MOMENTUM) * (gradient - mean)
            square += (1 - _MEMORY) * (gradient**2 - square)
            size = np.sqrt(square / (1 - _MEMORY**step)) + _LEAST_GRADIENT
            length = stride * _STEP * min(1.0, 2 * (1 - step / steps))
            params = params - length * mean / (1 - _MOMENTUM**step) / size
    return found
