"""The training rows that the detector keeps, and what it measures of a row against them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.expansions import prepared_bytes
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.kernels.metric import Metric
from hyperkernels.model.novelty.density import Density
from hyperkernels.model.novelty.reconstruction import (
    CountedRows,
    Reconstruction,
    departures_from,
    n_residuals,
)
from hyperkernels.model.tree import Router
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.caching import bounded_cache
from hyperkernels.runtime.threads import parallel_map
from hyperkernels.storage.registry import storable


@storable("Reference")
@dataclass(frozen=True, eq=False)
class Reference:
    """The `known` rows, and a smaller sample of them, the `crowd`.

    The `tree` leads a row to one of the `experts`, whose rows reconstruct it under `kernel`, with
    `noise` / weight + `noise_floor` on the diagonal. The row's `density` is among the `crowd`,
    under the metric `crowding`. Rows that differ by at most `tolerance` count as equal.
    """

    kernel: LearnedKernel
    known: CountedRows
    tree: Router
    experts: tuple[Indices, ...]
    crowding: Metric
    crowd: CountedRows
    density: Density
    noise: float
    noise_floor: float
    tolerance: float
    cache_bytes: int

    def measure(self, rows: Rows, *, cache: bool = True) -> tuple[Vector, Matrix, Vector]:
        """Each row's variance, the squared residuals of its features, and its density.

        With `cache`, the experts' inverses stay for later calls, up to `cache_bytes` of them.
        """
        expert = self._cached_expert if cache else self._expert
        if len(self.experts) == 1:
            variances, residuals = expert(0)(rows)
            return variances, residuals**2, self._densities(rows)
        variances, residuals = np.empty(len(rows)), np.empty((len(rows), n_residuals(rows)))
        leaves = self.tree.leaves(rows)

        def fill(leaf: int) -> None:
            here = np.flatnonzero(leaves == leaf)
            variances[here], residuals[here] = expert(int(leaf))(rows[here])

        parallel_map(fill, np.unique(leaves))
        return variances, residuals**2, self._densities(rows)

    def _expert(self, leaf: int) -> Reconstruction:
        known = self.known[self.experts[leaf]]
        ridges = self.noise / known.weights + self.noise_floor
        return Reconstruction(self.kernel, ridges, known, self.tolerance)

    @cached_property
    def _cached_expert(self) -> Callable[[int], Reconstruction]:
        rows, n = self.known.rows, max(map(len, self.experts))
        size = 8 * n**2 * (1 + len(rows.texts)) + 2 * prepared_bytes(rows, n)
        return bounded_cache(replace(self)._expert, size, self.cache_bytes)  # a copy avoids a cycle

    @cached_property
    def _densities(self) -> Callable[[Rows], Vector]:
        return self.density.prepared(self.crowding, self.crowd, self.tolerance)

    @cached_property
    def departures(self) -> Callable[[Rows], Matrix]:
        return departures_from(self.crowd)

    @cached_property
    def commonest_shares(self) -> Vector:
        """For each category, the share of its commonest level."""
        shares = self.known.weights / self.known.weights.sum()
        return np.array([np.bincount(codes, shares).max() for codes in self.known.rows.codes.T])
