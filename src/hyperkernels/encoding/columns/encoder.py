"""Raw tables to `Rows`, by column types and statistics that are fixed at fit."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from hyperkernels.data.rows import Layout, Rows
from hyperkernels.encoding.columns.assembly import Assembly, ColumnEncoder, direction_of
from hyperkernels.encoding.columns.categories import (
    CategoryEncoder,
)
from hyperkernels.encoding.columns.components import ComponentEncoder
from hyperkernels.encoding.columns.numbers import NumericEncoder, amplified
from hyperkernels.encoding.columns.plain import PlainCells
from hyperkernels.encoding.columns.text import TextEncoder
from hyperkernels.runtime.arrays import Indices, Mask
from hyperkernels.runtime.errors import InputError
from hyperkernels.storage.registry import storable
from hyperkernels.tables.conventions import History
from hyperkernels.tables.header import Name
from hyperkernels.tables.notation.column import Notation
from hyperkernels.tables.parsing import read_columns
from hyperkernels.tables.records import Keys
from hyperkernels.tables.table import Table
from hyperkernels.tables.typed import Kind, Typed

AUXILIARY_KINDS = ("exposure", "error")
"""Of the columns that are read, but are no features."""


@storable("Column")
@dataclass(frozen=True)
class Column:
    """What was understood of one input column.

    name: its name, or its position if it has none.
    kind: "number", "date", "category", "vector", "text", "group", "exposure" or "error".
    left_out: None if it is used; otherwise "empty", "constant" or "identifier".
    """

    name: Name
    kind: Kind | Literal["text", "group", "exposure", "error"]
    left_out: str | None = None

    @property
    def is_feature(self) -> bool:
        """Whether a model's kernel sees it."""
        return self.left_out is None and self.kind not in AUXILIARY_KINDS

    @property
    def read_as(self) -> Kind:
        """The cells of text and of groups are read like those of a category."""
        if self.kind == "exposure" or self.kind == "error":
            return "number"
        return "category" if self.kind == "text" or self.kind == "group" else self.kind


