"""Finding the table in a grid of cells, as text files and spreadsheets hold them."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from hyperkernels.runtime.arrays import Indices
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.remarks import and_more
from hyperkernels.tables.cells import Cells, as_mask, as_text, is_blank, text_at
from hyperkernels.tables.files.request import Request
from hyperkernels.tables.files.source import Source, counted
from hyperkernels.tables.header import Header, check_unique, count_matches, find_header
from hyperkernels.tables.limits import check_shape
from hyperkernels.tables.notation.numbers import read_numbers
from hyperkernels.tables.table import Table

_TOTAL = re.compile(r"\s*(grand )?(totals?|sum):?\s*", re.IGNORECASE)
_FRACTION = re.compile(r"-?\d*[.,]\d+")
_NUMBER = re.compile(r"-?(\d*+\.)?\d++([eE][-+]?\d+)?")
_ROUNDED = 0.99  # a sum of rounded numbers comes this close to their total
_LAST_ROWS = 20  # totals, and the notes under them, are looked for among these


def locate_header(rows: Sequence[Sequence[str]], request: Request) -> int:
    """The place of the header among a grid's first rows."""
    place = find_header(rows, request.expected)
    if place is None:
        raise InputError(f"{request.label} is empty; give a file with a header and rows")
    labels = [cell.strip() for cell in rows[place]]
    check_shape(0, len(labels))
    positions = ([str(first + j) for j in range(len(labels))] for first in (0, 1))
    numbers = all(map(_NUMBER.fullmatch, labels)) and labels not in positions
    if not count_matches(labels, request.expected):
        if numbers:
            raise InputError(
                f"{request.label} starts with numbers; add a first row of column names, or if "
                "it has one, pass its --sep, or name one of its columns in an option"
            )
        if fractions := list(filter(_FRACTION.fullmatch, labels)):
            request.note(
                f"Took the row with {fractions[0]} for the header; if it is data, add one."
            )
    if above := sum(any(map(str.strip, row)) for row in rows[:place]):
        request.note(f"Passed over {counted(above, 'row')} above the header.")
    return place


def grid_source(labels: Sequence[str], chunks: Iterator[Table], request: Request) -> Source:
    """The named columns and the data rows of `chunks`, which lie under the header `labels`."""
    labels = [label.strip() for label in labels]
    named = [j for j, label in enumerate(labels) if label]
    names = [labels[j] for j in named]
    check_unique(names)

    def reader(positions: Sequence[int]) -> Iterator[Table]:
        unnamed = {j for j, label in enumerate(labels) if not label}
        for chunk in _data_rows(chunks, labels, request):
            for j in sorted(j for j in unnamed if not is_blank(chunk.columns[j]).all()):
                request.note(f"Passed over column {j + 1}, which has no name.")
                unnamed.remove(j)
            yield replace(chunk.select(named), names=names).select(positions)

    return Source(request, Header(names), reader)


def _data_rows(chunks: Iterator[Table], labels: Sequence[str], request: Request) -> Iterator[Table]:
    """The chunks without their empty rows, repeats of the header, or the totals that end them."""
    held, n_rows = None, 0
    first = last = 0
    named = [j for j, label in enumerate(labels) if label]
    for chunk in chunks:
        chunk = _without(chunk, chunk.blank_rows())
        if len(strays := _strays(chunk, named)):
            row, others = chunk.row_numbers[strays[0]], and_more(len(strays) - 1)
            request.note(f"Passed over row {row}{others}, with cells only outside the table.")
        if len(chunk := _without(chunk, strays)):
            if held is None:
                first = chunk.row_numbers[0]
            last, n_rows = chunk.row_numbers[-1], n_rows + len(chunk)
            for row in (repeats := _repeats_of(labels, chunk)):
                request.note(f"Passed over row {chunk.row_numbers[row]}, which repeats the header.")
            chunk = _without(chunk, repeats)
            if held is not None and len(chunk) < _LAST_ROWS:
                chunk = Table.concatenate([held, chunk])
            elif held is not None:
                yield held
            held = chunk
    if n_empty := 0 if held is None else last - first + 1 - n_rows:
        request.note(f"Passed over {counted(n_empty, 'empty row')}.")
    if held is not None:
        if (row := _row_of_totals(held, request.levels)) is not None:
            under = len(held) - row - 1
            notes = f", and {counted(under, 'note')} under it" * (under > 0)
            request.note(f"Passed over row {held.row_numbers[row]}, which holds totals{notes}.")
            held = held.take(slice(row))
        yield held


def _without(chunk: Table, rows: Indices) -> Table:
    return chunk.take(np.delete(np.arange(len(chunk)), rows)) if len(rows) else chunk


def _strays(chunk: Table, named: Sequence[int]) -> Indices:
    """The rows with cells only in unnamed columns that, unlike an index, the data leave empty."""
    unnamed = sorted(set(range(chunk.shape[1])).difference(named))
    if not unnamed or len(rows := chunk.select(named).blank_rows()) in (0, len(chunk)):
        return np.arange(0)
    in_use = [j for j in unnamed if not np.delete(is_blank(chunk.columns[j]), rows).all()]
    return chunk.select([*named, *in_use]).blank_rows()


def _repeats_of(labels: Sequence[str], chunk: Table) -> Indices:
    """The rows that spell the header again, as they do where files were joined."""
    # Under one name, or names such as 0 and 1, such a row may well be data.
    could_be_data = sum(any(map(str.isalpha, label)) for label in labels) < 2
    rows = np.arange(0 if could_be_data else len(chunk))
    for label, cells in zip(labels, chunk.columns, strict=True):
        if label and len(rows):
            text = as_text(cells if len(rows) == len(chunk) else cells.take(rows))
            rows = rows[as_mask(pc.equal(pc.utf8_trim(text, " \ufeff"), label))]
    return rows


def _row_of_totals(chunk: Table, levels: Collection[str]) -> int | None:
    """The place of a row that is "Total" and then sums or nothing, with only notes under it.

    Its word, like a note's, must be new to the column and to `levels`: one may be called "Total".
    """
    for row in range(len(chunk) - 1, max(1, len(chunk) - _LAST_ROWS - 1), -1):
        texts = [text_at(cells, row) for cells in chunk.columns]
        filled = [j for j, text in enumerate(texts) if text]
        words = [j for j in filled if any(map(str.isalpha, texts[j]))]
        if not words or words[0] != filled[0]:
            return None
        word, above = texts[words[0]], chunk.columns[words[0]][:row]
        is_total = len(words) == 1 and _TOTAL.fullmatch(word) is not None
        is_note = len(filled) == 1 < len(texts) or (len(filled) == 2 and word.endswith(":"))
        if not (is_total or is_note) or as_mask(pc.equal(as_text(above), word)).any():
            return None
        if word in levels:
            return None
        if is_total:
            sums = [_may_be_sum(chunk.columns[j][: row + 1]) for j in filled[1:]]
            return row if any(sums) or not sums else None
    return None


def _may_be_sum(cells: Cells) -> bool:
    """Whether the last cell is the others' sum; or larger still, as earlier rows add to it."""
    texts = pc.utf8_trim_whitespace(as_text(cells).fill_null("")).combine_chunks()
    for values in read_numbers(texts).values():
        last, above = abs(values[-1]), np.nan_to_num(values[:-1])
        total = abs(above.sum())
        if _ROUNDED * total < last and (_ROUNDED * last < total or last > np.abs(above).max()):
            return True
    return False
