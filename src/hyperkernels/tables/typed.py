"""Columns whose kinds are decided, and whose cells have been read."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, TypeAlias

from hyperkernels.runtime.arrays import Indices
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
