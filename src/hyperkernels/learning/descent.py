"""Minimising an objective whose parameters lie between bounds."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import cast

import numpy as np

from hyperkernels.learning.box import descend_in_box
from hyperkernels.learning.objective import Evaluation, Objective
from hyperkernels.learning.result import Curvature, Result
from hyperkernels.learning.span import Box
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
    """Descend from `start`, or the objective's own, until the expected gain is < `tolerance`."""
    span, quality = cast(Box, objective.span.domain), objective.quality.domain
    box = Box(np.append(span.lower, quality.lower), np.append(span.upper, quality.upper))
    first = objective.start if start is None else start
    with counting_steps(objective, max_steps) as evaluate:
        return descend_in_box(evaluate, first, box, tolerance, max_steps, curvature)


@contextmanager
def counting_steps(
    objective: Objective, max_steps: int
) -> Iterator[Callable[[Vector], Evaluation]]:
    """The objective, on our threads, with each call shown as progress."""
    with using_threads(), stage("Learning the kernel", max_steps) as advance:

        def evaluate(params: Vector) -> Evaluation:
            advance()
            return objective(params)

        yield evaluate
