"""The default novelty detection: choose the reference rows, and calibrate the scores on them."""

import numpy as np
from scipy.special import ndtr, ndtri

from hyperkernels.encoding.training import Training
from hyperkernels.model.novelty.few_rows import FewRows, count_rows
from hyperkernels.model.novelty.fitted import Novelty
from hyperkernels.model.novelty.reconstruction import n_residuals
from hyperkernels.model.novelty.reference import Reference
from hyperkernels.model.novelty.scale import NoveltyScale, log_measures
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.progress import stage
from hyperkernels.solvers.budget import Budget
from hyperkernels.tasks.novelty.reference import fit_reference

# A feature that is always predicted well still counts as missed by this share of the mean.
_LEAST_RESIDUAL = 0.1
# A measure is 0 at the median of the training rows and 1 at this quantile.
_UPPER_SHARE = 0.95
_LEAST_SPREAD = 0.05
_TINY = 1e-9
# Many normal rows lie at the edge of the crowd, so that test alone never calls a row extreme.
_CROWD_DISCOUNT = 0.1
_CROWD_CAP = 1.5
# Two tests within about this of each other both count: failing both is worse than failing one.
_SOFTNESS = 0.2

# From this many rows on, the plain quantile of the scores is within a point of the rate asked for.
_MANY_ROWS = 100
# The scores of fewer rows than this are set by their own standardisation, and ranks tell nothing.
_LEAST_RANKED = 4
# Columns are standardised on the training rows, which therefore look more usual than new ones. In
# simulations with d features, by about 2.5 (√d − √3) / n standard deviations of the score.
_OPTIMISM, _HARMLESS_FEATURES = 2.5, 3


def fit_novelty(training: Training, budget: Budget) -> Novelty:
    with stage("Fitting"):
        reference = fit_reference(training, budget)
        measures = reference.measure(reference.known.rows, cache=False)
    scale = _fit_scale(*measures)
    scores = scale.scores(*measures)
    return Novelty(reference, scale, scores, _fit_few_rows(reference, scores))


def _fit_scale(variances: Vector, residuals: Matrix, crowding: Vector) -> NoveltyScale:
    typical = residuals.mean(axis=0)
    weights = 1 / (
        max(np.count_nonzero(typical), 1) * (typical + _TINY) + _LEAST_RESIDUAL * typical.sum()
    )
    measures = log_measures(variances, residuals @ weights, crowding, _TINY)
    centres, spreads = _anchors(measures)
    centre, spread = _anchors(((measures - centres) / spreads)[:, :2].sum(1, keepdims=True))
    return NoveltyScale(
        residual_weights=weights,
        centres=np.append(centres, centre),
        spreads=np.append(spreads, spread),
        crowd_cap=_CROWD_CAP,
        crowd_discount=_CROWD_DISCOUNT,
        least_measure=_TINY,
        softness=_SOFTNESS,
    )


def _anchors(measures: Matrix) -> tuple[Vector, Vector]:
    centres, uppers = np.quantile(measures, [0.5, _UPPER_SHARE], axis=0)
    return centres, np.maximum(uppers - centres, _LEAST_SPREAD)


def _fit_few_rows(reference: Reference, known_scores: Vector) -> FewRows | None:
    """None if the reference has many rows."""
    if (n := count_rows(reference)) >= _MANY_ROWS:
        return None
    excess = np.sqrt(n_residuals(reference.known.rows)) - np.sqrt(_HARMLESS_FEATURES)
    optimism = float(_OPTIMISM * max(excess, 0.0) / n)
    least_share = ndtr(ndtri(1 / (n + 1)) + optimism) if n >= _LEAST_RANKED else 1.0
    return FewRows(reference, float(known_scores.min()), float(least_share), optimism)
