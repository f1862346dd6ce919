"""Fitting an `Encoder`: choosing an encoder for each column, or a reason to leave it out."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from hyperkernels.encoding.columns.assembly import ColumnEncoder
from hyperkernels.encoding.columns.categories import (
    CategoryEncoder,
    ConstantEncoder,
    DigitCodeEncoder,
    GroupEncoder,
    OrdinalEncoder,
)
from hyperkernels.encoding.columns.components import ComponentEncoder
from hyperkernels.encoding.columns.encoder import Column, Encoder
from hyperkernels.encoding.columns.identifiers import (
    MIN_IDENTIFIED_ROWS,
    has_distinct_cells,
    is_clock,
    is_identifier,
)
from hyperkernels.encoding.columns.knowledge import Knowledge, Role
from hyperkernels.encoding.columns.numbers import NumericEncoder, amplified
from hyperkernels.encoding.columns.text import MAX_CHARACTERS, TextEncoder, affordable_characters
from hyperkernels.encoding.columns.text_detection import Strings
from hyperkernels.encoding.targets import Task
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.remarks import warn
from hyperkernels.tables.header import Name, Selection
from hyperkernels.tables.limits import check_shape
from hyperkernels.tables.name_hints import is_named_as_id
from hyperkernels.tables.notation.codes import are_codes
from hyperkernels.tables.parsing import map_columns
from hyperkernels.tables.table import Table
from hyperkernels.tables.typed import Typed

_FEWEST_TEXTS = 8  # fewer cells have too few n-grams to tell text from levels
# Differences between numbers this small underflow, so a column of them is scaled up.
_TINY, _GAIN = 1e-280, 2.0**600
# The deviation that a detector gives a constant column, relative to its value. Rounding to single
# precision stays well within it, and any real change does not.
_CONSTANT_DEVIATION = 1e-5

_Fitted: TypeAlias = ColumnEncoder | Literal["empty", "constant", "identifier"]
"""A column's encoder, or the reason why it is left out."""


@dataclass(frozen=True, kw_only=True)
class ColumnOptions:
    """What the caller says about the columns, by their positions.

    categorical: read as categories, even if they look like numbers or text.
    text: read as text, even if they look like categories.
    keep: used even if they look like identifiers.
    group: the column that names each row's group. It is among the `categorical`.
    roles: what else is known of some columns.
    """

    categorical: Collection[int] = ()
    text: Collection[int] = ()
    keep: Collection[int] = ()
    group: int | None = None
    roles: Mapping[int, Role] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        table: Table,
        categorical: Selection,
        text: Selection,
        keep: Selection,
        group: Name | None,
        knowledge: Knowledge,
    ) -> Self:
        """From the estimators' options. A column whose kind is declared is always kept."""
        categories, texts = set(table.positions(categorical)), set(table.positions(text))
        grouped_by = _group_position(table, group)
        if grouped_by is not None:
            categories, texts = categories | {grouped_by}, texts - {grouped_by}
        if both := sorted(categories & texts):
            raise InputError(
                f"the column {table.names[both[0]]!r} is named as text and as categorical; "
                "choose one"
            )
        roles = knowledge.roles(table)
        used = categories | texts | set(table.positions(keep)) | set(roles)
        return cls(categorical=categories, text=texts, keep=used, group=grouped_by, roles=roles)

    def in_role(self, kind: str) -> list[int]:
        """The columns that have a role of this kind."""
        return [j for j, role in self.roles.items() if role.kind == kind]

    @property
    def declared(self) -> set[int]:
        """The columns whose kind is given, and not inferred."""
        return {*self.categorical, *self.text}


