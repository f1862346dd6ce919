"""Recognising encoded rows, even after a file or another dtype has rounded their numbers."""

import numpy as np
import pandas as pd

from hyperkernels.data.rows import Rows
from hyperkernels.data.vectors import N_BUCKETS
from hyperkernels.encoding.columns.encoder import Encoder
from hyperkernels.encoding.columns.numbers import NumericEncoder
from hyperkernels.encoding.duplicates import TOLERANCE, Hashes, grid_cells
from hyperkernels.runtime.arrays import Vector

_UNIT = NumericEncoder(0.0, 0.0, 1.0, None, np.empty(0), False, ())


def row_hashes(encoder: Encoder, rows: Rows, *more: Vector) -> Hashes:
    """Equal for rows that a fit would merge, if they are equal in the `more` columns too."""
    layout = encoder.layout
    numbers = [grid_cells(column, _UNIT) for column in rows.numbers.T]
    for j, numeric in zip(encoder.used, encoder.features, strict=True):
        if isinstance(numeric, NumericEncoder) and numeric.deviation:
            first = int(np.searchsorted(layout.numbers, j))
            z = rows.numbers[:, first]
            numbers[first] = near_cells(numeric.centre + numeric.deviation * z, numeric)
            # Ranks separate values that differ only by rounding, so they count only where z is
            # clipped.
            for rank in rows.ranks[:, layout.ranks == j].T:
                numbers.append(grid_cells(rank * (np.abs(z) >= numeric.limit), _UNIT))
    direction = np.random.default_rng(0).random(N_BUCKETS * bool(rows.texts))
    texts = [(text.matrix() @ direction).astype(np.float32) for text in rows.texts]
    cells = np.column_stack([np.zeros(len(rows)), *numbers, *texts, rows.codes, *more]) + 0.0
    return pd.util.hash_pandas_object(pd.DataFrame(cells), index=False).to_numpy()


def near_cells(x: Vector, numeric: NumericEncoder) -> Vector:
    """`grid_cells`, such that a number and its rounding to single precision share a cell."""
    with np.errstate(over="ignore"):
        single = x.astype(np.float32)
    return grid_cells(
        np.where(np.abs(single - x) <= TOLERANCE * numeric.deviation, single, x), numeric
    )
