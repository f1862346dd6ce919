"""The default novelty detection: a row is novel if others explain it badly, or few lie near it.

The first test is the sharper. But anomalies among the training rows explain each other, and only
the second finds those. Both are put on one scale, and a row's score is the worse of the two.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from hyperkernels.data.duplicates import TOLERANCE
from hyperkernels.data.rows import Layout, Rows
from hyperkernels.data.training import Training
from hyperkernels.data.weights import weighted_quantile
from hyperkernels.default.settings import Settings
from hyperkernels.kernels.expansions import prepared_bytes
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.kernels.metric import Metric
from hyperkernels.predictors.reconstruction import (
    CountedRows,
    Reconstruction,
    densities_among,
    departures_from,
    n_residuals,
)
from hyperkernels.predictors.ridge import NOISE_FLOOR
from hyperkernels.predictors.tree import Neighbourhoods, Router
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.keeping import keeping
from hyperkernels.runtime.progress import stage
from hyperkernels.runtime.threads import parallel_map
from hyperkernels.storage.registry import storable

# Weights of a number, a rank, a code and a text, over the number of columns. Ranks resolve the
# bulk of a skewed column and numbers its tails. Crowding is judged at a wider scale.
_EXPLAINING = (1.0, 10.0, 5.0, 0.5)
_CROWDING = (2.0, 0.0, 4.0, 2.0)
_NOISE = 0.03
# A feature that is always predicted well still counts as missed by this share of the mean.
_LEAST_RESIDUAL = 0.1
# A measure is 0 at the median of the training rows and 1 at this quantile.
_UPPER_SHARE = 0.95
_LEAST_SPREAD = 0.05
_TINY = 1e-9
# Many normal rows lie at the edge of the crowd, so that test alone never calls a row extreme.
_CROWD_DISCOUNT = 0.1
_CROWD_CAP = 1.5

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
    """What rows are compared with: `known`, cut into `experts`, and a smaller `crowd`."""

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
        return keeping(replace(self)._expert, size, self.kept_bytes)  # a copy, so there is no cycle

    @cached_property
    def _densities(self) -> Callable[[Rows], Vector]:
        return densities_among(self.crowding, self.crowd, self.tolerance)

    @cached_property
    def departures(self) -> Callable[[Rows], Matrix]:
        return departures_from(self.crowd)

    @cached_property
    def commonest_shares(self) -> Vector:
        """For each category, the share of its commonest level."""
        shares = self.known.weights / self.known.weights.sum()
        return np.array([np.bincount(codes, shares).max() for codes in self.known.rows.codes.T])


@storable("NoveltyScale")
@dataclass(frozen=True, eq=False)
class NoveltyScale:
    """Measures to scores. There is a weight for each residual, and four centres and spreads."""

    residual_weights: Vector
    centres: Vector
    spreads: Vector
    crowd_cap: float = _CROWD_CAP
    crowd_discount: float = _CROWD_DISCOUNT
    least_measure: float = _TINY

    @classmethod
    def fit(cls, variances: Vector, residuals: Matrix, crowding: Vector) -> Self:
        typical = residuals.mean(axis=0)
        weights = 1 / (
            max(np.count_nonzero(typical), 1) * (typical + _TINY) + _LEAST_RESIDUAL * typical.sum()
        )
        measures = _logarithms(variances, residuals @ weights, crowding, _TINY)
        centres, spreads = _anchors(measures)
        centre, spread = _anchors(((measures - centres) / spreads)[:, :2].sum(1, keepdims=True))
        return cls(weights, np.append(centres, centre), np.append(spreads, spread))

    def tests(
        self, variances: Vector, residuals: Matrix, crowding: Vector
    ) -> tuple[Vector, Vector]:
        """How badly each row is explained, and how isolated it is."""
        measures = _logarithms(
            variances, residuals @ self.residual_weights, crowding, self.least_measure
        )
        variance, residual, isolation = ((measures - self.centres[:3]) / self.spreads[:3]).T
        unexplained = (variance + residual - self.centres[3]) / self.spreads[3]
        capped = self.crowd_cap * np.tanh(isolation / self.crowd_cap)
        return unexplained, capped - self.crowd_discount


@storable("Novelty")
@dataclass(frozen=True, eq=False)
class Novelty:
    """`known_scores` are the scores of the reference's `known` rows."""

    reference: Reference
    scale: NoveltyScale
    known_scores: Vector

    def scores(self, rows: Rows) -> Vector:
        """0 for a typical row, and lower for a novel one; shape (m,)."""
        return -np.maximum(*self.scale.tests(*self.reference.measure(rows)))

    def threshold(self, share: float) -> float:
        """The score below which this share of the training rows lies."""
        quantile = weighted_quantile(self.known_scores, self.reference.known.weights, share)
        return float(quantile) - _TINY  # rounding must not decide for a row at the quantile

    def blame(self, rows: Rows, layout: Layout) -> Matrix:
        """Each input column's share in the test that gave a row its score; shape (m, columns)."""
        variances, residuals, crowding = self.reference.measure(rows)
        isolated = np.less(*self.scale.tests(variances, residuals, crowding))
        # Far from all rows every level is missed somewhat, though it may be no surprise at all.
        of_codes = residuals[:, len(layout.numbers) :][:, : len(layout.codes)]
        of_codes[1 - np.sqrt(of_codes) > self.reference.commonest_shares / 2] = 0
        residuals *= self.scale.residual_weights
        residuals[isolated] = self.reference.departures(rows[isolated]) ** 2
        shares = np.zeros((len(rows), layout.n_columns))
        np.add.at(
            shares.T, np.concatenate([layout.numbers, layout.codes, layout.texts]), residuals.T
        )
        return shares / np.maximum(shares.sum(axis=1, keepdims=True), _TINY)


