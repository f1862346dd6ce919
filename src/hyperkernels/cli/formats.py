"""Writing a command's rows as CSV, JSON Lines or Parquet."""

import datetime
import io
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hyperkernels.cli.output import (
    FORMATS,
    UNWRITTEN,
    check_output,
    is_piped,
    uncompressed,
    writing_bytes,
    writing_csv,
)
from hyperkernels.runtime.errors import InputError
from hyperkernels.tables.header import check_unique
from hyperkernels.tables.table import Table

Write = Callable[[Sequence[Any], Table], None]


def choose_format(output: Path | None, flag: str | None, *inputs: Path) -> str:
    """That of the flag, or else of the suffix, or else CSV. Refuses an output that cannot be."""
    if not is_piped(output):
        check_output(output, *inputs)
    suffix = "" if output is None else output.suffix.lower()
    chosen = flag or FORMATS.get(suffix, "csv")
    if output is not None and FORMATS.get(suffix, chosen) != chosen:
        raise InputError(f"--format is {chosen}, not {suffix}; name it {output.stem}.{chosen}")
    if output is not None and suffix in UNWRITTEN and (suffix, flag) != (".json", "jsonl"):
        plain = uncompressed(output)
        chosen = flag or (FORMATS | {".json": "jsonl"}).get(plain.suffix.lower(), "csv")
        raise InputError(
            f"the output is CSV, JSON Lines or Parquet, not {suffix}; name it {plain.stem}.{chosen}"
        )
    if chosen == "parquet" and is_piped(output) and sys.stdout.isatty():
        raise InputError("Parquet is not text, and cannot go to a terminal; pass --output")
    return chosen


@contextmanager
def writing_rows(output: Path | None, written_as: str, header: Sequence[str]) -> Iterator[Write]:
    """Yields a function that appends rows, given an array for each column of answers, and the IDs.

    `output` is replaced only at the end; None or "-" is standard output.
    """
    if written_as == "csv":
        with writing_csv(output, header) as write_csv:
            yield lambda answers, ids: write_csv(*answers, *ids.texts())
        return
    check_unique(header)
    writing = _writing_parquet if written_as == "parquet" else _writing_json_lines
    with writing_bytes(output) as (put, on_terminal), writing(put, header, on_terminal) as write:
        yield lambda answers, ids: write([*answers, *ids.arrays()])


@contextmanager
def _writing_json_lines(
    put: Callable[[bytes], None], header: Sequence[str], on_terminal: bool
) -> Iterator[Callable[[list[Any]], None]]:
    encode = json.JSONEncoder(ensure_ascii=on_terminal, allow_nan=False, default=_spelled).encode

    def write(columns: list[Any]) -> None:
        rows = zip(*map(_json_cells, columns), strict=True)
        put("".join([encode(dict(zip(header, row, strict=True))) + "\n" for row in rows]).encode())

    yield write


def _json_cells(column: Any) -> list[Any]:
    if isinstance(column, np.ndarray) and column.dtype == object:
        return list(column)
    cells = pa.array(column) if isinstance(column, np.ndarray) else column
    if pa.types.is_floating(cells.type):  # JSON has no NaN or infinity
        cells = pc.if_else(pc.is_finite(cells), cells, None)
    return list(cells.to_pylist())


def _spelled(cell: Any) -> str:
    return cell.isoformat() if isinstance(cell, datetime.date) else str(cell)


@contextmanager
def _writing_parquet(
    put: Callable[[bytes], None], header: Sequence[str], on_terminal: bool
) -> Iterator[Callable[[list[Any]], None]]:
    """By way of a buffer, so that a run that fails leaves no footer, which would pass as whole."""
    from pyarrow.parquet import ParquetWriter

    buffer, writer = io.BytesIO(), None

    def drain() -> None:
        put(buffer.getvalue())
        buffer.seek(0)
        buffer.truncate()

    def write(columns: list[Any]) -> None:
        nonlocal writer
        table = pa.table(list(map(_parquet_cells, columns)), names=list(header))
        writer = writer or ParquetWriter(buffer, table.schema)
        writer.write_table(table)
        drain()

    try:
        yield write
        if writer is None:
            write([pa.nulls(0)] * len(header))
    finally:
        if writer is not None:
            writer.close()
    drain()


def _parquet_cells(column: Any) -> Any:
    """Objects become text, as their types may differ from row to row."""
    if isinstance(column, np.ndarray) and column.dtype == object:
        return pa.array([None if cell is None else _spelled(cell) for cell in column], pa.string())
    return column
