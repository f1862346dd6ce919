"""The numbers behind the plots and the page, read from a fitted default estimator."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh
from scipy.stats import rankdata
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.validation import check_is_fitted

from hyperkernels.data.columns.encoder import Column
from hyperkernels.data.rows import Rows
from hyperkernels.data.targets import numeric_targets
from hyperkernels.default.held_out import HeldOut
from hyperkernels.estimators.default.explanation import ExplainedEstimator
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.tables.table import as_array

_BINS = 10


def task_of(model: Any) -> Literal["classification", "regression", "novelty detection"]:
    """Refuses anything but a fitted default estimator."""
    if not isinstance(model, ExplainedEstimator):
        raise InputError(
            f"a {type(model).__name__} cannot be explained; give a fitted HyperkernelClassifier, "
            "HyperkernelRegressor or HyperkernelDetector"
        )
    check_is_fitted(model)
    if is_classifier(model):
        return "classification"
    return "regression" if is_regressor(model) else "novelty detection"


def ranked_columns(model: Any) -> list[tuple[Column, float]]:
    """Every input column with its importance: the most important first, those left out last."""
    pairs = zip(model.columns_, model.feature_importances_.tolist(), strict=True)
    return sorted(pairs, key=lambda pair: (pair[0].left_out is not None, -pair[1]))


def status(column: Column, if_used: str) -> str:
    return f"left out: {column.left_out}" if column.left_out else if_used


def target_names(model: Any) -> list[str]:
    names = model._target_names
    numbered = "target" if len(names) == 1 else "target {}"
    return [name if isinstance(name, str) else numbered.format(name) for name in names]


@dataclass(frozen=True, eq=False)
class Shown:
    """Random training rows, and for each its place in `classes_`, first target or score."""

    rows: Rows
    values: NDArray[Any]

    @classmethod
    def of(cls, model: Any, count: int) -> "Shown":
        task, neighbours = task_of(model), model._neighbours
        rows = neighbours.rows[:count]
        if task == "novelty detection":
            return cls(rows, model._model.scores(rows))
        return cls(rows, neighbours.targets[:count].reshape(len(rows), -1)[:, 0])


def centred_gram(model: Any, rows: Rows) -> Matrix:
    """Inner products of the rows in the kernel's feature space, about their mean."""
    gram = model.kernel_.kernel(rows)
    means = gram.mean(axis=0)
    return gram - means - means[:, None] + means.mean()


def components(gram: Matrix) -> tuple[Matrix, Vector]:
    """Two principal components of a centred Gram matrix, (n, 2), and their shares of variance."""
    n = len(gram)
    padded = np.pad(gram, (0, 1))  # so that even a single row has two
    variances, axes = eigh(padded, subset_by_index=[n - 1, n])
    variances = np.maximum(variances[::-1], 0)
    return axes[:n, ::-1] * np.sqrt(variances), variances / max(np.trace(gram), 1e-300)


def pair_distances(model: Any, rows: Rows) -> Vector:
    """The learned distance D of each pair of rows that it tells apart."""
    distances = model.kernel_.kernel.metric.against(rows)(rows)[np.triu_indices(len(rows), 1)]
    return distances[distances > 1e-12]


def held_out(model: Any, X: Any, y: Any) -> HeldOut:
    """The model's answers for new rows, beside their true targets."""
    classifies, given = task_of(model) == "classification", as_array(y)
    predicted = model.predict_proba(X) if classifies else model.predict(X)
    if given.shape[:1] != (n := len(predicted),):
        raise InputError(f"X has {n} rows and y has shape {given.shape}; give a target for each")
    if not classifies:
        return HeldOut(numeric_targets(given), predicted.reshape(n, -1), np.ones(n))
    matches = given.reshape(n, 1) == model.classes_
    if not matches.any():
        raise InputError(f"y holds none of the model's classes, {model.classes_.tolist()}")
    return HeldOut(np.where(matches.any(1), matches.argmax(1), -1), predicted, np.ones(n))


def claims(answers: HeldOut) -> tuple[Vector, Vector]:
    """A probability for each row, and whether it came true.

    It is that of the second class if there are two, and otherwise that of the likeliest.
    """
    probabilities = answers.predicted
    n, n_classes = probabilities.shape
    claimed = np.ones(n, np.intp) if n_classes == 2 else probabilities.argmax(axis=1)
    return probabilities[np.arange(n), claimed], (answers.truth == claimed).astype(np.float64)


def binned(predicted: Vector, observed: Vector, weights: Vector) -> tuple[Vector, Vector]:
    """The means of both in up to ten groups of rows, by rising prediction.

    Groups are cut midway between equal counts and equal widths, so that rare predictions show.
    """
    n_bins = min(_BINS, max(len(predicted) // 20, 1))
    by_count = rankdata(predicted, "min") / (len(predicted) + 1)
    by_width = (predicted - predicted.min()) / (np.ptp(predicted) or 1.0)
    _, bins = np.unique(np.floor(n_bins * (by_count + by_width) / 2), return_inverse=True)
    totals, said, seen = (np.bincount(bins, weights * each) for each in (1, predicted, observed))
    return said / totals, seen / totals
