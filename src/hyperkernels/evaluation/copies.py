"""Telling copies of a record from rows that truly recur."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from hyperkernels.encoding.columns.identifiers import IDENTIFIED_SHARE
from hyperkernels.runtime.arrays import Indices, Matrix

# A setting of a design takes at most so many values.
_MOST_SETTINGS = 20
# The signs of a design or a lookup table: so few distinct rows, and so many repeats of each.
_FEW_ROWS, _MANY_REPEATS = 50, 5
_NEARLY_ALL = 0.9

# How far rounding may move a number, in interquartile ranges. Each is a quarter of the one before.
_RADII = 0.2 / 4.0 ** np.arange(7)
_NEIGHBOURS = 12
_FEWEST_PAIRS = 5

# A column holds floats if it is a quantity, and otherwise whole codes.
Values = NDArray[Any]


def find_copies(features: Sequence[Values], targets: Sequence[Values], *, text: bool) -> Indices:
    """A code for each row, which it shares with its copies.

    Rows are copies if their features are equal up to rounding, whatever their targets. Copies that
    agree in the target may also differ in a column that differs in every row, such as a row number.
    In a design or a lookup table equal features are no sign of a copy: new rows will have them too.
    A table in which `text` repeats is neither.
    """
    n_rows = len(targets[0])
    shared = [each for each in features if not _is_serial(each)]
    by_shared = equal_rows(shared, n_rows)
    whole = equal_rows([by_shared, *targets], n_rows)
    has_serials = len(shared) < len(features)
    ties = [equal_rows(features, n_rows) if has_serials else np.arange(n_rows)]
    if not text and _is_lookup(shared, by_shared):
        # Only a finely measured target can tell a copy from a replicate.
        n_targets = _count(equal_rows(targets, n_rows))
        if shared and n_targets > max(_count(by_shared), _NEARLY_ALL * _count(whole)):
            ties.append(whole)
    elif not has_serials:
        ties += [by_shared, _near_rows(shared), _near_rows([*shared, *targets])]
    elif n_rows - _count(whole) >= _NEARLY_ALL * (n_rows - _count(by_shared)):
        ties += [whole, _near_rows([*shared, *targets])]
    return components(ties)


def components(ties: Sequence[Indices]) -> Indices:
    """A code for each row, shared by all rows that a chain of equal codes in the `ties` joins."""
    rows = np.arange(len(ties[0]))
    firsts = [first_rows(codes)[codes] for codes in ties]
    return _connected(np.tile(rows, len(ties)), np.concatenate(firsts), len(rows))


def _connected(left: Indices, right: Indices, n_rows: int) -> Indices:
    graph = coo_array((np.ones(len(left), bool), (left, right)), shape=(n_rows, n_rows))
    return np.asarray(connected_components(graph, directed=False)[1], np.intp)


def equal_rows(columns: Sequence[Values], n_rows: int) -> Indices:
    """0, 1, ... for the distinct rows."""
    codes = np.zeros(n_rows, np.intp)
    for column in columns:
        codes = pd.factorize(codes * n_rows + pd.factorize(column, use_na_sentinel=False)[0])[0]
    return codes


def _count(codes: Indices) -> int:
    return int(codes.max()) + 1


def first_rows(codes: Indices) -> Indices:
    """The first row that has each code."""
    firsts = np.full(_count(codes), len(codes))
    np.minimum.at(firsts, codes, np.arange(len(codes)))
    return firsts


def _is_quantity(column: Values) -> bool:
    return column.dtype.kind == "f"


def _is_serial(column: Values) -> bool:
    """Whether nearly every row has a label, a whole number or a time of its own."""
    whole = not _is_quantity(column) or bool((column == np.floor(column)).all())
    return whole and len(pd.unique(column)) >= IDENTIFIED_SHARE * len(column)


def _is_lookup(columns: Sequence[Values], rows: Indices) -> bool:
    """Whether the columns are settings, and the `rows` show two of the three signs of a design."""
    sizes = [len(pd.unique(column)) for column in columns]
    if any(
        size > _MOST_SETTINGS for c, size in zip(columns, sizes, strict=True) if _is_quantity(c)
    ):
        return False
    few = _count(rows) <= _FEW_ROWS
    repeated = bool(np.median(np.bincount(rows)[rows]) >= _MANY_REPEATS)
    complete = bool(np.log(sizes).sum() <= np.log(2 * _count(rows)))  # half of all combinations
    return few + repeated + complete >= 2


def _near_rows(columns: Sequence[Values]) -> Indices:
    """Codes that join the rows whose labels are equal and whose numbers differ by rounding."""
    n_rows = len(columns[0])
    numbers = list(filter(_is_quantity, columns))
    if not numbers:
        return np.arange(n_rows)
    labels = [np.isnan(each) if _is_quantity(each) else each for each in columns]
    rows = equal_rows(columns, n_rows)
    firsts = first_rows(rows)
    points = np.column_stack([equal_rows(labels, n_rows), *map(_scaled, numbers)])[firsts]
    return _connected(*_close_pairs(points), len(points))[rows]


def _scaled(column: Values) -> Values:
    """In interquartile ranges of its distinct values, with 0 where it is missing."""
    distinct = np.unique(column[~np.isnan(column)] / 4)  # differences of these cannot overflow
    low, high = np.quantile(distinct, [0.25, 0.75]) if len(distinct) > 1 else (0.0, 1.0)
    with np.errstate(over="ignore"):
        return np.nan_to_num((column / 4 - low) / (high - low)).clip(-1e12, 1e12)


def _close_pairs(points: Matrix) -> tuple[Indices, Indices]:
    """The pairs within the largest radius that has a gap beyond it.

    Even points on a line have three times as many neighbours between r and 4r as within r. Copies
    have fewer. A point whose last neighbour is within 4r cannot show that, and is left alone.
    """
    distances, others = KDTree(points).query(
        points, range(2, _NEIGHBOURS + 2), p=np.inf, distance_upper_bound=_RADII[0]
    )
    for outer, inner in pairwise(_RADII):
        telling = distances[:, -1:] > outer
        close, within_outer = (telling & (distances <= radius) for radius in (inner, outer))
        n_close, n_beyond = close.sum() // 2, (within_outer.sum() - close.sum()) // 2
        if telling.mean() > 0.5 and n_close >= max(_FEWEST_PAIRS, 3 * n_beyond):
            return np.nonzero(close)[0], others[close]
    return np.empty(0, np.intp), np.empty(0, np.intp)
