"""Reading new rows given as Python objects. Only the columns that need it are parsed."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hyperkernels.encoding.checks.expectations import SELDOM_MISSING, Expectations
from hyperkernels.encoding.columns.encoder import Encoder, values_of
from hyperkernels.encoding.columns.plain import UNREAD
from hyperkernels.runtime.arrays import Mask
from hyperkernels.tables.cells import Distinct
from hyperkernels.tables.parsing import read_columns
from hyperkernels.tables.records import RecordColumns
from hyperkernels.tables.table import Table
from hyperkernels.tables.typed import Typed

# In a longer list, the parser's cost for each column is less than Python's for each cell.
MAX_PLAIN_ROWS = 256


def read_records(
    encoder: Encoder, expected: Expectations, table: Table, columns: RecordColumns
) -> tuple[dict[int, Typed], list[Any], Mask | bool]:
    """The arguments of `UnexpectedCells.count`.

    They are the used columns that may hold something unexpected, as typed; the values of all used
    columns; and the rows in which all the other columns are missing.
    """
    plain, used = encoder.plain, encoder.used
    read = plain.read([columns.objects[j] for j in used], len(table))
    missing, unread = np.isnan(read), read == UNREAD
    odd = unread | (read < expected.low[:, None]) | (read > expected.high[:, None])
    odd |= (np.abs(read) < expected.tiny[:, None]) & (read != 0)
    odd |= missing & (expected.missing <= SELDOM_MISSING)[:, None] & ~plain.grouped[:, None]
    codes = np.where(plain.coded[:, None] & ~(missing | unread), read, plain.missing_codes[:, None])
    values = [
        levels if coded else numbers
        for coded, levels, numbers in zip(
            plain.coded.tolist(), codes.astype(np.int32), read, strict=True
        )
    ]
    if not (odd.any() or missing.any()):
        return {}, values, False
    suspect = odd.any(axis=1)
    parsed = np.flatnonzero(unread.any(axis=1) | (suspect & plain.coded)).tolist()
    kinds = {k: encoder.columns[used[k]].read_as for k in np.flatnonzero(suspect).tolist()}
    typed = {k: Typed(kind, read[k]) for k, kind in kinds.items()}
    for k in [k for k in parsed if plain.coded[k] and _are_words(columns.objects[used[k]])]:
        parsed.remove(k)
        typed[k] = Typed("category", Distinct.of(columns[used[k]]))
        values[k] = values_of(encoder.features[k], typed[k].values)
    if parsed:
        some, notations = table.select(used[k] for k in parsed), encoder.notations
        found = read_columns(some, [kinds[k] for k in parsed], [notations[k] for k in parsed])
        for k, column in zip(parsed, found, strict=True):
            typed[k], values[k] = column, values_of(encoder.features[k], column.values)
    return typed, values, missing[~suspect].all(axis=0)


def _are_words(cells: Sequence[Any]) -> bool:
    """Whether all cells are strings or None, which can be read as levels without the parser."""
    return all(cell is None or type(cell) is str for cell in cells)
