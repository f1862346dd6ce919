"""A task's function so far, with its scores for rows that it never saw."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hyperkernels.data.holdout import Holdout
from hyperkernels.data.sample import Sample
from hyperkernels.model.expansion import Predictor
from hyperkernels.runtime.arrays import Mask, Matrix, Vector
from hyperkernels.tasks.stacked_fit import StackedFit


@dataclass(frozen=True, eq=False)
class Validated:
    """A `function`, and its `scores` for the rows of a `holdout`, which make the `validation` set.

    `repeated` marks those of them that the table holds more than once. `share` is that of the
    embeddings in the function.
    """

    function: Predictor
    holdout: Holdout
    validation: Sample
    scores: Matrix
    repeated: Mask
    share: float = 0.0

    @classmethod
    def of(cls, fit: StackedFit) -> Self:
        repeated = repeated_rows(fit.sample.weights)[fit.holdout.rows]
        return cls(fit.function, fit.holdout, fit.validation, fit.held_out, repeated)


def repeated_rows(weights: Vector) -> Mask:
    """Weights are taken for repeats if they are whole, and most are 1."""
    return (weights > 1) & (not (weights % 1).any() and np.median(weights) == 1)
