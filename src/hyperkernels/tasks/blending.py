"""A weighted average of machines, from their leave-one-out answers, shape (machines, n, q)."""

import numpy as np
import scipy
from numpy.typing import ArrayLike
from scipy.special import log_softmax

from hyperkernels.data.sample import Sample
from hyperkernels.model.link import Link, link_curves
from hyperkernels.runtime.arrays import Matrix, Vector

# Gaussian priors, which keep answers that make no mistake from becoming certain.
SLOPE_DEVIATION = 10.0
_OFFSET_DEVIATION = 1.0
_BENDS = (0.02, 0.1)
_DEVIATIONS = (SLOPE_DEVIATION, 0.3, 0.3)


def fit_link(held_out: Matrix, sample: Sample) -> Link:
    """The rising link with the least log loss on held-out estimates of shape (n, q)."""
    slopes, offsets, _ = fit_softmax(link_curves(held_out, _BENDS), sample, _DEVIATIONS)
    return Link(slopes, offsets, _BENDS)


def shares_for_numbers(leave_one_out: Matrix, sample: Sample) -> tuple[Vector, float]:
    """The shares, at least 0 and of sum 1, with the least mean squared error; and that error."""
    roots = np.sqrt(sample.weights / sample.weights.sum())[:, None]
    errors = (roots * (leave_one_out - sample.targets)).reshape(len(leave_one_out), -1).T
    size = np.linalg.norm(errors, axis=0).min() or 1.0
    # The least ‖Es‖² + (Σs − 1)² lies on the ray through the least ‖Es‖² with Σs = 1.
    system = np.vstack([errors / size, np.ones(len(leave_one_out))])
    shares = scipy.optimize.nnls(system, np.append(np.zeros(len(errors)), 1.0))[0]
    shares /= shares.sum()
    return shares, float(np.sum((errors @ shares) ** 2))


def shares_for_labels(leave_one_out: Matrix, sample: Sample) -> tuple[Vector, float]:
    """The shares whose tempered softmax has the least mean log loss; and that loss.

    Squared error would count against a machine that ranks the classes well but timidly.
    """
    slopes, _, loss = fit_softmax(leave_one_out, sample)
    return slopes / slopes.sum() if slopes.any() else np.eye(len(slopes))[0], loss


def fit_softmax(
    scores: Matrix, sample: Sample, deviations: ArrayLike = SLOPE_DEVIATION
) -> tuple[Vector, Vector, float]:
    """The slopes ≥ 0 and offsets for softmax(Σ_k slopes[k] scores[k] + offsets), and its loss."""
    n_slopes, n, q = scores.shape
    own, weights = (np.arange(n), sample.labels), sample.weights / sample.weights.mean()
    sizes = np.bincount(sample.labels, weights, q)
    precisions = np.append(np.broadcast_to(deviations, n_slopes), [_OFFSET_DEVIATION] * q) ** -2
    # In these units the parameters have curvatures of a similar size.
    units = 1 / np.sqrt(np.append(n * scores.var(axis=1).mean(axis=1), sizes) + precisions)

    def loss_and_gradient(scaled: Vector) -> tuple[float, Vector]:
        params = scaled * units
        logs = log_softmax(np.tensordot(params[:n_slopes], scores, 1) + params[n_slopes:], axis=1)
        excess = np.exp(logs)
        excess[own] -= 1
        excess *= weights[:, None]
        pulls = params * precisions
        gradient = np.append(np.tensordot(scores, excess), excess.sum(axis=0)) + pulls
        return params @ pulls / 2 - weights @ logs[own], gradient * units

    bounds = [(0, None)] * n_slopes + [(None, None)] * q
    best = scipy.optimize.minimize(
        loss_and_gradient, np.zeros(len(units)), jac=True, bounds=bounds, tol=1e-6
    )
    slopes, offsets = np.split(best.x * units, [n_slopes])
    return slopes, offsets, float(best.fun / n)
