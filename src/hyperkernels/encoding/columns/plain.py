"""A fast path for cells that are Python's own numbers, dates and strings, and need no parsing.

The parser's overhead for one column is longer than a model's prediction for one row. A cell is read
here only if the parser would give the same value and no warning. All others are left to the parser.
"""

import datetime
import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from hyperkernels.data.rows import UNSEEN_LEVEL
from hyperkernels.encoding.columns.assembly import ColumnEncoder
from hyperkernels.encoding.columns.categories import CategoryEncoder, GroupEncoder
from hyperkernels.encoding.columns.numbers import NumericEncoder
from hyperkernels.runtime.arrays import Matrix
from hyperkernels.tables.notation.column import Notation
from hyperkernels.tables.notation.numbers import RESCALING
from hyperkernels.tables.typed import Kind

UNREAD = math.inf

_NUMBERS = {float, int, np.float64, np.int64, np.int32}
_WORDS = {str, np.str_, bool, np.bool_}
_WHOLE_NUMBERS = {int, np.int64, np.int32}
_EXACT_INTEGERS = 2**53
_LISTED_LEVELS = 1000  # so many levels go in a dict; a larger one would slow the first call
_ISO = re.compile(
    r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[-+]\d\d:[0-5]\d)?)?", re.ASCII
)
_EPOCH = datetime.datetime(1970, 1, 1)

Reader = Callable[[Any], float]


class PlainCells:
    """Reads the used columns of an encoder. `coded` marks those that give the codes of levels."""

    def __init__(
        self,
        features: Sequence[ColumnEncoder],
        kinds: Sequence[Kind],
        notations: Sequence[Notation],
    ) -> None:
        self._readers = list(map(_reader, features, kinds, notations))
        self.coded = np.array([isinstance(each, CategoryEncoder) for each in features], bool)
        self.grouped = np.array([isinstance(each, GroupEncoder) for each in features], bool)
        self.missing_codes = np.array(
            [
                each.code("") if isinstance(each, CategoryEncoder) else UNSEEN_LEVEL
                for each in features
            ],
            np.int32,
        )

    def read(self, columns: Sequence[Sequence[Any]], n_rows: int) -> Matrix:
        """Shape (columns, rows): numbers, seconds or codes; NaN if missing; or else `UNREAD`."""
        pairs = zip(self._readers, columns, strict=True)
        read = [reader(cell) for reader, cells in pairs for cell in cells]
        return np.array(read, np.float64).reshape(len(columns), n_rows)


def _reader(feature: ColumnEncoder, kind: Kind, notation: Notation) -> Reader:
    if isinstance(feature, CategoryEncoder):
        known = {name: feature.code(name) for name in feature.names[:_LISTED_LEVELS] if name}
        return partial(_level, feature, known)
    if not isinstance(feature, NumericEncoder) or feature.gain != 1 or notation.origin:
        return _unread
    if kind == "date":
        return partial(_timestamp, notation.zoned)
    if notation.symbol in RESCALING:
        return _unread
    low, high = notation.fences  # a code for missing lies beyond them, or is among the `codes`
    return partial(_number, max(low, -_EXACT_INTEGERS), min(high, _EXACT_INTEGERS), notation.codes)


def _unread(cell: Any) -> float:
    return UNREAD


def _number(low: float, high: float, codes: tuple[float, ...], cell: Any) -> float:
    if type(cell) in _NUMBERS and low < cell < high and cell not in codes:
        return cell
    return _missing(cell)


def _missing(cell: Any) -> float:
    return (
        math.nan
        if cell is None or cell is pd.NaT or (isinstance(cell, float) and cell != cell)
        else UNREAD
    )


def _level(encoder: CategoryEncoder, known: dict[str, int], cell: Any) -> float:
    kind = type(cell)
    if kind not in _WORDS and not (kind in _WHOLE_NUMBERS and abs(cell) < _EXACT_INTEGERS):
        return _missing(cell)
    if (code := known.get(text := str(cell))) is not None:
        return code
    code = encoder.code(text)
    is_unseen = code < 0 and not isinstance(encoder, GroupEncoder)
    return UNREAD if is_unseen or code == encoder.code("") else code


def _timestamp(zoned: bool | None, cell: Any) -> float:
    if type(cell) is str and _ISO.fullmatch(cell):
        try:
            cell = datetime.datetime.fromisoformat(cell)
        except ValueError:
            return UNREAD
    elif type(cell) is datetime.date:
        cell = datetime.datetime(cell.year, cell.month, cell.day)
    elif type(cell) is pd.Timestamp and not cell.nanosecond and cell.year in range(1, 10_000):
        cell = cell.to_pydatetime()
    if type(cell) is not datetime.datetime:
        return _missing(cell)
    if zoned not in (None, cell.tzinfo is not None):
        return UNREAD
    return cell.timestamp() if cell.tzinfo else (cell - _EPOCH).total_seconds()
