"""A fitted classification."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax, logsumexp

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.model.expansion import Predictor
from hyperkernels.model.groups import KnownGroups, merge_groups, split_by_group
from hyperkernels.model.held_out import HeldOut
from hyperkernels.model.monotone import without_monotone_columns
from hyperkernels.model.recall import Recall
from hyperkernels.model.unknowns import Unknowns
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.storage.registry import storable


@storable("Classification")
@dataclass(frozen=True, eq=False)
class Classification:
    """`scores` gives log probabilities, up to a constant, of the classes that are `present`.

    `blend` has each machine's name and weight. The fields after `known` are not set in the fit
    for known groups. Most let a later fit go on from this one, and are as in `Regression`. With
    `unknowns`, the probabilities of a row that is unlike the training rows near the `base_rates`.
    """

    kernel: LearnedKernel
    present: Indices
    scores: Predictor
    blend: dict[str, float]
    leave_one_out: HeldOut
    known: KnownGroups["Classification"] | None = None
    noise: float = 0.0
    logistic: LearnedKernel | None = None
    tempering: float = 0.0
    optimisms: tuple[float, float] = (0.0, 0.0)
    cross_fitted: bool = False
    unknowns: Unknowns | None = None
    base_rates: Vector | None = None
    recall: Recall | None = None

    def logits(self, rows: Rows, n_classes: int) -> Matrix:
        """Shape (m, n_classes); −∞ for a class that had no weight in training."""
        scores = self._scores(rows)
        if self.recall is not None:
            scores = self.recall(rows, scores)
        if self.unknowns is not None and self.base_rates is not None:
            for at, found in self.unknowns.imputed(self._scores, rows):
                scores[at] = logsumexp(log_softmax(found, axis=2), axis=1)
            if rows.excess is not None:
                odds = self.unknowns.odds_against(without_monotone_columns(self.scores, rows))
                far = np.flatnonzero(odds)
                pull = np.log(odds[far, None] * self.base_rates)
                scores[far] = np.logaddexp(log_softmax(scores[far], axis=1), pull)
        logits = np.full((len(rows), n_classes), -np.inf)
        logits[:, self.present] = scores
        return logits

    def _scores(self, rows: Rows) -> Matrix:
        parts, is_known = split_by_group(self, self.known, rows)
        return merge_groups([fit.scores(own) for fit, own in parts], is_known)
