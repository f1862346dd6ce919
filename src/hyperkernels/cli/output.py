"""Writing results as CSV that is safe to open in a spreadsheet."""

import csv
import io
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO

from hyperkernels.cli.console import printable
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.progress import hiding_progress
from hyperkernels.storage.atomic import naming_if_full, replacing
from hyperkernels.tables.files.request import STANDARD_STREAM

FORMATS = {".csv": "csv"} | dict.fromkeys([".jsonl", ".ndjson"], "jsonl")
FORMATS |= dict.fromkeys([".parquet", ".parq", ".pq"], "parquet")
_COMPRESSED = {".bz2", ".gz", ".xz", ".zip", ".zst"}
UNWRITTEN = {".arrow", ".feather", ".json", ".ods", ".pdf", ".png", ".svg", ".xls", ".xlsx"}
UNWRITTEN |= _COMPRESSED
_FORMULA = re.compile(r"\s*[-+=@]|[\t\r]")
_HARMLESS = re.compile(r"\s*+[-+]?((\d[\d,]*+\.?\d*+|\.\d++)([eE][-+]?\d++)?%?)?\s*+")
# The writer quotes a cell that holds any of these. Some spreadsheets split at ";" or a tab.
_LINE_END = "\r\n;\t"


def is_piped(output: Path | None) -> bool:
    """Whether the rows go to standard output."""
    return output is None or output == STANDARD_STREAM


def check_output(output: Path | None, *inputs: Path, written_as: str | None = None) -> None:
    """Refuse, before any work, a path that cannot or must not be written."""
    if output is None:
        return
    if is_piped(output):
        raise InputError("only rows go to standard output; pass the name of a file to --output")
    if output.is_dir():
        raise InputError(f"{output} is a folder; pass the name of a file to --output")
    if output.is_file() and any(_is_read_from(output, path) for path in inputs):
        raise InputError(f"{output} is an input, and would be lost; pass another --output")
    if written_as and output.suffix.lower() in UNWRITTEN | FORMATS.keys():
        raise InputError(
            f"the output is {written_as}, not {output.suffix}; "
            f"name it {uncompressed(output).stem}.{written_as.lower()}"
        )
    if (output.is_file() or not output.exists()) and not os.access(output.parent, os.W_OK):
        raise InputError(
            f"the folder {output.parent} is missing or read-only; pass another --output"
        )


def uncompressed(output: Path) -> Path:
    """The path without a suffix such as .gz."""
    return output.with_suffix("") if output.suffix.lower() in _COMPRESSED else output


def _is_read_from(file: Path, source: Path) -> bool:
    if source == STANDARD_STREAM:
        try:
            return os.path.samestat(file.stat(), os.fstat(sys.stdin.fileno()))
        except io.UnsupportedOperation:  # a stream in memory
            return False
    parts = source.rglob("[!._]*") if source.is_dir() else [source]  # as Arrow lists a folder
    return any(part.exists() and file.samefile(part) for part in parts)


@contextmanager
def writing_csv(output: Path | None, header: Sequence[str]) -> Iterator[Callable[..., None]]:
    """Yields a function that appends rows, given one sequence or array for each column.

    The text is UTF-8. `output` is replaced only at the end; None or "-" is standard output.
    """
    with writing_bytes(output) as (put, on_terminal):
        shown = partial(_shown, on_terminal=on_terminal)
        waiting = [list(map(shown, header))]

        def write(*columns: Any) -> None:
            lines: list[str] = []
            writer = csv.writer(SimpleNamespace(write=lines.append), lineterminator=_LINE_END)
            writer.writerows(waiting)
            writer.writerows(zip(*(_cells(column, shown) for column in columns), strict=True))
            waiting.clear()  # the header waits for the first rows, so an early error prints nothing
            put("".join([line.removesuffix(_LINE_END) + "\n" for line in lines]).encode())

        yield write
        write()


@contextmanager
def writing_bytes(output: Path | None) -> Iterator[tuple[Callable[[bytes], None], bool]]:
    """Yields a function that appends to the output, and whether that is a terminal."""
    with _standard_output() if is_piped(output) else replacing(output or "") as file:

        def put(data: bytes) -> None:
            unwritten = memoryview(data)
            with hiding_progress() if file.isatty() else nullcontext():
                while unwritten:  # an unbuffered stream may take only a part
                    unwritten = unwritten[file.write(unwritten) :]
                file.flush()

        yield put, file.isatty()


@contextmanager
def _standard_output() -> Iterator[BinaryIO]:
    with naming_if_full("standard output"):
        yield sys.stdout.buffer


def _shown(text: str, *, on_terminal: bool) -> str:
    return printable(as_inert_text(text)) if on_terminal else as_inert_text(text)


def as_inert_text(text: str) -> str:
    """`text`, after an apostrophe if a spreadsheet would take it for a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text


def _cells(column: Any, shown: Callable[[str], str]) -> list[Any]:
    cells = column.tolist() if hasattr(column, "tolist") else list(column)
    if hasattr(column, "dtype") and column.dtype.kind in "biuf":
        return cells
    inert = {cell: shown(cell) for cell in set(cells) if isinstance(cell, str)}
    return list(map(inert.get, cells, cells))
