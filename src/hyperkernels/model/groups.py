"""Two fits for a table whose rows come in groups, such as the visits of patients.

One kernel serves both. The main fit is validated with whole groups held out, so it answers for new
groups. A second one is validated a row at a time, and answers for the groups that occurred at fit.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.runtime.arrays import Mask, Matrix
from hyperkernels.storage.registry import storable

Fit = TypeVar("Fit")


@storable("KnownGroups")
@dataclass(frozen=True, eq=False)
class KnownGroups(Generic[Fit]):
    """The `model` for rows whose code in the place `group` occurred at fit."""

    model: Fit
    group: int


def split_by_group(
    fit: Fit, known: KnownGroups[Fit] | None, rows: Rows
) -> tuple[list[tuple[Fit, Rows]], Mask | None]:
    """Each fit with the rows that it answers. If there are two, also which rows the first has."""
    if known is None or not (is_known := rows.codes[:, known.group] >= 0).any():
        return [(fit, rows)], None
    if is_known.all():
        return [(known.model, rows)], None
    return [(known.model, rows[is_known]), (fit, rows[~is_known])], is_known


def merge_groups(answers: Sequence[Matrix], is_known: Mask | None) -> Matrix:
    """The `answers` for the parts of `split_by_group`, in the order of the rows."""
    if is_known is None:
        return answers[0]
    merged = np.empty((len(is_known), *answers[0].shape[1:]))
    merged[is_known], merged[~is_known] = answers
    return merged
