"""The training rows that the detector keeps, and what it measures of a row against them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.encoding.duplicates import TOLERANCE
from hyperkernels.encoding.training import Training
from hyperkernels.kernels.expansions import prepared_bytes
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.kernels.metric import Metric
from hyperkernels.model.tree import Router
from hyperkernels.model.variance import NOISE_FLOOR
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.caching import bounded_cache
from hyperkernels.runtime.threads import parallel_map
from hyperkernels.solvers.budget import Budget
from hyperkernels.solvers.neighbourhoods import Neighbourhoods
from hyperkernels.storage.registry import storable
from hyperkernels.tasks.novelty.density import kernel_densities, neighbour_densities
from hyperkernels.tasks.novelty.reconstruction import (
    CountedRows,
    Reconstruction,
    departures_from,
    n_residuals,
)
from hyperkernels.tasks.novelty.widths import learn_widths

# Weights of a number, a rank, a code and a text, over the number of columns. Ranks resolve the
# bulk of a skewed column and numbers its tails. Crowding is judged at a wider scale.
_EXPLAINING = (1.0, 10.0, 5.0, 0.5)
_CROWDING = (2.0, 0.0, 4.0, 2.0)
_NOISE = 0.03
# More than the share of anomalies in most tables, so that they cannot make a crowd of their own.
_NEAR_SHARE = 0.1
_LEAST_DISTANCE = 1e-3  # a very common row is at no distance from its neighbours
_BISECTIONS = 12

# A few repeats of a row may be mere duplicates, and are left out together; a common row is normal.
_SPARE_COPIES = 4
_SPARE_SHARE = 0.01

# Scoring costs an expert's square for each row; larger experts, or more rows, rank no better.
_SINGLE_EXPERT_ROWS = 1000
_CORE_ROWS = 400
_EXPERT_ROWS = 700
_MAX_ROWS = 20_000
_CROWD_ROWS = 1000
_KEPT_BYTES = 2**28  # holds the inverses of all experts, unless the rows are wide or have text
_KEPT_SHARE = 0.25  # of the memory limit, at most


@storable("Reference")
@dataclass(frozen=True, eq=False)
class Reference:
    """What rows are compared with: `known`, cut into `experts`, and a smaller `crowd`.

    A model of format 1 has no `near_share`, and takes a kernel density instead.
    """

    kernel: LearnedKernel
    known: CountedRows
    tree: Router
    experts: tuple[Indices, ...]
    crowding: Metric
    crowd: CountedRows
    noise: float = _NOISE
    noise_floor: float = NOISE_FLOOR
    tolerance: float = TOLERANCE
    kept_bytes: int = _KEPT_BYTES
    near_share: float | None = _NEAR_SHARE
    least_distance: float = _LEAST_DISTANCE
    bisections: int = _BISECTIONS

    def measure(self, rows: Rows, *, keep: bool = True) -> tuple[Vector, Matrix, Vector]:
        """Each row's variance, the squared residuals of its features, and its density.

        With `keep`, the experts' inverses stay for later calls, as far as they fit in `kept_bytes`.
        """
        expert = self._kept if keep else self._expert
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
    def _kept(self) -> Callable[[int], Reconstruction]:
        rows, n = self.known.rows, max(map(len, self.experts))
        size = 8 * n**2 * (1 + len(rows.texts)) + 2 * prepared_bytes(rows, n)
        return bounded_cache(replace(self)._expert, size, self.kept_bytes)  # a copy avoids a cycle

    @cached_property
    def _densities(self) -> Callable[[Rows], Vector]:
        if self.near_share is None:
            return kernel_densities(self.crowding, self.crowd, self.tolerance)
        return neighbour_densities(
            self.crowding,
            self.crowd,
            self.tolerance,
            self.near_share,
            self.least_distance,
            self.bisections,
        )

    @cached_property
    def departures(self) -> Callable[[Rows], Matrix]:
        return departures_from(self.crowd)

    @cached_property
    def commonest_shares(self) -> Vector:
        """For each category, the share of its commonest level."""
        shares = self.known.weights / self.known.weights.sum()
        return np.array([np.bincount(codes, shares).max() for codes in self.known.rows.codes.T])


def fit_reference(training: Training, budget: Budget) -> Reference:
    rows, encoder = training.rows, training.encoder
    n_columns = max(
        len(np.union1d(encoder.layout.variables, encoder.used)) - len(encoder.constants), 1
    )
    explaining, crowding = (
        Metric(np.repeat(weights, rows.widths) / n_columns) for weights in (_EXPLAINING, _CROWDING)
    )
    kernel = LearnedKernel(explaining, np.array([1.0, 0, 0, 0]), np.zeros(sum(rows.widths)))
    room = budget.room(rows, extra_bytes=rows.row_bytes)
    known = _sample(_counted(training), min(room, _MAX_ROWS), budget.random)
    size = (
        len(known) if len(known) <= _SINGLE_EXPERT_ROWS else min(_EXPERT_ROWS, budget.expert_rows)
    )
    core_rows = size if size == len(known) else size * _CORE_ROWS // _EXPERT_ROWS
    parts = Neighbourhoods.of(explaining, known.rows, core_rows, size)
    experts = parallel_map(
        lambda leaf: np.append(parts.cores[leaf], parts.padding(leaf)), range(len(parts.cores))
    )
    crowd = _sample(known, _CROWD_ROWS, budget.random)
    crowding = learn_widths(crowding, crowd.rows)
    kept = min(_KEPT_BYTES, int(_KEPT_SHARE * budget.memory_limit))
    return Reference(kernel, known, parts.tree, tuple(experts), crowding, crowd, kept_bytes=kept)


def _counted(training: Training) -> CountedRows:
    """The rows, weighed in units of a typical row."""
    weights, typical = training.weights, np.median(training.weights)
    one_copy = np.clip(1.0, weights.min(), weights.max())
    spare = max(one_copy, min(_SPARE_COPIES * typical, _SPARE_SHARE * weights.sum()))
    return CountedRows(training.rows, weights / typical, np.minimum(weights, spare) / typical)


def _sample(counted: CountedRows, size: int, random: np.random.Generator) -> CountedRows:
    """A priority sample: heavy rows are kept, and light ones stand for those that were dropped."""
    if len(counted) <= size:
        return counted
    priorities = counted.weights / (1 - random.random(len(counted)))
    order = np.argpartition(-priorities, size)
    kept, unit = counted[np.sort(order[:size])], priorities[order[size]]
    weights = np.maximum(kept.weights / unit, 1.0)
    return replace(kept, weights=weights, spare=kept.spare / kept.weights * weights)
