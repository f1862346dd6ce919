"""Fitting a level for each group to what a smooth function leaves over."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from hyperkernels.data.holdout import Holdout
from hyperkernels.data.rows import UNSEEN_LEVEL, Rows
from hyperkernels.data.sample import Sample
from hyperkernels.kernels.base import Kernel
from hyperkernels.model.expansion import Expansion
from hyperkernels.model.group_offsets import GroupOffsets
from hyperkernels.model.variance import NOISE_FLOOR
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.threads import slices
from hyperkernels.solvers.base import Fit, Machine, Source
from hyperkernels.solvers.newton import left_out, working_response

_CHUNK_ROWS = 8192
_MEASURED_ROWS = 200


def fit_group_offsets(
    smooth: Fit[Expansion],
    machine: Machine,
    source: Source,
    holdout: Holdout,
    group: int,
    n_groups: int,
) -> Fit[GroupOffsets]:
    """One Newton step from `smooth`, in the levels of the code in the place `group`.

    The holdout is by rows, since a level says nothing of a new group.
    """
    residuals = partial(_residuals, smooth.function, machine, source.coded)
    sums = source.sum(partial(_sums, residuals, group, (n_groups, 1 + source.n_outputs)))
    variance = _variance_of_groups(machine.kernel, source.sample.rows[:_MEASURED_ROWS], group)
    sizes = sums[:, 0] + (machine.ridge + NOISE_FLOOR) / (variance + NOISE_FLOOR)
    function = GroupOffsets(smooth.function, group, sums[:, 1:] / sizes[:, None], sizes)
    asked = source.sample[holdout.rows]
    (weights, left), codes = residuals(asked), asked.rows.codes[:, group]
    levels = function.offsets[codes]
    held_out = left_out(levels, left - levels, 1 - weights / sizes[codes], asked.copies)
    return Fit(function, smooth.held_out + held_out)


def _residuals(
    smooth: Expansion, machine: Machine, coded: Callable[[Sample], Sample], sample: Sample
) -> tuple[Vector, Matrix]:
    """The weights and the residuals of the working response."""
    latent = smooth(sample.rows)
    weights, targets = working_response(machine.likelihood, coded(sample).observed, latent)
    return weights, targets - latent


def _sums(
    residuals: Callable[[Sample], tuple[Vector, Matrix]],
    group: int,
    shape: tuple[int, int],
    sample: Sample,
) -> Matrix:
    """Each group's weight, and then its weighted residuals."""
    sums = np.zeros(shape)
    for chunk in slices(len(sample), _CHUNK_ROWS):
        codes, (weights, left) = sample.rows.codes[chunk, group], residuals(sample[chunk])
        known = (codes >= 0) & (codes < len(sums))
        np.add.at(sums, codes[known], np.column_stack([weights, weights[:, None] * left])[known])
    return sums


def _variance_of_groups(kernel: Kernel, rows: Rows, group: int) -> float:
    """How much less like itself a row is, on average, once it is in another group."""
    codes = rows.codes.copy()
    codes[:, group] = UNSEEN_LEVEL
    return float(np.mean(kernel.diag(rows) - kernel(rows, replace(rows, codes=codes)).diagonal()))
