"""The default novelty detector."""

from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import OutlierMixin

from hyperkernels.estimators.default.base import DefaultEstimator, assemble_model
from hyperkernels.estimators.default.preparation import prepare_fit
from hyperkernels.model.model import NoveltyModel
from hyperkernels.runtime.arrays import Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.memory import DEFAULT_MEMORY_LIMIT
from hyperkernels.storage.registry import storable
from hyperkernels.tables.header import Selection
from hyperkernels.tasks.novelty.model import fit_novelty


@storable("HyperkernelDetector")
class HyperkernelDetector(OutlierMixin, DefaultEstimator[NoveltyModel]):
    """Finds the rows of a raw table that are unlike those it was fitted to.

    A row's score never depends on the rows that are scored with it. A row that equals a training
    row is scored with that row left out, so a table can be scored against itself.

    Parameters
    ----------
    contamination : float, default=0.05
        The share of rows like the training rows that `predict` flags, above 0 and up to 0.5.
        It sets `offset_`, and does not change the scores. With few rows, it may flag fewer.
    categorical : list of str or int, default=None
        Names or positions of columns to treat as categorical although they hold numbers.
    text : list of str or int, default=None
        Names or positions of columns to treat as text although they do not look like it.
    keep : list of str or int, default=None
        Names or positions of columns to use although they look like IDs.
    memory_limit : int or str, default="2GB"
        What a fit may use, in bytes or as text.
    n_jobs : int, default=None
        Threads; None uses all cores. Results do not depend on it.
    random_state : int, RandomState or None, default=0
        Picks the rows that others are compared with, in tables of over 1,000 rows.
    verbose : bool, default=False
        Show progress on standard error.

    Attributes
    ----------
    offset_ : float
        Rows that score below it are novel.
    kernel_ : callable
        The kernel, whose weights are fixed: `kernel_(rows, other_rows)` is its Gram matrix on raw
        rows, and `kernel_.diag(rows)` is the diagonal.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the distance that the kernel puts between rows; they sum to 1.
        With no target to go by, columns weigh about the same.
    columns_ : tuple
        Each column's `name`, its `kind`, and why it was `left_out`, if it was.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `X` was a data frame whose names are all text.

    Examples
    --------
    >>> import numpy as np
    >>> from hyperkernels import HyperkernelDetector
    >>> X = np.random.default_rng(0).normal(size=(60, 2))
    >>> model = HyperkernelDetector().fit(X)
    >>> model.predict([[0.1, 0.1], [0.1, 8.0]])
    array([ 1, -1])
    >>> (shares,) = model.unusual_columns([[0.1, 8.0]])
    >>> max(shares, key=shares.get)
    1
    """

    def __init__(
        self,
        *,
        contamination: float = 0.05,
        categorical: Selection = None,
        text: Selection = None,
        keep: Selection = None,
        memory_limit: int | str = DEFAULT_MEMORY_LIMIT,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.contamination = contamination
        self.categorical = categorical
        self.text = text
        self.keep = keep
        self.memory_limit = memory_limit
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn what is normal from a table, of whose rows a few may be anomalies.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_samples, n_features)
            Numbers, categorical columns, dates and missing values, as they come. A Dask data
            frame is read by partitions.
        y : None, default=None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight is a count: a weight of 2 gives the result of a repeated row.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        share = self.contamination
        if not isinstance(share, Real) or not 0 < share <= 0.5:
            raise InputError(
                f"contamination is a share above 0 and up to 0.5, such as 0.05, not {share!r}"
            )
        with self._fitting() as budget:
            prepared = prepare_fit(self, X, None, sample_weight)
            novelty = fit_novelty(prepared.training, budget)
            self.model_ = assemble_model(
                NoveltyModel,
                prepared,
                budget,
                task=novelty,
                contamination=float(share),
                threshold=novelty.threshold(share),
            )
        return self

    @property
    def offset_(self) -> float:
        """Rows that score below it are novel."""
        return self._fitted_model().threshold

    @offset_.setter
    def offset_(self, threshold: float) -> None:
        self.model_ = replace(self.model_, threshold=threshold)

    def score_samples(self, X: Any) -> Vector:
        """Score how normal each row is.

        Parameters
        ----------
        X : data frame, dicts, array-like or sparse matrix of shape (n_samples, n_features)
            Raw rows, or dicts, with the columns of `fit`. A Dask frame gives lazy arrays.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
            About 0 for a typical row, and lower for a more unusual one.
        """
        return self._answer(X, self._fitted_model().task.scores)

    def decision_function(self, X: Any) -> Vector:
        """Score each row against the threshold.

        Parameters
        ----------
        X : data frame, dicts, array-like or sparse matrix of shape (n_samples, n_features)
            Raw rows, or dicts, with the columns of `fit`. A Dask frame gives lazy arrays.

        Returns
        -------
        margins : ndarray of shape (n_samples,)
            `score_samples(X) - offset_`, which is negative for a novel row.
        """
        return self._answer(X, self._fitted_model().margins)

    def predict(self, X: Any) -> NDArray[Any]:
        """Tell novel rows from normal ones.

        Parameters
        ----------
        X : data frame, dicts, array-like or sparse matrix of shape (n_samples, n_features)
            Raw rows, or dicts, with the columns of `fit`. A Dask frame gives lazy arrays.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            −1 for a novel row and 1 for a normal one.
        """
        return self._answer(X, lambda rows: np.where(self.model_.margins(rows) < 0, -1, 1))

    def unusual_columns(self, X: Any) -> NDArray[Any]:
        """Name the columns that do most to make each row unusual.

        A normal row has such columns too, so ask about the rows that were flagged.

        Parameters
        ----------
        X : data frame, dicts, array-like or sparse matrix of shape (n_samples, n_features)
            Raw rows, or dicts, with the columns of `fit`. A Dask frame gives lazy arrays.

        Returns
        -------
        shares : ndarray of dict, of shape (n_samples,)
            Each maps up to five names to their shares of the row's departure, largest first.
        """
        return self._answer(X, self._fitted_model().unusual_columns)
