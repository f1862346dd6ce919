"""The bounds of a target: those that the caller gave, or those that it plainly has.

That no target has passed a limit says little: a trend may be on its way there. A limit is a bound
only if several rows would have passed it, had nothing held them back.
"""

from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from scipy.special import ndtr

from hyperkernels.data.weights import tallied_quantile, tally
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.errors import InputError

Bounds: TypeAlias = tuple[float, float]
"""The least and the most that a target can be; an open side is infinite."""

OPEN: Bounds = (-np.inf, np.inf)

# If so many rows are expected beyond a limit, chance leaves none there once in twenty times.
_HELD_BACK = 3.0
# A row this many times as far from a limit as the median has no mirror image on the limit's side.
_LOPSIDED = 2.5
# An extreme may be a floor or a ceiling if it holds this share of the rows, and this many.
_PILED_SHARE, _PILED_ROWS = 0.02, 3
# Rows must be expected beyond a pile by this share of the step to the next value, so that the last
# stair of a trend is no ceiling.
_PILE_MARGIN = 0.25


def given_bounds(option: Any) -> Bounds | None:
    """What the option `bounds` says; None if they are to be found."""
    if option is None or (isinstance(option, str) and option == "none"):
        return OPEN
    if isinstance(option, str) and option == "auto":
        return None
    if isinstance(option, tuple | list | np.ndarray) and np.iterable(option) and len(option) == 2:
        low, high = (end if side is None else side for side, end in zip(option, OPEN, strict=True))
        if isinstance(low, Real) and isinstance(high, Real) and float(low) < float(high):
            return float(low), float(high)
    raise InputError(
        "bounds must be 'auto', None, or a pair (low, high) with low below high and None for an "
        f"open side, not {option!r}"
    )


def check_within(bounds: Bounds, targets: Matrix) -> None:
    low, high = bounds
    if (outside := targets[(targets < low) | (targets > high)]).size:
        raise InputError(
            f"a target of {outside[0]:.10g} lies outside the bounds ({low:.10g}, {high:.10g}); "
            "mend the target, or widen the bounds"
        )


def find_bounds(
    y: Vector, copies: Vector, extremes: Bounds, predicted: Vector, miss: float
) -> Bounds:
    """From a sample `y` of a target whose whole table has these `extremes`.

    `predicted` are leave-one-out means of some rows, which typically `miss` by so much.
    """
    least, most = extremes
    if least == most:
        return OPEN
    distinct, totals = tally(y, copies)
    zero_below = [0.0] if least >= 0 else []
    # Shares and percentages end at 1 and at 100, and losses at 0.
    round_above = [
        limit for limit in (0.0, 1.0, 100.0) if most <= limit and (least >= 0) == (limit > 0)
    ]
    low = _floor(distinct, totals, least, zero_below, predicted, miss)
    mirrored = [-limit for limit in round_above[:1]]
    high = -_floor(-distinct[::-1], totals[::-1], -most, mirrored, -predicted, miss)
    return low + 0.0, high + 0.0  # no negative zero


def _floor(
    distinct: Vector,
    totals: Vector,
    least: float,
    limits: list[float],
    predicted: Vector,
    miss: float,
) -> float:
    """The least value if rows pile up on it, or else a round limit, if either holds rows back."""

    def expected_below(limit: float) -> float:
        with np.errstate(over="ignore"):
            return float(ndtr((limit - predicted) / max(miss, np.finfo(float).tiny)).sum())

    piled = totals[0] >= max(_PILED_SHARE * totals.sum(), _PILED_ROWS)
    if piled and distinct[0] == least and len(distinct) > 1:
        margin = _PILE_MARGIN * (distinct[1] - least)
        if expected_below(least - margin) >= _HELD_BACK:
            return least
    for limit in limits:
        median = tallied_quantile(distinct, totals, 0.5)
        unmirrored = totals[(distinct - limit) / _LOPSIDED > median - limit].sum()
        if expected_below(limit) + unmirrored >= _HELD_BACK:
            return limit
    return -np.inf
