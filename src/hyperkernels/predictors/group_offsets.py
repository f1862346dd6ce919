"""A level for each group, added to a predictor whose landmarks are too few to tell all apart."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from hyperkernels.data.rows import UNSEEN_LEVEL, Rows
from hyperkernels.data.sample import Sample
from hyperkernels.data.training import Training
from hyperkernels.kernels.base import Kernel
from hyperkernels.predictors.ridge import NOISE_FLOOR, Expansion
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.threads import slices
from hyperkernels.storage.registry import storable

_CHUNK_ROWS = 8192
_MEASURED_ROWS = 200


@storable("GroupOffsets")
@dataclass(frozen=True, eq=False)
class GroupOffsets:
    """`smooth` plus each group's mean residual, shrunk as if `sizes` held some rows with none.

    `group` is the place among the codes. It answers only for groups that it was fitted to.
    """

    smooth: Expansion
    group: int
    offsets: Matrix
    sizes: Vector

    @classmethod
    def fit(
        cls,
        smooth: Expansion,
        noise: float,
        training: Training,
        coded: Callable[[Sample], Sample],
        group: int,
    ) -> Self:
        n_groups = int(training.rows.codes[:, group].max()) + 1
        sums = training.sum(partial(_sums, smooth, coded, group, n_groups))
        variance = _variance_of_groups(smooth.kernel, training.rows[:_MEASURED_ROWS], group)
        sizes = sums[:, 0] + (noise + NOISE_FLOOR) / (variance + NOISE_FLOOR)
        return cls(smooth, group, sums[:, 1:] / sizes[:, None], sizes)

    def __call__(self, rows: Rows) -> Matrix:
        codes = rows.codes[:, self.group]
        known = (codes >= 0) & (codes < len(self.sizes))
        return self.smooth(rows) + known[:, None] * self.offsets[codes * known]

    def leave_one_out(self, sample: Sample) -> Matrix:
        """The offset of each row's group, had one copy of the row been left out."""
        codes, weights = sample.rows.codes[:, self.group], (sample.weights / sample.copies)[:, None]
        sizes, residuals = self.sizes[codes, None], sample.targets - self.smooth(sample.rows)
        return (sizes * self.offsets[codes] - weights * residuals) / (sizes - weights)


def _sums(
    smooth: Expansion, coded: Callable[[Sample], Sample], group: int, n_groups: int, sample: Sample
) -> Matrix:
    """Each group's weight, and then its weighted residuals."""
    sums = np.zeros((n_groups, 1 + smooth.coefficients.shape[1]))
    for chunk in slices(len(sample), _CHUNK_ROWS):
        part = coded(sample[chunk])
        codes = part.rows.codes[:, group]
        known = (codes >= 0) & (codes < n_groups)
        terms = np.column_stack([np.ones(len(part)), part.targets - smooth(part.rows)])
        np.add.at(sums, codes[known], (part.weights[:, None] * terms)[known])
    return sums


def _variance_of_groups(kernel: Kernel, rows: Rows, group: int) -> float:
    """How much less like itself a row is, on average, once it is in another group."""
    codes = rows.codes.copy()
    codes[:, group] = UNSEEN_LEVEL
    return float(np.mean(kernel.diag(rows) - kernel(rows, replace(rows, codes=codes)).diagonal()))
