"""Choosing rows, so that every class has its share."""

import numpy as np

from hyperkernels.runtime.arrays import Indices

RARE_ROWS = 50  # however rare a class is, a sample has this many of its rows
CLASS_RUN = 8  # fewer rows of a class in a block say little of what holds it together
_GROUP_RUN = 16


def by_class(labels: Indices, rows: Indices) -> Indices:
    """The `rows`, one class after another, and otherwise in their order."""
    return rows[np.argsort(labels[rows], kind="stable")]


def subsample(
    labels: Indices, size: int, random: np.random.Generator | None = None, *, run: int = 1
) -> Indices:
    """At most `size` random rows, or the first. To keep rare classes, shares go by the root of
    their sizes. A class gives `run` rows at a time, so of very many classes only some give any.
    """
    sizes, order = np.bincount(labels), np.arange(len(labels))
    rows = by_class(labels, order if random is None else random.permutation(len(labels)))
    turns = _places(labels) // run * 1.0
    if run > 1 and random is not None:
        turns += np.repeat(random.random(len(sizes)), sizes)
    return rows[np.argsort(turns / np.repeat(np.sqrt(sizes), sizes), kind="stable")[:size]]


def of_every_class(labels: Indices, size: int) -> Indices:
    """The first rows, as `subsample` shares them out, in their order; one at least per class."""
    return np.sort(subsample(labels, max(size, labels.max() + 1)))


def leading(labels: Indices, count: int) -> Indices:
    """The first `count` rows, and the first few of each class."""
    rows = by_class(labels, np.arange(len(labels)))
    few = min(RARE_ROWS, max(count // (labels.max() + 1), 1))
    return np.sort(rows[(rows < count) | (_places(labels) < few)])


def in_runs(groups: Indices, random: np.random.Generator) -> Indices:
    """A random order of the rows, in which those of a group come a few at a time."""
    labels = np.unique(groups, return_inverse=True)[1]
    rows = by_class(labels, random.permutation(len(labels)))
    runs = np.cumsum(_places(labels) % _GROUP_RUN == 0) - 1
    return rows[np.argsort(random.permutation(runs[-1] + 1)[runs], kind="stable")]


def deal(rows: Indices, count: int, run: int = 1) -> list[Indices]:
    """The rows, dealt `run` at a time to `count` parts, which are alike in what the rows go by."""
    parts = np.arange(len(rows)) // run % count
    return [rows[parts == part] for part in range(count)]


def _places(labels: Indices) -> Indices:
    """Each row's place within its class, once the rows are `by_class`."""
    sizes = np.bincount(labels)
    return np.arange(len(labels)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
