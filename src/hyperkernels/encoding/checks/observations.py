"""Refusing counts, censored targets and errors of measurement that cannot be fitted."""

import numpy as np

from hyperkernels.encoding.training import Training
from hyperkernels.runtime.arrays import Mask
from hyperkernels.runtime.errors import InputError


def check_observations(training: Training) -> None:
    """Of a regression. A message names the first row at fault."""
    if training.sides is not None:
        _check_censored(training, training.sides != 0)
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
        (np.isnan(given), f"the exposure {name!r} is missing"),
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


def _check_censored(training: Training, censored: Mask) -> None:
    if (censored | np.isnan(training.targets)).all(axis=0).any():
        raise InputError(
            "every target is censored, so the table has no event; add rows that have one, and "
            "check that an event is written as 1 or True"
        )
