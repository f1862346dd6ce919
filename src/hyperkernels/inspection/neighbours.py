"""The training rows that a model keeps, to say which of them a row resembles."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.encoding.training import Training
from hyperkernels.kernels.base import Kernel, bands
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.threads import parallel_map, slices
from hyperkernels.storage.registry import storable

# The kept rows stay in the model and its file, so they get only this share of the memory limit.
_SHARE_OF_MEMORY = 0.1
_ALWAYS_KEPT = 1000
_SEARCHED_AT_ONCE = 4096


@storable("Neighbours")
@dataclass(frozen=True, eq=False)
class Neighbours:
    """Distinct training rows in random order: all `n_distinct` of them, or as many as fit.

    `positions` are in the caller's table. `targets` are the labels, or the first target.
    A model of format 1 has no `weights`.
    """

    rows: Rows
    positions: Indices
    targets: Any
    n_distinct: int
    weights: Vector | None = None

    @classmethod
    def of(cls, training: Training, memory_limit: int) -> Self:
        rows, n = training.rows, len(training.rows)
        room = max(int(_SHARE_OF_MEMORY * memory_limit / (rows.row_bytes + 24)), _ALWAYS_KEPT)
        kept = np.arange(min(room, n))
        targets = None if training.targets is None else training.targets.reshape(n, -1)[kept, 0]
        if n <= room:  # the machines hold these same arrays, which a model file then stores once
            return cls(rows, training.origin, targets, n, training.weights)
        return cls(rows[kept], training.origin[kept], targets, n, training.weights[kept])

    def nearest(self, kernel: Kernel, x: Rows, count: int) -> tuple[Indices, Matrix]:
        """Positions and distances √(k(x, x) + k(y, y) − 2 k(x, y)), nearest first; (m, count)."""
        own = kernel.diag(x)
        places, squares = np.zeros((len(x), count), np.intp), np.full((len(x), count), np.inf)
        for part in slices(len(self.rows), _SEARCHED_AT_ONCE):
            _improve(places, squares, kernel, x, self.rows[part], part.start)
        order = np.lexsort((self.positions[places], squares))
        places, squares = (np.take_along_axis(each, order, 1) for each in (places, squares))
        return self.positions[places], np.sqrt(np.maximum(squares + own[:, None], 0))


def _improve(
    places: Indices, squares: Matrix, kernel: Kernel, x: Rows, y: Rows, first: int
) -> None:
    """Let the rows `y`, numbered from `first`, into the lists of least k(y, y) − 2 k(x, y)."""
    against, own, count = kernel.against(y), kernel.diag(y), places.shape[1]

    def improve(band: slice) -> None:
        candidates = np.hstack([squares[band], own - 2 * against(x[band])])
        best = np.argpartition(candidates, count - 1, axis=1)[:, :count]
        earlier = np.take_along_axis(places[band], np.minimum(best, count - 1), 1)
        places[band] = np.where(best < count, earlier, best - count + first)
        squares[band] = np.take_along_axis(candidates, best, 1)

    parallel_map(improve, bands(len(x), len(y)))
