"""Finding the table in a grid of cells, as text files and spreadsheets hold them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from hyperkernels.runtime.arrays import Indices
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.remarks import and_more
from hyperkernels.tables.cells import as_mask, as_text, is_blank, text_at
from hyperkernels.tables.files.request import Request
from hyperkernels.tables.files.source import Source, counted
from hyperkernels.tables.files.totals import without_totals
from hyperkernels.tables.files.unit_rows import starts_with_units
from hyperkernels.tables.header import Header, check_unique, count_matches, find_header
from hyperkernels.tables.limits import check_shape
from hyperkernels.tables.table import Table

_FRACTION = re.compile(r"-?\d*[.,]\d+")
_NUMBER = re.compile(r"-?(\d*+\.)?\d++([eE][-+]?\d+)?")


def locate_header(rows: Sequence[Sequence[str]], request: Request) -> int:
    """The place of the header among a grid's first rows."""
    place = find_header(rows, request.expected)
    if place is None:
        raise InputError(f"{request.label} is empty; give a file with a header and rows")
    return place


def check_header(labels: Sequence[str], above: Sequence[Sequence[str]], request: Request) -> None:
    """Refuse a header that is rather data, and tell of the rows `above` it."""
    labels = [label.strip() for label in labels]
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
    if n_above := sum(any(map(str.strip, row)) for row in above):
        request.note(f"Passed over {counted(n_above, 'row')} above the header.")


def grid_source(labels: Sequence[str], chunks: Iterator[Table], request: Request) -> Source:
    """The named columns and the data rows of `chunks`, which lie under the header `labels`."""
    labels = [label.strip() for label in labels]
    named = [j for j, label in enumerate(labels) if label]
    names = [labels[j] for j in named]
    check_unique(names)

    def reader(positions: Sequence[int]) -> Iterator[Table]:
        unnamed = {j for j, label in enumerate(labels) if not label}
        for chunk in without_totals(_filled_rows(chunks, labels, request), request):
            for j in sorted(j for j in unnamed if not is_blank(chunk.columns[j]).all()):
                request.note(f"Passed over column {j + 1}, which has no name.")
                unnamed.remove(j)
            yield replace(chunk.select(named), names=names).select(positions)

    return Source(request, Header(names), reader)


def _filled_rows(
    chunks: Iterator[Table], labels: Sequence[str], request: Request
) -> Iterator[Table]:
    """The chunks without their empty rows, the row of units, or repeats of that or the header."""
    headers, n_rows = [labels], 0
    first = last = 0
    named = [j for j, label in enumerate(labels) if label]
    for chunk in chunks:
        chunk = chunk.without(chunk.blank_rows())
        if len(strays := _strays(chunk, named)):
            row, others = chunk.row_numbers[strays[0]], and_more(len(strays) - 1)
            request.note(f"Passed over row {row}{others}, with cells only outside the table.")
        if len(chunk := chunk.without(strays)):
            first = first or chunk.row_numbers[0]
            last, n_rows = chunk.row_numbers[-1], n_rows + len(chunk)
            if chunk.row_numbers[0] == first and starts_with_units(chunk, request.levels):
                request.note(f"Passed over row {first}, which holds units.")
                headers.append([text_at(cells, 0) for cells in chunk.columns])
                chunk = chunk.take(slice(1, None))
            repeats = np.sort(np.concatenate([_repeats_of(each, chunk) for each in headers]))
            for row in repeats:
                request.note(f"Passed over row {chunk.row_numbers[row]}, which repeats the header.")
            if len(chunk := chunk.without(repeats)):
                yield chunk
    if n_empty := n_rows and last - first + 1 - n_rows:
        request.note(f"Passed over {counted(n_empty, 'empty row')}.")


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
