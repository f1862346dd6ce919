"""From a machine's leave-one-out scores to probabilities."""

from dataclasses import dataclass

import numpy as np

from hyperkernels.runtime.arrays import Indices, Mask, Matrix, Vector

# Gaussian priors, which keep a machine that makes no mistake from becoming certain.
_SLOPE_DEVIATION = 10.0
_OFFSET_DEVIATION = 1.0
MAX_STEPS = 30
_TOLERANCE = 1e-8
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
    gaps = np.ascontiguousarray((scores - scores[np.arange(len(labels)), labels, None]).T)
    totals = np.bincount(labels, weights, n_classes)
    precisions = np.repeat([_SLOPE_DEVIATION**-2, _OFFSET_DEVIATION**-2], [1, n_classes])

    def evaluate(params: Vector) -> tuple[float, float, Matrix]:
        logits = params[0] * gaps + params[1:, None]
        if excluded is not None:
            logits[excluded.T] = -np.inf
        top = logits.max(axis=0)
        odds = np.exp(logits - top)
        sums = odds.sum(axis=0)
        loss = weights @ (top + np.log(sums)) - totals @ params[1:]
        return loss + params**2 @ precisions / 2, loss, odds / sums

    params = np.append(1.0, np.zeros(n_classes))
    value, loss, probabilities = evaluate(params)
    for _ in range(steps):
        weighted, mean_gaps = probabilities * weights, (probabilities * gaps).sum(axis=0)
        centred, expected = gaps - mean_gaps, weighted.sum(axis=1)
        gradient = np.append(weights @ mean_gaps, expected - totals) + precisions * params
        hessian = np.diag(precisions + np.append(np.vdot(weighted, centred**2), expected))
        hessian[1:, 1:] -= weighted @ probabilities.T
        if params[0] > 0 or gradient[0] < 0:
            hessian[0, 1:] = hessian[1:, 0] = (weighted * centred).sum(axis=1)
        else:
            gradient[0] = 0.0
        step = np.linalg.solve(hessian + _ROUNDING * totals.sum() * np.eye(len(params)), gradient)
        if step @ gradient < _TOLERANCE:
            break
        for _ in range(MAX_STEPS):
            trial = params - step
            trial[0] = max(trial[0], 0.0)
            if (found := evaluate(trial))[0] < value:
                params, (value, loss, probabilities) = trial, found
                break
            step /= 2
    return Calibration(float(params[0]), params[1:], float(loss))
