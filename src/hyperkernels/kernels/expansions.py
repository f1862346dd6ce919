"""Sums of a kernel over fixed centres, prepared once for any number of calls."""

from collections.abc import Callable

from hyperkernels.data.rows import Rows
from hyperkernels.data.vectors import N_BUCKETS
from hyperkernels.kernels.base import Kernel, in_bands
from hyperkernels.runtime.arrays import Matrix


def prepare_expansion(
    kernel: Kernel, centres: Rows, coefficients: Matrix
) -> Callable[[Rows], Matrix]:
    """x ↦ `kernel.expand(x, centres, coefficients)`, for `coefficients` of shape (n, q)."""
    against = kernel.against(centres)
    return in_bands(lambda x: against(x) @ coefficients, len(centres), coefficients.shape[1:])


def prepared_bytes(table: Rows, n_centres: int, n_outputs: int = 0) -> float:
    """About what a kernel takes once it is prepared for so many of the table's rows."""
    return n_centres * (4 * table.row_bytes + 8 * n_outputs) + 4 * N_BUCKETS * len(table.texts)
