"""How far apart two rows are in each column, which gives the families their default widths."""

import numpy as np

from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.compiled import compiled
from hyperkernels.runtime.errors import InputError

QUANTILE = 0.9


def inverse_spreads(x: Matrix) -> Vector:
    """1 / q_j, where q_j is the 90% quantile of |x_ij − x_kj| over the pairs i < k.

    Where nine pairs in ten are tied, q_j is that quantile of the others. A constant column gets 0.
    """
    columns = np.ascontiguousarray(np.sort(x, axis=0).T)
    spreads = np.array([_quantile_of_differences(column) for column in columns])
    return np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > 0)


def per_column(name: str, values: Vector, x: Matrix) -> Vector:
    """One of `values` for each column of `x`; a single value serves them all."""
    if len(values) not in (1, x.shape[1]):
        raise InputError(
            f"{name} has {len(values)} values and the rows have {x.shape[1]} columns; "
            "give one value, or one for each column"
        )
    return np.resize(values, x.shape[1])


@compiled
def _quantile_of_differences(ordered: Vector) -> float:
    """By bisection on the count of close pairs, so that the pairs are never listed."""
    n_pairs = len(ordered) * (len(ordered) - 1) // 2
    tied = _count_within(ordered, 0.0)
    wanted = QUANTILE * n_pairs
    if tied >= wanted:
        wanted = tied + QUANTILE * (n_pairs - tied)
    low, high = 0.0, ordered[-1] - ordered[0]
    while high - low > 1e-12 * high + 1e-300:
        middle = (low + high) / 2
        if _count_within(ordered, middle) >= wanted:
            high = middle
        else:
            low = middle
    return high


@compiled
def _count_within(ordered: Vector, distance: float) -> int:
    count = first = 0
    for last in range(len(ordered)):
        while ordered[last] - ordered[first] > distance:
            first += 1
        count += last - first
    return count
