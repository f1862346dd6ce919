"""What the default regressor, classifier and detector can say about a row."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from hyperkernels.data.rows import Rows
from hyperkernels.data.training import Training
from hyperkernels.estimators.default.base import DefaultEstimator
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.predictors.neighbours import Neighbours
from hyperkernels.runtime.arrays import Indices, Matrix
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.memory import parse_size


class ExplainedEstimator(DefaultEstimator):
    """Keeps training rows beside its kernel, for `similar_rows` and the report."""

    def _adopt(self, kernel: LearnedKernel, training: Training) -> None:
        training = training.keeping_texts(kernel.uses_texts(training.rows))
        self.encoder_ = training.encoder
        super()._adopt(kernel, training)
        self._neighbours = Neighbours.of(training, parse_size(self.memory_limit))

    def similar_rows(self, X: Any, *, count: int = 5) -> tuple[Indices, Matrix]:
        """The training rows nearest to each row of `X` under `kernel_`, nearest first.

        A row that was repeated is named once. The search is exact over the rows that the model
        keeps: all of them, or a random sample that fills a tenth of `memory_limit`.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_samples, n_features)
            Raw rows with the columns of `fit`. A Dask data frame gives lazy Dask arrays.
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

        found = self._answer(X, search)
        return found[:, :count].astype(np.intp), found[:, count:]
