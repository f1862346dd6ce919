"""Reading further rows with the encoder that a kernel was learned with.

Numbers keep their scales, so the kernel's weights keep their meaning. Levels are only ever compared
for equality, so new ones can be added.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from hyperkernels.encoding.columns.assembly import ColumnEncoder
from hyperkernels.encoding.columns.categories import CategoryEncoder, GroupEncoder, OrdinalEncoder
from hyperkernels.encoding.columns.encoder import Encoder
from hyperkernels.encoding.columns.fitting import ColumnOptions
from hyperkernels.encoding.columns.knowledge import Role
from hyperkernels.encoding.columns.text import TextEncoder
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.remarks import remark
from hyperkernels.tables.cells import Distinct
from hyperkernels.tables.parsing import infer_columns
from hyperkernels.tables.table import Table
from hyperkernels.tables.typed import Typed

_UNUSED = (
    "a column varies that did not when the kernel was learned, so the kernel ignores it: {}; "
    "to use it, learn the kernel again"
)


def read_with(encoder: Encoder, table: Table) -> tuple[Encoder, list[Typed]]:
    """The encoder with the table's new levels, and every column; those left out are blank."""
    used = encoder.typed(table.select(encoder.used))
    blank = Typed("number", np.broadcast_to(np.nan, len(table)))
    typed = dict(zip(encoder.used, used, strict=True))
    return with_new_levels(encoder, used), [typed.get(j, blank) for j in range(table.shape[1])]


def with_new_levels(encoder: Encoder, used: Sequence[Typed], *, groups: bool = True) -> Encoder:
    """Each level in the `used` columns gets a code of its own, and old levels keep theirs."""
    features = (
        feature if isinstance(feature, GroupEncoder) and not groups else _extended(feature, column)
        for feature, column in zip(encoder.features, used, strict=True)
    )
    return replace(encoder, features=tuple(features))


def remark_on_unused(encoder: Encoder, table: Table) -> None:
    """Warn about columns that were left out as constant or empty, but vary in `table`."""
    unvaried = [
        j for j, each in enumerate(encoder.columns) if each.left_out in ("constant", "empty")
    ]
    if unvaried:
        columns = table.select(unvaried)
        for name, typed in zip(
            columns.names, infer_columns(columns, range(len(unvaried))), strict=True
        ):
            values = typed.values.codes if isinstance(typed.values, Distinct) else typed.values
            if len(np.unique(values)) > 1:
                remark(_UNUSED, name)


def check_kinds(encoder: Encoder, options: ColumnOptions) -> None:
    """Refuse options that ask for a column to be read in another way than the encoder does."""
    declared, features = options.declared, dict(zip(encoder.used, encoder.features, strict=True))
    for j, column in enumerate(encoder.columns):
        if column.left_out in ("constant", "empty"):
            continue
        is_same = options.roles.get(j) == (Role.of(column, features[j]) if j in features else None)
        if j in declared or column.kind == "group":
            kind = "group" if j == options.group else "text" if j in options.text else "category"
            is_same &= kind == column.kind and not column.left_out
        if not is_same:
            raise InputError(
                f"the kernel was learned with the column {column.name!r} read in another way than "
                "the options now say; restore them, or fit with fixed_kernel=False"
            )


def _extended(feature: ColumnEncoder, column: Typed) -> ColumnEncoder:
    if isinstance(feature, TextEncoder) and feature.levels is not None:
        return replace(feature, levels=_add_levels(feature.levels, column.values))
    return _add_levels(feature, column.values) if isinstance(feature, CategoryEncoder) else feature


def _add_levels(encoder: CategoryEncoder, cells: Distinct) -> CategoryEncoder:
    kind = GroupEncoder if isinstance(encoder, GroupEncoder) else CategoryEncoder
    found = kind.fit(cells).names
    codes = encoder.codes(Distinct.each_once(pa.array(found, cells.texts.type)))
    names = [*encoder.names, *(name for name, code in zip(found, codes, strict=True) if code < 0)]
    if not isinstance(encoder, OrdinalEncoder):
        return replace(encoder, names=names)
    places = np.append(encoder.places, np.full(len(names) - len(encoder.names), np.nan))
    return replace(encoder, names=names, n_seen=len(names), places=places)
