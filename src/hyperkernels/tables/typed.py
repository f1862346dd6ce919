"""Columns whose kinds are decided, and whose cells have been read."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hyperkernels.runtime.arrays import Indices
from hyperkernels.tables.cells import Cells, Distinct, as_text
from hyperkernels.tables.notation.numbers import Notation
from hyperkernels.tables.table import Table

Kind: TypeAlias = Literal["number", "date", "category"]


@dataclass(frozen=True, eq=False)
class Typed:
    """A column's values: numbers or seconds since 1970, with NaN where missing; or a `Distinct`."""

    kind: Kind
    values: Any
    notation: Notation = field(default_factory=Notation)


@dataclass(frozen=True, eq=False)
class TypedTable(Table):
    """A table that the estimators take as it is. Any of its rows keep the kinds of the whole."""

    columns: Sequence[Typed]

    def take(self, rows: slice | Indices) -> Self:
        columns = [replace(column, values=column.values[rows]) for column in self.columns]
        return replace(self, columns=columns, row_numbers=self._numbers_of(rows))


def plain_cells(columns: Sequence[Cells | Typed]) -> NDArray[Any]:
    """A matrix of numbers, if all columns hold those; otherwise of numbers, times and text."""
    plain = list(map(_plain, columns))
    if all(each.dtype.kind in "fiu" for each in plain):
        return np.column_stack(plain)
    return np.column_stack([each.astype(object) for each in plain])


def _plain(cells: Cells | Typed) -> NDArray[Any]:
    if isinstance(cells, Typed):
        if isinstance(values := cells.values, Distinct):
            return np.asarray(values.texts.take(values.codes))
        cells = values.astype("M8[s]") if cells.kind == "date" else values
    if not isinstance(cells, np.ndarray):
        return np.asarray(as_text(cells))
    return cells.astype("M8[us]") if cells.dtype.kind == "M" else cells
