"""A raw table: named columns of cells, whose types are still to be decided."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from hyperkernels.runtime.arrays import Indices, Mask
from hyperkernels.tables.cells import (
    TEXT,
    Cells,
    as_text,
    from_numpy,
    from_series,
    is_blank,
    join_cells,
)
from hyperkernels.tables.header import Name, Selection, check_unique
from hyperkernels.tables.names import plain_name, select_positions

_SHORT_TEXT = 64  # characters


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of equal length.

    names: text or a frame's other labels, or positions where the source has no names.
    row_numbers: what a message calls each row.
    conventions: how the user says that text is written, by kind: {"number": ",", "date": "dmy"}.
    shown: the conventions that the other columns of its file show, by kind.
    doubts_points: whether 1.234 may mean 1234, as it may in a file with semicolons.
    target_names: what a message calls the targets that go with these rows.
    checked: whether what is suspicious in these rows has been said.
    schema: the types that the columns had in their file, if its format has types.
    """

    names: Sequence[Name]
    columns: Sequence[Cells]
    row_numbers: range | Indices
    conventions: Mapping[str, str] = field(default_factory=dict)
    shown: Mapping[str, str] = field(default_factory=dict)
    doubts_points: bool = False
    target_names: Sequence[Name] = ()
    checked: bool = False
    schema: pa.Schema | None = None

    @classmethod
    def of(cls, x: Any) -> "Table":
        """`x` itself if it is a table; otherwise a data frame or a two-dimensional array."""
        if isinstance(x, Table):
            return x
        if not is_frame(x):
            matrix = as_array(x, text_as_objects=True)
            columns = [from_numpy(column, j) for j, column in enumerate(matrix.T)]
            return cls(range(len(columns)), columns, range(len(matrix)))
        check_unique(x.column_names if isinstance(x, pa.Table) else x.columns)
        frame = nw.from_native(x, eager_only=True)
        names = list(map(plain_name, frame.columns))
        columns = list(map(from_series, frame.iter_columns(), names))
        return cls(names, columns, range(len(frame)))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """The rows of tables that have the same columns."""
        pieces = zip(*(part.columns for part in parts), strict=True)
        numbers = np.concatenate([_array(part.row_numbers) for part in parts])
        return replace(parts[0], columns=list(map(join_cells, pieces)), row_numbers=numbers)

    def __len__(self) -> int:
        return len(self.row_numbers)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.names)

    def take(self, rows: slice | Indices) -> Self:
        """These rows, under their old numbers."""
        indexed = isinstance(rows, slice)
        columns = [
            c[rows] if indexed or isinstance(c, np.ndarray) else c.take(rows) for c in self.columns
        ]
        return replace(self, columns=columns, row_numbers=self.numbers_of(rows))

    def without(self, rows: Indices | Mask) -> Self:
        """The other rows. If that is all of them, nothing is copied."""
        others = np.delete(np.arange(len(self)), rows)
        return self if len(others) == len(self) else self.take(others)

    def numbers_of(self, rows: slice | Indices) -> range | Indices:
        return self.row_numbers[rows] if isinstance(rows, slice) else _array(self.row_numbers)[rows]

    def select(self, positions: Iterable[int]) -> Self:
        """These columns, in this order."""
        chosen = list(positions)
        names, columns = [self.names[j] for j in chosen], [self.columns[j] for j in chosen]
        return replace(self, names=names, columns=columns)

    def blank_rows(self) -> Indices:
        """The rows that hold nothing."""
        rows = np.arange(len(self))
        for cells in self.columns:
            if len(rows):
                rows = rows[is_blank(cells if len(rows) == len(self) else cells.take(rows))]
        return rows

    def positions(self, selection: Selection) -> list[int]:
        """The columns that a user gave by name or by position."""
        return select_positions(self.names, selection)

    def texts(self) -> list[list[str | None]]:
        """Each column's cells, as they were written."""
        return [as_text(cells).to_pylist() for cells in self.columns]

    def arrays(self) -> list[pa.Array | pa.ChunkedArray]:
        """Each column's numbers, truths or times in the type that its file gave them; else text."""
        kinds = [
            TEXT if self.schema is None else self.schema.field(name).type for name in self.names
        ]
        return list(map(_as_stored, self.columns, kinds))

    def where(self, row: int, column: int) -> str:
        """A cell's place, for a message."""
        return f"row {self.row_numbers[row]} of column {self.names[column]!r}"


def in_memory(x: Any) -> Any:
    """A lazy or wrapped frame, or a stream of Arrow batches, as a frame. All else as it is."""
    if type(x) in (pd.DataFrame, np.ndarray, dict, list) or is_partitioned(x):
        return x
    if isinstance(x, pa.RecordBatch | pa.RecordBatchReader):
        return pa.table(x)
    frame = nw.from_native(x, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    return frame.to_native() if isinstance(frame, nw.DataFrame) else x


def is_partitioned(x: object) -> bool:
    """Whether `x` is a Dask data frame. Asking does not import Dask."""
    dask = nw.dependencies.get_dask_dataframe()
    return dask is not None and isinstance(x, dask.DataFrame)


def is_frame(x: object) -> bool:
    """Whether `x` is a data frame, of any library."""
    return bool(nw.dependencies.is_into_dataframe(x))


def as_array(values: Any, *, text_as_objects: bool = False) -> NDArray[Any]:
    """`np.asarray`, which would turn a list's numbers into its text, all as long as the longest."""
    if isinstance(values, list | tuple):
        cells = np.array(values, dtype=object)
        kinds = set(map(type, cells.flat))
        if cells.ndim == 2 and kinds & {list, tuple, np.ndarray}:  # rows that hold vectors
            return cells
        text = [issubclass(kind, str) for kind in kinds]
        if any(text) and (
            text_as_objects or not all(text) or max(map(len, cells.flat)) > _SHORT_TEXT
        ):
            return cells
    return np.asarray(values)


def _as_stored(cells: Cells, kind: pa.DataType) -> pa.Array | pa.ChunkedArray:
    types = pa.types
    kind = kind.value_type if types.is_dictionary(kind) else kind
    exact = (types.is_integer, types.is_floating, types.is_decimal, types.is_boolean)
    if not any(test(kind) for test in (*exact, types.is_date, types.is_timestamp)):
        return as_text(cells).cast(TEXT)
    if isinstance(cells, np.ndarray):
        return pa.array(cells, from_pandas=True).cast(kind)
    return (as_text(cells) if types.is_dictionary(cells.type) else cells).cast(kind)


def _array(numbers: range | Indices) -> Indices:
    return np.arange(numbers.start, numbers.stop) if isinstance(numbers, range) else numbers
