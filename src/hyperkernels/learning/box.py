"""The step rule for parameters between bounds: L-BFGS."""

from collections.abc import Callable

import numpy as np
import scipy

from hyperkernels.families.span import Box
from hyperkernels.learning.objective import Evaluation
from hyperkernels.learning.result import Result, Status
from hyperkernels.runtime.arrays import Vector


def descend_in_box(
    evaluate: Callable[[Vector], Evaluation],
    start: Vector,
    box: Box,
    tolerance: float,
    max_steps: int,
) -> Result:
    best = evaluate(start)  # no other is kept, as each holds a solution for every row
    too_far, steps, reached = best.value + 1, 1, [np.inf]

    def value_and_gradient(params: Vector) -> tuple[float, Vector]:
        nonlocal best, steps
        if np.array_equal(params, best.params):
            return best.value, best.gradient
        try:
            found = evaluate(params)
        except np.linalg.LinAlgError:
            # A trial step went so far that rounding broke the factorisation: make it step back.
            return too_far, np.zeros_like(params)
        best, steps = min(best, found, key=lambda point: point.value), steps + 1
        return found.value, found.gradient

    def stop_if_stalled(intermediate_result: scipy.optimize.OptimizeResult) -> None:
        reached.append(intermediate_result.fun)
        if len(reached) > 2 and reached[-3] - reached[-1] < 2 * tolerance:
            raise StopIteration

    scipy.optimize.minimize(
        value_and_gradient,
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=scipy.optimize.Bounds(box.lower, box.upper),
        callback=stop_if_stalled,
        options={"maxfun": max_steps, "maxcor": 30, "ftol": 0, "gtol": 1e-9},
    )
    status = Status.STEP_LIMIT if steps > max_steps else Status.CONVERGED
    return Result(best, status, steps)
