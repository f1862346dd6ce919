"""Typing a table's columns: at fit, for new rows, and as targets."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from itertools import count, repeat
from typing import Any, cast

import numpy as np
import pyarrow.compute as pc

from hyperkernels.runtime.arrays import Matrix
from hyperkernels.runtime.threads import parallel_map
from hyperkernels.tables.cells import Cells, as_numpy, as_text, holds_vectors, wrong_cell
from hyperkernels.tables.conventions import (
    ColumnHistory,
    History,
    agreed,
    choose_at_fit,
    choose_for_new_rows,
)
from hyperkernels.tables.faults import Faults, gathering_faults
from hyperkernels.tables.name_hints import is_named_as_time
from hyperkernels.tables.notation.column import Notation
from hyperkernels.tables.notation.date_numbers import near, span_of_dates
from hyperkernels.tables.notation.date_spellings import DAY_AND_MONTH_DIGITS
from hyperkernels.tables.notation.integers import find_origin
from hyperkernels.tables.notation.numbers import MAGNITUDE_LETTERS, seconds_in
from hyperkernels.tables.readers import read_cells, read_text
from hyperkernels.tables.readings import PROBE, PlainReading, Reading, TextReading
from hyperkernels.tables.settling import learn_notation, settle, with_strays
from hyperkernels.tables.table import Table
from hyperkernels.tables.typed import Kind, Typed, TypedTable

_THREADED_ROWS = 10_000  # on shorter columns, threads only contend for the interpreter
SIZEABLE_BATCH = 10  # if most of this many cells are strays, it is the wrong column
_ROWS_FOR_CONVENTIONS = 2000

_STRAYS = (
    "cells that are not a number or a date like the rest of their column count as missing: {}; "
    "mend them, or fit with the column as categorical"
)
_STRAY_TARGETS = (
    "left out the rows whose target is not a number like the rest: {}; mend them, or if the "
    "values are labels, pass --task classification"
)


def infer_columns(table: Table, categorical: Collection[int] = ()) -> list[Typed]:
    """Decide each column's kind and read it. The columns at `categorical` are categories."""
    if isinstance(table, TypedTable):
        return list(table.columns)
    readings, typed = _guess_all(table, categorical), []
    with gathering_faults(table) as faults:
        conventions = choose_at_fit(readings, faults)
        jobs = zip(table.columns, readings, conventions, strict=True)
        learned = map_columns(lambda job: _learn_feature(*job), jobs, len(table))
        for j, (reading, notation) in enumerate(learned):
            typed.append(settle(reading, conventions[j], notation, j, faults))
            _remark_on_strays(reading, _STRAYS, j, faults)
    return typed


def with_conventions(table: Table, categorical: Collection[int] = ()) -> Table:
    """The table with the conventions that its first rows show, to read its columns apart."""
    shown = agreed(_guess_all(table.take(slice(_ROWS_FOR_CONVENTIONS)), categorical))
    return replace(table, shown=shown)


def read_columns(
    table: Table,
    kinds: Sequence[Kind],
    notations: Sequence[Notation],
    history: History | None = None,
) -> list[Typed]:
    """Read new rows of columns whose kinds and `notations` were fixed at fit.

    The chunks of one file share one `history`, so that they are refused as the whole would be.
    """
    if isinstance(table, TypedTable):
        return list(table.columns)
    readings = _read_as_at_fit(table, kinds, notations)
    typed, seen = [], History() if history is None else history
    learned = [old.convention for old in notations]
    with gathering_faults(table) as faults:
        chosen = choose_for_new_rows(readings, learned, faults, seen, streamed=seen is history)
        for j, (reading, old) in enumerate(zip(readings, notations, strict=True)):
            typed.append(settle(reading, chosen[j], old, j, faults))
            _refuse_wrong_column(reading, seen[j], j, faults)
            _remark_on_strays(reading, _STRAYS, j, faults)
    return typed


def survey_columns(
    table: Table, kinds: Sequence[Kind], notations: Sequence[Notation]
) -> list[ColumnHistory]:
    """The cells of new rows that show a convention, and those that depend on one."""
    found, faults = [ColumnHistory() for _ in kinds], Faults(table)
    for j, reading in enumerate(_read_as_at_fit(table, kinds, notations)):
        found[j].note_showing(reading, j, faults)
        found[j].note_doubts(reading, j, faults)
    return found


def read_targets(table: Table, *, strict: bool) -> Matrix:
    """Every column as numbers. A stray cell is an error if `strict`, and otherwise NaN."""
    readings, columns = _read_all(table, repeat("number")), []
    for j, reading in enumerate(readings):
        # Predictions bear no unit, so 300K could stand for neither 300 nor 300,000 in silence.
        if reading.notation.unit in MAGNITUDE_LETTERS:
            readings[j] = read_cells(table.columns[j], "number", Notation())
    readings = [each.in_symbol(each.symbol) for each in readings]
    with gathering_faults(table) as faults:
        for j, convention in enumerate(choose_at_fit(readings, faults)):
            reading, notation = _learn(table.columns[j], readings[j], convention, codes=False)
            columns.append(settle(reading, convention, notation, j, faults).values)
            if isinstance(reading, TextReading) and (n_strays := reading.count(reading.strays)):
                if strict or n_strays > reading.count(reading.valid):
                    cell = faults.cell(reading.first(reading.strays), j)
                    faults.add(cell, ", which is not a number; mend the cell, or leave its row out")
                _remark_on_strays(reading, _STRAY_TARGETS, j, faults)
    return np.stack(columns, axis=1, dtype=np.float64)


