"""Spreadsheets: xlsx, and the other formats that calamine reads."""

import datetime as dt
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from hyperkernels.runtime.arrays import Indices
from hyperkernels.runtime.errors import InputError
from hyperkernels.tables.cells import cell_text, from_numpy
from hyperkernels.tables.files.grid import check_header, grid_source, locate_header
from hyperkernels.tables.files.merges import (
    Merge,
    column_names,
    header_rows,
    spread,
    widened_columns,
)
from hyperkernels.tables.files.request import Request
from hyperkernels.tables.files.source import Source
from hyperkernels.tables.header import HEADER_ROWS, count_matches
from hyperkernels.tables.table import Table

_DAY_ZERO = {1900: dt.datetime(1899, 12, 31), 1904: dt.datetime(1904, 1, 1)}  # of Excel's calendars
_AFTER_FALSE_LEAP_DAY = dt.datetime(1900, 3, 1)  # Excel counts a 29 February 1900


def open_workbook(path: Path, request: Request) -> Source:
    """The sheet that was asked for, or else the first that holds the most expected names."""
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheet = _with_merged_cells(book, _choose_sheet(book, request))
    except CalamineError as error:
        raise InputError(
            f"{request.label} is not a readable spreadsheet ({error}); "
            "save it again as xlsx or CSV, or unpack it if it is a zip archive"
        ) from None
    merges = [
        Merge(range(top, bottom + 1), range(left, right + 1))
        for (top, left), (bottom, right) in sheet.merged_cell_ranges or ()
    ]
    head = _head(sheet)
    header = header_rows(head, locate_header(head, request), merges)
    labels = column_names(head, header, merges, request.expected)
    check_header(labels, head[: header.start], request)
    body, places = _body(sheet, header.stop, len(labels))
    unused = (body == np.array(None)).all(axis=0)
    for j in widened_columns(header, merges).intersection(np.flatnonzero(unused)):
        labels[j] = ""  # it only makes the column before it wider
    named = [j for j, label in enumerate(labels) if label]
    spread(body, places, [merge for merge in merges if not _spans_all(merge, named)])
    body[:, unused & [not label for label in labels]] = None
    columns = list(map(from_numpy, map(_with_durations, body.T), labels))
    table = Table(range(len(columns)), columns, places + 1)
    return grid_source(labels, iter([table]), request)


def _body(sheet: CalamineSheet, first: int, width: int) -> tuple[NDArray[Any], Indices]:
    """The cells from the row `first` on, with None where they are empty, and their rows' places."""
    # Empty rows are never held, as one stray cell can put a million above it.
    empty = [""] * sheet.width
    rows = {n: row for n, row in enumerate(sheet.iter_rows()) if n >= first and row != empty}
    body = np.full((len(rows), width), "", object)
    if rows:  # they start at the first column that holds anything
        body[:, -sheet.width :] = list(rows.values())
    body[body == ""] = None
    return body, np.fromiter(rows, np.intp)


def _spans_all(merge: Merge, named: list[int]) -> bool:
    """Whether a cell is as wide as the table, as a heading or a footnote is."""
    return len(named) > 1 and named[0] in merge.columns and named[-1] in merge.columns


def _with_durations(cells: NDArray[Any]) -> NDArray[Any]:
    """Calamine gives 18:00 as a time, but 30:00 as a date in the first year of the calendar."""
    kinds = set(map(type, cells))
    if not (kinds & {dt.time, dt.datetime} and kinds & {dt.date, dt.datetime}):
        return cells
    years = {cell.year for cell in cells if isinstance(cell, dt.date)}
    if years != {1900} and (years != {1904} or dt.time not in kinds):
        return cells
    zero = _DAY_ZERO[years.pop()]

    def duration(cell: Any) -> Any:
        if isinstance(cell, dt.time):
            return dt.datetime.combine(zero, cell) - zero
        if not isinstance(cell, dt.date):
            return cell
        moment = cell if isinstance(cell, dt.datetime) else dt.datetime.combine(cell, dt.time())
        return moment - zero + dt.timedelta(days=zero < _AFTER_FALSE_LEAP_DAY <= moment)

    return np.fromiter(map(duration, cells), object, len(cells))


def _with_merged_cells(book: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _choose_sheet(book: CalamineWorkbook, request: Request) -> str:
    if (asked := request.options.sheet) is not None:
        if asked not in book.sheet_names:
            known = ", ".join(map(repr, book.sheet_names))
            raise InputError(f"{request.label} has no sheet {asked!r}; its sheets are {known}")
        return asked
    visible = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    if not visible:
        raise InputError(f"{request.label} has no visible sheet; pass --sheet")
    if len(visible) == 1:
        return visible[0]

    def matches(name: str) -> int:
        head = _head(book.get_sheet_by_name(name, load_merged_cells=False))
        return max((count_matches(row, request.expected) for row in head), default=-1)

    chosen = max(visible, key=matches)
    request.note(f"Read the sheet {chosen!r}; pass --sheet for another.")
    return chosen


def _head(sheet: CalamineSheet) -> list[list[str]]:
    rows = sheet.to_python(skip_empty_area=False, nrows=HEADER_ROWS)
    return [[cell_text(cell, j) or "" for j, cell in enumerate(row)] for row in rows]
