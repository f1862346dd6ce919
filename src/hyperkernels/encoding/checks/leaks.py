"""Detecting target leakage: columns that determine the target or are a function of it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln, logsumexp

from hyperkernels.encoding.targets import MAX_NUMBERED_CLASSES
from hyperkernels.runtime.arrays import Indices, Mask, Matrix, Vector
from hyperkernels.runtime.threads import slices

MIN_ROWS = 20  # in fewer, a genuine predictor may well be in the target's order
_CHANCE = 1e-4  # the significance level, over all columns together (Bonferroni)
_SCREENED_ROWS = 128
_SCREENED_COLUMNS = 2048  # at a time
_MIN_STEPS = 5  # a genuine predictor with fewer values can be monotone in the target
_MANY_STEPS = 30
_MANY_ROWS = 60  # in fewer, slight noise may preserve the order, so the slope is tested too
_SLOPE_CHANGE = 0.15  # the median change in log slope above which a relation is noisy
_UNROUNDED = 0.94  # if a column has under this share of the other's distinct values, it is rounded
_OUT_OF_ORDER = 0.02  # of the steps; a copy may have been corrected here and there


def find_leaks(
    columns: Sequence[NDArray[Any]], ordered: Mask, rows: Indices, target: Vector, labels: bool
) -> list[int]:
    """The columns that, in these rows, map one-to-one on the target or rise or fall with it.

    `target` has a value for each of `rows`. Only `ordered` columns can rise or fall.
    """
    order = np.argsort(target, kind="stable")
    rows, target = rows[order], target[order]
    firsts = np.unique(target, return_index=True)[1]
    if len(rows) < MIN_ROWS or len(firsts) < 2:
        return []
    few = labels or len(firsts) <= MAX_NUMBERED_CLASSES
    screened = np.union1d(_spread(np.arange(len(rows))), _spread(firsts))
    steps, at = target[screened][1:] > target[screened][:-1], rows[screened]
    log_chance = np.log(_CHANCE / len(columns))
    found = []
    for block in slices(len(columns), _SCREENED_COLUMNS):
        cells = np.array([column[at] for column in columns[block]], np.float64)
        may_map, may_follow = _screen(cells, steps)
        may_map &= few
        may_follow &= ordered[block] & (not labels)
        for j in np.flatnonzero(may_map | may_follow).tolist():
            x = columns[block][j][rows].astype(np.float64)
            known = ~np.isnan(x)
            pair = x[known], target[known]
            maps = may_map[j] and min(_one_to_one(x, target), _one_to_one(*pair)) < log_chance
            if maps or (may_follow[j] and _monotone(*pair) < log_chance):
                found.append(block.start + j)
    return found


def fixes_target(codes: NDArray[Any], target: Indices, n_columns: int) -> bool:
    """Whether each level has only one value of the target, and that is unlikely to be chance.

    `codes` and `target` are integers from 0.
    """
    of_level = np.zeros(codes.max() + 1, target.dtype)
    of_level[codes] = target
    if len(codes) < MIN_ROWS or (of_level[codes] != target).any():
        return False
    sizes, n_levels = np.unique(np.bincount(codes)[np.unique(codes)], return_counts=True)
    log_shares = np.log(np.bincount(target) / len(target))
    log_chance = n_levels @ logsumexp(np.outer(sizes, log_shares), axis=1)
    return bool(log_chance < np.log(_CHANCE / n_columns))


def filled_for_one_class(filled: Mask, labels: Indices, n_columns: int) -> bool:
    """Whether all the rows that have a value share a label, and that is unlikely to be chance."""
    found = labels[filled]
    if len(labels) < MIN_ROWS or not len(found) or (found != found[0]).any():
        return False
    log_chance = len(found) * np.log(np.mean(labels == found[0]))
    return bool(log_chance < np.log(_CHANCE / n_columns))


def _spread(places: Indices) -> Indices:
    return places[:: -(-len(places) // _SCREENED_ROWS)]


def _screen(cells: Matrix, steps: Mask) -> tuple[Mask, Mask]:
    """A cheap first test of which columns may be one-to-one with the target, and which monotone.

    Each row of `cells` is a column, sorted by the target. `steps` marks where the target rises.
    """
    missing = np.isnan(cells)
    last_known = np.maximum.accumulate(np.where(missing, 0, np.arange(cells.shape[1])), axis=1)
    cells = np.take_along_axis(cells, last_known, axis=1)
    up, down = cells[:, 1:] > cells[:, :-1], cells[:, 1:] < cells[:, :-1]
    changes = (up | down).sum(axis=1)
    may_map = (changes <= steps.sum()) & ((changes > 0) | missing.any(axis=1))
    ups, downs = up[:, steps].sum(axis=1), down[:, steps].sum(axis=1)
    return may_map, 5 * np.minimum(ups, downs) < ups + downs


def _one_to_one(x: Vector, y: Vector) -> float:
    """The log p-value of a one-to-one map between `x` and `y`; 0 if there is none."""
    _, firsts, places, counts = np.unique(
        x, return_index=True, return_inverse=True, return_counts=True
    )
    if len(x) < MIN_ROWS or len(counts) != len(np.unique(y)) or (y != y[firsts][places]).any():
        return 0.0
    return _log_chance(counts) + float(gammaln(len(counts) + 1))


def _monotone(x: Vector, y: Vector) -> float:
    """The log p-value of a nearly monotone relation between `x` and `y`; 0 if there is none."""
    (values, x_counts), (_, y_counts) = (np.unique(each, return_counts=True) for each in (x, y))
    counts = min(x_counts, y_counts, key=len)
    if len(x) < MIN_ROWS or len(counts) < _MIN_STEPS:
        return 0.0
    for rising in (y, -y):
        order = np.lexsort((rising, x))
        in_order = rising[order]
        if (in_order[1:] < in_order[:-1]).sum() <= _OUT_OF_ORDER * len(counts):
            if len(counts) > _UNROUNDED * max(len(values), len(y_counts)):
                genuine = len(x) < _MANY_ROWS and _has_irregular_slope(x[order], in_order)
            else:
                grouped = len(values) < min(_MANY_STEPS, len(y_counts) / 3)
                genuine = grouped and _are_separated(in_order, x_counts)
            return 0.0 if genuine else _log_chance(counts)
    return 0.0


def _has_irregular_slope(x: Vector, y: Vector) -> bool:
    """Whether the slope between these ascending points varies more than a formula's would."""
    runs, rises = np.diff(x / 2), np.diff(y / 2)
    steps = (runs > 0) & (rises > 0)
    changes = np.abs(np.diff(np.log(rises[steps]) - np.log(runs[steps])))
    return len(changes) == 0 or bool(np.median(changes) > _SLOPE_CHANGE)


def _are_separated(ascending: Vector, counts: Indices) -> bool:
    """Whether there are clear gaps between these groups of values.

    The responses to a few doses have gaps. Groups that come from rounding the target do not.
    """
    ends = np.cumsum(counts)
    lows, highs = ascending[ends - counts] / 2, ascending[ends - 1] / 2
    gaps, widths = lows[1:] - highs[:-1], np.maximum((highs - lows)[1:], (highs - lows)[:-1])
    return bool(widths.any() and np.median((gaps - widths / 2)[widths > 0]) > 0)


def _log_chance(counts: Indices) -> float:
    """The log probability that a random permutation puts the rows in given groups of such sizes."""
    return float(gammaln(counts + 1).sum() - gammaln(counts.sum() + 1))