def fit_novelty(training: Training, settings: Settings) -> Novelty:
    with stage("Fitting"):
        reference = _reference(training, settings)
        measures = reference.measure(reference.known.rows, keep=False)
    scale = NoveltyScale.fit(*measures)
    return Novelty(reference, scale, -np.maximum(*scale.tests(*measures)))


def _reference(training: Training, settings: Settings) -> Reference:
    rows, encoder = training.rows, training.encoder
    n_columns = max(
        len(np.union1d(encoder.layout.variables, encoder.used)) - len(encoder.constants), 1
    )
    explaining, crowding = (
        Metric(np.repeat(weights, rows.widths) / n_columns) for weights in (_EXPLAINING, _CROWDING)
    )
    kernel = LearnedKernel(explaining, np.array([1.0, 0, 0, 0]), np.zeros(sum(rows.widths)))
    room = settings.room(rows, extra_bytes=rows.row_bytes)
    known = _sample(_counted(training), min(room, _MAX_ROWS), settings.random)
    size = (
        len(known) if len(known) <= _SINGLE_EXPERT_ROWS else min(_EXPERT_ROWS, settings.expert_rows)
    )
    core_rows = size if size == len(known) else size * _CORE_ROWS // _EXPERT_ROWS
    parts = Neighbourhoods.of(explaining, known.rows, core_rows, size)
    experts = parallel_map(
        lambda leaf: np.append(parts.cores[leaf], parts.padding(leaf)), range(len(parts.cores))
    )
    crowd = _sample(known, _CROWD_ROWS, settings.random)
    kept = min(_KEPT_BYTES, int(_KEPT_SHARE * settings.memory_limit))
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


def _logarithms(variances: Vector, residuals: Vector, crowding: Vector, least: float) -> Matrix:
    """Three measures that rise with novelty; shape (m, 3)."""
    logarithms = np.log(np.maximum(np.column_stack([variances, residuals, crowding]), least))
    return logarithms * [1, 1, -1]


def _anchors(measures: Matrix) -> tuple[Vector, Vector]:
    centres, uppers = np.quantile(measures, [0.5, _UPPER_SHARE], axis=0)
    return centres, np.maximum(uppers - centres, _LEAST_SPREAD)
