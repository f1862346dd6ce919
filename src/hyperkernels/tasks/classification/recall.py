"""Learning how much a row's earlier labels say beyond what the other rows say of it.

Held-out answers leave out all repeats of a row, so no machine gains by recalling them. But where
some repeats disagree, they are separate observations, and new rows will repeat old ones too.
"""

import numpy as np
from scipy.special import softmax

from hyperkernels.encoding.training import Training
from hyperkernels.model.recall import Recall, row_keys
from hyperkernels.tasks.validated import Validated, repeated_rows

# Below the least, one label would all but decide a row.
_CONCENTRATIONS = 0.5 * 2.0 ** np.arange(8)
_LEAST_NATS = 3.0


def fit_recall(training: Training, fit: Validated) -> Recall | None:
    """By the log loss of each repeat given the others; None if they add too little to `fit`."""
    sample = training.as_sample()
    recurs = training.contested.any() and repeated_rows(training.weights).any()
    if not recurs or not training.is_whole or sample.rows.texts:
        return None
    keys, places = np.unique(row_keys(sample.rows), return_inverse=True)
    counts = np.zeros((len(keys), training.n_outputs))
    np.add.at(counts, (places, sample.labels), training.weights)
    labels = fit.validation.labels
    own = counts[np.searchsorted(keys, row_keys(fit.validation.rows))]
    alike, total = own[np.arange(len(own)), labels], own.sum(axis=1)
    chances = softmax(fit.scores, axis=1)[np.arange(len(own)), labels]
    each = _CONCENTRATIONS[:, None]
    gains = np.log((each + (alike - 1) / np.maximum(chances, 1e-12)) / (each + total - 1)) @ alike
    if gains.max() < _LEAST_NATS:
        return None
    return Recall(keys, counts, float(_CONCENTRATIONS[gains.argmax()]))
