"""Sums of a kernel over fixed centres, prepared once for any number of calls."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from hyperkernels.data.rows import RANK_RANGE, Rows
from hyperkernels.data.vectors import N_BUCKETS
from hyperkernels.kernels.base import Kernel, in_bands
from hyperkernels.kernels.learned import LearnedKernel, steps_from_middle
from hyperkernels.kernels.metric import steps_of
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.compiled import compiled

# Each output adds twice the centres' size to the tables, and its own reads to each look-up.
MAX_TABULATED_OUTPUTS = 4
_FEWEST_TABULATED = 256  # centres; on fewer, the tables would not repay their compilation


def prepare_expansion(
    kernel: Kernel, centres: Rows, coefficients: Matrix
) -> Callable[[Rows], Matrix]:
    """x ↦ `kernel.expand(x, centres, coefficients)`, for `coefficients` of shape (n, q)."""
    n, shape = len(centres), coefficients.shape[1:]
    if (
        not isinstance(kernel, LearnedKernel)
        or n < _FEWEST_TABULATED
        or not 0 < shape[0] <= MAX_TABULATED_OUTPUTS
        or centres.by_view(kernel.additive)[2].any()  # texts cannot be sorted
    ):
        against = kernel.against(centres)
        return in_bands(lambda x: against(x) @ coefficients, n, shape)
    rest = kernel.series_against(centres)
    additive = _additive_sums(kernel.additive, centres, coefficients)
    return in_bands(lambda x: rest(x) @ coefficients + additive(x), n, shape)


def prepared_bytes(table: Rows, n_centres: int, n_outputs: int = 0) -> float:
    """About how many bytes a kernel takes when prepared for `n_centres` of the table's rows."""
    copies = 4 + 2 * min(n_outputs, MAX_TABULATED_OUTPUTS)
    return n_centres * (copies * table.row_bytes + 8 * n_outputs) + 4 * N_BUCKETS * len(table.texts)


def _additive_sums(
    weights: Vector, centres: Rows, coefficients: Matrix
) -> Callable[[Rows], Matrix]:
    """Sum a learned kernel's constant and additive term over the centres, without forming pairs.

    The sum is linear in the numbers. For a rank or a code, it follows from a binary search among
    the centres' sorted values, and from cumulative sums of the coefficients.
    """
    of_numbers, of_steps, _ = centres.by_view(weights)
    used = np.flatnonzero(of_steps)
    steps = steps_of(centres).T[used]
    order = np.argsort(steps, axis=1)
    knots = np.take_along_axis(steps, order, 1)
    totals = np.zeros((len(used), len(centres) + 1, 2, coefficients.shape[1]))
    totals[:, 1:, 0] = coefficients[order]
    totals[:, 1:, 1] = totals[:, 1:, 0] * knots[..., None]
    np.cumsum(totals, axis=1, out=totals)
    constant = (1 + steps_from_middle(centres) @ of_steps) @ coefficients
    slopes, step_weights = (
        2 * of_numbers[:, None] * (centres.numbers.T @ coefficients),
        of_steps[used],
    )

    def sums(x: Rows) -> Matrix:
        values = x.numbers @ slopes + constant
        _add_looked_up(values, x.ranks, x.codes, RANK_RANGE, used, step_weights, knots, totals)
        return values

    return sums


@compiled
def _add_looked_up(
    values: Matrix,
    ranks: Matrix,
    codes: NDArray[np.int32],
    rank_range: float,
    used: Indices,
    weights: Vector,
    knots: Matrix,
    totals: Matrix,
) -> None:
    """values[i] += Σ_f weights[f] Σ_j coefficients[j] × (step from the middle − step from j)."""
    n_ranks, n = ranks.shape[1], knots.shape[1]
    for f in range(len(used)):
        running, column = totals[f], used[f]
        k = 0
        for i in range(len(values)):
            if column < n_ranks:
                rank = ranks[i, column] / rank_range
                if i == 0 or ranks[i, column] != ranks[i - 1, column]:  # often equal in SHAP's rows
                    k = _count_below(knots[f], rank)
                for q in range(values.shape[1]):
                    total, moment = running[n, 0, q], running[n, 1, q]
                    steps = rank * (2 * running[k, 0, q] - total) - (2 * running[k, 1, q] - moment)
                    values[i, q] += weights[f] * (abs(rank - 0.5) * total - steps)
            else:
                code = codes[i, column - n_ranks]
                first, last = _count_below(knots[f], code - 0.5), _count_below(knots[f], code + 0.5)
                for q in range(values.shape[1]):
                    equal = running[last, 0, q] - running[first, 0, q]
                    values[i, q] += weights[f] * (equal - running[n, 0, q] / 2)


@compiled
def _count_below(ascending: Vector, value: float) -> int:
    """`np.searchsorted`, without its branches."""
    below, width = 0, len(ascending)
    while width > 1:
        half = width // 2
        below += half * (ascending[below + half - 1] < value)
        width -= half
    return below + int(width == 1 and ascending[below] < value)
