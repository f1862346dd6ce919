"""A fitted detector: a row is novel if others explain it badly, or few lie near it.

The first test is the sharper. But anomalies among the training rows explain each other, and only
the second finds those. Both are put on one scale, and a row's score is about the worse of the two.
"""

from dataclasses import dataclass

import numpy as np

from hyperkernels.data.rows import Layout, Rows
from hyperkernels.data.weights import weighted_quantile
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.model.novelty.few_rows import FewRows
from hyperkernels.model.novelty.reference import Reference
from hyperkernels.model.novelty.scale import NoveltyScale
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.storage.registry import storable

_TINY = 1e-9


@storable("Novelty")
@dataclass(frozen=True, eq=False)
class Novelty:
    """`known_scores` are the scores of the reference's `known` rows, before any `few_rows`."""

    reference: Reference
    scale: NoveltyScale
    known_scores: Vector
    few_rows: FewRows | None = None

    @property
    def kernel(self) -> LearnedKernel:
        return self.reference.kernel

    def scores(self, rows: Rows) -> Vector:
        """0 for a typical row, and lower for a novel one; shape (m,)."""
        scores = self.scale.scores(*self.reference.measure(rows))
        return scores if self.few_rows is None else self.few_rows.extended(rows, scores)

    def threshold(self, share: float) -> float:
        """The score below which this share of normal rows lies."""
        if self.few_rows is not None:
            return self.few_rows.threshold(self.known_scores, share) - _TINY
        quantile = weighted_quantile(self.known_scores, self.reference.known.weights, share)
        return float(quantile) - _TINY  # rounding must not decide for a row at the quantile

    def blame(self, rows: Rows, layout: Layout) -> Matrix:
        """Each input column's share in the worse of a row's two tests; shape (m, columns)."""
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
