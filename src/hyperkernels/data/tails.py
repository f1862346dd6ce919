"""Finding the targets that lie beyond a break in a tail of the others."""

import numpy as np

from hyperkernels.runtime.arrays import Mask, Matrix, Vector

MIN_ROWS = 20
# A break is looked for in this share of each tail, and judged by up to so many values below it.
_TAIL_SHARE = 0.1
_JUDGING_VALUES = (4, 50)
# A power law with the index of those values would show so wide a break this seldom. The index is
# drawn towards what a Gaussian's seems, as if by so many values: few values, or ties, mislead.
_BREAK_BY_CHANCE = 0.01
_USUAL_INDEX, _USUAL_VALUES = 0.4, 4
_FEW = 3  # values at the other end, which may be false too


def far_out(targets: Matrix) -> Mask:
    """The rows that lie beyond a wide break in a tail of any column of `targets`."""
    far = np.zeros(len(targets), bool)
    for y in targets.T:
        if (n := len(ascending := np.sort(y[~np.isnan(y)]))) < MIN_ROWS:
            continue
        middle = ascending[n // 2]
        # Where most targets are one value, such as claims of 0, only the others show a tail.
        others = ascending[ascending != middle]
        ascending = others if MIN_ROWS <= len(others) < n / 2 else ascending
        far |= (y >= _beyond_break(ascending)) & (y > middle)
        far |= (-y >= _beyond_break(-ascending[::-1])) & (y < middle)
    return far


def _beyond_break(ascending: Vector) -> float:
    """The least value beyond a break in the upper tail; infinity if there is no break."""
    n = len(ascending)
    n_tail = int(_TAIL_SHARE * n)
    k = int(np.clip(n_tail, *_JUDGING_VALUES))
    top = ascending[::-1][: n_tail + k + 1] / 2  # halves cannot overflow
    with np.errstate(divide="ignore", invalid="ignore"):
        heights = np.log(top - ascending[n // 2] / 2)
        sums = np.cumsum(heights)
        # Hill's estimate below each value, and the chance of the step up to it given that estimate.
        excess = sums[k:-1] - sums[:n_tail] - k * heights[k + 1 :] + _USUAL_VALUES * _USUAL_INDEX
        steps = heights[:n_tail] - heights[1 : n_tail + 1]
        unlikely = (1 + steps / excess) ** -(k + _USUAL_VALUES) < _BREAK_BY_CHANCE
    # The short side of a skewed target is no measure of what is far.
    widths = top[1 : n_tail + 1] - ascending[max(n // 100, _FEW)] / 2
    breaks = np.flatnonzero(unlikely & (top[:n_tail] - top[1 : n_tail + 1] > widths))
    return float(ascending[-1 - breaks[-1]]) if len(breaks) else np.inf
