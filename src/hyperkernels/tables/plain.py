"""A table's cells as NumPy matrices, for showing them beside an answer."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hyperkernels.runtime.arrays import Vector
from hyperkernels.tables.cells import Cells, Distinct, as_text
from hyperkernels.tables.typed import Typed


def plain_cells(columns: Sequence[Cells | Typed]) -> NDArray[Any]:
    """A matrix of numbers, if all columns hold those; otherwise of numbers, times and text."""
    return _side_by_side(list(map(_plain, columns)))


def shown_cells(columns: Sequence[Cells | Typed]) -> NDArray[Any]:
    """As `plain_cells`, with times as text, which JSON can hold. Missing text is empty."""
    return _side_by_side([_shown(_plain(cells)) for cells in columns])


def numeric_cells(columns: Sequence[Cells | Typed]) -> NDArray[Any]:
    """A matrix of numbers, with NaN where a cell is missing.

    A time is in seconds since 1970, and a text is its place among the column's sorted texts.
    """
    return np.column_stack([_numbers(_plain(cells)) for cells in columns])


def _side_by_side(columns: list[NDArray[Any]]) -> NDArray[Any]:
    if all(map(_is_numeric, columns)):
        return np.column_stack(columns)
    return np.column_stack([each.astype(object) for each in columns])


def _is_numeric(values: NDArray[Any]) -> bool:
    return values.dtype.kind in "fiu"


def _plain(cells: Cells | Typed) -> NDArray[Any]:
    if isinstance(cells, Typed):
        if isinstance(values := cells.values, Distinct):
            return np.asarray(values.texts.take(values.codes))
        if cells.kind == "vector":  # its numbers would fill a page
            return np.where(np.isnan(values).all(axis=1), "", "[…]").astype(object)
        if cells.kind == "date":  # on its local clock
            values = (values[:, -1] if values.ndim > 1 else values).astype("M8[s]")
        cells = values
    if not isinstance(cells, np.ndarray):
        return np.asarray(as_text(cells))
    return cells.astype("M8[us]") if cells.dtype.kind == "M" else cells


def _shown(values: NDArray[Any]) -> NDArray[Any]:
    if _is_numeric(values):
        return values
    texts = pd.Series(values).astype(str).to_numpy(object)
    return np.where(pd.isna(values), "", texts)


def _numbers(values: NDArray[Any]) -> Vector:
    if _is_numeric(values):
        return values
    if values.dtype.kind == "M":
        return (values - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    codes = pd.factorize(pd.Series(values).mask(values == ""), sort=True)[0]
    return np.where(codes < 0, np.nan, codes)
