"""Spreadsheets: xlsx, and the other formats that calamine reads."""

from pathlib import Path

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from hyperkernels.runtime.errors import InputError
from hyperkernels.tables.cells import cell_text, from_numpy
from hyperkernels.tables.files.grid import grid_source, locate_header
from hyperkernels.tables.files.request import Request
from hyperkernels.tables.files.source import Source
from hyperkernels.tables.header import HEADER_ROWS, count_matches
from hyperkernels.tables.table import Table


def open_workbook(path: Path, request: Request) -> Source:
    """The sheet that was asked for, or else the first that holds the most expected names."""
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheet = book.get_sheet_by_name(_choose_sheet(book, request))
    except CalamineError as error:
        raise InputError(
            f"{request.label} is not a readable spreadsheet ({error}); "
            "save it again as xlsx or CSV, or unpack it if it is a zip archive"
        ) from None
    head = _head(sheet)
    place = locate_header(head, request)
    # Empty rows are never held, as one stray cell can put a million above it.
    empty = [""] * sheet.width
    rows = {n: row for n, row in enumerate(sheet.iter_rows(), 1) if n > place + 1 and row != empty}
    body = np.full((len(rows), len(head[place])), "", object)
    if rows:  # they start at the first column that holds anything
        body[:, -sheet.width :] = list(rows.values())
    body[body == ""] = None
    columns = list(map(from_numpy, body.T, head[place]))
    table = Table(range(len(columns)), columns, np.fromiter(rows, np.intp))
    return grid_source(head[place], iter([table]), request)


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
        head = _head(book.get_sheet_by_name(name))
        return max((count_matches(row, request.expected) for row in head), default=-1)

    chosen = max(visible, key=matches)
    request.note(f"Read the sheet {chosen!r}; pass --sheet for another.")
    return chosen


def _head(sheet: CalamineSheet) -> list[list[str]]:
    rows = sheet.to_python(skip_empty_area=False, nrows=HEADER_ROWS)
    return [[cell_text(cell, j) or "" for j, cell in enumerate(row)] for row in rows]
