"""Warnings about a training table whose cells can be read, but may not mean what they say."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hyperkernels.encoding.checks.leaks import filled_for_one_class, find_leaks, fixes_target
from hyperkernels.encoding.checks.subjects import subject_columns
from hyperkernels.encoding.columns.categories import level_name, loose_key
from hyperkernels.encoding.columns.encoder import Encoder
from hyperkernels.runtime.arrays import Indices, Mask
from hyperkernels.runtime.remarks import remark, shortest_number
from hyperkernels.tables.cells import Distinct
from hyperkernels.tables.missing_codes import suspected_codes
from hyperkernels.tables.notation.numbers import is_filled, read_numbers
from hyperkernels.tables.notation.patterns import among
from hyperkernels.tables.table import Table
from hyperkernels.tables.typed import Typed

SAMPLED_ROWS = 5000
_TARGETS_COMPARED = 32
_MAX_LEVELS_COMPARED = 1000  # more are keys or free text, which may well differ only in case
_MOST_SINGLETONS = 0.9  # so are columns in which a larger share of the levels occur once
_RARER = 5  # a spelling that is this many times rarer than its lookalike may be a typing error
_TEXTS_READ = 2000
_MIN_NUMBERS = 10  # fewer distinct values, such as 2, 3, 4 and 5+, serve well as levels

CODES = (
    "a value far from all others looks like a code for missing, and is read as a number: {}; "
    "if it is one, empty those cells"
)
_CODED_TARGETS = (
    "a target far from all others looks like a code for missing: {}; "
    "if it is one, leave out those rows"
)
_LEAKS = "a column gives the target away: {}; drop it, unless it is known before the target is"
_SUBJECTS = (
    "rows seem to repeat a subject, told apart by {}, so the model is overconfident about "
    "new subjects; pass a column that names the subject as group= or --group"
)
_LOOKALIKES = (
    "levels that differ only in case or by a full stop are kept apart: {}; "
    "if they mean the same, spell them alike"
)
_MOSTLY_NUMBERS = (
    "a column is mostly numbers, but is read as categories because of other cells: {}; "
    "if it is a quantity, mend or empty them, and otherwise mark it as categorical"
)
_EVENT = re.compile(r"event|status|dead|death|died|censor|observed", re.IGNORECASE)
_EVENTS = (
    "a target that looks like an event is fitted as a number of its own: {}; if it tells which "
    "times are censored, give y as a structured array, such as y.to_records(index=False), or "
    "pass --event"
)


def check_columns(
    table: Table,
    typed: Sequence[Typed],
    encoder: Encoder,
    declared: Collection[int],
) -> None:
    """Check each column by itself. One that is `declared` categorical may hold numbers."""
    for j, (column, cells) in enumerate(zip(encoder.columns, typed, strict=True)):
        if isinstance(cells.values, Distinct):
            if column.left_out is None and column.kind != "text":
                _check_lookalikes(table, column.name, cells.values)
            if j not in declared and _was_text(table, j):
                _check_mostly_numbers(table, column.name, cells.values)
        elif column.kind == "number" and column.left_out is None and not cells.notation.origin:
            _check_codes(CODES, table, column.name, cells.values)


def check_targets(table: Table, names: Sequence[Any], targets: Any, classes: Any) -> None:
    """Check numeric targets of shape (n, q), or labels given as indices into `classes`."""
    if classes is None:
        for name, column in zip(names, targets.T, strict=True):
            _check_codes(_CODED_TARGETS, table, name, column)
            if len(names) == 2 and _EVENT.search(str(name)) and np.isin(column, (0, 1)).all():
                remark(_EVENTS, name)
    elif all(isinstance(label, str) for label in classes):
        labels = Distinct(pa.array(classes.tolist()), targets)
        _check_lookalikes(table, names[0], labels, as_written=True)


def check_leaks(
    table: Table,
    typed: Sequence[Typed],
    encoder: Encoder,
    values: Sequence[NDArray[Any]],
    targets: Any,
    sample: Indices,
) -> None:
    """Warn about used columns that leak a target. `values` has an array for each used column."""
    if not values:
        return
    ordered = np.array([typed[j].kind == "number" for j in encoder.used])
    found: set[int] = set()
    offered = sample
    for column in targets[offered].reshape(len(offered), -1).T[:_TARGETS_COMPARED]:
        sample, target = offered[~np.isnan(column)], column[~np.isnan(column)]
        if not len(sample):
            continue
        found.update(find_leaks(values, ordered, sample, target, labels=targets.ndim == 1))
        places = np.unique(target, return_inverse=True)[1]
        for k, j in enumerate(encoder.used):
            if typed[j].kind == "category" and fixes_target(values[k][sample], places, len(values)):
                found.add(k)
            elif targets.ndim == 1:
                filled = ~missing_cells(typed[j].values, sample)
                if filled_for_one_class(filled, places, len(values)):
                    found.add(k)
    for k in sorted(found):
        if encoder.used[k] not in encoder.optional and not _is_evenly_spaced(values[k]):
            j, row = encoder.used[k], int(np.argmin(missing_cells(typed[encoder.used[k]].values)))
            as_written = typed[j].kind in ("number", "category") and not typed[j].notation.origin
            cell = cell_value(typed[j].values, row) if as_written else None
            remark(_LEAKS, table.names[j], row=table.row_numbers[row], value=cell)


def check_subjects(
    table: Table, encoder: Encoder, values: Sequence[NDArray[Any]], targets: Any, rows: Indices
) -> bool:
    """Whether these `rows` repeat subjects; warn if so. `values` has each used column's."""
    first = targets[rows].reshape(len(rows), -1)[:, 0]
    rows, first = rows[~np.isnan(first)], first[~np.isnan(first)]
    found = subject_columns([encoder.columns[j] for j in encoder.used], values, rows, first)
    for k in found:
        remark(_SUBJECTS, table.names[encoder.used[k]])
    return bool(found)


