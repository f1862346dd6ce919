"""Cutting rows into cores of near neighbours, and finding the padding round each core."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.base import bands
from hyperkernels.kernels.metric import Metric
from hyperkernels.linalg.selection import among_least, ascending
from hyperkernels.model.tree import Tree
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.threads import parallel_map

# Enough rows to span a node's principal direction, and to find it.
_SPANNING_ROWS, _PROBED_ROWS = 64, 500
# Rows that tie at a cut all go one way, however their projections are rounded.
_TIE = 1e-9
# Padding is sought in the nearest cores, which hold this many times the rows that are needed,
# by the distance to this many rows of the core. Cores are compared by a few rows of each.
_SEARCHED = 10
_ANCHORS = 128
_REPRESENTATIVES = 8


def grow_tree(metric: Metric, rows: Rows, n_leaves: int) -> tuple[Tree, list[Indices]]:
    """From rows in random order: the tree, and the rows of each leaf."""
    n_cuts = n_leaves - 1
    shape = n_cuts, _SPANNING_ROWS
    tree = Tree(metric, rows, np.empty(shape, np.intp), np.empty(shape), np.empty(n_cuts))
    leaves_below = np.ones(n_cuts + n_leaves, np.intp)
    for node in reversed(range(n_cuts)):
        leaves_below[node] = leaves_below[2 * node + 1] + leaves_below[2 * node + 2]
    members = {0: np.arange(len(rows))}

    def cut(node: int) -> None:
        here = members.pop(node)
        tree.anchors[node] = np.resize(here, _SPANNING_ROWS)
        distances = metric.against(rows[tree.anchors[node]])(rows[here[:_PROBED_ROWS]])
        tree.directions[node] = _principal_direction(distances)
        along = tree.projections(node, rows, here)
        n_left = len(here) * leaves_below[2 * node + 1] // leaves_below[node]
        left = among_least(along, n_left)
        tree.cuts[node] = (along[left].max() + along[~left].min()) / 2 + _TIE
        members[2 * node + 1], members[2 * node + 2] = here[left], here[~left]

    for depth in range(n_cuts.bit_length()):
        parallel_map(cut, range(2**depth - 1, min(2 ** (depth + 1) - 1, n_cuts)))
    return tree, [members[node] for node in sorted(members)]


@dataclass(frozen=True, eq=False)
class Neighbourhoods:
    """A table cut into `cores`, each of which can be padded to `size` rows."""

    size: int
    tree: Tree
    cores: list[Indices]
    representatives: Rows

    @classmethod
    def of(cls, metric: Metric, rows: Rows, core_rows: int, size: int) -> Self:
        """`rows` are in random order."""
        tree, cores = grow_tree(metric, rows, -(-len(rows) // core_rows))
        few = np.concatenate([np.resize(core, _REPRESENTATIVES) for core in cores])
        return cls(size, tree, cores, rows[few])

    def padding(self, leaf: int) -> Indices:
        """The rows outside a core that lie nearest to it."""
        core, metric, rows = self.cores[leaf], self.tree.metric, self.tree.table
        apart = _least_distances(metric, self.representatives, rows[core[: 2 * _REPRESENTATIVES]])
        by_distance = ascending(apart.reshape(len(self.cores), -1).mean(axis=1))
        near = by_distance[by_distance != leaf][: _SEARCHED * (self.size - len(core)) // len(core)]
        candidates = np.concatenate([core[:0], *(self.cores[other] for other in near)])
        distances = _least_distances(metric, rows[candidates], rows[core[:_ANCHORS]])
        return candidates[ascending(distances)[: self.size - len(core)]]


def _least_distances(metric: Metric, rows: Rows, anchors: Rows) -> Vector:
    """From each of `rows` to the nearest of the `anchors`."""
    distances_to = metric.against(anchors)
    parts = bands(len(rows), max(len(anchors), sum(rows.widths)))
    least = parallel_map(lambda band: distances_to(rows[band]).min(axis=1), parts)
    return np.concatenate([np.empty(0), *least])


def _principal_direction(distances: Matrix) -> Vector:
    """The anchors' weights, of sum 0, along which the rows' distances to them vary most."""
    centred = distances - distances.mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    direction = np.linalg.eigh(centred.T @ centred)[1][:, -1]
    return direction if direction[0] >= 0 else -direction  # LAPACK may give either sign
