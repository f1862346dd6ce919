"""The estimators that `compact` returns. They predict as their teachers do, and hold no rows."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, NoReturn, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import log_softmax, ndtri
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from hyperkernels.encoding.columns.encoder import Column
from hyperkernels.estimators.default.inputs import answer_rows
from hyperkernels.estimators.default.levels import (
    checked_times,
    levels_of_coverage,
    levels_of_quantiles,
)
from hyperkernels.estimators.default.scoring import score_means
from hyperkernels.estimators.default.tabular import TabularEstimator
from hyperkernels.export.onnx_file import write_onnx
from hyperkernels.model.compact.model import CompactClassification, CompactModel, CompactRegression
from hyperkernels.model.reader import RowFunction
from hyperkernels.model.regression.survival import SURVIVAL_LEVELS
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.memory import DEFAULT_MEMORY_LIMIT
from hyperkernels.storage.registry import storable

SomeModel = TypeVar("SomeModel", bound=CompactModel)


def _needs_rows(what: str) -> InputError:
    return InputError(
        f"a compact model holds no training rows, which {what} needs; use the full model"
    )


def _refusing(name: str) -> Callable[..., NoReturn]:
    def refuse(self: object, *arguments: Any, **options: Any) -> NoReturn:
        """Only the full model has this, as it needs the training rows."""
        raise _needs_rows(name)

    refuse.__name__ = name
    return refuse


class CompactEstimator(TabularEstimator, Generic[SomeModel]):
    """scikit-learn's interface to the `CompactModel` in `model_`."""

    model_: SomeModel

    def __init__(
        self, *, memory_limit: int | str = DEFAULT_MEMORY_LIMIT, n_jobs: int | None = None
    ) -> None:
        self.memory_limit = memory_limit
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> NoReturn:
        """A compact model is made by `compact`, and cannot be fitted."""
        raise InputError("a compact model cannot be fitted; fit the full model, and compact that")

    compact = _refusing("compact")
    explain = _refusing("explain")
    similar_rows = _refusing("similar_rows")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to `path`, atomically. `hyperkernels.load` reads it back.

        Parameters
        ----------
        path : str or path-like
            The model file. One that exists is replaced. For an ONNX file, use `to_onnx`.
        """
        if Path(path).suffix.lower() == ".onnx":
            raise InputError("save writes a model file, and no ONNX graph; use to_onnx for that")
        super().save(path)

    @property
    def agreement_(self) -> dict[str, float]:
        """How close its answers came to the full model's, on rows that it was not taught with."""
        return dict(self._fitted_model().agreement)

    @property
    def columns_(self) -> tuple[Column, ...]:
        """Each input column's `name`, its `kind`, and why it was `left_out`, if it was."""
        return self._fitted_model().columns

    @property
    def feature_importances_(self) -> Vector:
        """Those of the full model."""
        return self._fitted_model().importances

    def _fitted_model(self) -> SomeModel:
        if not hasattr(self, "model_"):  # scikit-learn's check is slow beside one row's answer
            check_is_fitted(self)
        return self.model_

    def _answer(self, X: Any, function: RowFunction, *, width: int = 1) -> Any:
        model = self._fitted_model()
        return answer_rows(self, model.reader, X, function, max(width, model.student.n_outputs))


