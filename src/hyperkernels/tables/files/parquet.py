"""Parquet: one file, or a folder of partitions. Its columns come typed."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.dataset

from hyperkernels.runtime.errors import InputError
from hyperkernels.tables.cells import Cells, from_arrow
from hyperkernels.tables.files.request import Request
from hyperkernels.tables.files.source import Source
from hyperkernels.tables.files.totals import without_totals
from hyperkernels.tables.header import Header, check_unique
from hyperkernels.tables.table import Table

_CHUNK_CELLS, _FEWEST_CELLS = 2**21, 2**16
_UNNAMED_INDEX = ("__index_level_", "__null_dask_index__")
_NO_KEY = "__HIVE_DEFAULT_PARTITION__"
_PLAIN_INTEGER = re.compile(rf"0|-?[1-9][0-9]{{0,8}}|{_NO_KEY}")
# These keep superseded files beside the current ones, and only their logs tell which is which.
_VERSIONED_TABLES = {
    "a Delta": "_delta_log",
    "an Iceberg": "metadata/[v0-9]*.metadata.json",
    "a Hudi": ".hoodie",
    "a Paimon": "snapshot/snapshot-[0-9]*",
}


def _dataset(path: Path) -> pyarrow.dataset.Dataset:
    """With types that suit every file: one may have only missing values, or only whole numbers."""
    keys = folder_keys(path)
    opened = partial(
        pyarrow.dataset.dataset,
        _files(path),
        format=parquet_format(),
        partitioning=pyarrow.dataset.HivePartitioning(keys) if keys else None,
        partition_base_dir=path.as_posix(),
    )
    first = opened()
    parts = list(first.get_fragments())
    schemas = [first.schema, *(part.physical_schema for part in parts)]
    indexes = dict.fromkeys(name for part in parts for name in _unstored(part))
    schemas.append(pa.schema([(name, pa.int64()) for name in indexes]))
    return opened(schema=pa.unify_schemas(schemas, promote_options="permissive"))


def range_index(schema: pa.Schema) -> dict[str, range]:
    """A named index of evenly spaced integers, which pandas describes instead of storing it."""
    indexes = (schema.pandas_metadata or {}).get("index_columns", ())
    return {
        str(each["name"]): range(each["start"], each["stop"], each["step"])
        for each in indexes
        if isinstance(each, dict) and each.get("name") is not None
    }


def _batches(
    dataset: pyarrow.dataset.Dataset, names: list[str]
) -> Iterator[tuple[int, dict[str, pa.Array]]]:
    """Counts of rows, and these columns of them, with each file's `range_index` written out."""
    scanner = dataset.scanner(
        columns={name: pyarrow.dataset.field(name) for name in names},
        batch_size=max(1024, _CHUNK_CELLS // max(1, len(names))),
        batch_readahead=1,
        fragment_readahead=1,
        use_threads=False,
    )
    path, left = None, {}
    for batch, file in scanner.scan_batches():
        if file.path != path:
            path, left = file.path, _unstored(file)
        columns = {name: batch[name] for name in names}
        for name in left.keys() & columns.keys():
            index, left[name] = left[name][: len(batch)], left[name][len(batch) :]
            numbers = pa.array(np.arange(index.start, index.stop, index.step))
            columns[name] = numbers.cast(batch[name].type)
        yield len(batch), columns


def _unstored(file: pyarrow.dataset.Fragment) -> dict[str, range]:
    """Rows may have been cut since pandas described their index, which then no longer holds."""
    return {
        name: index
        for name, index in range_index(file.physical_schema).items()
        if name not in file.physical_schema.names and len(index) == file.count_rows()
    }


def _files(path: Path) -> list[str]:
    """The files in the order of their numbers: part.2 comes before part.10."""
    files = pyarrow.dataset.dataset(path, pa.schema([]), "parquet").files
    return sorted(files, key=_natural_order)


def parquet_format() -> pyarrow.dataset.ParquetFileFormat:
    """Spark's INT96 timestamps reach years that Arrow's default, nanoseconds, does not."""
    options = pyarrow.dataset.ParquetReadOptions(coerce_int96_timestamp_unit="us")
    return pyarrow.dataset.ParquetFileFormat(read_options=options)


def folder_keys(path: Path) -> pa.Schema:
    """The columns to read from names such as year=2024.

    A key is an integer only if that loses nothing of its spelling: 01234 is not 1234.
    Polars keeps the keys in the files too, with their true types; then there are none.
    """
    plain = pyarrow.dataset.dataset(path, format="parquet")
    folders = [folder for file in plain.files for folder in Path(file).relative_to(path).parts[:-1]]
    keys = defaultdict(set)
    for key, equals, value in (folder.partition("=") for folder in folders):
        if equals:
            keys[unquote(key)].add(value)
    if keys.keys() <= set(plain.schema.names):
        return pa.schema([])
    return pa.schema(
        (key, pa.int32() if all(map(_PLAIN_INTEGER.fullmatch, values)) else pa.string())
        for key, values in keys.items()
    )


def _natural_order(file: str) -> list[str | int]:
    return [int(piece) if k % 2 else piece for k, piece in enumerate(re.split(r"([0-9]+)", file))]


def _refuse_versioned_table(path: Path, request: Request) -> None:
    inner = {folder for file in _files(path.resolve()) for folder in Path(file).parents}
    for folder in sorted({path.resolve(), *inner}):
        for kind, mark in _VERSIONED_TABLES.items():
            if any(folder.glob(mark)):
                raise InputError(
                    f"{request.label} holds files of {kind} table, which may include deleted and "
                    "superseded rows; export the table's current rows as plain Parquet"
                )


def open_parquet(path: Path, request: Request) -> Source:
    if path.is_dir():
        _refuse_versioned_table(path, request)
    with _readable(request):
        dataset = _dataset(path)
        n_rows = dataset.count_rows()
    names = [name for name in dataset.schema.names if not name.startswith(_UNNAMED_INDEX)]
    if not names:
        raise InputError(f"{request.label} holds no Parquet columns; name a file of data")
    check_unique(names)

    def reader(positions: Sequence[int]) -> Iterator[Table]:
        chosen, first = [names[j] for j in positions], 1
        with _readable(request):
            for n_rows, batch in _batches(dataset, chosen):
                columns = [_cells(batch[name], name) for name in chosen]
                yield Table(chosen, columns, range(first, first + n_rows))
                first += n_rows

    def data_rows(positions: Sequence[int]) -> Iterator[Table]:
        return without_totals(_joined(reader(positions)), request)

    return Source(request, Header(names), data_rows, n_rows, dataset.schema)


def _joined(chunks: Iterator[Table]) -> Iterator[Table]:
    """Small row groups and files together, since a few rows cannot show what is a total."""
    parts, n_rows = [], 0
    for chunk in chunks:
        parts.append(chunk)
        if (n_rows := n_rows + len(chunk)) * max(1, chunk.shape[1]) >= _FEWEST_CELLS:
            yield Table.concatenate(parts) if len(parts) > 1 else chunk
            parts, n_rows = [], 0
    if parts:
        yield Table.concatenate(parts)


def _cells(array: pa.Array, name: str) -> Cells:
    """A column that cannot be read is no fault of the file, so the error names the column."""
    cure = "do without the column (a fit can --drop it)"
    try:
        return from_arrow(array, name)
    except InputError as error:
        raise InputError(f"{error}; {cure}") from None
    except pa.ArrowException as error:
        raise InputError(f"column {name!r} cannot be read ({error}); {cure}") from None


@contextmanager
def _readable(request: Request) -> Iterator[None]:
    try:
        yield
    except pa.ArrowTypeError as error:
        raise InputError(
            f"the files of {request.label} differ ({error}); write them alike"
        ) from None
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError) as error:
        raise InputError(
            f"{request.label} is not readable Parquet ({error}); write or copy it again"
        ) from None
