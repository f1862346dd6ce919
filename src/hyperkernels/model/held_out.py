"""What a fit predicted for training rows that it left out, kept for the calibration plot.

They are corrected for what the kernel learned from these rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from hyperkernels.data.sample import Sample, Sides
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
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

    A `truth` is NaN if the row lacks that target, and is a limit if it has one of the `sides`.
    Counts have their `exposures`.
    """

    truth: NDArray[Any]
    predicted: Matrix
    weights: Vector
    sides: Sides | None = None
    exposures: Vector | None = None

    @classmethod
    def of_numbers(
        cls, truth: Matrix, means: Matrix, weights: Vector, n_targets: int, **more: Any
    ) -> Self:
        """For some of a model's `n_targets`, all of which keep the same rows."""
        kept = kept_rows(len(means), n_targets)
        more = {name: values[kept] for name, values in more.items()}
        return cls(truth[kept], means[kept], weights[kept], **more)

    @classmethod
    def of_logits(cls, logits: Matrix, validation: Sample) -> Self:
        kept = kept_rows(*logits.shape)
        return cls(validation.labels[kept], softmax(logits[kept], axis=1), validation.weights[kept])

    def among(self, places: Indices, n_targets: int) -> Self:
        """With these targets at their `places` among more, which the rows lack."""

        def widened(values: NDArray[Any] | int, fill: float) -> NDArray[Any]:
            wide = np.full((len(self.truth), n_targets), fill)
            wide[:, places] = values
            return wide

        sides = widened(0 if self.sides is None else self.sides, 0).astype(np.int8)
        truth, predicted = (widened(each, np.nan) for each in (self.truth, self.predicted))
        return replace(self, truth=truth, predicted=predicted, sides=sides)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Of parts that `among` gave."""
        names = [name for name, value in vars(parts[0]).items() if value is not None]
        joined: Any = {name: np.concatenate([vars(each)[name] for each in parts]) for name in names}
        whole = cls(**joined)
        return whole if joined["sides"].any() else replace(whole, sides=None)


def kept_rows(n_rows: int, n_outputs: int) -> NDArray[np.intp]:
    return np.arange(0, n_rows, -(-n_rows // min(_KEPT_ROWS, _KEPT_VALUES // n_outputs + 1)))
