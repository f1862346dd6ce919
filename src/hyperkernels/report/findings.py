"""The numbers behind the plots and the page, read from a model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh
from scipy.stats import rankdata
from sklearn.utils.validation import check_is_fitted

from hyperkernels.data.rows import Rows
from hyperkernels.estimators.default.base import DefaultEstimator
from hyperkernels.estimators.default.inputs import new_table
from hyperkernels.evaluation.answers import Answers
from hyperkernels.kernels.metric import Metric
from hyperkernels.model.model import Model, NoveltyModel, SupervisedModel
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.tables.table import Table, is_partitioned

_BINS = 10


def model_of(estimator: object) -> SupervisedModel | NoveltyModel:
    """Refuses anything but a fitted default estimator."""
    if not isinstance(estimator, DefaultEstimator):
        raise InputError(
            f"a {type(estimator).__name__} cannot be explained; give a fitted "
            "HyperkernelClassifier, HyperkernelRegressor or HyperkernelDetector"
        )
    check_is_fitted(estimator)
    return estimator.model_


def table_of(estimator: DefaultEstimator, X: Any) -> Table:
    """The caller's test rows, in memory."""
    return new_table(estimator, estimator.model_.reader, X.compute() if is_partitioned(X) else X)


@dataclass(frozen=True, eq=False)
class Shown:
    """Random training rows, and for each its place in `classes_`, first target or score."""

    rows: Rows
    values: NDArray[Any]

    @classmethod
    def of(cls, model: Model, count: int) -> "Shown":
        rows = model.neighbours.rows[:count]
        if isinstance(model, NoveltyModel):
            return cls(rows, model.task.scores(rows))
        return cls(rows, model.neighbours.targets[:count])


def centred_gram(model: Model, rows: Rows) -> Matrix:
    """Inner products of the rows in the kernel's feature space, about their mean."""
    gram = model.kernel(rows)
    means = gram.mean(axis=0)
    return gram - means - means[:, None] + means.mean()


def components(gram: Matrix) -> tuple[Matrix, Vector]:
    """Two principal components of a centred Gram matrix, (n, 2), and their shares of variance."""
    n = len(gram)
    padded = np.pad(gram, (0, 1))  # so that even a single row has two
    variances, axes = eigh(padded, subset_by_index=[n - 1, n])
    variances = np.maximum(variances[::-1], 0)
    return axes[:n, ::-1] * np.sqrt(variances), variances / max(np.trace(gram), 1e-300)


def pair_distances(metric: Metric, rows: Rows) -> Vector:
    """The learned distance D of each pair of rows that it tells apart."""
    distances = metric.against(rows)(rows)[np.triu_indices(len(rows), 1)]
    return distances[distances > 1e-12]


def claims(answers: Answers, positive: int | None) -> tuple[Vector, Vector]:
    """Each row's probability of the class at `positive`, or its likeliest, and if it came true."""
    probabilities, n = answers.predicted, len(answers)
    claimed = probabilities.argmax(axis=1) if positive is None else np.full(n, positive)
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
