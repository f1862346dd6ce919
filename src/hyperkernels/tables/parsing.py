"""Typing a table's columns: at fit, for new rows, and as targets."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from itertools import count, repeat
from typing import Any

import numpy as np

from hyperkernels.runtime.arrays import Matrix
from hyperkernels.runtime.threads import parallel_map
from hyperkernels.tables.cells import as_numpy
from hyperkernels.tables.conventions import (
    ColumnHistory,
    History,
    agreed,
    choose_at_fit,
    choose_for_new_rows,
)
from hyperkernels.tables.faults import Faults, gathering_faults
from hyperkernels.tables.notation.integers import counted_from, find_origin
from hyperkernels.tables.notation.numbers import MAGNITUDE_LETTERS, Notation
from hyperkernels.tables.notation.units import is_measured
from hyperkernels.tables.readings import (
    PlainReading,
    Reading,
    TextReading,
    read_cells,
    read_text,
)
from hyperkernels.tables.table import Table
from hyperkernels.tables.typed import Kind, Typed, TypedTable

_THREADED_ROWS = 10_000  # on shorter columns, threads only contend for the interpreter
SIZEABLE_BATCH = 10  # if most of this many cells are strays, it is the wrong column
_ROWS_FOR_CONVENTIONS = 2000
_STRAYS_KEPT = 20

_STRAYS = (
    "cells that are not a number or a date like the rest of their column count as missing: {}; "
    "mend them, or fit with the column as categorical"
)
_STRAY_TARGETS = (
    "left out the rows whose target is not a number like the rest: {}; mend them, or if the "
    "values are labels, pass --task classification"
)
_BARE = "numbers without the K, M or B of their column are read as if they had it: {}; add it"
_RESCALED = (
    "bare numbers are mixed with percentages or durations, here or between these rows and the "
    "fit, and 5% is read as 0.05 and 1 minute as 60: {}; write each column one way"
)
_ROUNDED = "long whole numbers have lost their last digits: {}; give them as integers or in full"
_ZONES = (
    "times with a time zone and times without one are mixed, here or between these rows and the "
    "fit, and those without are taken as UTC: {}; give a zone to all or to none"
)


def infer_columns(table: Table, categorical: Collection[int] = ()) -> list[Typed]:
    """Decide each column's kind and read it. The columns at `categorical` are categories."""
    if isinstance(table, TypedTable):
        return list(table.columns)
    readings, typed = _guess_all(table, categorical), []
    with gathering_faults(table) as faults:
        for j, convention in enumerate(choose_at_fit(readings, faults)):
            reading, cells = readings[j], table.columns[j]
            origin = (
                find_origin(cells, reading.under(convention)) if reading.kind == "number" else 0
            )
            if origin is None:
                reading = read_cells(cells, "category")
            notation = replace(_notation(reading, convention), origin=origin or 0)
            typed.append(_settle(reading, convention, notation, j, faults))
            _remark_on_strays(reading, _STRAYS, j, faults)
    return typed


def with_conventions(table: Table, categorical: Collection[int] = ()) -> Table:
    """The table with the conventions that its first rows show, to read its columns apart."""
    shown = agreed(_guess_all(table.take(slice(_ROWS_FOR_CONVENTIONS)), categorical))
    return replace(table, conventions=shown | dict(table.conventions))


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
            typed.append(_settle(reading, chosen[j], old, j, faults))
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
        if reading.unit in MAGNITUDE_LETTERS:
            readings[j] = read_cells(table.columns[j], "number", "")
    readings = list(map(_in_own_symbol, readings))
    with gathering_faults(table) as faults:
        for j, convention in enumerate(choose_at_fit(readings, faults)):
            reading, notation = readings[j], Notation(symbol=readings[j].symbol)
            columns.append(_settle(reading, convention, notation, j, faults).values)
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
    return list(map(_in_own_symbol, _read_all(table, kinds)))


def _in_own_symbol(reading: Reading) -> Reading:
    return reading.in_symbol(reading.symbol) if isinstance(reading, TextReading) else reading


def _read_as_at_fit(
    table: Table, kinds: Sequence[Kind], notations: Sequence[Notation]
) -> list[Reading]:
    readings = _read_all(table, kinds, [old.unit for old in notations])
    return [
        replace(new, excused=old.strays).in_symbol(old.symbol)
        if isinstance(new, TextReading)
        else new
        for new, old in zip(readings, notations, strict=True)
    ]


def _read_all(table: Table, *arguments: Iterable[Any]) -> list[Reading]:
    """`read_cells` on each column, with the next of each of the `arguments`."""
    jobs = zip(table.columns, *arguments, strict=False)
    return map_columns(lambda job: read_cells(*job), jobs, len(table))


def _notation(reading: Reading, convention: str | None) -> Notation:
    if isinstance(reading, PlainReading):
        return Notation(convention, reading.unit, reading.zoned, symbol=reading.symbol)
    zoned = None
    if reading.zoned is not None:
        valid = reading.valid[reading.distinct.codes]
        zoned = bool(2 * reading.zoned[valid].sum() > valid.sum())
    odd = reading.strays
    for other in reading.votes.keys() - {convention}:
        odd = odd | reading.showing[other]
    places = np.flatnonzero(odd)
    commonest = places[np.argsort(-reading.distinct.counts[places], kind="stable")[:_STRAYS_KEPT]]
    strays = tuple(reading.distinct.texts.take(commonest).to_pylist())
    return Notation(convention, reading.unit, zoned, strays, reading.symbol)


def _settle(
    reading: Reading, convention: str | None, notation: Notation, column: int, faults: Faults
) -> Typed:
    misread = isinstance(reading, PlainReading) and reading.mark not in (None, convention)
    if misread and reading.doubts:
        reading = read_text(faults.table.columns[column], "number", notation.unit)
    values = reading.under(convention)
    if reading.kind == "number" and (infinite := np.isinf(values)).any():
        place = faults.table.where(int(np.argmax(infinite)), column)
        faults.add(f"{place} holds infinity", "; make it a finite number, or leave it empty")

    def remark(concern: str, odd: Any) -> None:
        if np.any(odd) and (odd := odd & ~np.isnan(values)).any():
            faults.remark(concern, int(odd.argmax()), column, int(odd.sum()))

    if reading.kind == "date" and notation.zoned is not None:
        remark(_ZONES, reading.zoned != notation.zoned)
    if reading.kind == "number" and notation.symbol is not None:
        unlike = reading.unlike(notation.symbol)
        remark(_RESCALED, np.any(unlike) and unlike & (values != 0))
    if notation.origin:
        exact = counted_from(notation.origin, faults.table.columns[column])
        remark(_ROUNDED, np.isnan(exact))
        values = np.where(np.isnan(exact), values - float(notation.origin), exact)
    if isinstance(reading, TextReading) and reading.unit in MAGNITUDE_LETTERS:
        bare = (np.fmax(*reading.versions.values()) > 0) & ~is_measured(reading.distinct.texts)
        if bare.any():
            faults.remark(_BARE, reading.first(bare), column, reading.count(bare))
    return Typed(reading.kind, values, notation)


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
