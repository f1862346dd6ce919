"""A quasi-Newton method for the weights of a linear span, which lie on a simplex or in the orthant.

Each step minimises a quadratic model over the domain, exactly. The model's Hessian starts as the
penalty's, which holds most of the ill-conditioning, and learns the quality's by BFGS.
"""

from collections.abc import Callable

import numpy as np
import scipy.linalg

from hyperkernels.learning.objective import Evaluation, Objective
from hyperkernels.learning.result import Result, Status
from hyperkernels.learning.span import Simplex
from hyperkernels.papers.hyperkernel.families.linear import LinearSpan
from hyperkernels.papers.hyperkernel.machines.quadratic import TOLERANCE, Program, maximise
from hyperkernels.runtime.arrays import Matrix, Vector

_SUFFICIENT_DECREASE = 1e-4
_MAX_BACKTRACKS = 12
_SHORTEST_RETRY = 0.02
# This share of the first value counts as 0, for objectives whose minimum is exactly that.
_ABSOLUTE_TOLERANCE = 1e-26
# Powell's damping: an update may shrink the model's curvature along the step to this share.
_LEAST_CURVATURE = 0.2


def descend_on_weights(
    evaluate: Callable[[Vector], Evaluation], objective: Objective, tolerance: float, max_steps: int
) -> Result:
    """Stop once the gap is at most `tolerance` times the objective's size."""
    region, start = Region(objective), objective.start
    point, steps = evaluate(start), 1
    model, fresh = region.curvature(start), True
    lower_bound, negligible = -np.inf, _ABSOLUTE_TOLERANCE * abs(point.value)
    while True:
        # Every point's gap bounds the minimum, but only that of a convex objective.
        bound = point.value - region.gap(point)
        lower_bound = max(lower_bound, bound) if objective.quality.convex else bound
        gap = max(point.value - lower_bound, 0.0)
        enough = tolerance * abs(point.value) + negligible
        if gap <= max(enough - point.slack, point.slack):
            status = Status.CONVERGED if gap + point.slack <= enough else Status.STALLED
            break
        if steps >= max_steps:
            status = Status.STEP_LIMIT
            break
        direction = region.minimise_model(model, point)
        budget = min(_MAX_BACKTRACKS, max_steps - steps)
        reached, spent = _search_line(evaluate, point, direction, budget)
        steps += spent
        if reached is not None:
            model, fresh, point = _update(model, point, reached), False, reached
        elif fresh and steps < max_steps:
            status = Status.STALLED
            break
        else:
            model, fresh = region.curvature(point.params), True
    return Result(point, status, steps, gap + point.slack)


class Region:
    """Where the parameters may lie: the span's weights, then the quality's own in their box."""

    def __init__(self, objective: Objective) -> None:
        assert isinstance(objective.span, LinearSpan)
        self.span, self.weight = objective.span, objective.weight
        self.size, box = len(self.span.start), objective.quality.domain
        self.lower = np.append(np.zeros(self.size), box.lower)
        self.upper = np.append(np.full(self.size, np.inf), box.upper)
        self.on_simplex = isinstance(self.span.domain, Simplex)
        self._hessian_diagonal = self.curvature(objective.start).diagonal()

    def curvature(self, params: Vector) -> Matrix:
        of_span = self.weight * self.span.curvature(params[: self.size])
        if len(params) == self.size:
            return of_span
        return scipy.linalg.block_diag(of_span, np.eye(len(params) - self.size))

    def gap(self, point: Evaluation) -> float:
        """How far a convex objective can fall from this point.

        On a simplex it is the Frank-Wolfe gap: the fall of the tangent plane. In the orthant the
        penalty is a diagonal quadratic, and the fall of the tangent plus that is the duality gap.
        """
        params, gradient = point.params, point.gradient
        step = np.clip(-gradient / self._hessian_diagonal, self.lower - params, self.upper - params)
        falls = -step * (gradient + self._hessian_diagonal * step / 2)
        if self.on_simplex:
            slopes = gradient[: self.size]
            falls[: self.size] = (slopes - slopes.min()) * params[: self.size]
        return float(falls.sum())

    def minimise_model(self, model: Matrix, point: Evaluation) -> Vector:
        """The step to the minimum of the quadratic `model` about `point`."""
        n, params = len(point.params), point.params
        edges = np.array([0, self.size] if self.on_simplex else [0])
        box = self.lower - params, self.upper - params
        return maximise(Program(np.arange(n), -point.gradient, *box, edges, np.zeros(n)), model).x


def _search_line(
    evaluate: Callable[[Vector], Evaluation], point: Evaluation, direction: Vector, budget: int
) -> tuple[Evaluation | None, int]:
    """A better point along `direction` if there is one, and the evaluations spent."""
    slope, length = float(point.gradient @ direction), 1.0
    if not slope < 0:
        return None, 0
    for spent in range(1, budget + 1):
        try:
            trial = evaluate(point.params + length * direction)
        except np.linalg.LinAlgError:  # the step was so long that a factorisation failed
            length *= _SHORTEST_RETRY
            continue
        rise, end_slope = trial.value - point.value, trial.gradient @ direction
        # Near the minimum, rounding hides the change in value, but the slopes are still accurate.
        approximate_wolfe = (
            rise <= TOLERANCE * abs(point.value) + point.slack and end_slope < -0.9 * slope
        )
        if rise <= _SUFFICIENT_DECREASE * length * slope or approximate_wolfe:
            return trial, spent
        parabola = -slope * length / (2 * (rise - slope * length))
        length *= min(max(parabola, _SHORTEST_RETRY), 0.5)
    return None, budget


def _update(model: Matrix, before: Evaluation, after: Evaluation) -> Matrix:
    step, change = after.params - before.params, after.gradient - before.gradient
    expected = model @ step
    assumed, seen = step @ expected, step @ change
    if not assumed > 0:
        return model
    if seen < _LEAST_CURVATURE * assumed:
        share = (1 - _LEAST_CURVATURE) * assumed / (assumed - seen)
        change = share * change + (1 - share) * expected
        seen = step @ change
    return model - np.outer(expected, expected) / assumed + np.outer(change, change) / seen
