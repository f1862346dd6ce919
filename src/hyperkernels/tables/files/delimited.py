"""CSV and its kin. CleverCSV names the separator and the quote, and Arrow splits cells."""

import csv
import io
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from statistics import mode

import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.csv

from hyperkernels.runtime.errors import InputError
from hyperkernels.tables.cells import TEXT, text_bytes
from hyperkernels.tables.files import quotes
from hyperkernels.tables.files.dialects import Dialect, TextFile
from hyperkernels.tables.files.grid import check_header, grid_source, locate_header
from hyperkernels.tables.files.request import Request
from hyperkernels.tables.files.source import Source, counted
from hyperkernels.tables.files.text import not_in
from hyperkernels.tables.header import HEADER_ROWS
from hyperkernels.tables.limits import MAX_ROW_BYTES
from hyperkernels.tables.table import Table

SEPARATORS = [",", ";", "\t", "|"]
_NO_SEPARATOR = "\x1f"  # for a file of one column
_CODE_FENCE = "`"  # closes a table that was copied from Markdown
_QUOTING = 'remove the quote, or write it twice in a quoted cell, as in "5"" pipe"'

BLOCK_BYTES = MAX_ROW_BYTES  # a chunk of the file; the header, and any one row, must fit in it
_COLUMNS_A_BLOCK, _MAX_BLOCKS = 1000, 8  # wide files take larger chunks, as each column costs time
_SNIFFED_CHARACTERS = 2**14


@contextmanager
def open_delimited(file: TextFile, head: str, scratch: Path, request: Request) -> Iterator[Source]:
    """Open a file that starts with `head`. One of an unusual dialect is copied to `scratch`."""
    guess = _guess_dialect(head, request)
    sep, spaced = guess.sep, False
    if (dialect := file.unusual_dialect(guess)) is not None:
        spaced = 2 * head.count(sep + " ") > head.count(sep)
        file, head = _in_usual_dialect(file, dialect, scratch / "csv", request)
    rows, lines = _first_rows(head, sep)
    check_quotes = cache(partial(_check_quotes, file, Dialect(sep), request))
    if lines and lines[-1] > len(rows):
        check_quotes()
    place = locate_header(rows, request)
    check_header(rows[place], rows[:place], request)
    labels = _as_wide_as_the_rows(rows[place], rows[place + 1 :])
    width = mode(len(row) for row in rows[place:] if row)
    for number, row in enumerate(rows[: place + 1], 1):
        if quotes.hides_rows(row, sep, width):
            raise _swallowed_rows(number, request)
    with pa.input_stream(file.path, file.compression) as stream, ThreadPoolExecutor(1) as thread:
        splitter = _Splitter(request, sep, len(labels), lines[place], spaced, check_quotes)
        source = grid_source(labels, _read_ahead(splitter.chunks(stream), thread), request)
        n_blocks = 0 if file.compression else file.path.stat().st_size // BLOCK_BYTES
        yield replace(source, likely_rows=n_blocks * head.count("\n"))


def _read_ahead(chunks: Iterator[Table], thread: ThreadPoolExecutor) -> Iterator[Table]:
    """The next chunk is split on the `thread` while the caller works on this one."""
    coming = thread.submit(next, chunks, None)
    while (chunk := coming.result()) is not None:
        coming = thread.submit(next, chunks, None)
        yield chunk


def _guess_dialect(head: str, request: Request) -> Dialect:
    sample = "".join(islice(io.StringIO(head[:_SNIFFED_CHARACTERS], newline=None), HEADER_ROWS))
    sample = sample.replace("\0", "").strip("\n")  # CleverCSV raises an error at a NUL
    candidates = [each for each in SEPARATORS if each != request.options.decimal or '"' in sample]
    given = request.options.sep
    found = clevercsv.Detector().detect(sample, delimiters=[given] if given else candidates)
    if found is None and sample.strip() and not given:
        raise InputError(f"cannot tell what separates the cells of {request.label}; pass --sep")
    sep = given or (found and found.delimiter) or _NO_SEPARATOR
    # Where a name or a level is known with its single quotes, they belong to the cells.
    known = map(str, (*request.expected, *request.levels))
    if found and found.quotechar == "'" and not any(each.startswith("'") for each in known):
        return Dialect(sep, "'")
    return Dialect(sep)


def _in_usual_dialect(
    file: TextFile, dialect: Dialect, copy: Path, request: Request
) -> tuple[TextFile, str]:
    """A copy of the file that Arrow can split, and its start."""
    _check_quotes(file, dialect, request)
    try:
        file = file.rewritten(dialect, copy)
    except csv.Error:
        raise InputError(f"{request.label} has an overlong cell; shorten it") from None
    with file.open() as text:
        return file, text.read(BLOCK_BYTES)


