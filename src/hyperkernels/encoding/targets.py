"""What is to be predicted: numbers, or labels in their own type."""

import re
import unicodedata
from dataclasses import replace
from itertools import compress
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hyperkernels.data.sample import Sides
from hyperkernels.encoding.censoring import split_structured, with_sides, written_sides
from hyperkernels.encoding.columns.categories import level_name
from hyperkernels.runtime.arrays import Indices, Mask, Matrix, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.tables.cells import (
    Distinct,
    as_numpy,
    as_text,
    from_numpy,
    is_missing,
    matching,
)
from hyperkernels.tables.limits import check_classes
from hyperkernels.tables.notation.numbers import is_filled
from hyperkernels.tables.parsing import read_targets
from hyperkernels.tables.readers import read_cells
from hyperkernels.tables.table import Table

Task: TypeAlias = Literal["regression", "classification"]

# In a file, up to this many distinct whole numbers are taken for classes, if they repeat.
MAX_NUMBERED_CLASSES = 12
_LARGEST_TARGET = 1e305
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")
# What a sheet of runs has in the place of a result, before the run starts and after.
_PLANNED = r"(?i)^\W*(to.?do|planned|tb[acd]|not (yet|run|done|started))\b"
_STARTED = (
    r"(?i)^\W*(fail(ed|ure)?|error|crash(ed)?|abort(ed)?|cancell?ed|timed?.?out|lost|invalid"
    r"|no result|pending|running|queued|started|submitted|waiting|ongoing|in.progress|under.?way)\b"
)


def numeric_targets(y: NDArray[Any], weights: Vector | None = None) -> Matrix:
    """Targets of shape (n,) or (n, q) as floats of shape (n, q). A censored one gives its limit.

    A row that has none of them must have a weight of 0.
    """
    y = split_structured(y)[0] if y.dtype.names else y
    targets = read_targets(_as_table(y), strict=True)
    missing = np.isnan(targets).all(axis=1) & (True if weights is None else weights > 0)
    if missing.any():
        raise _no_target(int(np.argmax(missing)), ", or give them a sample_weight of 0")
    if max(np.nanmax(targets), -np.nanmin(targets)) > _LARGEST_TARGET:
        raise InputError(
            f"the target y goes past ±{_LARGEST_TARGET:g}, where predictions overflow; "
            "give it in larger units"
        )
    return targets


def censored_sides(y: NDArray[Any], targets: Matrix) -> Sides | None:
    """Of the `y` that gave these `numeric_targets`; None if no target is censored."""
    if not y.dtype.names:
        return None if y.dtype.kind in "biuf" else written_sides(_as_table(y), targets)
    sides = split_structured(y)[1].reshape(targets.shape) * ~np.isnan(targets)
    return sides if sides.any() else None


def _as_table(y: NDArray[Any]) -> Table:
    if y.ndim not in (1, 2) or y.size == 0:
        raise InputError(f"y has shape {y.shape}; give one target a row, or a column for each")
    columns = [from_numpy(column, "y") for column in y.reshape(len(y), -1).T]
    return Table(["y"] * len(columns), columns, range(len(y)))


def class_targets(y: NDArray[Any]) -> tuple[NDArray[Any], Indices]:
    """The sorted classes among labels of shape (n,), and each label's place among them."""
    if y.dtype.names:
        raise InputError("y is structured, as for survival times; use HyperkernelRegressor")
    classes, codes = _classes_of_objects(y.tolist()) if y.dtype == object else _classes(y)
    if classes.dtype.kind == "f" and not (classes == np.floor(classes)).all():
        raise InputError(
            "Unknown label type: continuous. The target holds fractions; "
            "use regression, or turn the labels into text"
        )
    if classes.dtype.kind == "f" and np.isinf(classes).any():
        raise InputError("the target y holds infinity; give those rows a label, or leave them out")
    check_classes(len(classes), len(y))
    return classes, codes


def _classes(y: NDArray[Any]) -> tuple[NDArray[Any], Indices]:
    if (missing := y != y).any():
        raise _no_target(int(np.argmax(missing)))
    return np.unique(y, return_inverse=True)


def _classes_of_objects(labels: list[Any]) -> tuple[NDArray[Any], Indices]:
    distinct = set(labels)
    if any(map(is_missing, distinct)):
        raise _no_target(list(map(is_missing, labels)).index(True))
    if all(isinstance(label, Real | np.bool_) for label in distinct):
        return _classes(np.array(labels))
    try:
        ordered = sorted(distinct)
    except TypeError:
        kinds = " and ".join(sorted({type(label).__name__ for label in distinct}))
        raise InputError(f"the labels mix {kinds}; give them all one type") from None
    place = {label: code for code, label in enumerate(ordered)}
    codes = np.fromiter(map(place.__getitem__, labels), np.intp, len(labels))
    return np.fromiter(ordered, object, len(ordered)), codes


