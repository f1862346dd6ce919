"""Squared Euclidean distances, at the speed of a matrix product."""

from collections.abc import Callable

import numpy as np

from hyperkernels.runtime.arrays import Matrix
from hyperkernels.runtime.threads import slices

# ‖x‖² + ‖y‖² − 2x'y has lost four digits where it is this small beside ‖x‖².
_CANCELLATION = 1e-4
# Bounds the memory taken by the differences of the pairs that are then summed directly.
_DIFFERENCE_ENTRIES = 2**17


def squared_distances(x: Matrix, y: Matrix) -> Matrix:
    """‖x_i − y_j‖², shape (len(x), len(y)): good to about 11 digits, and 0 for equal rows."""
    return squared_distances_to(y)(x)


def squared_distances_to(y: Matrix) -> Callable[[Matrix], Matrix]:
    """`squared_distances` with `y` fixed, and prepared once."""
    # A median, since one outlier would drag a mean far from all the others.
    origin = np.median(y, axis=0) if len(y) else np.zeros(y.shape[1])
    centred_y = y - origin
    right = np.column_stack([-2 * centred_y, np.ones(len(y)), _squared_norms(centred_y)])

    def distances_from(x: Matrix) -> Matrix:
        centred_x = x - origin
        norms = _squared_norms(centred_x)
        squares = np.column_stack([centred_x, norms, np.ones(len(x))]) @ right.T
        inexact = np.flatnonzero(squares < _CANCELLATION * norms[:, None])
        for part in slices(len(inexact), 1 + _DIFFERENCE_ENTRIES // (1 + y.shape[1])):
            i, j = np.divmod(inexact[part], len(y))
            squares[i, j] = _squared_norms(x[i] - y[j])
        return squares

    return distances_from


def _squared_norms(rows: Matrix) -> Matrix:
    return np.einsum("ij,ij->i", rows, rows)
