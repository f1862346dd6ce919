"""A column that puts rows in the order of time. A wrong order would let the future leak."""

import numpy as np
import pyarrow as pa

from hyperkernels.runtime.arrays import Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.tables.cells import Distinct, matching
from hyperkernels.tables.notation.numbers import is_filled
from hyperkernels.tables.notation.patterns import Fields
from hyperkernels.tables.parsing import infer_columns
from hyperkernels.tables.table import Table

_DAY, _MONTH = r"(?:0?[1-9]|[12]\d|3[01])", r"(?:0?[1-9]|1[0-2])"
_WEEK, _YEAR = r"(?:0?[1-9]|[1-4]\d|5[0-3])", r"(?:19|20)\d\d"
_PADDED_DAY, _PADDED_MONTH = _DAY.replace("0?", "0"), _MONTH.replace("0?", "0")
# Numbers that do not rise with the dates they spell. A column is of one of these forms if all its
# cells match the first pattern, and some cell matches each further one.
_OUT_OF_ORDER = (
    (rf"(?:\d{{1,4}}|{_WEEK}[.,]){_YEAR}",),  # 31012024, 32024 and 05.2024
    (rf"(?:{_DAY}{_PADDED_MONTH}|{_MONTH}{_PADDED_DAY})\d\d", r"0?\d{5}", r"[1-3]\d{5}"),  # 310124
    (rf"(?:{_YEAR}|\d\d)[.,]{_WEEK}", r"\d+[.,]\d", r"\d+[.,][1-4][0-46-9]"),  # 2024.9 and 2024.10
    (rf"{_YEAR}{_WEEK}", r"\d{5}", r"\d{6}"),  # 20249 and 202410
)
_FEWEST_IN_A_CYCLE, _WIDEST_RANGE = 4, 30
_CURE = "write its cells as 2024-01-31, or name another column"


def read_times(table: Table) -> Vector:
    """A table's one column as numbers that rise with time; NaN where it is missing."""
    (column,), name = infer_columns(table), table.names[0]
    if column.kind not in ("number", "date") or np.isnan(column.leading).all():
        raise InputError(f"--time needs dates or numbers, and {name!r} holds neither; {_CURE}")
    texts = Distinct.of(table.columns[0]).texts
    texts = texts.filter(is_filled(texts))
    if column.kind == "number" and (
        any(_has_form(texts, *form) for form in _OUT_OF_ORDER) or _starts_with_its_cycle(texts)
    ):
        raise InputError(
            f"--time {name} holds numbers such as {texts[0].as_py()} that spell dates, and as "
            f"numbers they are not in the order of time; {_CURE}"
        )
    return np.asarray(column.leading, np.float64)


def _starts_with_its_cycle(texts: pa.Array) -> bool:
    """Whether a month, week or day comes before a short year or a month, as in 03.23, 323 or 31.1.

    The first part then starts again near 1. Unlike decimals, the last keeps to a narrow range.
    """
    fields = Fields(texts, rf"^(?P<first>{_WEEK})(?:[.,](?P<marked>\d\d?)\.?|(?P<joined>\d\d))$")
    if not fields.matched.all():
        return False
    first, last = fields.number("first"), np.fmax(fields.number("marked"), fields.number("joined"))
    cycles = first.min() <= 12 and len(np.unique(first)) >= _FEWEST_IN_A_CYCLE
    return bool(cycles and last.min() > 0 and 0 < np.ptp(last) <= _WIDEST_RANGE)


def _has_form(texts: pa.Array, every: str, *some: str) -> bool:
    usual, *others = (matching(texts, f"^(?:{pattern})$") for pattern in (every, *some))
    return bool(usual.all() and all(each.any() for each in others))
