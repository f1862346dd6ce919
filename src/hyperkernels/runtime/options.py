"""Checks of the options that configure a kernel, a hyperkernel or a machine."""

from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from hyperkernels.runtime.arrays import Vector
from hyperkernels.runtime.errors import InputError


def check_positive(name: str, value: object) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < np.inf):
        raise InputError(f"{name} must be a positive, finite number, not {value!r}")


def check_count(name: str, value: object, most: float = np.inf) -> None:
    if not (isinstance(value, Integral) and int(value) >= 1):
        raise InputError(f"{name} must be a whole number of at least 1, not {value!r}")
    if int(value) > most:
        raise InputError(f"{name} can be {most:,} at most, not {value:,}")


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def nonnegative_vector(name: str, values: ArrayLike) -> Vector:
    """A copy of `values` as a vector, if they are one number or a list of them, none negative."""
    complaint = InputError(f"{name} must be finite numbers, none of them negative, not {values!r}")
    try:
        vector = np.array(values, dtype=np.float64, ndmin=1)
    except (TypeError, ValueError):
        raise complaint from None
    if vector.ndim != 1 or len(vector) == 0 or not np.all((vector >= 0) & (vector < np.inf)):
        raise complaint
    return vector
