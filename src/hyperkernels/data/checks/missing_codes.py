"""Numbers such as −999 that stand for a missing value."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperkernels.runtime.arrays import Vector

# One digit over and over, or a round negative number. A round positive one is more likely a cap.
_CODE = re.compile(r"-?(9+[6-9](\.9+|\.25)?|(\d)\3\3+)|-(1|9(\.9+)?|77|88|[1-9]00+)")
_PLAIN_CODE = re.compile(r"(-9|99)99+(\.\d+)?")  # −999 or 9999, which is suspect even once
_INTEGER_LIMITS = {2**bits - 1 for bits in (15, 16, 31, 32)} | {-(2**15), -(2**31)}
_FILL_VALUE = 1e20  # and beyond, as in scientific formats
_MOST_CODES = 4  # at one end of a column: 96, 97, 98 and 99
_FEW_VALUES = 20  # among so few, a wide gap is no surprise: prices of 199, 299 and 999
_STEPS_BELOW = 3  # a negative code lies this far under the values; −1 may just come before 0
_SPACED_VALUES = 5  # it takes this many values to show a step


def looks_like_code(value: float) -> bool:
    """Whether a person or a program might write this number for "missing"."""
    if abs(value) >= _FILL_VALUE or value in _INTEGER_LIMITS:
        return True
    text = str(int(value)) if value.is_integer() else f"{value:.7g}"
    return _CODE.fullmatch(text) is not None


def fences(distinct: Vector) -> tuple[float, float]:
    """The bounds past which a value is cut off from these ascending ones by a wide empty gap."""
    if len(distinct) < 2:
        return -np.inf, np.inf
    least, most = float(distinct[0]), float(distinct[-1])
    gap = (most - least) * (1 + _FEW_VALUES / len(distinct))
    low = least - gap
    if least >= 0 and len(distinct) >= _SPACED_VALUES:  # the sign is a gap of its own
        step = (float(distinct[_SPACED_VALUES - 1]) - least) / (_SPACED_VALUES - 1)
        low = max(low, min(least - _STEPS_BELOW * step, 0.0), -98.0)
    return low, most + gap


def may_hold_codes(distinct: Vector) -> bool:
    """A quick look at the ends of some of a column's values, which include its extremes."""
    ends = [*distinct[:_MOST_CODES].tolist(), *distinct[-_MOST_CODES:].tolist()]
    return any(map(looks_like_code, ends))


def find_codes(values: NDArray[Any]) -> list[float]:
    """The values at either end that look like codes, and are cut off from the rest."""
    distinct, counts = np.unique(values[~np.isnan(values)].astype(np.float64), return_counts=True)
    ends = range(_MOST_CODES + 1)
    found: set[float] = set()
    for n_low, n_high in ((low, high) for low in ends for high in ends):
        stop = len(distinct) - n_high
        if stop - n_low < 2:
            continue
        low, high = fences(distinct[n_low:stop])
        outer = [*range(n_low), *range(stop, len(distinct))]
        if any(low <= distinct[k] <= high for k in outer):
            continue
        codes = [k for k in outer if looks_like_code(float(distinct[k]))]
        if 2 * counts[codes].sum() > counts[outer].sum():  # else they are part of a long tail
            coded = distinct[codes].tolist()
            if counts[codes].sum() > 1 or _PLAIN_CODE.fullmatch(f"{coded[0]:.7g}"):
                found.update(coded)
    return sorted(found)
