"""Choosing the smallest distances, so that rounding errors do not decide among ties.

Rows on a grid have many equal distances, which the last bits of a sum would put in any order.
"""

import numpy as np

from hyperkernels.runtime.arrays import Indices, Mask, Vector

# Distances are in units of a typical one. They are equal if they agree to this many decimals.
_DECIMALS = 9


def ascending(distances: Vector) -> Indices:
    """The positions by rising distance, along the last axis; of equal ones, the earlier first."""
    return np.argsort(distances.round(_DECIMALS), kind="stable")


def among_least(distances: Vector, count: int) -> Mask:
    """Whether each is among the first `count` of `ascending`, in linear time."""
    rounded = distances.round(_DECIMALS)
    last = np.partition(rounded, count - 1)[count - 1]
    chosen = rounded < last
    chosen[np.flatnonzero(rounded == last)[: count - np.count_nonzero(chosen)]] = True
    return chosen
