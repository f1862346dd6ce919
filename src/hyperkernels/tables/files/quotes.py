"""Telling a cell of several lines from rows that a stray quote has swallowed."""

import csv
import re
from collections.abc import Sequence
from functools import cached_property
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hyperkernels.runtime.arrays import Mask
from hyperkernels.tables.cells import as_mask, matching, text_bytes
from hyperkernels.tables.files.dialects import Dialect

_LINE_END = r"\r\n|\r|\n"
_NUMERIC = re.compile(r"^\W*\d")  # dates and amounts too
_MISSING = re.compile(r"\W*+(na|n/a|nan|null|none)?\s*", re.IGNORECASE)


def first_unclosed(text: TextIO, dialect: Dialect) -> int | None:
    """The number of the first row whose quote runs past its line, and ends no cell."""
    with dialect.reader(text, strict=True) as reader:
        row = 0
        while True:
            row, first_line = row + 1, reader.line_num + 1
            try:
                if next(reader, None) is None:
                    return None
            except csv.Error:
                if reader.line_num > first_line:  # within one line, as in `"Big" Joe`, none is lost
                    return row


def hides_rows(row: Sequence[str], sep: str, width: int) -> bool:
    """Whether a title or header, without its quotes, would be several rows of `width` cells."""
    lines = [line for line in sep.join(row).split("\n") if line]
    return min(width, len(lines)) > 1 and all(
        line.count(sep) == width - 1 > line.count(sep + " ") for line in lines
    )


def has_line_ends(cells: pa.Array) -> bool:
    text = text_bytes(cells)
    return b"\n" in text or b"\r" in text


def first_swallowing(columns: Sequence[pa.Array], sep: str, spaced: bool) -> int | None:
    """The place of the first row with a cell that holds lines shaped like the table's rows.

    `spaced` says that the cells had a space before them, which is gone by now.
    """
    table = [_Column(cells) for cells in columns]
    # A space after the separator marks prose, unless the table's own cells start with one.
    spaced |= any(as_mask(pc.starts_with(cells, " ")).mean() > 0.1 for cells in columns[1:])
    found = [
        _first_in_column(table, j, sep, spaced)
        for j, cells in enumerate(columns)
        if has_line_ends(cells)
    ]
    return min((row for row in found if row is not None), default=None)


class _Column:
    """What a column's cells of one line look like."""

    def __init__(self, cells: pa.Array) -> None:
        self.cells = cells

    @cached_property
    def multiline(self) -> Mask:
        return matching(self.cells, _LINE_END)

    @cached_property
    def values(self) -> set[str]:
        return set(self.cells.filter(~self.multiline).drop_null().unique().to_pylist())

    @cached_property
    def numeric(self) -> bool:
        filled = [value for value in self.values if not _MISSING.fullmatch(value)]
        return 2 * sum(_NUMERIC.match(value) is not None for value in filled) > len(filled)

    def could_hold(self, text: str) -> bool:
        if not self.numeric or text in self.values:
            return True
        return bool(_NUMERIC.match(text) or _MISSING.fullmatch(text))


def _first_in_column(table: Sequence[_Column], j: int, sep: str, spaced: bool) -> int | None:
    column, width = table[j], len(table)
    rows = np.flatnonzero(column.multiline)
    cells = column.cells.take(rows)
    separators = np.asarray(pc.count_substring(cells, sep))
    if not spaced:
        separators = separators - np.asarray(pc.count_substring(cells, sep + " "))
    suspect = separators >= width - 1
    hidden = np.zeros(len(rows), int)
    hidden[suspect] = [
        _hidden_cells(re.split(_LINE_END, text), table, j, sep, spaced)
        for text in cells.filter(suspect).to_pylist()
    ]
    # Among many real cells of several lines, one will match a single column by chance.
    swallowing = hidden >= (1 if hidden.all() else 2)
    return int(rows[swallowing.argmax()]) if swallowing.any() else None


def _hidden_cells(
    lines: list[str], table: Sequence[_Column], j: int, sep: str, spaced: bool
) -> int:
    """How many cells of other rows these lines of a cell in column `j` seem to hold.

    It is 0 unless most lines are shaped like rows. The first would be the end of a row, from
    column `j` on, and the last the start of another, up to it.
    """
    width = len(table)
    if width == 1:  # any line has the shape, so it must also be what the column holds
        (column,) = table
        fits = [column.could_hold(x) if column.numeric else x in column.values for x in lines if x]
        return sum(fits) if sum(fits) > 1 and 2 * sum(fits) >= len(fits) else 0
    spans = [range(j, width), *[range(width)] * (len(lines) - 2), range(j + 1)]
    filled = [(x, span) for x, span in zip(lines, spans, strict=True) if x or len(span) == 1]

    def is_shaped(line: str, span: range) -> bool:
        """Separators beyond those of a row may belong to the quoted column's own text."""
        pieces, own = line.split(sep), j - span.start
        # Beside a single other column, too much prose would then pass for rows.
        if (surplus := len(pieces) - len(span)) < 0 or (surplus and width == 2):
            return False
        pieces[own : own + surplus + 1] = [""]
        return all(
            k == j or (table[k].could_hold(x) and (spaced or not x.startswith(" ")))
            for k, x in zip(span, pieces, strict=True)
        )

    shaped = [span for line, span in filled if is_shaped(line, span)]
    return sum(len(span) - 1 for span in shaped) if 2 * len(shaped) > len(filled) else 0
