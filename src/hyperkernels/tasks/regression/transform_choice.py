"""Fitting and choosing the transform of each numeric target."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hyperkernels.data.sample import Sample
from hyperkernels.data.weights import weighted_quantile
from hyperkernels.learning.default_kernel import LearningState
from hyperkernels.model.regression.transform import TargetTransform
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.solvers.exact import fit_ridge

# The origin of a root or logarithm lies this far below the smallest target, at least and at most,
# in units of the median's and of the mean's height above it.
_NEAREST_ORIGIN, _FARTHEST_ORIGIN = 0.05, 1.0
# A target below all of a sample's may lie where the logarithm falls without end.
_DEVIATIONS_BELOW = 3.0
# The evidence loves strong transforms, but a prediction is judged in the target's own units. So
# over the last power taken, each must gain this many nats a row, and may raise the leave-one-out
# squared error only by this factor.
_DEMANDS = {0.5: (0.0, 1.15), 0.0: (0.15, 0.95)}
_POWERS = [1.0, *_DEMANDS]
NAMED_POWERS = dict(zip(("none", "sqrt", "log"), _POWERS, strict=True))
POWER_NAMES = {power: name for name, power in NAMED_POWERS.items()}
# Such a gain means a tail so heavy that a few rows decide the squared error.
_DECISIVE = 0.25
_ERROR_ALLOWED_IF_DECISIVE = 1.5
# A strong transform errs most where rows are sparse, and they are sparser in a block than in its
# table. So the less of the table the blocks hold, the nearer the demands come to these.
_DEMANDS_OF_LONG_TABLES = {0.5: _DEMANDS[0.5], 0.0: (0.1, _ERROR_ALLOWED_IF_DECISIVE)}


def transformed(sample: Sample, transforms: Sequence[TargetTransform]) -> Sample:
    targets = np.empty_like(sample.targets)
    for column, transform, y in zip(targets.T, transforms, sample.targets.T, strict=True):
        column[:] = np.maximum(transform(y), transform.floor - _DEVIATIONS_BELOW)
    if sample.rows.auxiliary is None:
        return sample.with_targets(targets)
    variances = transforms[0].error_variances(_known_errors(sample), targets[:, 0])
    return replace(sample, targets=targets, variances=variances)


def fit_transform(y: Vector, weights: Vector, power: float) -> TargetTransform:
    """The origin follows the targets, so their units and zero point do not matter."""
    low, high = float(y.min()), float(y.max())
    if low == high:
        return TargetTransform(1.0, low, 0.0)
    shares = (y - low) / (high - low)
    mean = np.average(shares, weights=weights)
    median = float(weighted_quantile(shares, weights, 0.5))
    # With this origin, a logarithm would put the median midway between the extremes.
    symmetric = median**2 / max(1 - 2 * median, 1e-12)
    raised = shares > 0  # most targets may be the smallest
    nearest = _NEAREST_ORIGIN * weighted_quantile(shares[raised], weights[raised], 0.5)
    below = float(np.clip(symmetric, nearest, _FARTHEST_ORIGIN * mean))
    transform = TargetTransform(power, low - below * (high - low), (1 + below) * (high - low))
    transformed = transform(y)
    centre = float(np.average(transformed, weights=weights))
    scale = float(np.sqrt(np.average((transformed - centre) ** 2, weights=weights)))
    floor = -np.inf if power == 1 else (float(transformed.min()) - centre) / scale
    return replace(transform, centre=centre, scale=scale, floor=floor)


def fit_transforms(sample: Sample, powers: Sequence[float]) -> tuple[TargetTransform, ...]:
    pairs, weights = zip(sample.targets.T, powers, strict=True), sample.weights
    if sample.rows.auxiliary is not None:  # a few huge errors must not set the scale
        errors = _known_errors(sample)
        weights = weights / np.maximum(errors / (np.median(errors) or np.inf), 1) ** 2
    return tuple(fit_transform(y, weights, power) for y, power in pairs)


def _known_errors(sample: Sample) -> Vector:
    """One that is not given is taken to be typical of those that are."""
    errors = sample.rows.auxiliary_or(np.nan)
    given = errors[~np.isnan(errors)]
    return np.where(np.isnan(errors), np.median(given) if len(given) else 0.0, errors)


def guess_powers(block: Sample) -> list[float]:
    """For each target, the power under which it looks most Gaussian, if it gains much by that."""

    def guess(y: Vector) -> float:
        if np.ptp(y) == 0:
            return 1.0
        transforms = [fit_transform(y, block.weights, power) for power in _POWERS]
        gains = [
            np.average(transform.log_slope(y), weights=block.copies) for transform in transforms
        ]
        return _POWERS[np.argmax(gains - _DECISIVE * np.arange(len(transforms)))]

    return list(map(guess, block.targets.T))


def choose_powers(
    blocks: Sequence[Sample], learned: LearningState, held: float = 1.0
) -> list[float]:
    """For each target, 1, ½ or 0: the plain scale, a root or a logarithm.

    The blocks hold the share `held` of the table's rows.
    """
    # One stray row can decide a block's trial.
    gains, errors = np.median([_trial(block, learned) for block in blocks], axis=0)
    by_chance = 2 / sum(block.copies.sum() for block in blocks)

    def choose(gains: Vector, errors: Vector) -> float:
        best = 0
        for k, power in enumerate(_DEMANDS, start=1):
            demands = np.array([_DEMANDS[power], _DEMANDS_OF_LONG_TABLES[power]])
            (least_gain, allowed), gain = [held, 1 - held] @ demands, gains[k] - gains[best]
            if gain > _DECISIVE:
                allowed = _ERROR_ALLOWED_IF_DECISIVE
            if gain > max(least_gain, by_chance) and errors[k] < allowed * errors[best]:
                best = k
        return _POWERS[best]

    return list(map(choose, gains, errors))


def _trial(block: Sample, learned: LearningState) -> Matrix:
    """What each power gains in nats a row, and its leave-one-out squared error; (2, q, powers).

    Both are against the plain scale. The kernel's scale is refitted for each.
    """
    candidates = block.with_targets(np.repeat(block.targets, len(_POWERS), axis=1))
    transforms = fit_transforms(candidates, _POWERS * block.targets.shape[1])
    coded = transformed(candidates, transforms)
    fit = fit_ridge(learned.kernel, coded, learned.noise)
    misfits = np.einsum("ij,ij->j", coded.targets, fit.function.coefficients)

    gains, errors = np.zeros(len(transforms)), np.ones(len(transforms))
    for k, (transform, y) in enumerate(zip(transforms, candidates.targets.T, strict=True)):
        if transform.power == 0 and _mostly_least(y, block):
            gains[k] = -np.inf
        elif transform.unit:
            t = fit.held_out[:, k]
            gains[k] = np.average(transform.log_slope(y), weights=block.copies)
            gains[k] -= np.log(misfits[k]) / 2
            size = root_mean_square(coded.targets[:, k] - t, block)
            misses = (y - transform.mean(t, size)) / transform.unit
            errors[k] = np.average(misses**2, weights=block.weights)
    by_target = np.stack([gains, errors]).reshape(2, -1, len(_POWERS))
    plain = by_target[..., :1]
    return np.stack([by_target[0] - plain[0], by_target[1] / plain[1]])


def _mostly_least(y: Vector, sample: Sample) -> bool:
    """The evidence takes a pile of zeros for a dense spot, which a logarithm would spread out."""
    return bool(np.average(y == y.min(), weights=sample.copies) > 0.5)


def root_mean_square(values: Matrix, sample: Sample) -> Matrix:
    """Over the sample's rows, by their weights."""
    return np.sqrt(np.average(values**2, 0, sample.weights))
