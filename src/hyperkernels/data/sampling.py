"""Choosing rows, so that every class has its share."""

import numpy as np

from hyperkernels.runtime.arrays import Indices

RARE_ROWS = 50  # however rare a class is, a sample has this many of its rows


def by_class(labels: Indices, rows: Indices) -> Indices:
    """The `rows`, one class after another, and otherwise in their order."""
    return rows[np.argsort(labels[rows], kind="stable")]


def subsample(labels: Indices, size: int, random: np.random.Generator) -> Indices:
    """At most `size` random rows. To keep rare classes, shares go by the root of their sizes."""
    rows = by_class(labels, random.permutation(len(labels)))
    turns = _places(labels) / np.sqrt(np.bincount(labels))[labels[rows]]
    return rows[np.argsort(turns, kind="stable")[:size]]


def leading(labels: Indices, count: int) -> Indices:
    """The first `count` rows, and the first few of each class."""
    rows = by_class(labels, np.arange(len(labels)))
    few = min(RARE_ROWS, max(count // (labels.max() + 1), 1))
    return np.sort(rows[(rows < count) | (_places(labels) < few)])


def deal(rows: Indices, count: int) -> list[Indices]:
    """The rows, dealt in turn to `count` parts, which then are alike in what the rows go by."""
    return [rows[first::count] for first in range(count)]


def _places(labels: Indices) -> Indices:
    """Each row's place within its class, once the rows are `by_class`."""
    sizes = np.bincount(labels)
    return np.arange(len(labels)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
