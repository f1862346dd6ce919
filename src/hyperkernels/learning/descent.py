"""Minimising the objective. The span's domain picks the step rule."""

import numpy as np

from hyperkernels.families.span import Box
from hyperkernels.learning.box import descend_in_box
from hyperkernels.learning.objective import Evaluation, Objective
from hyperkernels.learning.result import Curvature, Result
from hyperkernels.learning.simplex import descend_on_weights
from hyperkernels.runtime.arrays import Vector
from hyperkernels.runtime.progress import stage
from hyperkernels.runtime.threads import using_threads


def minimise(
    objective: Objective,
    *,
    tolerance: float,
    max_steps: int,
    start: Vector | None = None,
    curvature: Curvature = (),
) -> Result:
    """Descend from `start`, or from the objective's own.

    In a box, stop when a step promises less than `tolerance`, in the objective's units. On the
    weights of a linear span, stop when the gap is at most `tolerance` of the objective's size.
    """
    with using_threads(), stage("Learning the kernel", max_steps) as advance:

        def evaluate(params: Vector) -> Evaluation:
            advance()
            return objective(params)

        first = objective.start if start is None else start
        span, quality = objective.span.domain, objective.quality.domain
        if not isinstance(span, Box):
            return descend_on_weights(evaluate, first, objective, tolerance, max_steps)
        box = Box(np.append(span.lower, quality.lower), np.append(span.upper, quality.upper))
        return descend_in_box(evaluate, first, box, tolerance, max_steps, curvature)
