"""Rows as Python's own objects: dicts, as they come from JSON, and the few rows of a frame."""

import datetime
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import count, filterfalse, repeat
from operator import is_
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.remarks import COLUMNS_NAMED, first_few
from hyperkernels.tables.cells import Cells, from_numpy, from_series, mixed_cells
from hyperkernels.tables.header import Header, Name, check_unique
from hyperkernels.tables.names import are_positions, plain_name, spelled
from hyperkernels.tables.table import Table

_ABSENT = object()
_TIMES = (datetime.datetime, datetime.timedelta, np.datetime64, np.timedelta64)


def are_records(x: object) -> bool:
    """Whether `x` is a dict, which is one row, or a list of dicts. A DOK matrix is neither."""
    first = x[0] if isinstance(x, list | tuple) and x else x
    return isinstance(first, Mapping) and not sparse.issparse(first)


class RecordColumns(Sequence[Any]):
    """Each column's Python `objects`. Its `cells` are made only when they are asked for."""

    def __init__(self, objects: Sequence[Sequence[Any]], cells: Callable[[int], Cells]) -> None:
        self.objects, self._cells = objects, cells

    def __len__(self) -> int:
        return len(self.objects)

    def __getitem__(self, j: Any) -> Any:
        chosen = range(len(self))[j]
        return list(map(self._cells, chosen)) if isinstance(j, slice) else self._cells(chosen)


def short_table(frame: pd.DataFrame) -> Table:
    """`Table.of(frame)`, without the cost of converting columns that turn out to be plain."""
    labels = frame.columns.tolist()
    check_unique(labels)
    objects, dtypes = frame.to_numpy(object).T.tolist(), frame.dtypes.tolist()
    if spoilt := set(filterfalse(_survives_as_objects, set(dtypes))):
        unread = [_ABSENT] * len(frame)
        objects = [
            unread if kind in spoilt else each for kind, each in zip(dtypes, objects, strict=True)
        ]
    names = list(map(plain_name, labels))

    def cells(j: int) -> Cells:
        return from_series(nw.from_native(frame.iloc[:, j], series_only=True), names[j])

    return Table(names, RecordColumns(objects, cells), range(len(frame)))


def _survives_as_objects(dtype: Any) -> bool:
    """Whether such a column is read as its objects would be. Short floats would gain digits."""
    if isinstance(dtype, pd.CategoricalDtype):
        return bool(dtype.categories.inferred_type == "string")
    if isinstance(dtype, np.dtype):
        return dtype.kind in "iubOM" or dtype == np.float64
    return isinstance(dtype, pd.StringDtype | pd.DatetimeTZDtype)


def _from_objects(cells: Sequence[Any], name: Name) -> Cells:
    objects = np.fromiter(cells, object, len(cells))
    if any(issubclass(kind, _TIMES) for kind in set(map(type, cells))):  # as in a frame
        objects = pd.Series(objects).infer_objects().to_numpy()
    return from_numpy(objects, name)


def whole_frame(records: Sequence[Mapping[Any, Any]]) -> pd.DataFrame:
    """All columns of a list of dicts."""
    rows = list(map(dict, records))
    try:
        return pd.DataFrame(rows)
    except UnicodeEncodeError:  # pandas does not say where
        for name, cells in pd.DataFrame(rows, dtype=object).items():
            mixed_cells(cells.to_numpy(), name)
        raise


def as_frame(records: Any, names: Sequence[Name]) -> pd.DataFrame:
    """These columns of a dict or a list of dicts."""
    objects = Keys(names, range(len(names))).columns(records).objects
    return pd.DataFrame(dict(zip(names, objects, strict=True)))


class Keys:
    """Finds columns in dicts by their `names`. Those that are not `needed` may be absent.

    A name that is not text, such as 2021, may be given as text, since JSON has no other keys.
    Unless some column is of `vectors`, a dict of lists is taken for a mistake.
    So is a key that is nearly the name of an absent column which is `watched`.
    """

    def __init__(
        self,
        names: Sequence[Name],
        needed: Collection[int],
        *,
        vectors: bool = False,
        watched: Sequence[Name] = (),
    ) -> None:
        self._names, self._vectors, needed = names, vectors, set(needed)
        self._watched = watched
        self._defaults = [_ABSENT if j in needed else None for j in range(len(names))]
        self._spellings = {
            j: [key for key in (name, str(name), spelled(name)) if key is name or key not in names]
            for j, name in enumerate(names)
            if not isinstance(name, str)
        }

    def table(self, records: Any) -> Table:
        """A dict or a list of dicts, as a table of all the columns."""
        columns = self.columns(records)
        return Table(self._names, columns, range(len(columns.objects[0])))

    def columns(self, records: Any) -> RecordColumns:
        single = isinstance(records, Mapping)
        rows = [self._cells(records, None)] if single else map(self._cells, records, count())
        objects = list(zip(*rows, strict=True))
        return RecordColumns(objects, lambda j: _from_objects(objects[j], self._names[j]))

    def _cells(self, record: Any, row: int | None) -> list[Any]:
        if not isinstance(record, Mapping):
            raise InputError(f"row {row} is a {type(record).__name__}; give each row as a dict")
        cells = list(map(record.get, self._names, self._defaults))
        for j, keys in self._spellings.items():
            cells[j] = next((record[key] for key in keys if key in record), cells[j])
        if any(map(is_, cells, repeat(_ABSENT))):
            absent = [
                name for name, cell in zip(self._names, cells, strict=True) if cell is _ABSENT
            ]
            raise self._lacks(record, row, absent)
        for name in self._watched:
            if name not in record and self._nearest(record, name) is not None:
                raise self._lacks(record, row, [name])
        if (
            row is None
            and not self._vectors
            and record
            and all(isinstance(each, list | np.ndarray | dict) for each in record.values())
        ):
            raise InputError(
                "a dict is one row, and this one holds whole columns; "
                "give a list of dicts, or a data frame"
            )
        return cells

    def _nearest(self, record: Mapping[Any, Any], name: Name) -> Name | None:
        known = set(map(str, self._names))
        return Header([key for key in record if str(key) not in known]).nearest(name)

    def _lacks(self, record: Mapping[Any, Any], row: int | None, absent: list[Name]) -> InputError:
        nearest = self._nearest(record, absent[0])
        cure = "give every column of the fit, with None for a missing value"
        if are_positions(self._names):
            cure = "the model's columns have no names, so their keys are their positions"
        elif nearest is not None:
            cure = f"if {nearest!r:.60} is {absent[0]!r}, rename it"
        listed = first_few(list(map(repr, absent)), COLUMNS_NAMED)
        who = "the row" if row is None else f"row {row}"
        return InputError(f"{who} lacks the column{'s' * (len(absent) > 1)} {listed}; {cure}")
