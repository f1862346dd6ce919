"""The default kernel: a harmonic series over a learned distance, plus a term for each feature."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hyperkernels.data.rows import RANK_RANGE, Layout, Rows
from hyperkernels.kernels import tiles
from hyperkernels.kernels.base import Kernel
from hyperkernels.kernels.metric import Factors, Metric, mean_differences
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.storage.registry import storable


def steps_from_middle(rows: Rows) -> Matrix:
    """Each step from a middle row, to which the additive term is tied; shape (n, r + c)."""
    return np.hstack([np.abs(rows.ranks / RANK_RANGE - 0.5), np.full(rows.codes.shape, 0.5)])


@storable("LearnedKernel")
@dataclass(frozen=True, eq=False)
class LearnedKernel(Kernel):
    """k(x, x') = 1 + Σ_n series[n] exp(−4ⁿ D(x, x')) + Σ_f additive[f] k_f(x, x'), n = 0, ..., 3.

    D is `metric`. The kernel k_f of one feature is linear in a number, a Brownian motion that
    starts at the middle rank, or 1 for equal codes. The series models interactions, and the
    additive term carries trends beyond the data.
    """

    metric: Metric
    series: Vector
    additive: Vector

    def gram(self, x: Rows, y: Rows) -> Matrix:
        return self.against(y)(x)

    def against(self, y: Rows) -> Callable[[Rows], Matrix]:
        distances_to = self.metric.against(y)
        right = self.additive_factors(y).transposed()

        def gram(x: Rows) -> Matrix:
            tile = self.additive_factors(x).tile(right)
            tiles.add_series(tile.ravel(), distances_to(x).ravel(), self.series)
            return tile

        return gram

    def diag(self, x: Rows | ArrayLike) -> Vector:
        rows = Rows.of(x)
        of_numbers, of_steps = np.split(self.additive, [rows.widths[0]])
        additive = 2 * (rows.numbers**2 @ of_numbers + steps_from_middle(rows) @ of_steps)
        return 1 + self.series.sum() + additive

    def additive_factors(self, rows: Rows) -> Factors:
        """The constant and the additive term."""
        of_numbers, of_steps = np.split(self.additive, [rows.widths[0]])
        own = 0.5 + steps_from_middle(rows) @ of_steps
        return Factors.of(rows.numbers * np.sqrt(of_numbers), 2.0, own, rows, -of_steps)

    def profile(self, distances: Vector) -> Vector:
        """The series at these values of D."""
        return np.exp(-np.multiply.outer(distances, tiles.POWERS)) @ self.series

    def importances(self, rows: Rows, layout: Layout) -> Vector:
        """Each input column's share of the mean distance that the kernel puts between `rows`."""
        differences, weights = mean_differences(rows), self.metric.weights
        if (mixing := self.metric.mixing) is not None:
            p = len(mixing)
            weights = np.concatenate([mixing**2 @ weights[:p], weights[p:]])
        typical = max(float(differences @ weights), 1e-12)
        # The series' mean slope puts the metric on the scale of the additive term.
        slope = -np.expm1(-typical * tiles.POWERS) @ self.series / typical
        by_feature = differences * (slope * weights + self.additive)
        shares = np.bincount(layout.owners, by_feature, layout.n_columns).astype(np.float64)
        total = shares.sum()
        return shares / total if total > 0 else np.full(len(shares), 1 / len(shares))
