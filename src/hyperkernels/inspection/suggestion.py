"""Choosing the next runs of an experiment from a table of candidates."""

from dataclasses import replace
from numbers import Integral

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.encoding.checks.suspicions import missing_cells
from hyperkernels.encoding.constant_columns import read_settings
from hyperkernels.encoding.fixed_encoder import read_with, with_new_levels
from hyperkernels.inspection.acquisition import best_batch, best_so_far, hopes, most_telling_batch
from hyperkernels.inspection.candidates import Candidates
from hyperkernels.model.model import RegressionModel
from hyperkernels.model.regression.several import parts_of
from hyperkernels.model.variance import Variance
from hyperkernels.runtime.arrays import Indices
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.remarks import gathering_remarks, warn
from hyperkernels.tables.header import Name
from hyperkernels.tables.table import Table
from hyperkernels.tables.typed import TypedTable

_SIGNS = {"max": 1.0, "min": -1.0}
GOALS = (*_SIGNS, "learn")


def suggest(
    model: RegressionModel, table: Table, count: int, goal: str, target: Name | None
) -> Indices:
    """The positions of the `count` rows of `table` that best serve one of the `GOALS`."""
    place = 0 if goal == "learn" and target is None else _target_place(model, target)
    if goal != "learn" and len(model.outliers):
        warn(
            f"the fit left out {len(model.outliers):,} row(s) for their targets, and so does "
            "the search; if such a run is true, fit with keep_outliers=True or --keep-outliers"
        )
    with gathering_remarks():
        regression, targets = next(each for each in parts_of(model.task) if place in each[1])
        run, own = model.neighbours.rows, int(np.searchsorted(targets, place))
        pool, offered = _candidates(model, table, regression.variance)
        if goal == "learn":
            return most_telling_batch(offered, regression.typical_noise, count)
        hits = model.hits and replace(model.hits, targets=model.hits.targets[:, targets])
        means = _SIGNS[goal] * hopes(regression, pool, run, hits, own)
        return best_batch(offered, means, best_so_far(regression, run, own, _SIGNS[goal]), count)


def _candidates(
    model: RegressionModel, table: Table, variance: Variance
) -> tuple[Rows, Candidates]:
    """As the model sees them, with a code for each new level; and as the search does."""
    known = model.encoder if model.unfinished is None else model.unfinished.encoder
    _, typed = read_with(known, table)
    model.reader.values(TypedTable(table.names, typed, table.row_numbers, checked=table.checked))
    used = [typed[j] for j in known.used]
    encoder = with_new_levels(known, used, groups=False)
    pool = encoder.assemble(encoder.values(used), range(len(table)))
    settings = read_settings(table, model.constants)
    empty = np.isfinite(settings).sum(axis=1) == 0
    for column in used:
        empty &= missing_cells(column.values)
    return pool, Candidates.of(
        encoder,
        pool,
        settings,
        empty,
        run=model.neighbours.rows,
        unfinished=model.unfinished,
        constants=model.constants,
        variance=variance,
    )


def _target_place(model: RegressionModel, target: Name | None) -> int:
    names = list(model.target_names)
    if target is None and len(names) == 1:
        return 0
    if target in names:
        return names.index(target)
    if isinstance(target, Integral) and 0 <= int(target) < len(names):
        return int(target)
    cause = "several targets" if target is None else f"no target {target!r}"
    raise InputError(f"the model has {cause}; say which of {names} to seek, as the target")
