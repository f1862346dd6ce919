"""Numbers such as −999 that stand for a missing value."""

import re
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperkernels.runtime.arrays import Vector, spread_positions

# One digit over and over, or a round negative number. A round positive one is more likely a cap.
_CODE = re.compile(r"-?(9+[6-9](\.9+|\.25)?|(\d)\3\3+)|-(1|9(\.9+)?|77|88|[1-9]00+)")
# Such as −999, −999.25, −888, 9998 and 999.9. Nobody measures these far from all other values.
_UNMISTAKABLE = re.compile(r"-?99+[6-9](\.9+|\.25)?|-(777+|888+)|7777+|8888+")
_INTEGER_LIMITS = {2**bits - 1 for bits in (15, 16, 31, 32)} | {-(2**15), -(2**31)}
# Those of scientific formats such as NetCDF, and the largest floats, to four digits.
_FILL_VALUES = {"1e+20", "1e+30", "1e+35", "1e+36", "9.969e+36", "1e+38", "3.403e+38", "1.798e+308"}
_FILL_VALUE = 1e20  # any value beyond is suspect
_MOST_CODES = 4  # at one end of a column: 96, 97, 98 and 99
_FEW_VALUES = 20  # among so few, a wide gap is no surprise: prices of 199, 299 and 999
_STEPS_BELOW = 3  # a negative code lies this far under the values; −1 may just come before 0
_SAMPLED_ROWS = 5000
_SPACED_VALUES = 5  # it takes this many values to show a step


def looks_like_code(value: float) -> bool:
    """Whether a person or a program might write this number for "missing"."""
    if abs(value) >= _FILL_VALUE or value in _INTEGER_LIMITS:
        return True
    return _CODE.fullmatch(_digits(value)) is not None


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


def is_unmistakable(value: float, low: float, high: float) -> bool:
    """Whether this is a code beyond doubt, beside values that have these `fences`."""
    if low <= value <= (2 * high if _may_be_price(value) else high):
        return False
    return _is_machine_limit(value) or _UNMISTAKABLE.fullmatch(_digits(value)) is not None


def may_be_amount(code: float) -> bool:
    """Whether a code could also be a true price, claim or label, as 9999 could."""
    return code > 0 and not _is_machine_limit(code)


def _is_machine_limit(value: float) -> bool:
    return value in _INTEGER_LIMITS or f"{abs(value):.4g}" in _FILL_VALUES


def is_code(values: NDArray[Any], codes: Sequence[float], bounds: tuple[float, float]) -> Any:
    """Which values are among a column's `codes`, or are unmistakable ones beyond its fences."""
    low, high = bounds
    far = np.unique(values[(values < np.float64(low)) | (values > np.float64(high))]).astype(float)
    moved = len(far) > 2 * _MOST_CODES  # then a 9999 among them is as true as the others
    found = [] if moved else [x for x in far.tolist() if is_unmistakable(x, low, high)]
    return np.isin(values, [*codes, *found]) if codes or found else False


def sampled_values(values: NDArray[Any]) -> Vector:
    """The distinct values in a spread of a column's rows, and its extremes; ascending."""
    extremes = [np.fmin.reduce(values), np.fmax.reduce(values)] if len(values) else []
    some = values[spread_positions(len(values), _SAMPLED_ROWS)]
    distinct = np.unique(np.concatenate([some, extremes], dtype=np.float64))
    return distinct[~np.isnan(distinct)]


def unmistakable_codes(values: NDArray[Any]) -> list[float]:
    """The values of a column that surely stand for a missing one, such as a far −999 or 9999."""
    return sorted(code for code, sure in _cut_off_codes(values).items() if sure)


def suspected_codes(values: NDArray[Any]) -> list[float]:
    """Those, and the repeated values that may be codes or true, such as a far −1 or 99."""
    return sorted(_cut_off_codes(values))


def _cut_off_codes(values: NDArray[Any]) -> dict[float, bool]:
    """The values at either end that look like codes, and are cut off from the rest.

    Each comes with whether it is unmistakable.
    """
    some = sampled_values(values)
    ends = np.append(some[:_MOST_CODES], some[-_MOST_CODES:]).tolist()
    if not (any(map(looks_like_code, ends)) and _may_have_gap(some)):
        return {}
    distinct, counts = np.unique(values[~np.isnan(values)].astype(np.float64), return_counts=True)
    found: dict[float, bool] = {}
    for n_low, n_high in product(range(_MOST_CODES + 1), repeat=2):
        stop = len(distinct) - n_high
        if stop - n_low < 2:
            continue
        low, high = fences(distinct[n_low:stop])
        outer = [*range(n_low), *range(stop, len(distinct))]
        if any(low <= distinct[k] <= high for k in outer):
            continue
        codes = [k for k in outer if looks_like_code(float(distinct[k]))]
        if 2 * counts[codes].sum() > counts[outer].sum():  # else they are part of a long tail
            repeated = counts[codes].sum() > 1
            for code in distinct[codes].tolist():
                sure = is_unmistakable(code, low, high) and (repeated or not _may_be_price(code))
                if sure or repeated:
                    found[code] = sure or found.get(code, False)
    return found


def _may_have_gap(some: Vector) -> bool:
    """Whether an end of a column may lie beyond the `fences` of the rest, by its sampled values.

    The whole column has no wider gaps than its sample, and no narrower middle.
    """
    if len(some) <= 2 * _MOST_CODES + 1:
        return True
    low, high = some[: _MOST_CODES + 1] / 2, some[-_MOST_CODES - 1 :] / 2
    with np.errstate(invalid="ignore"):  # infinite values are refused later
        is_dense = np.diff([low, high]).max() <= high[0] - low[-1]
    return bool(low[0] < 0 <= low[-1] or not is_dense)


def _may_be_price(code: float) -> bool:
    """A code such as 999 must be repeated, and lie twice as far out as another."""
    return 0 < code < 1000


def _digits(value: float) -> str:
    return str(int(value)) if value.is_integer() else f"{value:.7g}"
