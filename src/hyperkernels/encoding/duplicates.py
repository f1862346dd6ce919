"""Finding duplicate rows, and a canonical order of rows that is independent of the input's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hyperkernels.encoding.columns.numbers import NumericEncoder
from hyperkernels.runtime.arrays import Indices, Mask, Vector
from hyperkernels.runtime.threads import parallel_map, slices

# Values within this many deviations count as equal. If such near duplicates stayed separate, their
# equal targets would drive the estimate of the noise to 0.
TOLERANCE = 1e-3
_SEGMENTS = 16  # a column's range is cut into so many parts with equal numbers of distinct values
_GRID_SHIFT = 0.381966  # keeps round numbers off the borders of the grid's cells
_CHUNK_ROWS = 16384

Hashes = NDArray[np.uint64]
Source = tuple[NDArray[Any], NumericEncoder | None]  # a column and its encoder, or None for codes


def find_duplicates(
    features: Sequence[Source], targets: Sequence[Source], weights: Vector
) -> tuple[Indices, Indices, Mask]:
    """Group the rows that are equal in features and targets, and order the groups.

    Returns one row of each group, the group of each row, and which groups share their features
    with another. The order looks random. It ignores the order of the rows and, ties apart, the
    order and units of the columns and the names of levels.
    """
    n_rows = len(weights)
    by_features, whole = np.zeros(n_rows, np.uint64), np.zeros(n_rows, np.uint64)
    off_grid, size = np.zeros(n_rows), np.zeros(n_rows)
    steps = [_grid_step(encoder) for _, encoder in (*features, *targets)]
    shares = {
        j: np.sqrt(np.bincount(column, weights) / weights.sum())
        for j, (column, encoder) in enumerate((*features, *targets))
        if encoder is None
    }

    def summarise(chunk: slice) -> None:
        hashes: Hashes = np.zeros(chunk.stop - chunk.start, np.uint64)
        for j, (column, encoder) in enumerate((*features, *targets)):
            if j == len(features):
                by_features[chunk] = hashes
            cell = column[chunk].astype(np.float64)
            if encoder is not None:
                cell, residue, z = _on_grid(cell, encoder, steps[j])
                off_grid[chunk] += residue
                size[chunk] += np.abs(z)
            else:
                size[chunk] += shares[j][column[chunk]]
            hashes = _scramble(np.bitwise_xor(hashes, cell.view(np.uint64)))
        whole[chunk] = hashes

    parallel_map(summarise, slices(n_rows, _CHUNK_ROWS))
    _, group = np.unique(whole, return_inverse=True)
    representatives = _least_of_each(off_grid, group)
    magnitudes = size[representatives].astype(np.float32).view(np.uint32).astype(np.uint64)
    # In a balanced design magnitudes differ only by the targets, which must not decide the order.
    keys = np.where(_repeated(magnitudes), whole[representatives], _scramble(magnitudes))
    order = np.argsort(keys, kind="stable")
    representatives = representatives[order]
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    contested = _repeated((by_features if targets else whole)[representatives])
    return representatives, place[group], contested


def grid_cells(x: Vector, encoder: NumericEncoder) -> Vector:
    """Equal for the values that would be merged."""
    return _on_grid(x.copy(), encoder, _grid_step(encoder))[0]


def _grid_step(encoder: NumericEncoder | None) -> float:
    """`TOLERANCE` deviations; less in a skewed column, whose small values lie close together."""
    if encoder is None or not (encoder.deviation or encoder.periods):
        return np.inf  # all its values fall in one cell
    spread = encoder.deviation or np.inf
    if encoder.knots is not None:
        stride = -(-len(encoder.knots) // _SEGMENTS)
        narrowest = (encoder.knots[stride:] / 2 - encoder.knots[:-stride] / 2).min()
        spread = min(spread, 2 * _SEGMENTS * float(narrowest))
    if encoder.periods:
        spread = min(spread, encoder.periods[0] / (2 * np.pi))
    return max(TOLERANCE * spread, np.finfo(np.float64).tiny)


def _on_grid(x: Vector, encoder: NumericEncoder, step: float) -> tuple[Vector, Vector, Vector]:
    """Each value's cell of the grid, its place within the cell, and its standardised value."""
    missing = np.isnan(x)
    x[missing] = encoder.median
    with np.errstate(over="ignore"):
        x -= encoder.centre
        z = x / encoder.deviation if encoder.deviation else np.zeros_like(x)
        place = (x / step).clip(-1e300, 1e300) + _GRID_SHIFT
    cell = np.floor(place)
    place -= cell
    if encoder.marks_missing:
        cell[missing] = np.inf
    return cell, place, z.clip(-1e6, 1e6)


def _scramble(x: Hashes) -> Hashes:
    """A step of the SplitMix64 generator, whose output function is pandas' hash of integers."""
    return pd.util.hash_array(x + np.uint64(0x9E3779B97F4A7C15))


def _least_of_each(values: Vector, group: Indices) -> Indices:
    least = np.full(group.max() + 1, np.inf)
    np.minimum.at(least, group, values)
    candidates = np.flatnonzero(values == least[group])
    first = np.full(len(least), len(values))
    np.minimum.at(first, group[candidates], candidates)
    return first


def _repeated(hashes: Hashes) -> Mask:
    return pd.Index(hashes).duplicated(keep=False)
