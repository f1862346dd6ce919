"""Columns whose cells hold several numbers: vectors, and times in a zone."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hyperkernels.encoding.columns.numbers import NumericEncoder
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.storage.registry import storable


@storable("Components")
@dataclass(frozen=True, eq=False)
class ComponentEncoder:
    """An encoder for each of the numbers in a cell. Only the last one marks a missing cell."""

    scales: tuple[NumericEncoder, ...]

    @classmethod
    def of_vectors(cls, values: Matrix, weights: Vector | None) -> Self:
        """Each component is encoded as a column of numbers would be."""
        filled = (np.zeros(len(each)) if np.isnan(each).all() else each for each in values.T)
        *others, last = (NumericEncoder.fit(each, weights) for each in filled)
        return cls((*(replace(each, marks_missing=False) for each in others), last))

    @classmethod
    def of_times(cls, values: Matrix, weights: Vector | None) -> Self:
        """The instant gives the trend, and the local clock the place in the day, week and year."""
        instant = replace(NumericEncoder.fit(values[:, 0], weights), marks_missing=False)
        return cls(
            (instant, NumericEncoder.fit(values[:, 1], weights, cyclic=True).without_trend())
        )

    @property
    def widths(self) -> tuple[int, int, int]:
        """How many numbers, ranks and codes it gives."""
        numbers, ranks, _ = map(sum, zip(*(each.widths for each in self.scales), strict=True))
        return numbers, ranks, 0
