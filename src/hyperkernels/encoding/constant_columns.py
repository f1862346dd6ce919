"""Columns that were constant in the training rows.

A model leaves such a column out. Bayesian optimisation must still know its value, to tell a
candidate that repeats an earlier run from one that tries a new setting.
"""

import zlib
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from hyperkernels.encoding.columns.categories import loose_key
from hyperkernels.encoding.columns.encoder import Encoder
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.storage.registry import storable
from hyperkernels.tables.cells import Distinct, as_numpy, matching
from hyperkernels.tables.notation.column import Notation
from hyperkernels.tables.notation.numbers import is_filled
from hyperkernels.tables.parsing import infer_columns, read_columns
from hyperkernels.tables.table import Table
from hyperkernels.tables.typed import Typed

_FIRST_DIGEST = 2.0**200  # beyond single precision, in which numbers are compared


@storable("Constant")
@dataclass(frozen=True)
class Constant:
    """A column's one `setting`, or NaN if it was empty. A number has its `notation`."""

    setting: float
    notation: Notation | None

    def read(self, column: Table) -> Vector:
        """New cells of this column, as numbers that are equal for equal settings."""
        if isinstance(typed := column.columns[0], Typed):
            if not isinstance(cells := typed.values, Distinct):
                return _settings(typed)
            written = pa.chunked_array([cells.texts.take(cells.codes)])
            column = Table(column.names, [written], column.row_numbers)
        if self.notation is None or _has_words(column):
            return _settings(infer_columns(column, categorical=[0])[0])
        return _settings(read_columns(column, ["number"], [self.notation])[0])


Constants: TypeAlias = dict[int, Constant]
"""By the positions of their columns."""


def find_constants(encoder: Encoder, table: Table) -> Constants:
    """The values of the numbers and categories that `encoder` leaves out as constant or empty."""
    unvaried = [
        j
        for j, column in enumerate(encoder.columns)
        if column.left_out in ("constant", "empty") and column.kind in ("number", "category")
    ]
    constants = {}
    for j, column in zip(unvaried, infer_columns(table.select(unvaried)), strict=True):
        settings = _settings(column)
        least, most = np.fmin.reduce(settings), np.fmax.reduce(settings)
        if not least < most:  # under a fixed kernel, the column may have varied since
            is_number = column.kind == "number" and not np.isnan(least)
            constants[j] = Constant(float(least), column.notation if is_number else None)
    return constants


def read_settings(table: Table, constants: Constants) -> Matrix:
    """Each row's settings in the columns of the `constants`; NaN for an empty cell."""
    columns = [constant.read(table.select([j])) for j, constant in constants.items()]
    return np.column_stack([np.empty((len(table), 0)), *columns])


def are_numbers(settings: Vector) -> bool:
    """Whether these settings are numbers, and not the digests of levels."""
    return bool(np.all(np.abs(settings) < _FIRST_DIGEST))


def _has_words(column: Table) -> bool:
    """Whether any cell is a word, as when the runs had a catalyst of 0 and candidates name one."""
    if as_numpy(column.columns[0]) is not None:
        return False
    texts = Distinct.of(column.columns[0]).texts
    return bool(np.any(is_filled(texts) & ~matching(texts, r"\d")))


def _settings(column: Typed) -> Vector:
    """The cells as numbers. Levels are hashed, so that no text of an unused column is stored."""
    if not isinstance(cells := column.values, Distinct):
        return _in_single_precision(cells)
    names = np.array(list(map(loose_key, cells.texts.to_pylist())), object)
    digests = _FIRST_DIGEST * np.array([1 + zlib.crc32(name.encode()) for name in names])
    numbers = _in_single_precision(pd.to_numeric(names, errors="coerce"))
    return np.where(np.isnan(numbers) & (names != ""), digests, numbers)[cells.codes]


def _in_single_precision(values: Vector) -> Vector:
    limit = np.finfo(np.float32).max
    return np.asarray(values, float).clip(-limit, limit).astype(np.float32).astype(np.float64)
