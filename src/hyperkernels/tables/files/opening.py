"""Opening a file of any format."""

import os
import shutil
import sys
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from hyperkernels.runtime.errors import InputError
from hyperkernels.storage.atomic import naming_if_full
from hyperkernels.tables.files.request import STANDARD_STREAM, FileOptions, Note, Request
from hyperkernels.tables.files.source import Source
from hyperkernels.tables.header import Name

_GZIP = b"\x1f\x8b"
_PARQUET = b"PAR1"
_PAGE_HEADER = b"\x15"  # the first byte of a Parquet page
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@contextmanager
def open_table(
    path: Path,
    options: FileOptions | None = None,
    *,
    expected: Collection[Name] = (),
    note: Note = lambda line: None,
    levels: Collection[str] = (),
) -> Iterator[Source]:
    """Open CSV or JSON, plain or gzipped, a spreadsheet or Parquet, whatever it is called.

    `expected` names mark the header row. `note` is told of whatever is guessed or passed over.
    Each format's libraries are imported only when it is met, which keeps commands quick to start.
    """
    label = "standard input" if path == STANDARD_STREAM else str(path)
    request = Request(label, options or FileOptions(), expected, note, levels)
    with TemporaryDirectory(prefix="hyperkernels-") as folder:
        if _is_pipe(path):
            path = _copy_of_pipe(path, Path(folder) / "input")
        if is_parquet(path):
            from hyperkernels.tables.files.parquet import open_parquet

            yield open_parquet(path, request)
        elif _start(path).startswith(_WORKBOOKS):
            from hyperkernels.tables.files.workbook import open_workbook

            yield open_workbook(path, request)
        else:
            compression = "gzip" if _start(path).startswith(_GZIP) else None
            try:
                with _open_text(path, compression, Path(folder), request) as text:
                    yield text
            except OSError as error:
                if error.errno is not None:  # the system's errors have a number, and Arrow's none
                    raise
                raise InputError(
                    f"{label} is cut short or damaged ({error}); copy it again"
                ) from None


def _open_text(
    path: Path, compression: str | None, scratch: Path, request: Request
) -> AbstractContextManager[Source]:
    from hyperkernels.tables.files.delimited import BLOCK_BYTES, open_delimited
    from hyperkernels.tables.files.dialects import TextFile
    from hyperkernels.tables.files.json_records import is_json, open_json
    from hyperkernels.tables.files.text import as_utf8

    path, compression, head = as_utf8(path, compression, scratch, request, BLOCK_BYTES)
    if is_json(request.label, head):
        return nullcontext(open_json(path, compression, request))
    return open_delimited(TextFile(path, compression), head, scratch, request)


def is_parquet(path: Path) -> bool:
    """Whether `path` is a Parquet file or a folder. A pipe is not looked into."""
    if _is_pipe(path):
        return False
    if path.is_dir():
        return True
    if not (start := _start(path)).startswith(_PARQUET):
        return False
    # A column may be named PAR1 too, but in text no control character stands beside the name.
    with path.open("rb") as file:
        file.seek(-len(start), os.SEEK_END)
        return start == _PARQUET + _PAGE_HEADER or file.read() == b"\0" + _PARQUET


def _is_pipe(path: Path) -> bool:
    return path == STANDARD_STREAM or (path.exists() and not (path.is_file() or path.is_dir()))


def _copy_of_pipe(path: Path, copy: Path) -> Path:
    """The readers look at a file's start more than once, which a pipe does not allow."""
    opened = nullcontext(sys.stdin.buffer) if path == STANDARD_STREAM else path.open("rb")
    with naming_if_full(copy), opened as pipe, copy.open("wb") as file:
        shutil.copyfileobj(pipe, file)
    return copy


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(len(_PARQUET + _PAGE_HEADER))
