"""How many rows of the table each distinct training row stands for."""

import numpy as np

from hyperkernels.compaction.cells import Cells
from hyperkernels.runtime.arrays import Vector

FEWEST_ROWS = 5
"""A level, an n-gram or an exact number is kept only if so many training rows have it."""

_FILLED_SHARE = 0.25  # a grid has at least this share of all the combinations of its values


def row_counts(training: Cells, weights: Vector) -> Vector:
    """A model merges repeats into weights, but a survey's weight of 1,000 is still one person.

    So weights count as rows only if they are whole, and either most are 1 or the rows fill a grid,
    as in a price list. Otherwise each row counts once.
    """
    are_repeats = not (weights % 1).any() and (np.median(weights) == 1 or _is_grid(training))
    return weights if are_repeats else np.ones(len(weights))


def _is_grid(cells: Cells) -> bool:
    if not all(text.is_blank for text in cells.texts):
        return False
    log_combinations = sum(np.log(len(np.unique(each))) for each in cells.values)
    return bool(log_combinations <= np.log(len(cells) / _FILLED_SHARE))
