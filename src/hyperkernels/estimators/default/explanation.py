"""What the default regressor, classifier and detector can say about a row."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from hyperkernels.data.rows import Rows
from hyperkernels.encoding.fixed_encoder import read_with
from hyperkernels.encoding.training import Training
from hyperkernels.estimators.default.base import DefaultEstimator
from hyperkernels.estimators.default.summary import summary_html
from hyperkernels.estimators.default.tabular import TableKernel
from hyperkernels.inspection.background import Background
from hyperkernels.inspection.importances import swap_importances
from hyperkernels.inspection.neighbours import Neighbours
from hyperkernels.inspection.shap import BACKGROUND_ROWS, shapley_values
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.memory import parse_size
from hyperkernels.runtime.remarks import gathering_remarks
from hyperkernels.runtime.threads import using_threads
from hyperkernels.tables.plain import numeric_cells, shown_cells
from hyperkernels.tables.table import is_partitioned
from hyperkernels.tables.typed import TypedTable

# Enough rows, of a table in random order, to measure mean distances on.
_IMPORTANCE_ROWS = 5000


@dataclass(frozen=True, eq=False)
class Explanation:
    """The reasons for m answers, laid out as in `shap.Explanation(**vars(explanation))`.

    Attributes
    ----------
    values : ndarray of shape (m, n_features) or (m, n_features, n_outputs)
        How far each column moves each answer from the base value.
    base_values : ndarray of shape (m,) or (m, n_outputs)
        The mean answer for the training rows.
    data : ndarray of shape (m, n_features)
        The cells of the rows as numbers, with NaN where one is missing. A date is in seconds since
        1970. A level or a text is its place among those of the m rows, in sorted order.
    display_data : ndarray of shape (m, n_features)
        The cells as they were given: numbers, and anything else as text.
    feature_names : list of str
        The names of the columns.
    """

    values: Matrix
    base_values: Matrix
    data: NDArray[Any]
    display_data: NDArray[Any]
    feature_names: list[str]


class ExplainedEstimator(DefaultEstimator):
    """Keeps training rows beside its kernel, for `similar_rows` and the report."""

    def _adopt(self, kernel: LearnedKernel, training: Training) -> None:
        training = training.keeping_texts(kernel.used_features)
        self.encoder_ = training.encoder
        self.kernel_ = TableKernel(self.encoder_, kernel, self._named)
        self._neighbours = Neighbours.of(training, parse_size(self.memory_limit))
        self.feature_importances_ = self._importances(training)
        self.__dict__.pop("_background", None)

    def _explained(self, rows: Rows) -> Matrix:
        """The answers that have reasons; shape (m, q)."""
        raise NotImplementedError

    def _shaped(self, by_output: Matrix) -> Matrix:
        """As the caller expects it, where the outputs are the second axis."""
        return by_output

    def _importances(self, training: Training) -> Vector:
        sample, layout = training.as_sample(), self.encoder_.layout
        return swap_importances(self._explained, sample, layout, self._distance_shares(training))

    def _distance_shares(self, training: Training) -> Vector:
        kernel: Any = self.kernel_.kernel
        return kernel.importances(training.rows[:_IMPORTANCE_ROWS], self.encoder_.layout)

    @cached_property
    def _background(self) -> Background:
        rows, weights = self._neighbours.rows, self._neighbours.weights
        weights = np.ones(len(rows)) if weights is None else weights
        return Background.of(self._explained, self.kernel_.kernel, rows, weights, BACKGROUND_ROWS)

    @property
    def _repr_html_(self) -> Callable[[], str]:
        """For a notebook. As with scikit-learn's own, `display="text"` turns it off."""
        diagram = super()._repr_html_
        return partial(summary_html, self) if hasattr(self, "_neighbours") else diagram

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        html = {"text/html": self._repr_html_()} if hasattr(self, "_repr_html_") else {}
        return {"text/plain": repr(self), **html}

    def explain(self, X: Any) -> Explanation:
        """Share each answer among the columns, by Shapley values against the training rows.

        The answer is that of `predict` for a regressor, of `predict_proba` for a classifier, and
        of `score_samples` for a detector. The values are estimates, which are the same in every
        call, whatever other rows are given. Their sum is exact.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_samples, n_features)
            Raw rows, or dicts, with the columns of `fit`.

        Returns
        -------
        explanation : Explanation
            Its `values` have shape (n_samples, n_features), and a last axis for classes or for
            several targets. Summed over the columns, and with `base_values`, they give the answer.
            `display_data` has the rows' cells, `data` the same as numbers, and `feature_names`
            the columns' names.
        """
        check_is_fitted(self)
        if is_partitioned(X):
            raise InputError("explain takes rows in memory; give it some, such as frame.head(100)")
        table, encoder = self._table(X, reset=False), self.encoder_
        with gathering_remarks(), using_threads(self.n_jobs):
            background, (_, typed) = self._background, read_with(encoder, table)
            limit = parse_size(self.memory_limit)
            values = self._answer_table(
                TypedTable(table.names, typed, table.row_numbers, checked=table.checked),
                lambda rows: shapley_values(
                    self._explained, rows, background, encoder.layout, limit
                ),
                width=len(typed) * len(background.base),
            )
        # Numbers and dates that were given as text are taken as the model read them.
        given, used = list(table.columns), set(encoder.used)
        read = [
            typed[j] if j in used and not isinstance(cells, np.ndarray) else cells
            for j, cells in enumerate(given)
        ]
        return Explanation(
            np.moveaxis(self._shaped(np.moveaxis(values, 2, 1)), -1, 1),
            self._shaped(np.tile(background.base, (len(values), 1))),
            numeric_cells(read),
            shown_cells(given),
            [str(column.name) for column in self.columns_],
        )

    def similar_rows(self, X: Any, *, count: int = 5) -> tuple[Indices, Matrix]:
        """The training rows nearest to each row of `X` under `kernel_`, nearest first.

        A row that was repeated is named once. The search is exact over the rows that the model
        keeps: all of them, or a random sample that fills a tenth of `memory_limit`.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_samples, n_features)
            Raw rows, or dicts, with the columns of `fit`. A Dask frame gives lazy arrays.
        count : int, default=5
            How many neighbours to find for each row.

        Returns
        -------
        positions : ndarray of shape (n_samples, count)
            Their positions in the table that `fit` was given, counted from 0.
        distances : ndarray of shape (n_samples, count)
            Their distances, √(k(x, x) + k(y, y) − 2 k(x, y)).
        """
        check_is_fitted(self)
        neighbours, kernel = self._neighbours, self.kernel_.kernel
        if not isinstance(count, Integral) or not 1 <= count <= len(neighbours.rows):
            raise InputError(
                f"count is a whole number from 1 to {len(neighbours.rows):,}, the distinct "
                f"training rows that the model keeps, not {count!r}"
            )

        def search(rows: Rows) -> Matrix:
            return np.hstack(neighbours.nearest(kernel, rows, count))

        found = self._answer(X, search, width=2 * count)
        return found[:, :count].astype(np.intp), found[:, count:]
