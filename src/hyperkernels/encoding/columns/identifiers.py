"""Columns that tell which row this is, or when it came, and nothing of the row itself."""

import numpy as np

from hyperkernels.encoding.targets import Task
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.tables.name_hints import is_named_as_id, is_named_as_row_number, is_named_as_time
from hyperkernels.tables.typed import Typed

# An identifier differs in nearly every row (a few rows may have been entered twice) of a table
# long enough for that not to be chance. A counter also fills much of its range.
MIN_IDENTIFIED_ROWS = 20
IDENTIFIED_SHARE = 0.98
_COUNTER_DENSITY = 0.4  # under a half, so that either of two folds still shows it
_YEARS = (1700, 2200)
_LATEST_START = 10  # of a count from 0 or 1, of which some rows are here
# A counter from a later start that is not in the order of the rows may be a setting, such as 40 to
# 69 degrees. From this size on, such a setting is far less likely than an ID.
_LARGEST_SETTING = 1000

# The gaps between sorted random values are about exponential, so that the median log ratio of one
# to the next is ln 3. Under a formula it is near 0.
_IRREGULAR_GAPS = 0.6
_RESTART = 3.0  # times the mean step is a step back to the start of the next sorted group
_SHORTEST_GROUPS = 5
_FEWEST_STEPS = 10


def has_distinct_cells(column: Typed) -> bool:
    """Whether nearly every row of a categorical column has a level of its own."""
    cells = column.values
    many = len(cells.texts) >= IDENTIFIED_SHARE * len(cells)
    return cells.order is None and len(cells) >= MIN_IDENTIFIED_ROWS and many


def is_identifier(
    name: object, column: Typed, task: Task | None, targets: Matrix | None, whole_rows: int
) -> bool:
    """`whole_rows` is the length of the table, of which these rows may be a sample.

    Years, times and settings in steps are no identifiers. In regression a counter may be a time
    too, unless its name says otherwise or the rows were sorted by a target and then numbered.
    """
    if column.kind == "category":
        return has_distinct_cells(column)
    if column.kind != "number" or (ascending := _distinct_integers(column.values)) is None:
        return False
    if is_named_as_id(name) or is_named_as_row_number(name):
        return True
    first, last = ascending[[0, -1]] + column.notation.origin
    dense = IDENTIFIED_SHARE * whole_rows <= np.ptp(ascending) + 1 <= whole_rows / _COUNTER_DENSITY
    stepped = np.gcd.reduce(np.diff(ascending).astype(np.int64)) > 1 if dense else True
    if stepped or is_named_as_time(name) or _YEARS[0] <= first <= last <= _YEARS[1]:
        return False
    from_the_start = 0 <= first <= _LATEST_START * whole_rows / len(ascending)
    if not (from_the_start or last >= _LARGEST_SETTING or _is_monotone(column.values)):
        return False
    if task != "regression" or targets is None:
        return True
    return any(map(_was_sorted, targets[np.argsort(column.values, kind="stable")].T))


def is_clock(name: object, column: Typed) -> bool:
    """Whether numbers run on with the rows, as the seconds since a start or a count in tens do."""
    if column.kind != "number" or len(values := column.values) < MIN_IDENTIFIED_ROWS:
        return False
    if is_named_as_time(name):
        return _is_monotone(values[~np.isnan(values)])
    steps = np.diff(values[:MIN_IDENTIFIED_ROWS].astype(np.float64))
    regular = steps[0] >= 1 and steps[0] % 1 == 0 and np.ptp(steps) == 0
    return bool(regular and _is_monotone(values))


def _distinct_integers(values: Vector) -> Vector | None:
    """Ascending, if nearly all values are distinct and all are whole."""
    for some in (values[:MIN_IDENTIFIED_ROWS], values):
        if len(some) < MIN_IDENTIFIED_ROWS or (some != np.floor(some)).any():
            return None
    if float(values.max()) - float(values.min()) + 1 < IDENTIFIED_SHARE * len(values):
        return None
    distinct = np.unique(values).astype(np.float64)
    return distinct if len(distinct) >= IDENTIFIED_SHARE * len(values) else None


def _is_monotone(values: Vector) -> bool:
    rises, falls = (values[1:] > values[:-1]).any(), (values[1:] < values[:-1]).any()
    return bool(rises != falls)


def _was_sorted(target: Vector) -> bool:
    """Whether these were put in order, perhaps within groups, and follow no trend of their own.

    A trend with slight noise takes regular steps, and one with more takes small steps back.
    """
    steps = np.diff(target / 2)
    forwards, backwards = sorted((steps[steps > 0], -steps[steps < 0]), key=len, reverse=True)
    if not len(forwards) or _SHORTEST_GROUPS * len(backwards) > len(steps):
        return False
    if len(backwards) and np.quantile(backwards, 0.25) < _RESTART * np.median(forwards):
        return False
    if 5 * np.count_nonzero(steps) < 4 * len(steps):  # rounded values, sorted into runs
        return True
    changes = np.abs(np.diff(np.log(forwards)))
    return len(forwards) >= _FEWEST_STEPS and bool(np.median(changes) > _IRREGULAR_GAPS)