def have_started(table: Table) -> Mask:
    """Which rows of a file's targets hold anything but gaps, or words for a run yet to start."""
    started = np.zeros(len(table), bool)
    for cells in map(Distinct.of, table.columns):
        planned = matching(cells.texts, _PLANNED)
        started |= (is_filled(cells.texts) & ~planned)[cells.codes]
    return started


def targets_in_file(table: Table, task: Task | None) -> tuple[Task, NDArray[Any], Mask]:
    """The task, the targets of the rows that have any, and which rows those are.

    Each column is a target. Unless `task` is given, text or a few whole numbers are classes.
    Labels are booleans if the file stores them as such. If a cell gives a limit, the numbers are
    of the type `CENSORED`.
    """
    several, numbers = len(table.names) > 1, None
    if several and task == "classification":
        raise InputError("classification takes one target; pass one --target")
    results = table if task == "classification" else _without_statuses(table)
    if not several and task is None:
        task, numbers = _likely_task(results)
        if task == "classification" and results is not table:  # then "failed" may be a label too
            task, numbers = _likely_task(table)
    if task == "classification":
        known = np.ones(len(table), bool) if numbers is None else ~np.isnan(numbers[:, 0])
        readable = np.flatnonzero(known)
        targets, known[readable] = _labels(Distinct.of(table.take(readable).columns[0]))
        if table.schema is not None and table.schema.field(table.names[0]).type == pa.bool_():
            targets = targets == "True"
    else:
        task = "regression"
        targets = read_targets(results, strict=False) if numbers is None else numbers
        known = np.isfinite(targets).sum(axis=1) > 0
        if (sides := written_sides(results, targets)) is not None:
            targets = with_sides(targets, sides)
        targets = targets[known] if several else targets[known, 0]
    if not known.any():
        names = " and ".join(map(repr, table.names))
        raise InputError(f"no row has a value for {names}; fill some in")
    return task, targets, known


def _without_statuses(table: Table) -> Table:
    """The targets with words such as "failed" emptied; `table` itself if it has none."""
    columns, found = list(table.columns), False
    for j, cells in enumerate(columns):
        if as_numpy(cells) is None:
            text = as_text(cells)
            is_status = pc.match_substring_regex(text, f"{_PLANNED}|{_STARTED}")
            if pc.any(is_status).as_py():
                columns[j], found = pc.if_else(is_status, None, text), True
    return replace(table, columns=columns) if found else table


def _likely_task(table: Table) -> tuple[Task, Matrix | None]:
    """The task of one target, and its values as numbers if they are."""
    kind = read_cells(table.columns[0]).kind
    if kind == "date":
        raise InputError(
            f"the target {table.names[0]!r} holds dates; predict a number of days instead, "
            "or pass --task classification"
        )
    if kind == "category":
        return "classification", None
    try:
        numbers = read_targets(table, strict=False)
    except InputError as error:
        raise InputError(f"{error}; if the values are labels, pass --task classification") from None
    values = numbers[~np.isnan(numbers)]
    return _task_of_numbers(values, most=max(2, len(values) // 2)), numbers


def likely_task(y: NDArray[Any]) -> Task:
    """Text, or a few distinct whole numbers, are classes."""
    if (y.ndim == 2 and y.shape[1] > 1) or y.dtype.kind not in "bSUOiuf":
        return "regression"
    if y.dtype.kind in "bSU" or (y.dtype == object and any(isinstance(v, str) for v in y.flat)):
        return "classification"
    return _task_of_numbers(numeric_targets(y))


def _task_of_numbers(values: Matrix, most: int = MAX_NUMBERED_CLASSES) -> Task:
    distinct = np.unique(values)
    few = len(distinct) <= min(MAX_NUMBERED_CLASSES, most)
    return "classification" if few and (distinct == np.floor(distinct)).all() else "regression"


def _labels(distinct: Distinct) -> tuple[NDArray[Any], Mask]:
    """Labels as they are written; integers if all are, and then "NA" is missing and not a label."""
    texts = [unicodedata.normalize("NFC", text) for text in distinct.texts.to_pylist()]
    names, filled = list(map(level_name, texts)), is_filled(distinct.texts)
    if filled.sum() > 1 and all(map(_WHOLE_NUMBER.fullmatch, compress(names, filled))):
        labels = np.array(
            [int(name) if real else 0 for name, real in zip(names, filled, strict=True)]
        )
    else:
        labels = np.array(texts, dtype=object)
        filled = labels != ""
    known = filled[distinct.codes]
    return labels[distinct.codes[known]], known


def _no_target(row: int, other_cure: str = "") -> InputError:
    return InputError(
        f"the target y is missing (NaN) in row {row}; leave out the rows without one{other_cure}"
    )
