"""Choosing what an embedding sees of a table, and serving it in batches."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hyperkernels.data.rows import Layout, Rows
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.kernels.metric import mean_differences
from hyperkernels.model.embedding import Floats, Inputs
from hyperkernels.runtime.arrays import Indices

_RAMPS, _LIMIT = 16, 3.0
# The time of a step grows with the columns, and an embedding finds few among many less well.
_MOST_VARIABLES = 128
_MEASURED_ROWS = 2000


@dataclass(frozen=True, eq=False)
class EncodedRows:
    """Some `rows`, and the `inputs` that they give. `owners` are as in `Network`."""

    inputs: Inputs
    owners: Indices
    rows: Rows

    @classmethod
    def of(cls, rows: Rows, layout: Layout, kernel: LearnedKernel, most_levels: int) -> Self | None:
        """On the variables that `kernel` weighs most, if any are neither a text nor the group.

        The categories with the most levels are left out until the others have `most_levels`.
        """
        variables, cuts = layout.variables, np.cumsum(rows.widths[:2])
        shares = kernel.feature_shares(mean_differences(rows[:_MEASURED_ROWS]))[: len(variables)]
        totals = np.bincount(variables, shares)
        used = np.isin(variables, np.argsort(-totals)[:_MOST_VARIABLES]) & (totals[variables] > 0)
        used &= ~layout.constrained[: len(variables)]
        numbers, ranks, codes = (np.flatnonzero(each) for each in np.split(used, cuts))
        codes, sizes = codes[codes != layout.group], rows.codes.max(axis=0) + 2
        codes = codes[np.argsort(sizes[codes], kind="stable")]
        codes = codes[np.cumsum(sizes[codes]) <= most_levels]
        if not len(numbers) + len(ranks) + len(codes):
            return None
        inputs = Inputs(numbers, ranks, codes, np.cumsum([0, *sizes[codes]]), _RAMPS, _LIMIT)
        of_numbers, of_ranks, of_codes = np.split(variables, cuts)
        of_ramps, of_bias = np.repeat(of_ranks[ranks], _RAMPS), np.array([-1])
        owners = [of_numbers[numbers], of_ramps, of_bias, of_codes[codes]]
        return cls(inputs, np.unique(np.concatenate(owners), return_inverse=True)[1], rows)

    def batch(self, at: Indices) -> tuple[Floats, Indices]:
        """The dense inputs of these rows, in single precision, and the places of their levels."""
        inputs, rows = self.inputs, self.rows
        numbers = rows.numbers.take(at, 0).take(inputs.numbers, 1).astype(np.float32)
        ranks = rows.ranks.take(at, 0).take(inputs.ranks, 1).astype(np.float32)
        return inputs.dense(numbers, ranks), inputs.levels(rows.codes.take(at, 0))
