"""Whole numbers that are too long for floats to tell apart."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hyperkernels.runtime.arrays import Vector
from hyperkernels.tables.cells import Cells, as_text

_LONG = 1e14  # from here on, neighbours look like the rounding errors of one value
_NARROW = 1e-9  # of their size; across a wider range, floats keep six digits of the differences
_TOLD_APART = 0.9  # of the distinct values; where floats keep fewer, they are codes
_EXACT = pa.decimal128(30)


def find_origin(cells: Cells, values: Vector) -> int | None:
    """What to take off these cells, read as `values`, to keep them apart; None if nothing would."""
    if not (np.abs(values) >= np.float64(_LONG)).any():
        return 0
    integers = _integers(cells)
    exact = integers.drop_null().unique()
    if len(exact) < 2 or integers.null_count > np.isnan(values).sum():
        return 0
    rounded = _floats(exact)
    if np.ptp(rounded) < _NARROW * np.abs(rounded).max():
        return int(pc.min(exact).as_py())
    return 0 if len(np.unique(rounded)) >= _TOLD_APART * len(exact) else None


def counted_from(origin: int, cells: Cells) -> Vector:
    """The cells less `origin`; NaN where one is not a whole number written out in full."""
    return _floats(pc.subtract(_integers(cells), pa.scalar(Decimal(origin), _EXACT)))


def _integers(cells: Cells) -> pa.ChunkedArray:
    text = pc.utf8_trim_whitespace(as_text(cells))
    whole = pc.match_substring_regex(text, r"^[-+]?\d{1,28}(\.0)?$")
    return pc.if_else(whole, text, None).cast(_EXACT)


def _floats(integers: pa.Array | pa.ChunkedArray) -> Vector:
    return np.asarray(integers.cast(pa.float64()))
