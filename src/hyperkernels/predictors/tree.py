"""A balanced tree that cuts rows into cores of near neighbours, and the padding round each core."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.base import bands
from hyperkernels.kernels.metric import Metric, steps_of
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.threads import parallel_map
from hyperkernels.storage.registry import storable

# No tree is deep enough to cut along more directions than this.
_DIMENSIONS = 16
# Enough rows to find a principal direction.
_PROBED_ROWS = 500
# Multiples of these angles never repeat, so every level of a category gets a point of its own.
_ANGLES = 2 * np.pi * np.array([(5**0.5 - 1) / 2, 2**0.5 - 1])
# Rows that tie at a cut all go one way, however their projections are rounded.
_TIE = 1e-9
# Padding is sought in the nearest cores, which hold this many times the rows that are needed,
# by the distance to this many rows of the core.
_SEARCHED = 6
_ANCHORS = 128


@storable("Tree")
@dataclass(frozen=True, eq=False)
class Tree:
    """Node i sends a point to 2i + 2 if it lies beyond `cuts[i]` along `directions[i]`, else to
    2i + 1. The nodes after the last cut are the leaves. `axes` turn embedded rows into points.
    """

    metric: Metric
    axes: Matrix
    directions: Matrix
    cuts: Vector

    @classmethod
    def grow(cls, metric: Metric, rows: Rows, n_leaves: int) -> tuple[Self, list[Indices], Matrix]:
        """From rows in random order: the tree, the rows of each leaf, and each leaf's centre."""
        axes = _principal_axes(_embedded(metric, rows[:_PROBED_ROWS]))[:, :_DIMENSIONS].copy()
        n_cuts = n_leaves - 1
        tree = cls(metric, axes, np.empty((n_cuts, axes.shape[1])), np.empty(n_cuts))
        points = tree._points(rows)
        leaves_below = np.ones(n_cuts + n_leaves, np.intp)
        for node in reversed(range(n_cuts)):
            leaves_below[node] = leaves_below[2 * node + 1] + leaves_below[2 * node + 2]
        members = {0: np.arange(len(rows))}
        for node in range(n_cuts):
            here = members.pop(node)
            tree.directions[node] = _principal_axes(points[here[:_PROBED_ROWS]])[:, 0]
            along = points[here] @ tree.directions[node]
            n_left = len(here) * leaves_below[2 * node + 1] // leaves_below[node]
            order = np.argpartition(along, [n_left - 1, n_left])
            tree.cuts[node] = along[order[n_left - 1 : n_left + 1]].mean() + _TIE
            for child, side in enumerate(np.split(order, [n_left]), 2 * node + 1):
                members[child] = here[np.sort(side)]
        cores = list(members.values())
        return tree, cores, np.array([points[core].mean(axis=0) for core in cores])

    def leaves(self, rows: Rows) -> Indices:
        """The leaf of each row, numbered from 0."""
        points, nodes = self._points(rows), np.zeros(len(rows), np.intp)
        while len(moving := np.flatnonzero(nodes < len(self.cuts))):
            at = nodes[moving]
            beyond = np.einsum("ij,ij->i", points[moving], self.directions[at]) > self.cuts[at]
            nodes[moving] = 2 * at + 1 + beyond
        return nodes - len(self.cuts)

    def _points(self, rows: Rows) -> Matrix:
        points = np.empty((len(rows), self.axes.shape[1]))

        def fill(band: slice) -> None:
            points[band] = _embedded(self.metric, rows[band]) @ self.axes

        parallel_map(fill, bands(len(rows), len(self.axes)))
        return points


@dataclass(frozen=True, eq=False)
class Neighbourhoods:
    """`rows` cut into `cores`, each of which can be padded to `size` rows."""

    rows: Rows
    size: int
    tree: Tree
    cores: list[Indices]
    centres: Matrix

    @classmethod
    def of(cls, metric: Metric, rows: Rows, core_rows: int, size: int) -> Self:
        """`rows` are in random order."""
        return cls(rows, size, *Tree.grow(metric, rows, -(-len(rows) // core_rows)))

    def padding(self, leaf: int) -> Indices:
        """The rows outside a core that lie nearest to it."""
        core = self.cores[leaf]
        by_distance = np.argsort(np.linalg.norm(self.centres - self.centres[leaf], axis=1))
        near = by_distance[by_distance != leaf][: _SEARCHED * (self.size - len(core)) // len(core)]
        candidates = np.concatenate([core[:0], *(self.cores[other] for other in near)])
        anchors = self.rows[core[:_ANCHORS]]
        return candidates[
            nearest(self.tree.metric, self.rows[candidates], anchors, self.size - len(core))
        ]


def nearest(metric: Metric, rows: Rows, anchors: Rows, count: int) -> Indices:
    """The `count` of `rows` that lie nearest to any of the `anchors`."""

    def distances(band: slice) -> Vector:
        return metric.against(rows[band])(anchors).min(axis=0)

    parts = parallel_map(distances, bands(len(rows), max(len(anchors), sum(rows.widths))))
    return np.argsort(np.concatenate([np.empty(0), *parts]))[:count]


def _embedded(metric: Metric, rows: Rows) -> Matrix:
    """Points whose squared distances match the metric's on average; at least one column."""
    p, r, _ = rows.widths
    ranks, codes = np.hsplit(steps_of(rows), [r])
    of_ranks, of_codes = np.split(metric.weights[p:], [r])
    turns = [wave(angle * codes) for angle in _ANGLES for wave in (np.cos, np.sin)]
    circles = [turn * np.sqrt(of_codes / len(turns)) for turn in turns]
    lines = [metric.coordinates(rows), ranks * np.sqrt(2 * of_ranks), np.zeros((len(rows), 1))]
    return np.hstack([*lines, *circles])


def _principal_axes(points: Matrix) -> Matrix:
    """As columns, the widest first."""
    return np.linalg.svd(points - points.mean(axis=0), full_matrices=False).Vh.T
