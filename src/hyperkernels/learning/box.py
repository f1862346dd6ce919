"""Projected L-BFGS, for parameters between bounds.

Unlike SciPy's, it can start from the curvature pairs of an earlier descent on a cheaper objective.
It also stops as soon as the predicted decrease is small, without spending evaluations to confirm
it.
"""

from collections.abc import Callable

import numpy as np

from hyperkernels.learning.objective import Evaluation
from hyperkernels.learning.result import Curvature, Result, Status
from hyperkernels.learning.span import Box
from hyperkernels.runtime.arrays import Vector

_MEMORY = 30
# Parameters are logarithms, so a longer step in any of them overshoots wildly.
_LONGEST_STEP = 4.0
_MAX_BACKTRACKS = 6


def descend_in_box(
    evaluate: Callable[[Vector], Evaluation],
    start: Vector,
    box: Box,
    tolerance: float,
    max_steps: int,
    curvature: Curvature = (),
) -> Result:
    best, steps, gained = evaluate(start), 1, np.inf
    while steps <= max_steps:
        at_bound = np.where(best.gradient > 0, best.params <= box.lower, best.params >= box.upper)
        direction = _direction(best.gradient * ~at_bound, curvature) * ~at_bound
        slope = -float(direction @ best.gradient)
        # The predicted decrease is only an estimate, so it is averaged with the last real one.
        if slope <= 0 or (slope + gained) / 2 < tolerance:
            return Result(best, Status.CONVERGED, steps, curvature=curvature)
        length = min(1.0, _LONGEST_STEP / np.abs(direction).max())
        for _ in range(_MAX_BACKTRACKS):
            steps += 1
            try:
                found = evaluate((best.params + length * direction).clip(box.lower, box.upper))
            except np.linalg.LinAlgError:  # the step was so long that the factorisation failed
                length /= 3
                continue
            if (gained := best.value - found.value) > 0:
                break
            # Backtrack to the minimum of the parabola that interpolates both points.
            length *= max(0.1, length * slope / (length * slope - gained) / 2)
        else:
            return Result(best, Status.CONVERGED, steps, curvature=curvature)
        step, change = found.params - best.params, found.gradient - best.gradient
        if step @ change > 1e-9 * (change @ change):
            curvature = (*curvature[1 - _MEMORY :], (step, change))
        best = found
    return Result(best, Status.STEP_LIMIT, steps, curvature=curvature)


def _direction(gradient: Vector, curvature: Curvature) -> Vector:
    """Minus the inverse Hessian times the gradient, by the two-loop recursion of Nocedal (1980)."""
    if not curvature:
        return -gradient / (np.linalg.norm(gradient) or 1.0)
    direction, first_loop = -gradient, []
    for step, change in reversed(curvature):
        inner = step @ change
        alpha = step @ direction / inner
        direction -= alpha * change
        first_loop.append((step, change, inner, alpha))
    step, change = curvature[-1]
    direction *= np.sqrt((step @ step) / (change @ change))
    for step, change, inner, alpha in reversed(first_loop):
        direction += (alpha - change @ direction / inner) * step
    return direction
