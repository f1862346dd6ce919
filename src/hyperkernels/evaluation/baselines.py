"""What else one might have fitted: boosted trees and a linear model, at their default settings.

Both get the columns that the model was offered, but for the group, and learn only from the
training rows.
"""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import threadpool_limits

from hyperkernels.data.rows import Rows
from hyperkernels.encoding.columns.encoder import Column
from hyperkernels.encoding.columns.fitting import ColumnOptions, fit_encoder
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.tables.parsing import infer_columns
from hyperkernels.tables.table import Table
from hyperkernels.tables.typed import Typed

_MOST_LEVELS = 255  # that scikit-learn's trees take as categories
_TEXT_COMPONENTS = 30  # as in skrub
_INNER_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Problem:
    """The n training `rows`, followed by those to test.

    truth, shape (n, q): the targets, or an indicator of each class, all of which occur.
    raw: for the same rows, each column of numbers or dates as it came, with NaN where missing.
    counts: whether the one target is a rate, whose `weights` include the exposures.
    """

    rows: Rows
    raw: list[Matrix]
    plain: Indices  # the features of `rows.numbers` that only restate one of `raw`
    truth: Matrix
    classifies: bool
    weights: Vector | None = None
    counts: bool = False

    @classmethod
    def of(
        cls, columns: Sequence[Column], known: Table, new: Table, truth: Matrix, classifies: bool
    ) -> Self | None:
        """From typed tables that a model read as `columns`; None if there is nothing to learn."""
        offered = [j for j, c in enumerate(columns) if c.is_feature and c.kind != "group"]
        if not offered or not np.ptp(truth, axis=0).any():
            return None
        kinds, tables = (
            [columns[j].kind for j in offered],
            [t.select(offered) for t in (known, new)],
        )
        typed = [infer_columns(table) for table in tables]
        options = ColumnOptions(
            keep=range(len(kinds)),
            categorical=[j for j, kind in enumerate(kinds) if kind == "category"],
            text=[j for j, kind in enumerate(kinds) if kind == "text"],
        )
        # The model's own encoder has dropped the texts that it had no use for.
        encoder = fit_encoder(tables[0].names, typed[0], None, options)
        numeric = [j for j in encoder.used if kinds[j] in ("number", "date", "vector")]
        raw = [np.concatenate([_raw(each[j]) for each in typed]) for j in numeric]
        plain = np.flatnonzero([kinds[j] in ("number", "vector") for j in encoder.layout.numbers])
        rows = Rows.concatenate([encoder.encode(table) for table in tables])
        return cls(rows, raw, plain, truth, classifies)

    def texts(self) -> list[sparse.csr_matrix]:
        """The n-grams of each text, without those that no training row has."""
        whole = (sparse.csr_matrix(text.matrix()) for text in self.rows.texts)
        return [x[:, np.union1d(x[: len(self.truth)].indices, [0])] for x in whole]


def _raw(column: Typed) -> Matrix:
    return column.values if column.kind == "vector" else column.leading


def linear(problem: Problem) -> Matrix:
    """Logistic, ridge or Poisson regression on standardised numbers, one-hot levels and n-grams."""
    rows, truth, n = problem.rows, problem.truth, len(problem.truth)
    numbers = sparse.csr_matrix(np.column_stack([np.ones(len(rows)), rows.numbers]))
    x = sparse.hstack([numbers, *map(_one_hot, rows.codes.T), *problem.texts()], format="csr")
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        if problem.classifies:
            model = LogisticRegression(max_iter=500).fit(x[:n], truth.argmax(1), problem.weights)
            return model.predict_proba(x[n:])
        if problem.counts:  # its penalty is for each row, and is made as weak as the others'
            model = PoissonRegressor(alpha=1 / n, max_iter=500).fit(
                x[:n], truth[:, 0], problem.weights
            )
        else:
            model = Ridge().fit(x[:n], truth, problem.weights)
    return model.predict(x[n:]).reshape(len(rows) - n, -1)


def boosting(problem: Problem) -> Matrix:
    """Histogram gradient boosting, which takes missing values and categories as they are."""
    rows, truth, n = problem.rows, problem.truth, len(problem.truth)
    few = rows.codes.max(axis=0) < _MOST_LEVELS
    levels = np.where(rows.codes[:, few] < 0, np.nan, rows.codes[:, few])
    x = np.column_stack(
        [
            levels,
            *problem.raw,
            np.delete(rows.numbers, problem.plain, axis=1),  # such as the cycles of a date
            *_condensed(problem, rows.codes[:, ~few]),
        ]
    )
    options = {"categorical_features": np.arange(x.shape[1]) < few.sum(), "random_state": 0}
    # Its threads spin while they wait, which is many times slower on a busy machine.
    with threadpool_limits(1, "openmp"):
        if not problem.classifies:
            loss = "poisson" if problem.counts else "squared_error"
            trees = HistGradientBoostingRegressor(loss, **options)
            fits = (trees.fit(x[:n], each, problem.weights) for each in truth.T)
            return np.column_stack([each.predict(x[n:]) for each in fits])
        # To stop early on a long table it sets rows of each class aside, which takes two.
        stops = "auto" if truth.sum(axis=0).min() > 1 else False
        trees = HistGradientBoostingClassifier(early_stopping=stops, **options)
        return trees.fit(x[:n], truth.argmax(axis=1), problem.weights).predict_proba(x[n:])


def _condensed(problem: Problem, many_levels: NDArray[np.int32]) -> Iterator[Matrix]:
    """Texts and long lists of levels as the few numbers that trees can use.

    Each gives its out-of-fold ridge predictions, which of levels are a target encoding. A text
    also gives its leading components.
    """
    texts, n = problem.texts(), len(problem.truth)
    truth, folds = problem.truth, KFold(min(_INNER_FOLDS, n), shuffle=True, random_state=0)
    for x in [*texts, *map(_one_hot, many_levels.T)]:
        known = cross_val_predict(Ridge(), x[:n], truth, cv=folds)
        yield np.concatenate([known, Ridge().fit(x[:n], truth).predict(x[n:])])
    for x in texts:
        yield x @ randomized_svd(x[:n], _TEXT_COMPONENTS, random_state=0)[2].T


def _one_hot(codes: Indices) -> sparse.csr_matrix:
    """The first column takes the unseen levels."""
    return sparse.csr_matrix((np.ones(len(codes)), (np.arange(len(codes)), codes + 1)))
