"""Choosing a few rows of a positive semidefinite matrix that explain the rest."""

from collections.abc import Callable

import numpy as np

from hyperkernels.runtime.arrays import Vector


def greedy_pivots(
    diagonal: Vector, column_of: Callable[[int], Vector], most: int, enough: float
) -> list[int]:
    """Pivoted incomplete Cholesky, until no more than `enough` is left of any of the `diagonal`."""
    residual, chosen = diagonal.copy(), []
    factor = np.empty((min(most, len(residual)), len(residual)))
    for rank, column in enumerate(factor):
        if residual[pivot := int(residual.argmax())] <= enough:
            break
        chosen.append(pivot)
        np.subtract(column_of(pivot), factor[:rank, pivot].copy() @ factor[:rank], out=column)
        column *= 1 / np.sqrt(residual[pivot])
        residual -= column * column
    return chosen
