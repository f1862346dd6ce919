"""The same rows and columns of a matrix. NumPy's `ix_` takes several times as long."""

import numpy as np

from hyperkernels.runtime.arrays import Indices, Matrix
from hyperkernels.runtime.compiled import compiled


@compiled
def submatrix(matrix: Matrix, chosen: Indices) -> Matrix:
    """matrix[chosen][:, chosen]."""
    part = np.empty((len(chosen), len(chosen)))
    for i in range(len(chosen)):
        source, row = matrix[chosen[i]], part[i]
        for j in range(len(chosen)):
            row[j] = source[np.uintp(chosen[j])]
    return part


@compiled
def add_to_submatrix(matrix: Matrix, chosen: Indices, part: Matrix) -> None:
    for i in range(len(chosen)):
        target, row = matrix[chosen[i]], part[i]
        for j in range(len(chosen)):
            target[np.uintp(chosen[j])] += row[j]
