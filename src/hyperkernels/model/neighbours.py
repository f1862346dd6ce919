"""The training rows that a model keeps, to say which of them a row resembles."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.base import Kernel, bands
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.threads import parallel_map, slices
from hyperkernels.storage.registry import storable

_SEARCHED_AT_ONCE = 4096


@storable("Neighbours")
@dataclass(frozen=True, eq=False)
class Neighbours:
    """Distinct training rows in random order: all `n_distinct` of them, or as many as fit.

    `positions` are in the caller's table. `targets` are the labels, or the first target.
    """

    rows: Rows
    positions: Indices
    targets: Any
    n_distinct: int
    weights: Vector

    @property
    def is_whole_table(self) -> bool:
        """Whether these are all the distinct rows of the fit, with their weights."""
        return len(self.rows) == self.n_distinct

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
