"""CSV and its kin. CleverCSV names the separator, and Arrow splits cells."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from statistics import mode

import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hyperkernels.runtime.errors import InputError
from hyperkernels.tables.cells import TEXT, text_bytes
from hyperkernels.tables.files import quotes
from hyperkernels.tables.files.grid import grid_source, locate_header
from hyperkernels.tables.files.request import Request
from hyperkernels.tables.files.source import Source, counted
from hyperkernels.tables.files.text import not_in
from hyperkernels.tables.header import HEADER_ROWS
from hyperkernels.tables.table import Table

SEPARATORS = [",", ";", "\t", "|"]
_NO_SEPARATOR = "\x1f"  # for a file of one column
_CODE_FENCE = "`"  # closes a table that was copied from Markdown
_QUOTING = 'remove the quote, or write it twice in a quoted cell, as in "5"" pipe"'

BLOCK_BYTES = 2**22  # a chunk of the file; the header, and any one row, must fit in it
_COLUMNS_A_BLOCK, _MAX_BLOCKS = 1000, 8  # wide files take larger chunks, as each column costs time
_SNIFFED_CHARACTERS = 2**14


@contextmanager
def open_delimited(
    path: Path, compression: str | None, head: str, request: Request
) -> Iterator[Source]:
    """Open a file in UTF-8, which starts with `head`."""
    sep = request.options.sep or _separator(head, request)
    rows, lines = _first_rows(head, sep)
    check_quotes = cache(partial(_check_quotes, path, compression, sep, request))
    if lines and lines[-1] > len(rows):
        check_quotes()
    place = locate_header(rows, request)
    labels = _as_wide_as_the_rows(rows[place], rows[place + 1 :])
    width = mode(len(row) for row in rows[place:] if row)
    for number, row in enumerate(rows[: place + 1], 1):
        if quotes.hides_rows(row, sep, width):
            raise _swallowed_rows(number, request)
    with pa.input_stream(path, compression) as stream:
        splitter = _Splitter(
            request, sep, len(labels), lines[place], f'{sep} "' in head, check_quotes
        )
        source = grid_source(labels, splitter.chunks(stream), request)
        n_blocks = 0 if compression else path.stat().st_size // BLOCK_BYTES
        yield replace(source, likely_rows=n_blocks * head.count("\n"))


def _separator(head: str, request: Request) -> str:
    sample = "".join(islice(io.StringIO(head[:_SNIFFED_CHARACTERS], newline=None), HEADER_ROWS))
    sample = sample.replace("\0", "").strip("\n")  # CleverCSV raises an error at a NUL
    candidates = [each for each in SEPARATORS if each != request.options.decimal or '"' in sample]
    dialect = clevercsv.Detector().detect(sample, delimiters=candidates)
    if dialect is None and sample.strip():
        raise InputError(f"cannot tell what separates the cells of {request.label}; pass --sep")
    return (dialect and dialect.delimiter) or _NO_SEPARATOR


def _first_rows(head: str, sep: str) -> tuple[list[list[str]], list[int]]:
    """The rows among which the header is, and the line on which each ends."""
    rows, lines = [], []
    text = io.StringIO(head, newline=None)
    with quotes.csv_reader(text, sep, len(head), strict=False) as reader:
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


def _check_quotes(path: Path, compression: str | None, sep: str, request: Request) -> None:
    """Arrow has no strict mode, so a file with cells of several lines is read once by Python's."""
    with io.TextIOWrapper(pa.input_stream(path, compression), "utf-8-sig", "replace") as text:
        row = quotes.first_unclosed(text, sep, 2 * BLOCK_BYTES * _MAX_BLOCKS)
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
    spaced_quotes: bool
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
                columns = [pa.chunked_array([self._unquoted(cells)]) for cells in batch.columns]
                numbers = self._row_numbers(len(batch))
                if any(map(quotes.has_line_ends, batch.columns)):
                    self.check_quotes()
                    if (row := quotes.first_swallowing(batch.columns, self.sep)) is not None:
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
        if not row.text.replace(self.sep, "").strip().strip(_CODE_FENCE):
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

    def _unquoted(self, cells: pa.Array) -> pa.Array:
        """Arrow keeps the quotes of a cell that follows a space."""
        if not self.spaced_quotes:
            return cells
        return pc.replace_substring_regex(cells, r'^ +"(.*)" *$', r"\1")