def typed_table(table: Table, categorical: Collection[int] = ()) -> TypedTable:
    """The table with its columns typed by `infer_columns`, once for every later use of its rows."""
    typed = TypedTable(table.names, infer_columns(table, categorical), table.row_numbers)
    return typed.take(slice(None))  # which joins the texts that differ only in outer spaces


def map_columns(work: Callable[[Any], Any], columns: Iterable[Any], n_rows: int) -> list[Any]:
    """`work` on each column; on threads if they are long."""
    return parallel_map(work, columns) if n_rows >= _THREADED_ROWS else list(map(work, columns))


def _guess_all(table: Table, categorical: Collection[int]) -> list[Reading]:
    kinds = ("category" if j in categorical else None for j in count())
    readings = (each.in_symbol(each.symbol) for each in _read_all(table, kinds))
    return [
        reading
        if j in categorical
        else _as_dates_if_plainly_so(reading, table.names[j], table.columns[j])
        for j, reading in enumerate(readings)
    ]


def _as_dates_if_plainly_so(reading: Reading, name: object, cells: Cells) -> Reading:
    if reading.kind in ("number", "category") and is_named_as_time(name):
        some = as_text(cells[:PROBE])
        if pc.all(pc.match_substring_regex(some, rf"^\s*{DAY_AND_MONTH_DIGITS}\s*$")).as_py():
            dates = cast(TextReading, read_text(cells, "date", None))
            return dates if dates.is_convincing() else reading
    if reading.kind != "number" or reading.notation.unit or reading.symbol:
        return reading
    if (span := span_of_dates(name, numbers := reading.under("."))) is None:
        return reading
    # Unix time has no local clock of its own, so it is read as a time in UTC.
    seconds, offsets = near(numbers.astype(np.float64), span, zoned=True)
    return PlainReading("date", seconds, offsets=offsets)


def _learn_feature(
    cells: Cells, reading: Reading, convention: str | None
) -> tuple[Reading, Notation]:
    origin = find_origin(cells, reading.under(convention)) if reading.kind == "number" else 0
    if origin is None:
        reading = read_cells(cells, "category")
    reading, notation = _learn(cells, reading, convention, codes=not origin)
    return reading, replace(with_strays(notation, reading), origin=origin or 0)


def _learn(
    cells: Cells, reading: Reading, convention: str | None, *, codes: bool
) -> tuple[Reading, Notation]:
    """A column's notation, and its reading with the durations that only its span can settle."""
    notation = learn_notation(reading, convention, codes=codes)
    if isinstance(reading, TextReading) and seconds_in(reading.unit) and reading.strays.any():
        reading = read_text(cells, "number", notation).in_symbol(notation.symbol)
    return reading, notation


def _read_as_at_fit(
    table: Table, kinds: Sequence[Kind], notations: Sequence[Notation]
) -> list[Reading]:
    readings = _read_all(table, kinds, notations)
    return [new.in_symbol(old.symbol) for new, old in zip(readings, notations, strict=True)]


def _read_all(table: Table, *arguments: Iterable[Any]) -> list[Reading]:
    """`read_cells` on each column, with the next of each of the `arguments`."""
    jobs = list(zip(table.columns, *arguments, strict=False))
    for name, (cells, kind, *_) in zip(table.names, jobs, strict=True):
        if holds_vectors(cells) and kind not in (None, "vector"):
            raise wrong_cell(name, list)
    return map_columns(lambda job: read_cells(*job), jobs, len(table))


def _remark_on_strays(reading: Reading, concern: str, column: int, faults: Faults) -> None:
    if isinstance(reading, TextReading) and reading.strays.any():
        faults.remark(concern, reading.first(reading.strays), column, reading.count(reading.strays))


def _refuse_wrong_column(
    reading: Reading, seen: ColumnHistory, column: int, faults: Faults
) -> None:
    """Refuse a column that is typed as another kind, or mostly strays in a sizeable batch."""
    if isinstance(reading, PlainReading):
        seen.n_filled += 0 if reading.text is None else len(reading.text) - reading.text.null_count
        return
    strays = reading.strays & reading.unexcused
    seen.n_filled += reading.count(reading.filled)
    seen.n_strays += reading.count(strays)
    mostly = 2 * seen.n_strays > seen.n_filled >= SIZEABLE_BATCH
    if strays.any() and (mostly or as_numpy(faults.table.columns[column]) is not None):
        faults.add(
            faults.cell(reading.first(strays), column),
            f", which is not a {reading.kind} as at fit, and nor is most of the column; "
            "check that it is the right column, in the right unit",
        )
