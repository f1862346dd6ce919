"""Checking the levels of quantiles, and the times of survival, that a caller asks for."""

from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from hyperkernels.model.regression.predictive import interval_levels
from hyperkernels.runtime.arrays import Vector
from hyperkernels.runtime.errors import InputError


def levels_of_coverage(coverage: float) -> Vector:
    if not isinstance(coverage, Real) or not 0 < coverage < 1:
        raise InputError(f"coverage is a share between 0 and 1, such as 0.9, not {coverage!r}")
    return interval_levels(float(coverage))


def levels_of_quantiles(quantiles: ArrayLike) -> Vector:
    """With one axis, even for a single number."""
    given = np.asarray(quantiles, dtype=object)
    shares = all(isinstance(each, Real) and 0 < float(each) < 1 for each in given.flat)
    if given.ndim > 1 or given.size == 0 or not shares:
        raise InputError(
            f"quantiles are shares between 0 and 1, such as [0.1, 0.5, 0.9], not {quantiles!r}"
        )
    return given.astype(float).ravel()


def checked_times(times: ArrayLike) -> Vector:
    """With one axis, even for a single number."""
    given = np.asarray(times, dtype=object)
    are_numbers = all(isinstance(each, Real) and each == each for each in given.flat)
    if given.ndim > 1 or given.size == 0 or not are_numbers:
        raise InputError(f"times are numbers, such as [365, 730], not {times!r:.60}")
    return given.astype(float).ravel()
