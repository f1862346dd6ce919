"""The probability that a target exceeds given values, from a table of its quantiles."""

import numpy as np
from scipy.special import ndtr

from hyperkernels.runtime.arrays import Matrix

# These define what a stored model answers, so changing them takes a migration.
_SCORES = np.linspace(-5, 5, 201)
SURVIVAL_LEVELS = ndtr(_SCORES)


def survival_from_quantiles(quantiles: Matrix, times: Matrix) -> Matrix:
    """From shape (m, q, levels), and `times` of shape (q, k), to shape (m, q, k).

    It is 1 below the lowest quantile, and 0 from the highest on.
    """
    found = np.empty((*quantiles.shape[:2], times.shape[1]))
    for k, time in enumerate(times.T[..., None]):
        n_reached = np.sum(quantiles <= time, axis=2, keepdims=True)
        above = n_reached.clip(1, len(_SCORES) - 1)
        low, high = (np.take_along_axis(quantiles, each, 2) for each in (above - 1, above))
        share = np.divide(time - low, high - low, out=np.zeros_like(low), where=high > low)
        scores = _SCORES[above - 1] + share.clip(0, 1) * (_SCORES[1] - _SCORES[0])
        ends = [n_reached == 0, n_reached == len(_SCORES)]
        found[..., k] = np.select(ends, [1.0, 0.0], ndtr(-scores))[..., 0]
    return found