def fit_encoder(
    names: Sequence[Name],
    typed: Sequence[Typed],
    weights: Vector | None,
    options: ColumnOptions,
    *,
    text_bytes: float = np.inf,
    most_texts: float = np.inf,
    task: Task | None = None,
    targets: Matrix | None = None,
    novelty: bool = False,
    whole_rows: int | None = None,
) -> Encoder:
    """Fit to typed columns, leaving out empty and constant ones, and identifiers.

    Identifiers stay if no other column is usable. The `task` and its `targets` help to tell a row
    number from a time. `whole_rows` is the length of the table, if this is only a sample of it.
    Texts are truncated if the vectors of `most_texts` columns would take more than `text_bytes`.

    For `novelty` detection, constant columns stay and numbers are not clipped. A time gives only
    its cycles, unless it is in `options.keep`, since every later row would otherwise be novel.
    """
    positions, n_rows = range(len(names)), len(typed[0].values)
    if n_components := sum(column.notation.width for column in typed):
        check_shape(n_rows, len(names) + n_components)
    for j, role in options.roles.items():
        role.check(names[j], typed[j])
    texts = {
        j: found
        for j in positions
        if j not in options.categorical
        and (found := _as_text(names[j], typed[j], declared=j in options.text, task=task))
    }
    limit = _character_limit([typed[j] for j in texts], text_bytes, most_texts)

    def fit_column(j: int) -> _Fitted:
        name, column = names[j], typed[j]
        if j in texts:
            return TextEncoder.fit(texts[j], limit)
        if j == options.group:
            return _fit_groups(column)
        if j in options.keep:
            return _fit_by_kind(column, weights, categorical=j in options.categorical)
        if is_identifier(name, column, task, targets, whole_rows or n_rows):
            return "identifier"
        if novelty and is_clock(name, column):
            return "identifier"
        found = _fit_by_kind(column, weights)
        return _only_cycles(found) if novelty and column.kind == "date" else found

    fitted = map_columns(fit_column, positions, n_rows)
    auxiliary = {j: role.kind for j, role in options.roles.items() if role.is_auxiliary}
    if all(isinstance(fitted[j], str) or j in auxiliary for j in positions):
        fitted = [
            fitted[j] if j == options.group else _fit_by_kind(typed[j], weights) for j in positions
        ]
    kinds: list[Any] = [
        "text" if j in texts else "group" if j == options.group else auxiliary.get(j, typed[j].kind)
        for j in positions
    ]
    typed = list(typed)
    for j, role in options.roles.items():
        fitted[j] = role.encoder(fitted[j])
        typed[j] = replace(typed[j], notation=role.notation(typed[j].notation))
    if novelty:
        return _novelty_encoder(names, kinds, typed, fitted)
    return _encoder(names, kinds, typed, fitted)


def _encoder(
    names: Sequence[Name], kinds: Sequence[Any], typed: Sequence[Typed], fitted: Sequence[_Fitted]
) -> Encoder:
    reasons = [each if isinstance(each, str) else None for each in fitted]
    return Encoder(
        tuple(map(Column, names, kinds, reasons)),
        tuple(each for each in fitted if not isinstance(each, str)),
        tuple(column.notation for column, reason in zip(typed, reasons, strict=True) if not reason),
    )


def _novelty_encoder(
    names: Sequence[Name], kinds: Sequence[Any], typed: Sequence[Typed], fitted: Sequence[_Fitted]
) -> Encoder:
    """An encoder under which any departure from the training values shows."""
    adapted, constants = list(fitted), []
    for j, (each, column) in enumerate(zip(fitted, typed, strict=True)):
        if not isinstance(each, str):
            adapted[j] = _unclipped(each, column)
        elif each == "constant" and column.kind in ("number", "category"):
            adapted[j] = _fit_constant(column)
            constants.append(j)
    encoder = _encoder(names, kinds, typed, adapted)
    # Without fences, a code for missing that the training rows never had is read as a far value.
    notations = tuple(replace(each, fences=(-np.inf, np.inf)) for each in encoder.notations)
    return replace(encoder, notations=notations, constants=tuple(constants))


def _group_position(table: Table, group: Name | None) -> int | None:
    positions = (
        [] if group is None else table.positions(group if isinstance(group, list) else [group])
    )
    if len(positions) > 1:
        raise InputError(f"group names one column, not {group!r}; join them into one")
    return positions[0] if positions else None


