"""Choosing the rows, the kernel and the metric by which a detector judges new rows."""

from dataclasses import replace

import numpy as np

from hyperkernels.encoding.duplicates import TOLERANCE
from hyperkernels.encoding.training import Training
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.kernels.metric import Metric
from hyperkernels.model.novelty.density import NeighbourDensity
from hyperkernels.model.novelty.reconstruction import (
    CountedRows,
)
from hyperkernels.model.novelty.reference import Reference
from hyperkernels.model.variance import NOISE_FLOOR
from hyperkernels.runtime.threads import parallel_map
from hyperkernels.solvers.budget import Budget
from hyperkernels.solvers.neighbourhoods import Neighbourhoods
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
_CACHE_BYTES = 2**28  # holds the inverses of all experts, unless the rows are wide or have text
_CACHE_SHARE = 0.25  # of the memory limit, at most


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
    return Reference(
        kernel=kernel,
        known=known,
        tree=parts.tree,
        experts=tuple(experts),
        crowding=crowding,
        crowd=crowd,
        density=NeighbourDensity(_NEAR_SHARE, _LEAST_DISTANCE, _BISECTIONS),
        noise=_NOISE,
        noise_floor=NOISE_FLOOR,
        tolerance=TOLERANCE,
        cache_bytes=min(_CACHE_BYTES, int(_CACHE_SHARE * budget.memory_limit)),
    )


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
