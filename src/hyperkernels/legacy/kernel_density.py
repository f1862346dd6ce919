"""The density of a detector of format 1."""

from collections.abc import Callable
from dataclasses import dataclass

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.base import in_bands
from hyperkernels.kernels.metric import Metric
from hyperkernels.kernels.tiles import loops
from hyperkernels.model.novelty.reconstruction import CountedRows, find_twins
from hyperkernels.runtime.arrays import Vector
from hyperkernels.storage.registry import storable


@storable("KernelDensity")
@dataclass(frozen=True)
class KernelDensity:
    """Σ_i w_i exp(−D(x, x_i)) / Σ_i w_i."""

    def prepared(
        self, metric: Metric, known: CountedRows, tolerance: float
    ) -> Callable[[Rows], Vector]:
        distances_to, shares = metric.against(known.rows), known.weights / known.weights.sum()
        left_in = 1 - known.spare / known.weights

        def densities(rows: Rows) -> Vector:
            terms = distances_to(rows)
            fitted, twins = find_twins(rows, known.rows, terms.argmin(axis=1), tolerance)
            loops.decay_in_place(terms.ravel())
            terms[fitted, twins] *= left_in[twins]
            return terms @ shares

        return in_bands(densities, len(known), ())
