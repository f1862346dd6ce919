"""Evidence that a target has its decimal point in the wrong place."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hyperkernels.data.sample import Sample
from hyperkernels.runtime.arrays import Mask, Vector

_FEWEST_ROWS, _TREND_ROWS, _ROWS_A_COLUMN = 20, 2000, 5
_USUAL_SHARE = 0.9  # of the rows, which have one sign, and show how far rows stray from the trend
# A suspect is off the trend by so many digits, and by so many times the usual distance.
_SUSPECT_DIGITS, _SUSPECT_DISTANCES = 0.7, 4.0

# Targets are predicted closely if the median miss is at most this share of their median absolute
# deviation, which is an R² of about 0.8. They are flat if it is this share of their median size.
_CLOSE_TO_SPREAD, _CLOSE_TO_SIZE = 0.45, 0.02
# A value is on the fit within so many root mean square residuals, plus a share of the prediction.
# The share is for tables without noise, where a few residuals are far larger than the rest.
_DEVIATIONS, _SLACK = 3.0, 0.02
# If that allows more than this share of the prediction, most numbers have a power of ten that puts
# them on the fit. Then the target must be over so many times the others' median size.
_TELLING_TOLERANCE, _HUGE = 0.5, 100
MANY_DIGITS = 3  # a shift by so many needs less other evidence


def off_the_trend(sample: Sample) -> Mask:
    """The rows whose target is several times more, or less, than a log-linear trend gives.

    A target that was divided by ten need not be far from the others. This finds it without a
    kernel, so that a table without such rows is spared a fit.
    """
    suspects = np.zeros(len(sample), bool)
    for y in sample.targets.T:
        rows = np.flatnonzero(y * np.sign(np.median(y)) > 0)
        if len(rows) < max(_FEWEST_ROWS, _USUAL_SHARE * len(y)):
            continue
        digits, first = np.log10(np.abs(y[rows])), rows[:_TREND_ROWS]
        if _ROWS_A_COLUMN * (numbers := sample.rows.numbers).shape[1] <= len(first):
            design = np.column_stack([numbers[first], np.ones(len(first))])
            slopes = np.linalg.lstsq(design, digits[: len(first)], rcond=None)[0][:-1]
            digits -= (numbers @ slopes.astype(numbers.dtype))[rows]
        distances = np.abs(digits - np.median(digits))
        usual = np.quantile(distances, _USUAL_SHARE)
        suspects[rows] |= distances > max(_SUSPECT_DIGITS, _SUSPECT_DISTANCES * usual)
    return suspects


@dataclass(frozen=True)
class Accuracy:
    """Of a target's ordinary rows: the median held-out miss, deviation and size."""

    miss: float
    spread: float
    size: float
    has_both_signs: bool

    @classmethod
    def of(cls, y: Vector, predicted: Vector) -> Self:
        miss, spread, size = np.median(np.abs([y - predicted, y - np.median(y), y]), axis=1)
        return cls(miss, spread, size, bool(y.min() < 0 < y.max()))

    def shifted_digits(self, y: Vector, predicted: Vector, noise: Vector) -> Vector:
        """By how many digits each of `y` has been shifted off its prediction; 0 without evidence.

        Signs are ignored. `noise` is the standard deviation at each prediction.
        """
        sizes, expected = np.abs(y), np.abs(predicted)
        tolerance = _DEVIATIONS * noise + _SLACK * expected
        is_narrow = tolerance <= _TELLING_TOLERANCE * expected
        with np.errstate(all="ignore"):  # a target of 0 gives NaN, which is on no fit
            digits = np.round(np.log10(sizes / np.maximum(expected, noise)))
            if self.has_both_signs:  # a prediction near 0 does not show the number of digits
                digits = np.where(expected <= tolerance, np.maximum(digits, MANY_DIGITS), digits)
            on_the_fit = np.abs(sizes / 10**digits - expected) <= tolerance
        is_huge = (digits >= MANY_DIGITS) & (sizes > _HUGE * self.size)
        if self.miss < _CLOSE_TO_SPREAD * self.spread:
            return np.where(on_the_fit & (is_narrow | is_huge), np.abs(digits), 0)
        # The hit of a screen may well be ten or a hundred times a flat baseline.
        is_flat = self.miss < _CLOSE_TO_SIZE * self.size
        return np.where(on_the_fit & is_flat & (np.abs(digits) >= MANY_DIGITS), np.abs(digits), 0)