def _as_text(name: Name, column: Typed, *, declared: bool, task: Task | None) -> Strings | None:
    if column.kind != "category":
        return None
    strings = Strings(cells := column.values)
    if declared:
        return strings if len(strings.texts) > 1 else None
    # A short table of distinct strings, such as molecules, may be text too. As levels they would
    # say nothing about new rows.
    few = task is not None and _FEWEST_TEXTS <= len(cells) < MIN_IDENTIFIED_ROWS
    all_distinct = cells.counts.max() == 1 if few else has_distinct_cells(column)
    is_text = not is_named_as_id(name) and strings.is_text(all_distinct=all_distinct)
    return strings if is_text else None


def _character_limit(texts: Sequence[Typed], text_bytes: float, most_texts: float) -> int:
    limit = affordable_characters([column.values for column in texts], text_bytes, most_texts)
    if limit < MAX_CHARACTERS:
        warn(
            f"only the first and last {limit // 2:,} characters of each text are used, for "
            "want of memory; to use more, raise memory_limit"
        )
    return limit


def _fit_groups(column: Typed) -> _Fitted:
    groups = GroupEncoder.fit(column.values)
    if len(groups.names) > 1:
        return groups
    return "constant" if groups.names else "empty"


def _fit_by_kind(column: Typed, weights: Vector | None, *, categorical: bool = False) -> _Fitted:
    """For a column that is neither text nor the group."""
    encoder: NumericEncoder | CategoryEncoder | ComponentEncoder
    if column.kind == "category":
        encoder = CategoryEncoder.fit(column.values)
        if encoder.names == [""]:
            return "empty"
        if (order := column.values.order) is not None and len(encoder.names) > 1:
            encoder = OrdinalEncoder.of(encoder, column.values, order.to_pylist(), weights)
        elif not categorical and len(encoder.names) > 2 and are_codes(column.values):
            encoder = DigitCodeEncoder.fit_codes(column.values, weights)
    elif np.isnan(column.values[0]).all() and np.isnan(column.values).all():
        return "empty"
    elif column.kind == "vector":
        encoder = ComponentEncoder.of_vectors(column.values, weights)
    elif column.values.ndim == 2:
        encoder = ComponentEncoder.of_times(column.values, weights)
    else:
        encoder = _fit_numbers(column, weights)
    return encoder if any(encoder.widths) else "constant"


def _fit_numbers(column: Typed, weights: Vector | None) -> NumericEncoder:
    encoder = NumericEncoder.fit(column.values, weights, cyclic=column.kind == "date")
    may_be_tiny = max(abs(encoder.median), encoder.deviation) < _TINY
    if may_be_tiny and 0 < float(np.nanmax(np.abs(column.values))) < _TINY:
        return replace(NumericEncoder.fit(amplified(column.values, _GAIN), weights), gain=_GAIN)
    return encoder


def _only_cycles(times: _Fitted) -> _Fitted:
    """Times without their trend. If they cover no whole cycle, they only identify the rows."""
    if not isinstance(times, NumericEncoder | ComponentEncoder):
        return times
    parts = times.scales if isinstance(times, ComponentEncoder) else (times,)
    if not parts[-1].periods:
        return "identifier"
    cycles = tuple(part.without_trend() for part in parts)
    return ComponentEncoder(cycles) if isinstance(times, ComponentEncoder) else cycles[0]


def _fit_constant(column: Typed) -> ColumnEncoder:
    """An encoder that puts any other value far from the column's constant one."""
    if column.kind == "category":
        return ConstantEncoder([*CategoryEncoder.fit(column.values).names, ""])
    return _unclipped(NumericEncoder.fit(column.values, None), column)


def _unclipped(encoder: ColumnEncoder, column: Typed) -> ColumnEncoder:
    """With no limit on its numbers, and a tiny deviation for a number that had none."""
    if isinstance(encoder, ComponentEncoder):
        return ComponentEncoder(tuple(replace(part, clips=False) for part in encoder.scales))
    if not isinstance(encoder, NumericEncoder):
        return encoder
    if encoder.deviation == 0 and column.kind == "number":
        size = abs(encoder.centre) or _CONSTANT_DEVIATION
        encoder = replace(encoder, deviation=_CONSTANT_DEVIATION * size)
    return replace(encoder, clips=False)