def missing_cells(values: Any, rows: slice | Indices = slice(None)) -> Mask:
    """Which of these rows of a typed column have no value."""
    if isinstance(values, Distinct):
        return among(values.texts, ("",))[values.codes[rows]]
    missing = np.isnan(values[rows])
    return missing.all(axis=1) if missing.ndim > 1 else missing


def cell_value(values: Any, row: int) -> Any:
    """A cell of a typed column, for a message."""
    if isinstance(values, Distinct):
        return values.texts[values.codes[row]].as_py()
    return shortest_number(values[row])


def _is_evenly_spaced(values: NDArray[Any]) -> bool:
    """Whether the values are distinct and evenly spaced, as in a counter or a designed sweep."""
    steps = np.diff(np.sort(values.astype(np.float64)) / 2)
    return bool(steps.min() > 0.9 * steps.max())


def _was_text(table: Table, j: int) -> bool:
    """Whether a column of categories came as plain text, and was not declared by its type."""
    cells = table.columns[j]
    return not (isinstance(cells, pa.ChunkedArray) and pa.types.is_dictionary(cells.type))


def _check_codes(concern: str, table: Table, name: object, values: NDArray[Any]) -> None:
    if codes := suspected_codes(values):
        rows = np.flatnonzero(np.isin(values, codes))
        first = int(rows[0])
        number, value = table.row_numbers[first], cell_value(values, first)
        remark(concern, name, row=number, value=value, count=len(rows))


def _check_lookalikes(
    table: Table, name: object, cells: Distinct, *, as_written: bool = False
) -> None:
    counts = cells.counts
    if len(counts) > _MAX_LEVELS_COMPARED or np.mean(counts == 1) > _MOST_SINGLETONS:
        return
    texts = cells.texts.to_pylist()
    texts = texts if as_written else list(map(level_name, texts))
    commonest: dict[str, int] = {}
    for code in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
        usual = commonest.setdefault(loose_key(texts[code]), code)
        pair = texts[code], texts[usual]
        if pair[0] == pair[1] or not all(pair) or _is_genotype(pair[0]):
            continue
        if _RARER * counts[code] <= counts[usual] or not any(map(_has_deliberate_case, pair)):
            row = table.row_numbers[int(np.argmax(cells.codes == code))]
            remark(_LOOKALIKES, name, row=row, value=pair[0], beside=pair[1])
            return


def _has_deliberate_case(text: str) -> bool:
    """Whether the case follows no usual style, and so carries meaning, as in a chemical formula."""
    return text not in (text.lower(), text.upper(), text.title(), text.capitalize())


def _is_genotype(text: str) -> bool:
    return len(text) == 2 and text[0].lower() == text[1].lower()


def _check_mostly_numbers(table: Table, name: object, cells: Distinct) -> None:
    """Warn if a few cells of text made a column of numbers into a category."""
    if len(texts := cells.texts[:_TEXTS_READ]) <= _MIN_NUMBERS:
        return
    filled = is_filled(texts)
    words = filled & np.isnan(np.fmax(*read_numbers(texts).values()))
    if 0 < words.sum() < filled.sum() / 2:
        row = int(np.argmax(cells.codes == words.argmax()))
        remark(_MOSTLY_NUMBERS, name, row=table.row_numbers[row], value=cell_value(cells, row))
