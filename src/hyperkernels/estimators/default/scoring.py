"""The score of a regressor, full or compact."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import r2_score

from hyperkernels.data.weights import check_weights
from hyperkernels.encoding.targets import censored_sides, numeric_targets
from hyperkernels.evaluation.survival import concordance
from hyperkernels.runtime.arrays import Matrix
from hyperkernels.runtime.errors import InputError
from hyperkernels.tables.table import as_array, in_memory


def score_means(
    means: Matrix, y: ArrayLike, sample_weight: ArrayLike | None, *, censored: bool
) -> float:
    """R², or Harrell's concordance if the model's targets were `censored`, or these are."""
    given = as_array(in_memory(y))
    weights = check_weights(sample_weight, len(means))
    truth = numeric_targets(given, weights if len(given) == len(means) else None)
    if (sides := censored_sides(given, truth)) is None and (censored or given.dtype.names):
        sides = np.zeros(truth.shape, np.int8)
    if truth.size != means.size:
        raise InputError(f"y has shape {given.shape}, and the predictions {means.shape}")
    means, weights = (
        means.reshape(truth.shape),
        np.ones(len(means)) if weights is None else weights,
    )

    def of_target(j: int) -> float:
        at = ~np.isnan(truth[:, j])
        if sides is None:
            return r2_score(truth[at, j], means[at, j], sample_weight=weights[at])
        return concordance(truth[at, j], sides[at, j], means[at, j], weights[at])

    return float(
        np.mean([of_target(j) for j in np.flatnonzero(~np.isnan(truth).all(axis=0)).tolist()])
    )
