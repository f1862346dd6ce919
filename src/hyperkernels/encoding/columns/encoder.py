"""Raw tables to `Rows`, by column types and statistics that are fixed at fit."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from hyperkernels.data.rows import Layout, Rows
from hyperkernels.encoding.columns.assembly import Assembly, Feature
from hyperkernels.encoding.columns.categories import (
    CategoryEncoder,
    ConstantEncoder,
    DigitCodeEncoder,
    GroupEncoder,
    OrdinalEncoder,
)
from hyperkernels.encoding.columns.components import Components
from hyperkernels.encoding.columns.identifiers import (
    MIN_IDENTIFIED_ROWS,
    has_distinct_cells,
    is_clock,
    is_identifier,
)
from hyperkernels.encoding.columns.numbers import NumericEncoder
from hyperkernels.encoding.columns.plain import PlainCells
from hyperkernels.encoding.columns.text import MAX_CHARACTERS, Text, affordable_characters
from hyperkernels.encoding.columns.text_detection import is_text
from hyperkernels.encoding.targets import Task
from hyperkernels.runtime.arrays import Indices, Mask, Matrix, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.remarks import warn
from hyperkernels.storage.registry import storable
from hyperkernels.tables.conventions import History
from hyperkernels.tables.header import Name
from hyperkernels.tables.limits import check_shape
from hyperkernels.tables.name_hints import is_named_as_id
from hyperkernels.tables.notation.codes import are_codes
from hyperkernels.tables.notation.column import Notation
from hyperkernels.tables.parsing import map_columns, read_columns
from hyperkernels.tables.records import Keys
from hyperkernels.tables.table import Table
from hyperkernels.tables.typed import Kind, Typed

_FEWEST_TEXTS = 8  # fewer cells show too little of their spelling

# Differences between numbers this small underflow, so a column of them is scaled up.
_TINY, _GAIN = 1e-280, 2.0**600

# Of a constant, relative to it. It lets through the rounding to single precision, and no more.
_CONSTANT_DEVIATION = 1e-5


@storable("Column")
@dataclass(frozen=True)
class Column:
    """What was understood of one input column.

    name: its name, or its position if it has none.
    kind: "number", "date", "category", "vector", "text" or "group".
    left_out: None if it is used; otherwise "empty", "constant" or "identifier".
    """

    name: Name
    kind: Kind | Literal["text", "group"]
    left_out: str | None = None

    @property
    def read_as(self) -> Kind:
        """The cells of text and of groups are read like those of a category."""
        return "category" if self.kind == "text" or self.kind == "group" else self.kind


@storable("Encoder")
@dataclass(frozen=True, eq=False)
class Encoder:
    """`columns` describes every input column; `features` and `notations`, the used ones.

    `constants` are the positions of the columns that are used although they never varied.
    """

    columns: tuple[Column, ...]
    features: tuple[Feature, ...]
    notations: tuple[Notation, ...]
    constants: tuple[int, ...] = ()

    @classmethod
    def fit(
        cls,
        names: Sequence[Name],
        typed: Sequence[Typed],
        weights: Vector | None,
        *,
        keep: Collection[int] = (),
        categorical: Collection[int] = (),
        text: Collection[int] = (),
        group: int | None = None,
        text_bytes: float = np.inf,
        most_texts: float = np.inf,
        task: Task | None = None,
        targets: Matrix | None = None,
        novelty: bool = False,
        whole_rows: int | None = None,
    ) -> Self:
        """Fit to typed columns, leaving out those that cannot help.

        An identifier stays if it is in `keep`, or if no other column is usable. The `task` and
        its `targets` help to tell a row number from a time.
        For `novelty`, constants stay and numbers are not clipped, but a time that is not in `keep`
        gives only its cycles or is an identifier: else every later row would be novel.
        `whole_rows` is the length of the table, if this is only a sample of it.
        Text is in the columns `text`, and in those that look like it and are not `categorical`.
        Its cells are cut short if the vectors of `most_texts` columns would pass `text_bytes`.
        The column `group`, which is among the `categorical`, ties rows together.
        """
        everyone, n_rows = range(len(names)), len(typed[0].values)
        if n_components := sum(column.notation.width for column in typed):
            check_shape(n_rows, len(names) + n_components)
        texts = [
            j
            for j in everyone
            if j not in categorical and _is_text(names[j], typed[j], declared=j in text, task=task)
        ]
        limit = affordable_characters([typed[j].values for j in texts], text_bytes, most_texts)
        if limit < MAX_CHARACTERS:
            warn(
                f"only the first and last {limit // 2:,} characters of each text are used, for "
                "want of memory; to use more, raise memory_limit"
            )

        def describe(j: int) -> tuple[Feature | None, str | None]:
            if j in texts:
                return Text.fit(typed[j].values, limit), None
            if j == group:
                groups = GroupEncoder.fit(typed[j].values)
                if len(groups.names) > 1:
                    return groups, None
                return None, "constant" if groups.names else "empty"
            if j in keep:
                return _fit_feature(typed[j], weights, categorical=j in categorical)
            if is_identifier(names[j], typed[j], task, targets, whole_rows or n_rows) or (
                novelty and is_clock(names[j], typed[j])
            ):
                return None, "identifier"
            feature, reason = _fit_feature(typed[j], weights)
            if (
                novelty
                and typed[j].kind == "date"
                and isinstance(feature, NumericEncoder | Components)
            ):
                return _cycles_of(feature)
            return feature, reason

        fitted = map_columns(describe, everyone, n_rows)
        if all(reason for _, reason in fitted):
            fitted = [
                fitted[j] if j == group else _fit_feature(typed[j], weights) for j in everyone
            ]
        constants = []
        for j, (feature, reason) in enumerate(fitted if novelty else ()):
            if constant := reason == "constant" and typed[j].kind in ("number", "category"):
                constants.append(j)
            if constant or feature is not None:
                fitted[j] = _watchful(feature, typed[j]), None
        # To a detector, a code for missing that the training rows never had is something new.
        unfenced = (replace(column.notation, fences=(-np.inf, np.inf)) for column in typed)
        notations = list(unfenced) if novelty else [column.notation for column in typed]
        kinds: dict[int | None, Any] = {group: "group", **dict.fromkeys(texts, "text")}
        return cls(
            tuple(Column(names[j], kinds.get(j, typed[j].kind), fitted[j][1]) for j in everyone),
            tuple(feature for feature, _ in fitted if feature is not None),
            tuple(notations[j] for j in everyone if fitted[j][1] is None),
            tuple(constants),
        )

    @cached_property
    def used(self) -> list[int]:
        """The positions of the columns that are not left out."""
        return [j for j, column in enumerate(self.columns) if column.left_out is None]

    @cached_property
    def group(self) -> int | None:
        """The position of the column that ties rows together, if one is used."""
        return next((j for j in self.used if self.columns[j].kind == "group"), None)

    def lacking_group(self, names: Collection[Name]) -> int | None:
        """The position of the column of groups, if it is not among these. New rows may lack it."""
        groups = (j for j, column in enumerate(self.columns) if column.kind == "group")
        return next((j for j in groups if self.columns[j].name not in names), None)

    @cached_property
    def keys(self) -> Keys:
        """Finds the columns in rows that come as dicts."""
        needed = [j for j in self.used if j != self.group]
        vectors = any(column.kind == "vector" for column in self.columns)
        return Keys([column.name for column in self.columns], needed, vectors=vectors)

    @cached_property
    def plain(self) -> PlainCells:
        kinds = [self.columns[j].read_as for j in self.used]
        return PlainCells(self.features, kinds, self.notations)

    @cached_property
    def layout(self) -> Layout:
        used = np.array(self.used, dtype=np.intp)
        numbers, ranks, codes = (np.repeat(used, count) for count in self._widths.T)
        n_vectors = [len(f.spellings) if isinstance(f, Text) else 0 for f in self.features]
        texts = np.repeat(used, np.array(n_vectors, np.intp))
        group = None if self.group is None else int(np.searchsorted(codes, self.group))
        components = np.zeros(len(numbers) + len(ranks), np.intp)
        for j, feature in zip(self.used, self.features, strict=True):
            if self.columns[j].kind == "vector" and isinstance(feature, Components):
                widths = np.array([scale.widths[:2] for scale in feature.scales])
                own = [np.repeat(np.arange(len(widths)), count) for count in widths.T]
                components[np.append(numbers, ranks) == j] = np.concatenate(own)
        return Layout(numbers, ranks, codes, len(self.columns), texts, group, components)

    @cached_property
    def _widths(self) -> Indices:
        return np.array([feature.widths for feature in self.features], np.intp).reshape(-1, 3)

    def keeping_texts(self, vectors: Mask, coded: Collection[int]) -> Self:
        """With only these `vectors` of the layout's texts, and codes only for the texts `coded`."""
        features = tuple(
            each.keeping(vectors[self.layout.texts == j], codes=j in coded)
            if isinstance(each, Text)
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
        """A table of just the used columns, read as they were at fit.

        The chunks of one file share one `history`.
        """
        kinds = [self.columns[j].read_as for j in self.used]
        return read_columns(used, kinds, self.notations, history)

    def values(self, typed: Sequence[Typed]) -> list[Any]:
        """The values, the codes or the cells of text of each used column."""
        pairs = zip(self.features, typed, strict=True)
        return [values_of(feature, column.values) for feature, column in pairs]

    def assemble(self, values: Sequence[Any], which: range | Indices) -> Rows:
        """Some rows of what `values` returned, as the kernels see them."""
        return self._assembly(values, which)

    @cached_property
    def _assembly(self) -> Assembly:
        return Assembly(self.features)


def values_of(feature: Feature, cells: Any) -> Any:
    """What `Encoder.values` makes of one typed column's values."""
    if isinstance(feature, NumericEncoder):
        return _amplified(cells, feature.gain)
    return feature.codes(cells) if isinstance(feature, CategoryEncoder) else cells


def _is_text(name: Name, column: Typed, *, declared: bool, task: Task | None) -> bool:
    if column.kind != "category":
        return False
    if declared:
        return len(column.values.texts.unique()) > 1
    cells = column.values
    # Such as the molecules of the first few runs, which as levels would tell nothing of others.
    few = task is not None and _FEWEST_TEXTS <= len(cells) < MIN_IDENTIFIED_ROWS
    all_distinct = cells.counts.max() == 1 if few else has_distinct_cells(column)
    return not is_named_as_id(name) and is_text(cells, all_distinct=all_distinct)


def _fit_feature(
    column: Typed, weights: Vector | None, *, categorical: bool = False
) -> tuple[Feature | None, str | None]:
    """The column's feature, or the reason why it has none."""
    feature: NumericEncoder | CategoryEncoder | Components
    if column.kind == "category":
        feature = CategoryEncoder.fit(column.values)
        if feature.names == [""]:
            return None, "empty"
        if (order := column.values.order) is not None and len(feature.names) > 1:
            feature = OrdinalEncoder.of(feature, column.values, order.to_pylist(), weights)
        elif not categorical and len(feature.names) > 2 and are_codes(column.values):
            feature = DigitCodeEncoder.fit_codes(column.values, weights)
    elif np.isnan(column.values[0]).all() and np.isnan(column.values).all():
        return None, "empty"
    elif column.kind == "vector":
        feature = Components.of_vectors(column.values, weights)
    elif column.values.ndim == 2:
        feature = Components.of_times(column.values, weights)
    else:
        feature = NumericEncoder.fit(column.values, weights, cyclic=column.kind == "date")
        suspect = max(abs(feature.median), feature.deviation) < _TINY
        if suspect and 0 < float(np.nanmax(np.abs(column.values))) < _TINY:
            feature = replace(
                NumericEncoder.fit(_amplified(column.values, _GAIN), weights), gain=_GAIN
            )
    return (feature, None) if any(feature.widths) else (None, "constant")


def _cycles_of(times: NumericEncoder | Components) -> tuple[Feature | None, str | None]:
    scales = times.scales if isinstance(times, Components) else (times,)
    if not scales[-1].periods:
        return None, "identifier"
    cycles = tuple(scale.without_trend() for scale in scales)
    return Components(cycles) if isinstance(times, Components) else cycles[0], None


def _watchful(feature: Feature | None, column: Typed) -> Feature:
    """The feature, or one for a constant column, such that any departure from the data shows."""
    if column.kind == "category":
        return feature or ConstantEncoder([*CategoryEncoder.fit(column.values).names, ""])
    if isinstance(feature, Components):
        return Components(tuple(replace(scale, clips=False) for scale in feature.scales))
    scale = (
        feature if isinstance(feature, NumericEncoder) else NumericEncoder.fit(column.values, None)
    )
    if scale.deviation == 0 and column.kind == "number":
        scale = replace(
            scale, deviation=_CONSTANT_DEVIATION * (abs(scale.centre) or _CONSTANT_DEVIATION)
        )
    return replace(scale, clips=False)


def _amplified(values: NDArray[Any], gain: float) -> NDArray[Any]:
    return values if gain == 1 else gain * values.astype(np.float64).clip(-1, 1)
