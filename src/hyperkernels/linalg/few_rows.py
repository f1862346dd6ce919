"""A large matrix against a few rows, in one pass over its lower triangle.

For so few, BLAS would copy the matrix first, or wake its threads.
"""

import numpy as np

from hyperkernels.runtime.arrays import Matrix
from hyperkernels.runtime.compiled import compiled


@compiled
def whiten(lower: Matrix, rows: Matrix) -> None:
    """rows ← rows L'⁻¹."""
    for j in range(len(lower)):
        line = lower[j]
        for i in range(len(rows)):
            row, total = rows[i], 0.0
            for k in range(j):
                total += line[k] * row[k]
            row[j] = (row[j] - total) / line[j]


@compiled
def times_symmetric(rows: Matrix, symmetric: Matrix) -> Matrix:
    """rows @ symmetric."""
    products = np.zeros(rows.shape)
    for j in range(len(symmetric)):
        line = symmetric[j]
        for i in range(len(rows)):
            row, product = rows[i], products[i]
            own, total = row[j], 0.0
            for k in range(j):
                total += line[k] * row[k]
                product[k] += line[k] * own
            product[j] += total + line[j] * own
    return products
