"""From a first guess at a target's mean to its true mean.

Undoing a transform as if the residuals were Gaussian gives a guess that ranks the rows well, but
may be half the mean. A Poisson regression of the target on its leave-one-out guesses mends that.
"""

import numpy as np
import scipy

from hyperkernels.data.weights import weighted_quantile
from hyperkernels.model.regression.mean_curve import MeanCurve
from hyperkernels.model.regression.transform import TargetTransform
from hyperkernels.runtime.arrays import Matrix, Vector

_PIECES = 6
_STEPS = 5
# Before any row is seen, a piece's slope strays by a half from the common one.
_SLOPE_PRECISION = 4.0
# The bends are kept as far as they gain more than this many times what they would by chance.
_CHANCE_GAINS = 2.0
# No row weighs more than one whose mean is this share of the average.
_LEAST_MEAN = 0.02
# Leaving out one of very few rows changes the fit too much. On this many, half the curve is kept.
# Uneven weights count as Kish's effective number of rows.
_FEW_ROWS = 10.0


def fit_mean_curve(
    guessed: Vector, y: Vector, weights: Vector, mean: float, transform: TargetTransform
) -> MeanCurve:
    """From some rows of a table whose targets have this `mean`, which the curve's will have."""
    low, high = transform.low, transform.high
    # Heights count from where the target ends, or seems to, and the table's mean is 1.
    zero = max(low, min(transform.origin, guessed.min()))
    unit = mean - zero
    if transform.unit == 0 or unit <= 0 or guessed.max() <= zero:
        return MeanCurve.straight(mean)
    x, y, weights = (guessed - zero) / unit, (y - zero) / unit, weights / weights.sum()
    slope = 1 / _mean_in_table(x, y, weights)
    knots = np.unique(weighted_quantile(x, weights, np.linspace(0, 1, _PIECES + 1)))
    heights = slope * knots
    if len(knots) > 1 and np.ptp(y) > 0 and weights @ y > 0:
        heights = _bent(slope * x, y * slope * (weights @ x) / (weights @ y), weights, heights)
        heights /= _mean_in_table(np.interp(x, knots, heights), y, weights)
    kept = 1 / (1 + (_FEW_ROWS * (weights @ weights)) ** 2)
    heights, slope = knots + kept * (heights - knots), 1 + kept * (slope - 1)
    guesses, means = zero + unit * knots, (zero + unit * heights).clip(low, high)
    if -np.inf < low < guesses[0]:  # a mean nears a bound only as the guess does
        guesses, means = np.append(low, guesses), np.append(low, means)
    if guesses[-1] < high < np.inf:
        guesses, means = np.append(guesses, high), np.append(means, high)
    return MeanCurve(guesses, means, slope)


def _mean_in_table(values: Vector, y: Vector, weights: Vector) -> float:
    """The mean of `values` in the whole table, where that of `y` is 1.

    These rows may by chance have high or low targets. As far as the values follow the targets,
    they are then high or low too.
    """
    mean, mean_y = weights @ values, weights @ y
    variance = weights @ (y - mean_y) ** 2
    if variance == 0 or mean_y <= 0:
        return float(mean)
    following = np.clip(weights @ ((values - mean) * (y - mean_y)) / variance, 0, 1)
    return float(mean / mean_y**following)


def _bent(x: Vector, y: Vector, weights: Vector, knots: Vector) -> Vector:
    """Rising heights at the `knots`: their own, unless `y` clearly departs from `x`."""
    ramps, straight = _ramps(x, knots), np.append(knots[0], np.ones(len(knots) - 1))
    slopes, n_rows = straight, 1 / (weights @ weights)
    for _ in range(_STEPS):  # reweighted least squares, with the variance following the mean
        roots = np.sqrt(weights / np.maximum(ramps @ slopes, _LEAST_MEAN))
        dispersion = np.sum((roots * (y - x)) ** 2) / n_rows
        prior = np.sqrt(_SLOPE_PRECISION * dispersion) * np.eye(len(knots))
        design = np.vstack([roots[:, None] * ramps, prior])
        slopes = scipy.optimize.nnls(design, np.append(roots * y, prior @ straight))[0]
    leverages = np.sum(np.linalg.qr(design)[0][: len(x)] ** 2, axis=1)
    by_chance = _CHANCE_GAINS * leverages @ (roots * (y - x)) ** 2
    gain = np.sum((roots * (ramps @ slopes - x)) ** 2)
    kept = 1 - by_chance / gain if gain > by_chance else 0.0
    return _ramps(knots, knots) @ (straight + kept * (slopes - straight))


def _ramps(x: Vector, knots: Vector) -> Matrix:
    """A constant, and how far each x has climbed each piece."""
    return np.column_stack([np.ones(len(x)), x[:, None].clip(knots[:-1], knots[1:]) - knots[:-1]])
