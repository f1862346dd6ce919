"""Choosing the transform of each numeric target."""

from collections.abc import Sequence

import numpy as np

from hyperkernels.data.sample import Sample
from hyperkernels.default.kernel import Learned
from hyperkernels.default.regression.transform import TargetTransform
from hyperkernels.predictors.ridge import fit_ridge
from hyperkernels.runtime.arrays import Matrix, Vector

# A target below all of a sample's may lie where the logarithm falls without end.
_DEVIATIONS_BELOW = 3.0
# The evidence loves strong transforms, but a prediction is judged in the target's own units. So
# over the last power taken, each must gain this many nats a row, and may raise the leave-one-out
# squared error only by this factor.
_DEMANDS = {0.5: (0.0, 1.15), 0.0: (0.15, 0.95)}
_POWERS = [1.0, *_DEMANDS]
NAMED_POWERS = dict(zip(("none", "sqrt", "log"), _POWERS, strict=True))
# Such a gain means a tail so heavy that a few rows decide the squared error.
_DECISIVE = 0.25
_ERROR_ALLOWED_IF_DECISIVE = 1.5


def transformed(sample: Sample, transforms: Sequence[TargetTransform]) -> Sample:
    targets = np.empty_like(sample.targets)
    for column, transform, y in zip(targets.T, transforms, sample.targets.T, strict=True):
        column[:] = np.maximum(transform(y), transform.floor - _DEVIATIONS_BELOW)
    return sample.with_targets(targets)


def fit_transforms(sample: Sample, powers: Sequence[float]) -> tuple[TargetTransform, ...]:
    pairs = zip(sample.targets.T, powers, strict=True)
    return tuple(TargetTransform.fit(y, sample.weights, power) for y, power in pairs)


def guess_powers(block: Sample) -> list[float]:
    """For each target, the power under which it looks most Gaussian, if it gains much by that."""

    def guess(y: Vector) -> float:
        if np.ptp(y) == 0:
            return 1.0
        transforms = [TargetTransform.fit(y, block.weights, power) for power in _POWERS]
        gains = [
            np.average(transform.log_slope(y), weights=block.copies) for transform in transforms
        ]
        return _POWERS[np.argmax(gains - _DECISIVE * np.arange(len(transforms)))]

    return list(map(guess, block.targets.T))


def choose_powers(block: Sample, learned: Learned) -> list[float]:
    """For each target, 1, ½ or 0: the plain scale, a root or a logarithm."""
    candidates = block.with_targets(np.repeat(block.targets, len(_POWERS), axis=1))
    transforms = fit_transforms(candidates, _POWERS * block.targets.shape[1])
    coded = transformed(candidates, transforms)
    expansion, leave_one_out = fit_ridge(learned.kernel, coded, learned.noise)
    misfits = np.einsum("ij,ij->j", coded.targets, expansion.coefficients)

    def losses(column: int) -> tuple[float, float]:
        """The evidence, with the kernel's scale refitted, and the leave-one-out squared error."""
        transform, y, t = (
            transforms[column],
            candidates.targets[:, column],
            leave_one_out[:, column],
        )
        log_slopes = transform.log_slope(y)
        evidence = block.copies.sum() / 2 * np.log(misfits[column]) - block.copies @ log_slopes
        size = root_mean_square(coded.targets[:, column] - t, block)
        errors = (y - transform.mean(t, size)) / transform.unit
        return float(evidence), float(np.average(errors**2, weights=block.weights))

    chosen = []
    for plain in range(0, len(transforms), len(_POWERS)):
        best = plain
        for column in range(plain + 1, plain + len(_POWERS)) if transforms[plain].unit else ():
            (evidence, error), (best_evidence, best_error) = losses(column), losses(best)
            if transforms[column].power == 0 and _mostly_least(candidates, column):
                continue
            gain = (best_evidence - evidence) / block.copies.sum()
            least_gain, allowed = _DEMANDS[transforms[column].power]
            if gain > _DECISIVE:
                allowed = _ERROR_ALLOWED_IF_DECISIVE
            if gain > max(least_gain, 2 / block.copies.sum()) and error < allowed * best_error:
                best = column
        chosen.append(transforms[best].power)
    return chosen


def _mostly_least(sample: Sample, column: int) -> bool:
    """The evidence takes a pile of zeros for a dense spot, which a logarithm would spread out."""
    y = sample.targets[:, column]
    return bool(np.average(y == y.min(), weights=sample.copies) > 0.5)


def root_mean_square(values: Matrix, sample: Sample) -> Matrix:
    """Over the sample's rows, by their weights."""
    return np.sqrt(np.average(values**2, 0, sample.weights))
