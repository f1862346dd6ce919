"""Cells that leave their scale open, such as 40 among percentages, or 50:00 among durations.

Each is read on the scale that brings it nearest to the other values of its column.
"""

from collections.abc import Sequence

import numpy as np

from hyperkernels.runtime.arrays import Mask, Vector

_SMALL_SHARE = 0.1
# A value of twice the largest is as surprising as one of an eighth of a small one.
_WEIGHT_ABOVE = 3.0


def span_of_sizes(distinct: Vector) -> tuple[float, float] | None:
    """The size of a small value and that of the largest; None if all are 0."""
    sizes = np.sort(np.abs(distinct[distinct != 0]))
    return (float(sizes[int(_SMALL_SHARE * len(sizes))]), float(sizes[-1])) if len(sizes) else None


def rescaled(
    values: Vector, unclear: Mask, factors: Sequence[float], span: tuple[float, float]
) -> Vector:
    """With the `unclear` values times the one of `factors` that suits them best; or the first."""
    logs = np.log(np.abs(values[unclear], dtype=np.float64))
    low, high = np.log(span)

    def misfit(factor: float) -> float:
        moved = logs + np.log(factor)
        return float(np.maximum(low - moved, _WEIGHT_ABOVE * (moved - high)).clip(0).sum())

    return np.where(unclear, min(factors, key=misfit) * values.astype(np.float64), values)
