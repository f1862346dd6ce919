"""Targets such as −999 that stand for a missing value, unless something explains them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from hyperkernels.data.tails import MIN_ROWS, far_out
from hyperkernels.encoding.censoring import split_structured, without_limits
from hyperkernels.encoding.targets import Task
from hyperkernels.runtime.arrays import Indices, Mask, Vector
from hyperkernels.runtime.remarks import remark, shortest_number
from hyperkernels.tables.cells import Distinct
from hyperkernels.tables.missing_codes import (
    fences,
    may_be_amount,
    unmistakable_codes,
)
from hyperkernels.tables.notation.numbers import is_filled
from hyperkernels.tables.readers import read_cells
from hyperkernels.tables.table import Table
from hyperkernels.tables.typed import Typed

_CLASS_SHARE = 0.1  # a label such as 999 that so many of the rows have is a class
_BY_CHANCE = 1e-3  # a column explains a value if chance would gather its rows so seldom
_ALONE_SHARE = 0.1  # a level of its own says nothing if more than this share of the rows have one

_CODED_NUMBERS = (
    "left out the rows whose target is a code for missing: {}; "
    "if it is a true value, pass keep_outliers=True or --keep-outliers"
)
_CODED_LABELS = (
    "left out the rows whose label is a code for missing: {}; if it is a class, give it a name"
)


def missing_codes(y: NDArray[Any], features: Table, rows: Indices, task: Task) -> list[list[float]]:
    """For each target in `y`, the numbers such as −999 that can only mean "missing".

    `y` belongs to these `rows` of `features`. A number such as 9999 may also be a price, a claim
    or a class. A negative code or a machine's limit may not, even if a column tells where it
    occurs, as with a broken sensor.
    """

    def is_true(values: NDArray[Any], code: float) -> bool:
        coded = values == code
        if task == "classification" and coded.mean() >= _CLASS_SHARE:
            return True
        if coded.sum() == 1 and _is_in_the_tail(values, code):
            return True
        return any(_explains(column, coded) for column in features.take(rows).columns)

    def codes_of(values: NDArray[Any]) -> list[float]:
        codes = unmistakable_codes(values) if values.dtype.kind in "if" else []
        return [code for code in codes if not (may_be_amount(code) and is_true(values, code))]

    return list(map(codes_of, _values(y).reshape(len(y), -1).T))


def _values(y: NDArray[Any]) -> NDArray[Any]:
    return without_limits(*split_structured(y)) if y.dtype.names else y


def _is_in_the_tail(values: NDArray[Any], code: float) -> bool:
    """Whether the smaller values have a tail that is heavy enough to reach `code`."""
    distinct = np.unique(values[(values <= code) & (values > -code)]).astype(float)
    return len(distinct) >= MIN_ROWS and not far_out(distinct[:, None])[-1]


def _explains(column: Any, rows: Mask) -> bool:
    """Whether a column picks out these rows. Dates do not count, as an outage has its dates."""
    if isinstance(column, Typed):
        kind, values = column.kind, column.values
    else:
        reading = read_cells(column)
        kind = reading.kind
        values = reading.under(".") if kind == "number" else Distinct.of(column)
    if kind == "number":
        numbers = np.asarray(values, float)
        usable = np.isfinite(numbers) & ~np.isin(numbers, unmistakable_codes(numbers))
        if 2 * rows[usable].sum() <= rows.sum() or rows[usable].all():
            return False
        numbers, rows = numbers[usable], rows[usable]
        levels = np.unique(numbers, return_inverse=True)[1]
        return _have_own_levels(levels, rows) or _are_at_an_end(numbers, rows)
    if kind != "category":
        return False
    filled = is_filled(values.texts)[values.codes]
    levels, known = values.codes[filled], rows[filled]
    return 2 * known.sum() > rows.sum() and _have_own_levels(levels, known)


def _have_own_levels(levels: Indices, rows: Mask) -> bool:
    """Whether most of `rows` have levels that belong mostly to them, where few levels are rare."""
    sizes = np.bincount(levels)
    is_own = 2 * np.bincount(levels, rows) > sizes
    alone = np.sum(sizes[levels[~rows]] == 1) / max(np.sum(~rows), 1)
    is_telling = alone <= _ALONE_SHARE and alone ** rows.sum() < _BY_CHANCE
    return bool(is_telling and 2 * is_own[levels[rows]].sum() > rows.sum())


def _are_at_an_end(numbers: Vector, rows: Mask) -> bool:
    """Whether `rows` have the largest or the smallest numbers, or lie far from the others."""
    n_rows, distinct = int(rows.sum()), np.unique(numbers[~rows])
    low, high = fences(distinct)
    if len(distinct) > 1 and np.all((numbers[rows] < low) | (numbers[rows] > high)):
        return True
    if np.all(np.diff(numbers) > 0):  # a row number or a clock, which is like a date
        return False
    ascending = np.sort(numbers)
    for end in (numbers <= ascending[n_rows - 1], numbers >= ascending[-n_rows]):
        n_shared = int((end & rows).sum())
        chance = scipy.stats.hypergeom.sf(n_shared - 1, len(rows), n_rows, end.sum())
        if 2 * n_shared > end.sum() and chance < _BY_CHANCE:
            return True
    return False


def coded_cells(y: NDArray[Any], codes: Sequence[Sequence[float]]) -> Mask:
    """Which cells of `y` hold a code of their target; shape (n, q)."""
    return np.column_stack(list(map(np.isin, _values(y).reshape(len(y), len(codes)).T, codes)))


def remark_on_codes(
    y: NDArray[Any], coded: Mask, task: Task, names: Sequence[Any], row_numbers: Any
) -> None:
    """Say that the rows with `coded` cells are left out."""
    concern = _CODED_NUMBERS if task == "regression" else _CODED_LABELS
    for name, values, cells in zip(names, _values(y).reshape(coded.shape).T, coded.T, strict=True):
        if len(rows := np.flatnonzero(cells)):
            shown = shortest_number(f"{values[rows[0]]:.7g}")
            remark(concern, name, row=row_numbers[rows[0]], value=shown, count=len(rows))


def without_codes(
    table: Table, features: Table, task: Task, targets: NDArray[Any], known: Mask
) -> tuple[NDArray[Any], Mask]:
    """The last two results of `targets_in_file`, with the codes for missing taken as missing."""
    rows = np.flatnonzero(known)
    coded = coded_cells(targets, missing_codes(targets, features, rows, task))
    if not coded.any():
        return targets, known
    remark_on_codes(targets, coded, task, table.names, np.asarray(table.row_numbers)[rows])
    kept, known = ~coded.any(axis=1), known.copy()
    known[rows] = kept
    return targets[kept], known
