"""From held-out scores to probabilities: Platt scaling for any number of classes.

Scores are laid out as (classes, rows) here, because NumPy sums over a short first axis far faster
than over a short last one.
"""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import ArrayLike

from hyperkernels.data.sample import Sample
from hyperkernels.model.link import Link, link_curves
from hyperkernels.runtime.arrays import Indices, Mask, Matrix, Vector

# Gaussian priors, which keep a machine that makes no mistake from becoming certain.
_SLOPE_DEVIATION = 10.0
_OFFSET_DEVIATION = 1.0
_LINK_BENDS = (0.02, 0.1)
_LINK_DEVIATIONS = (_SLOPE_DEVIATION, 0.3, 0.3)
# So many rows of the mean margin are taken to be wrong, as in the Krichevsky–Trofimov estimate.
_CONTRARY_ROWS = 0.5
_LEAST_MODERATION = 0.3
_MAX_STEPS = 30
_TOLERANCE = 1e-6
_ROUNDING = 1e-12  # of the curvature, which huge weights would leave singular


@dataclass(frozen=True, eq=False)
class LogLoss:
    """The weighted log loss of a softmax. A row does not count the classes `excluded` for it."""

    labels: Indices
    weights: Vector
    excluded: Mask | None = None

    def __call__(self, logits: Matrix) -> tuple[float, Matrix]:
        """The loss, and the probabilities."""
        if self.excluded is not None:
            logits = np.where(self.excluded, -np.inf, logits)
        shifted = logits - logits.max(axis=0)
        odds = np.exp(shifted)
        sums = odds.sum(axis=0)
        own = shifted[self.labels, np.arange(len(self.labels))]
        return float(self.weights @ (np.log(sums) - own)), odds / sums

    def gradient(self, probabilities: Matrix) -> Matrix:
        """By the logits."""
        gradient = probabilities * self.weights
        gradient[self.labels, np.arange(len(self.labels))] -= self.weights
        return gradient


def fit_link(held_out: Matrix, sample: Sample) -> Link:
    """The rising link with the least log loss on held-out estimates of shape (n, q)."""
    log_loss = LogLoss(sample.labels, sample.weights / sample.weights.mean())
    curves = link_curves(np.ascontiguousarray(held_out.T), _LINK_BENDS)
    return Link(*fit_softmax(curves, log_loss, _LINK_DEVIATIONS), _LINK_BENDS)


def fit_softmax(
    scores: Matrix, log_loss: LogLoss, deviations: ArrayLike = _SLOPE_DEVIATION
) -> tuple[Vector, Vector]:
    """The slopes and offsets of softmax(Σ_k slopes[k] scores[k] + offsets), by Newton's method.

    The slopes are at least 0: leave-one-out scores of pure noise point away from the label, which
    must not pass for skill.
    """
    n_slopes, q, _ = scores.shape
    precisions = np.append([_OFFSET_DEVIATION] * q, np.broadcast_to(deviations, n_slopes)) ** -2
    floor = np.diag(precisions + _ROUNDING * log_loss.weights.sum())

    def evaluate(params: Vector) -> tuple[float, Matrix]:
        logits = np.einsum("k,kqn->qn", params[q:], scores) + params[:q, None]
        loss, probabilities = log_loss(logits)
        return loss + precisions @ params**2 / 2, probabilities

    params = np.eye(1, q + n_slopes, q)[0]
    value, probabilities = evaluate(params)
    for _ in range(_MAX_STEPS):
        gradient, hessian = _derivatives(scores, log_loss, probabilities)
        gradient += precisions * params
        step = _bounded_step(params[q:], gradient, hessian + floor)
        if -step @ gradient < _TOLERANCE:
            break
        for _ in range(_MAX_STEPS):
            if (found := evaluate(params + step))[0] < value:
                params, (value, probabilities) = params + step, found
                break
            step /= 2
        else:
            break
    return params[q:], params[:q]


def moderation(logits: Matrix, log_loss: LogLoss) -> float:
    """The factor, at most 1, by which calibrated `logits` shrink if one more row were half wrong.

    Without it, a few rows that happen to be told apart would make a classifier certain.
    """
    q, own = len(logits), logits[log_loss.labels, np.arange(logits.shape[1])]
    margin = np.average(own - logits.mean(axis=0), weights=log_loss.weights) * q / max(q - 1, 1)

    def slope(factor: float) -> float:
        by_logit = log_loss.gradient(log_loss(factor * logits)[1])
        return float(np.vdot(by_logit, logits) + _CONTRARY_ROWS * max(margin, 0))

    if slope(1.0) <= 0:
        return 1.0
    if slope(_LEAST_MODERATION) >= 0:
        return _LEAST_MODERATION
    return float(scipy.optimize.brentq(slope, _LEAST_MODERATION, 1.0, xtol=1e-8))


def left_out_logits(logits: Matrix, log_loss: LogLoss) -> Matrix:
    """Calibrated `logits`, had their slope and offsets been fitted without each row in turn.

    It is one Newton step for each row: approximate leave-one-out.
    """
    probabilities = log_loss(logits)[1]
    hessian, q = _derivatives(logits[None], log_loss, probabilities)[1], len(logits)
    hessian += np.diag(np.append([_OFFSET_DEVIATION] * q, _SLOPE_DEVIATION) ** -2)
    by_logit = log_loss.gradient(probabilities) / np.maximum(log_loss.weights, 1)
    gradients = np.vstack([by_logit, np.sum(by_logit * logits, axis=0)])
    steps = np.linalg.solve(hessian + _ROUNDING * np.trace(hessian) * np.eye(q + 1), gradients)
    return logits + steps[:q] + steps[q] * logits


def _derivatives(scores: Matrix, log_loss: LogLoss, probabilities: Matrix) -> tuple[Vector, Matrix]:
    """The gradient and the Hessian of the log loss, by the offsets and then the slopes."""
    q, by_logit = len(probabilities), log_loss.gradient(probabilities)
    expected = probabilities * log_loss.weights
    centred = scores - (scores * probabilities).sum(axis=1, keepdims=True)
    weighted, flat = centred * expected, centred.reshape(len(scores), -1)
    hessian = np.empty((q + len(scores), q + len(scores)))
    hessian[:q, :q] = np.diag(expected.sum(axis=1)) - expected @ probabilities.T
    hessian[q:, :q] = weighted.sum(axis=2)
    hessian[:q, q:] = hessian[q:, :q].T
    hessian[q:, q:] = weighted.reshape(flat.shape) @ flat.T
    return np.concatenate([by_logit.sum(axis=1), flat @ by_logit.ravel()]), hessian


def _bounded_step(slopes: Vector, gradient: Vector, hessian: Matrix) -> Vector:
    """Newton's step, or the least of the same quadratic model among slopes of at least 0."""
    q, step = len(gradient) - len(slopes), -np.linalg.solve(hessian, gradient)
    if (slopes + step[q:]).min() >= 0:
        return np.asarray(step, np.float64)
    # With H = RᵀR the model is ‖R (x − step)‖². Its first q rows vanish for the right offsets.
    root = np.linalg.cholesky(hessian).T
    unbounded = slopes + step[q:]
    change = scipy.optimize.nnls(root[q:, q:], root[q:, q:] @ unbounded)[0] - unbounded
    return step + np.append(-np.linalg.solve(root[:q, :q], root[:q, q:] @ change), change)
