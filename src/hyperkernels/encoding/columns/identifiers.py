"""Columns that tell which row this is, or when it came, and nothing of the row itself."""

import numpy as np

from hyperkernels.encoding.targets import Task
from hyperkernels.runtime.arrays import Mask, Matrix, Vector
from hyperkernels.tables import name_hints
from hyperkernels.tables.notation.date_numbers import runs_on
from hyperkernels.tables.notation.numbers import DURATIONS
from hyperkernels.tables.typed import Typed

# An identifier differs in nearly every row of a table long enough for that not to be chance.
MIN_IDENTIFIED_ROWS = 20
IDENTIFIED_SHARE = 0.98
_NUMBERED_SHARE = 0.9  # a row number may be blank or repeated here and there
# A counter fills this share of its range: under a half, so that either of two folds still shows it.
# Under the name of a row number less will do, as in a file that was filtered.
_COUNTER_DENSITY, _NAMED_DENSITY = 0.4, 0.05
_YEARS = (1700, 2100)
_LATEST_START = 10  # of a count from 1, 101 or 201, of which only some rows are here
_LARGEST_SETTING = 1000  # from this size on, a setting in steps of one is less likely than an ID

# The gaps between sorted random values are about exponential, so that the median log ratio of one
# to the next is ln 3. Under a formula it is near 0. What does not look like a counter needs more.
_IRREGULAR_GAPS, _VERY_IRREGULAR_GAPS = 0.6, 0.85
# Sorted into runs, rounded values have Poisson counts, whose second differences have a variance of
# 6 times their mean. Those of a rounded formula differ by 1 or so.
_IRREGULAR_RUNS = 2.0
_RESTART = 3.0  # times the median step is a step back to the start of the next sorted group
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

    Years, times and settings are no identifiers. In regression a counter may be a time too, unless
    its name says otherwise or the rows were sorted by a target and then numbered.
    """
    if column.kind == "category":
        return has_distinct_cells(column)
    if column.kind != "number" or (filled := _numbered_rows(column.values)) is None:
        return False
    if name_hints.is_named_as_id(name):
        return True
    if name_hints.is_named_as_time(name):
        return False
    numbers = column.values[filled].astype(np.float64)
    ascending = np.unique(numbers)
    step = np.gcd.reduce(np.diff(ascending).clip(max=2**53).astype(np.int64))
    density = whole_rows / (np.ptp(ascending) / step + 1)
    if name_hints.is_named_as_row_number(name) and density >= _NAMED_DENSITY:
        return True
    first, last = ascending[[0, -1]] + column.notation.origin
    counts = (
        step == 1 and density >= _COUNTER_DENSITY and not _YEARS[0] <= first <= last <= _YEARS[1]
    )
    latest = _LATEST_START * whole_rows / len(ascending)
    counts = counts and (first == 0 or 0 < first % 100 <= latest or last >= _LARGEST_SETTING)
    if task != "regression" or targets is None:
        return bool(counts)
    order = np.argsort(numbers, kind="stable")
    return any(_was_sorted(numbers[order], y, bool(counts)) for y in targets[filled][order].T)


def is_clock(name: object, column: Typed) -> bool:
    """Whether numbers run on with the rows, as the seconds since a start do."""
    if column.kind != "number":
        return False
    values = column.values[~np.isnan(column.values)].astype(np.float64)
    if len(values) < MIN_IDENTIFIED_ROWS:
        return False
    steps = np.diff(values / 2)
    if name_hints.is_named_only_as_time(name) and (steps > 0).any() != (steps < 0).any():
        return True
    is_time = name_hints.is_named_as_time(name) or column.notation.unit == DURATIONS
    regular = np.mean(np.isclose(steps, np.median(steps), rtol=1e-3, atol=0)) >= _NUMBERED_SHARE
    return bool(is_time or regular) and runs_on(values)


def _numbered_rows(values: Vector) -> Mask | None:
    """The rows that have a value, if all values are whole and nearly every row has its own."""
    least = _NUMBERED_SHARE * len(values)
    for some in (values[:MIN_IDENTIFIED_ROWS], values):
        if len(some) < MIN_IDENTIFIED_ROWS or (some > np.floor(some)).any():
            return None
    if not least <= float(np.fmax.reduce(values)) - float(np.fmin.reduce(values)) + 1 < 2**63:
        return None
    filled = ~np.isnan(values)
    return filled if len(np.unique(values[filled])) >= least else None


def _was_sorted(numbers: Vector, target: Vector, counts: bool) -> bool:
    """Whether the target was put in order, perhaps within groups, before the rows got `numbers`.

    A true effect with slight noise takes regular steps, and one with more takes small steps back.
    """
    steps, gaps = np.diff(target / 2), np.maximum(np.diff(numbers), 1)
    steps = steps if (steps > 0).sum() >= (steps < 0).sum() else -steps
    forwards, backwards = steps > 0, -steps[steps < 0]
    if not forwards.any() or _SHORTEST_GROUPS * len(backwards) > len(steps):
        return False
    if len(backwards) and np.quantile(backwards, 0.25) < _RESTART * np.median(steps[forwards]):
        return False
    if 5 * np.count_nonzero(steps) < 4 * len(steps):  # rounded values
        runs = np.diff(numbers[1:][steps != 0])
        if not counts or len(runs) < _FEWEST_STEPS // 2:
            return counts
        return bool(np.mean(np.diff(runs, 2) ** 2) > _IRREGULAR_RUNS * runs.mean())
    if forwards.sum() < _FEWEST_STEPS:
        return False
    changes = np.abs(np.diff(np.log(steps[forwards]) - np.log(gaps[forwards])))
    return bool(np.median(changes) > (_IRREGULAR_GAPS if counts else _VERY_IRREGULAR_GAPS))
