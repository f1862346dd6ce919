"""Which rows to learn from and which to test, in turn."""

import warnings

import numpy as np
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

from hyperkernels.data.sampling import by_class, deal
from hyperkernels.runtime.arrays import Indices, Vector
from hyperkernels.runtime.errors import InputError

Fold = tuple[Indices, Indices]  # the rows to learn from, and those to test

# scikit-learn deals groups one at a time, so more than this are first put in random bundles.
_MOST_BUNDLES = 2000


def random_folds(labels: Indices, count: int) -> list[Fold]:
    """Each row is tested once, and each fold has its share of every label."""
    _check_enough(count, len(labels), "rows")
    rows = by_class(labels, np.random.default_rng(0).permutation(len(labels)))
    return [(np.delete(np.arange(len(rows)), test), np.sort(test)) for test in deal(rows, count)]


def group_folds(groups: Indices, labels: Indices, count: int) -> list[Fold]:
    """Each group is tested once, whole. Labels are shared out as evenly as that allows."""
    _check_enough(count, len(np.unique(groups)), "groups")
    stratified = labels.any() and np.bincount(labels).max() >= count
    splitter = StratifiedGroupKFold(count) if stratified else GroupKFold(count)
    # Groups of one size are taken in order, and their names may follow time or place.
    shuffled = np.random.default_rng(0).permutation(groups.max() + 1)[groups] % _MOST_BUNDLES
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of a rare class
        return list(splitter.split(labels, labels, shuffled))


def time_folds(times: Vector, count: int) -> list[Fold]:
    """`count` + 1 periods of about equal size. Each but the first is tested on all before it."""
    _, places, sizes = np.unique(times, return_inverse=True, return_counts=True)
    if len(sizes) <= count:
        cure = "lower --folds" if len(sizes) > 2 else "give a finer time, or use --test"
        raise InputError(
            f"{count} folds need {count + 1} different times, and there are {len(sizes)}; {cure}"
        )
    steps = np.arange(1, count + 1)
    wanted = np.searchsorted(np.cumsum(sizes) - sizes / 2, steps * len(times) / (count + 1))
    # Every period keeps a time of its own, however many rows share one.
    starts = steps + np.maximum.accumulate(wanted - steps).clip(0, len(sizes) - count - 1)
    periods = np.searchsorted(starts, places, "right")
    return [(np.flatnonzero(periods < k), np.flatnonzero(periods == k)) for k in steps]


def _check_enough(count: int, available: int, things: str) -> None:
    if available < count:
        cure = "lower --folds" if available > 1 else f"give more {things}"
        raise InputError(f"{count} folds need as many {things}, and there are {available}; {cure}")
