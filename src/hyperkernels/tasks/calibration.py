"""From a machine's leave-one-out scores to probabilities."""

from dataclasses import dataclass

import numpy as np

from hyperkernels.runtime.arrays import Indices, Mask, Matrix, Vector
from hyperkernels.runtime.compiled import compiled

# Gaussian priors, which keep a machine that makes no mistake from becoming certain.
_SLOPE_DEVIATION = 10.0
_OFFSET_DEVIATION = 1.0
MAX_STEPS = 30
_TOLERANCE = 1e-6
_ROUNDING = 1e-12  # of the curvature, which huge weights would leave singular


@dataclass(frozen=True, eq=False)
class Calibration:
    """Probabilities are softmax(slope × scores + offsets); `loss` is their total log loss."""

    slope: float
    offsets: Vector
    loss: float


def calibrate(
    scores: Matrix,
    labels: Indices,
    weights: Vector,
    excluded: Mask | None = None,
    steps: int = MAX_STEPS,
) -> Calibration:
    """Minimise the log loss of `scores`, shape (n, q), by Newton's method; the slope is ≥ 0.

    Leave-one-out scores of pure noise point away from the label, which must not pass for skill.
    A row does not count the classes that are `excluded` for it. With no `steps`, the scores
    are judged as they are.
    """
    n_classes = scores.shape[1]
    allowed = np.ones(scores.shape, bool) if excluded is None else ~excluded
    given = np.ascontiguousarray(scores), labels, weights, allowed
    precisions = np.repeat([_SLOPE_DEVIATION**-2, _OFFSET_DEVIATION**-2], [1, n_classes])
    floor = np.diag(precisions + _ROUNDING * weights.sum())

    def evaluate(params: Vector) -> tuple[float, float, Vector, Matrix]:
        loss, gradient, hessian = _log_loss(params, *given)
        pulls = precisions * params
        return loss + params @ pulls / 2, loss, gradient + pulls, hessian + floor

    params = np.append(1.0, np.zeros(n_classes))
    value, loss, gradient, hessian = evaluate(params)
    for _ in range(steps):
        if params[0] <= 0 and gradient[0] >= 0:
            gradient[0] = hessian[0, 1:] = hessian[1:, 0] = 0.0
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient < _TOLERANCE:
            break
        for _ in range(MAX_STEPS):
            trial = params - step
            trial[0] = max(trial[0], 0.0)
            if (found := evaluate(trial))[0] < value:
                params, (value, loss, gradient, hessian) = trial, found
                break
            step /= 2
    return Calibration(float(params[0]), params[1:], float(loss))


@compiled
def _log_loss(
    params: Vector, scores: Matrix, labels: Indices, weights: Vector, allowed: Mask
) -> tuple[float, Vector, Matrix]:
    """With its gradient and Hessian, by the slope and the offsets."""
    loss, gradient, hessian = 0.0, np.zeros(len(params)), np.zeros((len(params), len(params)))
    classes, shares = np.empty(len(params), np.intp), np.empty(len(params))
    for i in range(len(labels)):
        own, weight, count, top = scores[i, labels[i]], weights[i], 0, -np.inf
        for k in range(scores.shape[1]):
            if allowed[i, k]:
                classes[count], shares[count] = k, params[0] * (scores[i, k] - own) + params[1 + k]
                top, count = max(top, shares[count]), count + 1
        total = mean = 0.0
        for a in range(count):
            shares[a] = np.exp(shares[a] - top)
            total += shares[a]
            mean += shares[a] * (scores[i, classes[a]] - own)
        mean /= total
        loss += weight * (top + np.log(total) - params[1 + labels[i]])
        gradient[0] += weight * mean
        gradient[1 + labels[i]] -= weight
        for a in range(count):
            k, expected = 1 + classes[a], weight * shares[a] / total
            centred = scores[i, k - 1] - own - mean
            gradient[k] += expected
            hessian[0, 0] += expected * centred**2
            hessian[0, k] = hessian[k, 0] = hessian[k, 0] + expected * centred
            hessian[k, k] += expected
            for b in range(count):
                hessian[k, 1 + classes[b]] -= expected / total * shares[b]
    return loss, gradient, hessian
