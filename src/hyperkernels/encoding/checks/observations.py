"""Refusing counts, censored targets and errors of measurement that cannot be fitted."""

import numpy as np

from hyperkernels.data.sample import Sides
from hyperkernels.encoding.training import Training
from hyperkernels.runtime.arrays import Matrix
from hyperkernels.runtime.errors import InputError


def check_observations(training: Training) -> None:
    """Of a regression. A message names the first row at fault."""
    if training.sides is not None:
        _check_censored(training.targets, training.sides)
    if (j := training.encoder.auxiliary) is None:
        return
    name, given = training.encoder.columns[j].name, training.rows.auxiliary_or(np.nan)
    if training.encoder.auxiliary_kind == "error":
        if training.n_outputs > 1:
            raise InputError("noise_std is the error of one target; fit a model for each target")
        if np.isnan(given).all():
            raise InputError(f"the column of errors {name!r} is empty; fill it in")
        return
    if training.sides is not None:
        raise InputError("a count with an exposure cannot be censored; leave out one of the two")
    targets = training.targets
    for wrong, fault in (
        (np.isnan(given), f"the exposure {name!r} is missing, or a code for that,"),
        ((targets < 0).any(axis=1), "the target is below 0, which no count is,"),
        (
            (given == 0) & (targets > 0).any(axis=1),
            f"a count above 0 has an exposure {name!r} of 0",
        ),
    ):
        if wrong.any():
            row = training.row_numbers[training.given_rows(np.flatnonzero(wrong))[0]]
            raise InputError(f"{fault} in row {row}; mend the cell, or leave its row out")
    if not (targets > 0).any(axis=0).all():
        raise InputError("every count is 0, so the table has no event; add rows that have one")


def _check_censored(targets: Matrix, sides: Sides) -> None:
    """Limits on both sides tell where the true values lie, and those on one side do not."""
    above, below = ((np.isnan(targets) | (sides == side)).all(axis=0) for side in (1, -1))
    if (above | below).any():
        raise InputError(
            "every target is censored, so the table has no event; add rows that have one, and "
            "check that an event is written as 1 or True"
        )
