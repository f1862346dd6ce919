"""Reading further rows with the encoder that a kernel was learned with.

Numbers keep their scales, so the kernel's weights keep their meaning. Levels are only ever compared
for equality, so new ones can be added.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from hyperkernels.encoding.columns.assembly import Feature
from hyperkernels.encoding.columns.categories import CategoryEncoder, GroupEncoder, OrdinalEncoder
from hyperkernels.encoding.columns.encoder import Encoder
from hyperkernels.encoding.columns.text import Text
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
    """Name the columns that vary in `table`, and were left out because they did not."""
    idle = [j for j, each in enumerate(encoder.columns) if each.left_out in ("constant", "empty")]
    if idle:
        columns = table.select(idle)
        for name, typed in zip(
            columns.names, infer_columns(columns, range(len(idle))), strict=True
        ):
            values = typed.values.codes if isinstance(typed.values, Distinct) else typed.values
            if len(np.unique(values)) > 1:
                remark(_UNUSED, name)


def check_kinds(
    encoder: Encoder, categorical: Collection[int], text: Collection[int], group: int | None
) -> None:
    """Refuse options that ask for a column to be read in another way than the encoder does."""
    for j, column in enumerate(encoder.columns):
        asked = "group" if j == group else "text" if j in text else "category"
        declared = j in categorical or j in text or column.kind == "group"
        unused = column.left_out in ("constant", "empty")
        if declared and not unused and (asked != column.kind or column.left_out):
            raise InputError(
                f"the kernel was learned with the column {column.name!r} read in another way than "
                "the options now say; restore them, or fit with fixed_kernel=False"
            )


def _extended(feature: Feature, column: Typed) -> Feature:
    if isinstance(feature, Text) and feature.levels is not None:
        return replace(feature, levels=_more_levels(feature.levels, column.values))
    return _more_levels(feature, column.values) if isinstance(feature, CategoryEncoder) else feature


def _more_levels(levels: CategoryEncoder, cells: Distinct) -> CategoryEncoder:
    found = (GroupEncoder if isinstance(levels, GroupEncoder) else CategoryEncoder).fit(cells).names
    codes = levels.codes(
        Distinct(pa.array(found, cells.texts.type), np.arange(len(found), dtype=np.int32))
    )
    names = [*levels.names, *(name for name, code in zip(found, codes, strict=True) if code < 0)]
    if not isinstance(levels, OrdinalEncoder):
        return replace(levels, names=names)
    places = np.append(levels.places, np.full(len(names) - len(levels.names), np.nan))
    return replace(levels, names=names, n_seen=len(names), places=places)
