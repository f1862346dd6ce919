"""The tree of models in format version 1, which cut along straight axes. None is grown."""

from dataclasses import dataclass

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.base import bands
from hyperkernels.kernels.metric import Metric, steps_of
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.threads import parallel_map
from hyperkernels.storage.registry import storable

# Multiples of these angles never repeat, so every level of a category gets a point of its own.
_ANGLES = 2 * np.pi * np.array([(5**0.5 - 1) / 2, 2**0.5 - 1])


@storable("Tree")
@dataclass(frozen=True, eq=False)
class AxisTree:
    """Node i sends a point to 2i + 2 if it lies beyond `cuts[i]` along `directions[i]`, else to
    2i + 1. The nodes after the last cut are the leaves. `axes` turn embedded rows into points.
    """

    metric: Metric
    axes: Matrix
    directions: Matrix
    cuts: Vector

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


def _embedded(metric: Metric, rows: Rows) -> Matrix:
    """Points whose squared distances match the metric's on average; at least one column."""
    p, r, *_ = rows.widths
    ranks, codes = np.hsplit(steps_of(rows), [r])
    of_ranks, of_codes = np.split(metric.weights[p:], [r])
    turns = [wave(angle * codes) for angle in _ANGLES for wave in (np.cos, np.sin)]
    circles = [turn * np.sqrt(of_codes / len(turns)) for turn in turns]
    numbers = rows.numbers if metric.mixing is None else rows.numbers @ metric.mixing
    lines = [numbers * np.sqrt(metric.weights[:p]), ranks * np.sqrt(2 * of_ranks)]
    return np.hstack([*lines, np.zeros((len(rows), 1)), *circles])