@storable("CompactRegressor")
class CompactRegressor(RegressorMixin, CompactEstimator[CompactRegression]):
    """A copy of a `HyperkernelRegressor` that holds no training rows. Its `compact` makes one.

    Parameters
    ----------
    memory_limit : int or str, default="2GB"
        What a sparse `X` may take once it is made dense.
    n_jobs : int, default=None
        Threads; None uses all cores. Results do not depend on it.

    Attributes
    ----------
    agreement_ : dict
        "rows" is the number of held-out rows. "rms_difference" is the root mean square difference
        from the full model's means on them, in standard deviations of the target; of several
        targets, the largest. If the full model has groups, it is asked as for new ones, and
        "rms_difference_in_groups" compares with its answers for the rows' own groups.
    bounds_, columns_, feature_importances_, n_features_in_, feature_names_in_
        As in the full model.
    """

    predict_leave_one_out = _refusing("predict_leave_one_out")
    sample_y = _refusing("sample_y")
    suggest = _refusing("suggest")

    @property
    def bounds_(self) -> Matrix:
        """Each target's lower and upper bound; an open side is infinite."""
        bounds = np.array([(head.low, head.high) for head in self._fitted_model().heads])
        return bounds[0] if self.model_.flat_target else bounds

    def predict(
        self, X: Any, return_std: bool = False, return_cov: bool = False, *, noise: bool = True
    ) -> Any:
        """Predict the mean of the target.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_samples, n_features)
            Raw rows, or dicts, with the columns of the fit. A Dask frame gives lazy arrays.
        return_std : bool, default=False
            Whether to return the deviations too.
        return_cov : bool, default=False
            Only the full model takes True.
        noise : bool, default=True
            Only the full model takes False.

        Returns
        -------
        mean : ndarray of shape (n_samples,) or (n_samples, n_targets)
            The mean of the target.
        std : ndarray of the same shape
            Only with `return_std`: the standard deviation of a new observation from the mean.
        """
        if return_cov or (return_std and not noise):
            raise _needs_rows("return_cov" if return_cov else "noise=False")
        model = self._fitted_model()
        if not return_std:
            return model.shaped(self._answer(X, model.outputs))
        both = model.shaped(self._answer(X, model.moments, width=model.moments_width))
        return both[..., 0].copy(), both[..., 1].copy()

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Matrix:
        """Predict bounds that hold a share of new observations.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_samples, n_features)
            Raw rows, or dicts, with the columns of the fit. A Dask frame gives lazy arrays.
        coverage : float, default=0.9
            That share, between 0 and 1.

        Returns
        -------
        bounds : ndarray of shape (n_samples, 2) or (n_samples, n_targets, 2)
            The quantiles of (1 − coverage) / 2 and (1 + coverage) / 2.
        """
        return self.predict_quantiles(X, levels_of_coverage(coverage))

    def predict_quantiles(self, X: Any, quantiles: ArrayLike) -> Matrix:
        """Predict the values that given shares of new observations stay below.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_samples, n_features)
            Raw rows, or dicts, with the columns of the fit. A Dask frame gives lazy arrays.
        quantiles : float or array-like of shape (n_quantiles,)
            Those shares, each between 0 and 1, in any order.

        Returns
        -------
        values : ndarray of shape (n_samples, n_quantiles) or (n_samples, n_targets, n_quantiles)
            A higher share never has a lower value. For one float, the last axis is left out.
        """
        model, scores = self._fitted_model(), ndtri(levels_of_quantiles(quantiles))
        width = model.n_outputs * len(scores)
        found = self._answer(X, lambda rows: model.distribution(rows, scores)[..., 1:], width=width)
        return model.shaped(found if np.ndim(quantiles) else found[..., 0])

    def predict_survival(self, X: Any, times: ArrayLike) -> Matrix:
        """Predict the probability that the target exceeds each of some values.

        For a time to an event, that is the survival curve. It is the inverse of the quantiles.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_samples, n_features)
            Raw rows, or dicts, with the columns of `fit`. A Dask frame gives lazy arrays.
        times : float or array-like of shape (n_times,)
            Those values, in the target's units and in any order.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_times) or (n_samples, n_targets, n_times)
            A later time never has a higher one. For one float, the last axis is left out.
        """
        model = self._fitted_model()
        each = np.tile(checked_times(times), (model.n_outputs, 1))
        width = model.n_outputs * max(each.shape[1], len(SURVIVAL_LEVELS))
        found = self._answer(X, lambda rows: model.survival_at(rows, each), width=width)
        return model.shaped(found if np.ndim(times) else found[..., 0])

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R², or Harrell's concordance if the model's targets or these are censored.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_samples, n_features)
            Raw rows, or dicts, with the columns of `fit`.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Their targets, in any form that `fit` takes.
        sample_weight : array-like of shape (n_samples,), default=None
            Their weights.

        Returns
        -------
        score : float
            Higher is better. Of several targets, the mean over them, each on the rows that have it.
        """
        return score_means(
            np.asarray(self.predict(X)), y, sample_weight, censored=self.model_.is_censored
        )

    def to_onnx(self, path: str | os.PathLike[str], *, quantiles: ArrayLike | None = None) -> None:
        """Write an ONNX graph, with an input of shape (rows, 1) for each column.

        Its last output, "prediction", has shape (rows, n_targets).

        Parameters
        ----------
        path : str or path-like
            The file. One that exists is replaced.
        quantiles : float or array-like of shape (n_quantiles,), default=None
            Shares between 0 and 1. They add a first output, "quantiles", of shape
            (rows, n_quantiles), or (rows, n_targets, n_quantiles) for several targets.
        """
        levels = np.empty(0) if quantiles is None else levels_of_quantiles(quantiles)
        write_onnx(self._fitted_model(), path, levels)


@storable("CompactClassifier")
class CompactClassifier(ClassifierMixin, CompactEstimator[CompactClassification]):
    """A copy of a `HyperkernelClassifier` that holds no training rows. Its `compact` makes one.

    Parameters
    ----------
    memory_limit : int or str, default="2GB"
        What a sparse `X` may take once it is made dense.
    n_jobs : int, default=None
        Threads; None uses all cores. Results do not depend on it.

    Attributes
    ----------
    agreement_ : dict
        "rows" is the number of held-out rows. "same_class" is the share of them that get the full
        model's class, and "probability_difference" the mean of each row's largest difference in a
        probability. If the full model has groups, it is asked as for new ones, and the same names
        with "_in_groups" compare with its answers for the rows' own groups.
    classes_, columns_, feature_importances_, n_features_in_, feature_names_in_
        As in the full model.
    """

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, sorted, in their own type."""
        return self._fitted_model().classes

    def predict_proba(self, X: Any) -> Matrix:
        """Predict calibrated probabilities.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_samples, n_features)
            Raw rows, or dicts, with the columns of the fit. A Dask frame gives lazy arrays.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return self._answer(X, self._fitted_model().outputs)

    def predict_log_proba(self, X: Any) -> Matrix:
        """The logarithms of `predict_proba`, exact also where that rounds to 0.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_samples, n_features)
            Raw rows, or dicts, with the columns of the fit. A Dask frame gives lazy arrays.

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return self._answer(X, lambda rows: log_softmax(self.model_.logits(rows), axis=1))

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict the class with the highest probability.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_samples, n_features)
            Raw rows, or dicts, with the columns of the fit. A Dask frame gives lazy arrays.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            Members of `classes_`.
        """
        return self._answer(X, self._fitted_model().labels)

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write an ONNX graph, with an input of shape (rows, 1) for each column.

        Its outputs are "label", of shape (rows,), and "probabilities", of shape (rows, n_classes).

        Parameters
        ----------
        path : str or path-like
            The file. One that exists is replaced.
        """
        write_onnx(self._fitted_model(), path, np.empty(0))


def compact_estimator(
    model: CompactModel, teacher: TabularEstimator
) -> CompactRegressor | CompactClassifier:
    """The estimator around the `model` that copies `teacher`, with the same rules for columns."""
    kind = CompactRegressor if isinstance(model, CompactRegression) else CompactClassifier
    estimator: Any = kind(memory_limit=teacher.memory_limit, n_jobs=teacher.n_jobs)
    estimator.model_, estimator.n_features_in_ = model, teacher.n_features_in_
    if hasattr(teacher, "feature_names_in_"):
        estimator.feature_names_in_ = teacher.feature_names_in_
    return estimator
