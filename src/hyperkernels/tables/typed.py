"""Columns whose kinds are decided, and whose cells have been read."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, TypeAlias

from hyperkernels.runtime.arrays import Indices
from hyperkernels.tables.notation.column import Notation
from hyperkernels.tables.table import Table

Kind: TypeAlias = Literal["number", "date", "category", "vector"]


@dataclass(frozen=True, eq=False)
class Typed:
    """A column's values: numbers or seconds since 1970, with NaN where missing; or a `Distinct`.

    A vector has a row of numbers, and so has a time in a zone: its instant and its local clock.
    """

    kind: Kind
    values: Any
    notation: Notation = field(default_factory=Notation)

    @property
    def leading(self) -> Any:
        """The values, or the first of each row of them."""
        return self.values[:, 0] if getattr(self.values, "ndim", 1) == 2 else self.values


@dataclass(frozen=True, eq=False)
class TypedTable(Table):
    """A table that the estimators take as it is. Any of its rows keep the kinds of the whole."""

    columns: Sequence[Typed]

    def take(self, rows: slice | Indices) -> Self:
        columns = [replace(column, values=column.values[rows]) for column in self.columns]
        return replace(self, columns=columns, row_numbers=self.numbers_of(rows))