def _first_rows(head: str, sep: str) -> tuple[list[list[str]], list[int]]:
    """The rows among which the header is, and the line on which each ends."""
    rows, lines = [], []
    text = io.StringIO(head, newline=None)
    with Dialect(sep).reader(text, strict=False) as reader:
        for row in islice(reader, HEADER_ROWS):
            rows.append(row)
            lines.append(reader.line_num)
    return rows, lines


def _as_wide_as_the_rows(labels: list[str], rows: list[list[str]]) -> list[str]:
    """Some programs end the header with a separator and not the rows, or the other way round."""
    width = mode([len(row) for row in rows if any(row)] or [len(labels)])
    shared = min(width, len(labels))
    if any(cell.strip() for row in (labels, *rows) for cell in row[shared:]):
        return labels
    return labels[:width] + [""] * (width - shared)


def _check_quotes(file: TextFile, dialect: Dialect, request: Request) -> None:
    """Arrow has no strict mode, so a file with cells of several lines is read once by Python's."""
    with file.open() as text:
        row = quotes.first_unclosed(text, dialect)
    if row is not None:
        raise InputError(
            f"row {row} of {request.label} opens a quote that never closes at the end of a cell; "
            + _QUOTING
        )


def _swallowed_rows(row: int, request: Request) -> InputError:
    return InputError(
        f"a quote in row {row} of {request.label} takes the rows under it into one cell; {_QUOTING}"
    )


@dataclass
class _Splitter:
    """The rows under a header of `width` cells, as text, with their numbers in the file."""

    request: Request
    sep: str
    width: int
    last_row: int  # at first, the line on which the header ends
    spaced: bool  # whether a space followed each separator
    check_quotes: Callable[[], None]
    blank_rows: list[int] = field(default_factory=list)
    ragged: InputError | None = None

    def chunks(self, stream: pa.NativeFile) -> Iterator[Table]:
        names = range(self.width)
        try:
            for batch in self._batches(stream):
                for cells in batch.columns:  # quicker than Arrow's own check of each cell
                    if not text_bytes(cells).isascii():
                        cells.validate(full=True)
                columns = [pa.chunked_array([cells]) for cells in batch.columns]
                numbers = self._row_numbers(len(batch))
                if any(map(quotes.has_line_ends, batch.columns)):
                    self.check_quotes()
                    row = quotes.first_swallowing(batch.columns, self.sep, self.spaced)
                    if row is not None:
                        raise _swallowed_rows(numbers[row], self.request)
                yield Table(names, columns, numbers, doubts_points=self.sep == ";")
        except pa.ArrowInvalid as error:
            if self.ragged is not None:
                raise self.ragged from None
            if "UTF8" in str(error):
                raise not_in("utf-8", self.request) from None
            if "straddl" in str(error):
                raise InputError(
                    f"row {self.last_row + 1} of {self.request.label} has an overlong cell, or "
                    "opens a quote that never closes; mend it"
                ) from None
            if "Empty CSV" not in str(error) and "skip initial" not in str(error):
                raise

    def _batches(self, stream: pa.NativeFile) -> Iterator[pa.RecordBatch]:
        names = [str(j) for j in range(self.width)]
        return pyarrow.csv.open_csv(
            stream,
            pyarrow.csv.ReadOptions(
                use_threads=False,  # with threads, a ragged row has no number
                block_size=BLOCK_BYTES * min(1 + self.width // _COLUMNS_A_BLOCK, _MAX_BLOCKS),
                skip_rows=self.last_row,
                column_names=names,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.sep,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=self._on_ragged_row,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, TEXT),  # whose offsets reach past 2 GiB
                check_utf8=False,
                null_values=[""],
                strings_can_be_null=True,
                # Alone on its line, "" is how a missing value is told from an empty row.
                quoted_strings_can_be_null=self.width > 1,
            ),
        )

    def _on_ragged_row(self, row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.replace(self.sep, "").strip().strip(_CODE_FENCE).removeprefix('""'):
            self.blank_rows.append(row.number)
            return "skip"
        cure = f"mend the row {row.text[:60]!r}, or pass --sep"
        if len(row.text.splitlines()) > 1:
            cure = f"it opens a quote that never closes on its line: {_QUOTING}"
        self.ragged = InputError(
            f"row {row.number} of {self.request.label} has {counted(row.actual_columns, 'cell')} "
            f"and the header has {row.expected_columns}; {cure}"
        )
        return "error"

    def _row_numbers(self, count: int) -> np.ndarray:
        candidates = np.arange(count + len(self.blank_rows)) + self.last_row + 1
        numbers = np.setdiff1d(candidates, self.blank_rows, assume_unique=True)[:count]
        self.last_row = int(numbers.max(initial=self.last_row))
        return numbers