@storable("Encoder")
@dataclass(frozen=True, eq=False)
class Encoder:
    """Reads tables as `Rows`. `fitting.fit_encoder` makes one.

    columns: describes every input column.
    features, notations: for each used column, its encoder and how its cells are written.
    constants: the positions of the columns that are used although they never varied.
    """

    columns: tuple[Column, ...]
    features: tuple[ColumnEncoder, ...]
    notations: tuple[Notation, ...]
    constants: tuple[int, ...] = ()

    @cached_property
    def used(self) -> list[int]:
        """The positions of the columns that are not left out."""
        return [j for j, column in enumerate(self.columns) if column.left_out is None]

    @cached_property
    def group(self) -> int | None:
        """The position of the column of groups, if one is used."""
        return next((j for j in self.used if self.columns[j].kind == "group"), None)

    @cached_property
    def auxiliary(self) -> int | None:
        """The position of the column of exposures or of errors, if there is one."""
        return next((j for j in self.used if self.columns[j].kind in AUXILIARY_KINDS), None)

    @property
    def auxiliary_kind(self) -> str | None:
        """That column's: "exposure" or "error"."""
        return None if self.auxiliary is None else self.columns[self.auxiliary].kind

    @cached_property
    def optional(self) -> list[int]:
        """The positions of the columns that new rows may lack."""
        return [
            j for j, each in enumerate(self.columns) if each.kind in ("group", *AUXILIARY_KINDS)
        ]

    def lacking(self, names: Collection[Name]) -> list[int]:
        """The `optional` columns that are not among these `names`."""
        return [j for j in self.optional if self.columns[j].name not in names]

    @cached_property
    def keys(self) -> Keys:
        """Finds the columns in rows that come as dicts."""
        needed = [j for j in self.used if j not in self.optional]
        vectors = any(column.kind == "vector" for column in self.columns)
        # A misspelt exposure would silently turn a count into a rate.
        watched = [c.name for c in self.columns if c.kind == "exposure" and isinstance(c.name, str)]
        return Keys([each.name for each in self.columns], needed, vectors=vectors, watched=watched)

    @cached_property
    def plain(self) -> PlainCells:
        kinds = [self.columns[j].read_as for j in self.used]
        return PlainCells(self.features, kinds, self.notations)

    @cached_property
    def layout(self) -> Layout:
        used = np.array(self.used, dtype=np.intp)
        numbers, ranks, codes = (np.repeat(used, count) for count in self._widths.T)
        n_vectors = [len(f.spellings) if isinstance(f, TextEncoder) else 0 for f in self.features]
        texts = np.repeat(used, np.array(n_vectors, np.intp))
        group = None if self.group is None else int(np.searchsorted(codes, self.group))
        components = np.zeros(len(numbers) + len(ranks), np.intp)
        for j, feature in zip(self.used, self.features, strict=True):
            if self.columns[j].kind == "vector" and isinstance(feature, ComponentEncoder):
                widths = np.array([part.widths[:2] for part in feature.scales])
                own = [np.repeat(np.arange(len(widths)), count) for count in widths.T]
                components[np.append(numbers, ranks) == j] = np.concatenate(own)
        scored = [isinstance(f, NumericEncoder) and len(f.normal_scores) > 0 for f in self.features]
        scores = np.searchsorted(numbers, used[np.array(scored, bool)]) + 1
        signs = np.array(list(map(direction_of, self.features)), np.intp)
        monotone = np.searchsorted(numbers, used[signs != 0]), signs[signs != 0]
        return Layout(
            numbers, ranks, codes, len(self.columns), texts, group, components, scores, *monotone
        )

    @cached_property
    def _widths(self) -> Indices:
        return np.array([feature.widths for feature in self.features], np.intp).reshape(-1, 3)

    def keeping_texts(self, vectors: Mask, coded: Collection[int]) -> Self:
        """A copy that encodes only these text `vectors`, and codes only for the texts `coded`."""
        features = tuple(
            each.restricted_to(vectors[self.layout.texts == j], codes=j in coded)
            if isinstance(each, TextEncoder)
            else each
            for j, each in zip(self.used, self.features, strict=True)
        )
        return replace(self, features=features)

    def encode(self, x: Any) -> Rows:
        """The rows of a table, data frame or matrix with the columns of the fit, in their order."""
        table = Table.of(x)
        if len(table.names) != len(self.columns):
            raise InputError(
                f"the table has {len(table.names)} columns; give the {len(self.columns)} "
                "that the model was fitted on"
            )
        return self.assemble(self.values(self.typed(table.select(self.used))), range(len(table)))

    def typed(self, used: Table, history: History | None = None) -> list[Typed]:
        """Parse a table that has just the used columns, as they were at fit.

        The chunks of one file share one `history`.
        """
        kinds = [self.columns[j].read_as for j in self.used]
        return read_columns(used, kinds, self.notations, history)

    def values(self, typed: Sequence[Typed]) -> list[Any]:
        """The values, the codes or the cells of text of each used column."""
        pairs = zip(self.features, typed, strict=True)
        return [values_of(feature, column.values) for feature, column in pairs]

    def assemble(self, values: Sequence[Any], which: range | Indices, *, new: bool = False) -> Rows:
        """Some rows of what `values` returned, as the kernels see them. `new` ones are to be
        answered, and so record what the training rows never showed.
        """
        rows = self._assembly(values, which, new=new)
        if self.auxiliary is None:
            return rows
        given = np.asarray(values[self.used.index(self.auxiliary)][which], np.float64)
        if (wrong := (given < 0) | np.isinf(given)).any():
            column = self.columns[self.auxiliary]
            raise InputError(
                f"the column {column.name!r} has {given[wrong][0]:g}, and an {column.kind} is a "
                "finite number of at least 0; mend the cell, or leave its row out"
            )
        return replace(rows, auxiliary=given)

    @cached_property
    def _assembly(self) -> Assembly:
        return Assembly(self.features)


def values_of(feature: ColumnEncoder, cells: Any) -> Any:
    """What `Encoder.values` makes of one typed column's values."""
    if isinstance(feature, NumericEncoder):
        return amplified(cells, feature.gain)
    return feature.codes(cells) if isinstance(feature, CategoryEncoder) else cells
