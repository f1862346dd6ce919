"""Type aliases for arrays, and a deterministic sample of positions."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Vector: TypeAlias = NDArray[np.float64]
Matrix: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]


_GOLDEN_RATIO = (1 + 5**0.5) / 2


def spread_positions(length: int, count: int) -> Indices:
    """At most `count` ascending positions, from the golden-ratio sequence.

    A fixed stride could coincide with a period in the data.
    """
    if length <= count:
        return np.arange(length)
    return np.sort((np.arange(count) * _GOLDEN_RATIO % 1 * length).astype(np.intp))
