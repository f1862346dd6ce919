"""What a fit predicted for training rows that it left out, kept for the calibration plot.

They are corrected for what the kernel learned from these rows.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from hyperkernels.data.sample import Sample
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.storage.registry import storable

# Enough for ten bins of a reliability diagram, each within about three points.
_KEPT_ROWS = 3000
_KEPT_VALUES = 100_000


@storable("HeldOut")
@dataclass(frozen=True, eq=False)
class HeldOut:
    """m rows' `truth`, what was `predicted` without them, shape (m, q), and their `weights`.

    Regression: both are in the targets' units, and a prediction is a mean. Classification:
    `truth`, shape (m,), holds places among the q classes that are present, and `predicted` their
    probabilities.
    """

    truth: NDArray[Any]
    predicted: Matrix
    weights: Vector

    @classmethod
    def of_numbers(cls, truth: Matrix, means: Matrix, weights: Vector, n_targets: int) -> Self:
        """For some of a model's `n_targets`, all of which keep the same rows."""
        kept = _evenly(len(means), n_targets)
        return cls(truth[kept], means[kept], weights[kept])

    @classmethod
    def of_logits(cls, logits: Matrix, validation: Sample) -> Self:
        kept = _evenly(*logits.shape)
        return cls(validation.labels[kept], softmax(logits[kept], axis=1), validation.weights[kept])


def _evenly(n_rows: int, n_outputs: int) -> NDArray[np.intp]:
    return np.arange(0, n_rows, -(-n_rows // min(_KEPT_ROWS, _KEPT_VALUES // n_outputs + 1)))
