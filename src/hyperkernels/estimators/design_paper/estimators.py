"""Regression and classification with a kernel whose shape comes from prior knowledge."""

import copy
import os
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted

from hyperkernels.data.labels import coded_labels
from hyperkernels.data.rows import Rows
from hyperkernels.data.tails import far_out
from hyperkernels.estimators.nested import NestedOptions
from hyperkernels.estimators.numeric import validate_numbers
from hyperkernels.estimators.persistence import SaveMixin
from hyperkernels.kernels.base import Kernel
from hyperkernels.papers.design.karhunen_loeve import design_kernel
from hyperkernels.papers.design.kernels import PrincipalComponentKernel
from hyperkernels.papers.design.priors import Prior
from hyperkernels.papers.design.width_search import check_size, fit_designed
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.options import check_positive
from hyperkernels.runtime.remarks import warn
from hyperkernels.runtime.threads import using_threads
from hyperkernels.storage.registry import storable

# Each class is a column of targets; this many already cost more than the eigendecomposition.
MAX_CLASSES = 100


class _DesignedKernelModel(SaveMixin, NestedOptions):
    def __init__(
        self,
        prior: Prior | Kernel | None = None,
        *,
        width: float | None = None,
        ridge: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.prior = prior
        self.width = width
        self.ridge = ridge
        self.n_jobs = n_jobs

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to `path`, atomically. `hyperkernels.load` reads it back.

        A prior is stored as the kernel designed from it, without its code or its recordings.

        Parameters
        ----------
        path : str or path-like
            The model file. One that exists is replaced.
        """
        check_is_fitted(self)
        model = copy.copy(self)
        if isinstance(self.prior, Prior):
            model.prior = self.kernel_
        SaveMixin.save(model, path)

    def _training_data(self, X: ArrayLike, y: ArrayLike) -> tuple[Matrix, NDArray]:
        if self.ridge is not None:
            check_positive("ridge", self.ridge)
        x, target = validate_numbers(self, X, y, ensure_min_samples=2)
        check_size(len(x))
        return np.array(x, order="C"), target

    def _shape(self) -> Kernel:
        if self.prior is None:
            return PrincipalComponentKernel()
        return self.prior if isinstance(self.prior, Kernel) else design_kernel(self.prior)

    def _fit(self, x: Matrix, targets: Matrix) -> None:
        with using_threads(self.n_jobs):
            kernel, solution = fit_designed(
                self._shape(), x, targets, width=self.width, ridge=self.ridge
            )
        self.kernel_ = kernel
        self.centres_ = x
        self.dual_coef_ = solution.coefficients
        self.intercept_ = solution.intercept
        self.ridge_ = solution.ridge
        self.loo_error_ = solution.loo_error

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "kernel_")

    def _outputs(self, X: ArrayLike) -> Matrix:
        check_is_fitted(self)
        x = validate_numbers(self, X, reset=False)
        with using_threads(self.n_jobs):
            sums = self.kernel_.expand(Rows.of(x), Rows.of(self.centres_), self.dual_coef_)
        return sums + self.intercept_


@storable("DesignedKernelRegressor")
class DesignedKernelRegressor(RegressorMixin, _DesignedKernelModel):
    """f(x) = b + Σ α_i k(x, x_i), which minimises the squared error plus ridge × ‖α‖².

    It takes up to 4,000 rows of numbers, whose columns should be on comparable scales.

    Parameters
    ----------
    prior : prior, Kernel or None, default=None
        What gives the kernel its shape: a prior of `hyperkernels.design`, such as `Ramps()`, or a
        kernel. None means `PrincipalComponentKernel`. Of a radial kernel only the shape is used;
        any other kernel is used as it is.
    width : float, default=None
        The kernel's width. None chooses it by leave-one-out error.
    ridge : float, default=None
        The weight of ‖α‖². None chooses it by leave-one-out error.
    n_jobs : int, default=None
        Threads; None means all cores.

    Attributes
    ----------
    kernel_ : Kernel
        The kernel, at the chosen `kernel_.width`.
    ridge_ : float
        The ridge that was used.
    loo_error_ : float
        The mean squared leave-one-out residual.
    centres_ : ndarray of shape (n_samples, n_features)
        The training rows x_i.
    dual_coef_ : ndarray of shape (n_samples, 1)
        α.
    intercept_ : ndarray of shape (1,)
        b.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `X` was a data frame whose names are all text.

    Examples
    --------
    >>> import numpy as np
    >>> from hyperkernels.design import Bumps, DesignedKernelRegressor
    >>> X = np.linspace(0, 6, 40)[:, None]
    >>> y = np.sin(X[:, 0])
    >>> DesignedKernelRegressor(Bumps()).fit(X, y).predict([[1.6], [4.7]]).round(1)
    array([ 1., -1.])
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Choose the width and the ridge, unless they are given, and fit.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers, with no missing values.
        y : array-like of shape (n_samples,)
            The targets.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        x, target = self._training_data(X, y)
        targets = check_array(target[:, None], dtype=np.float64, input_name="y")
        if len(far := np.flatnonzero(far_out(targets))):
            warn(
                f"the target {targets[far[0], 0]:g} in row {far[0]} lies too far from all others "
                "for least squares; if it is a typing error, mend it"
            )
        self._fit(x, targets)
        return self

    def predict(self, X: ArrayLike) -> Vector:
        """Predict a target for each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers, with no missing values.

        Returns
        -------
        y : ndarray of shape (n_samples,)
            f(x).
        """
        return self._outputs(X)[:, 0]


@storable("DesignedKernelClassifier")
class DesignedKernelClassifier(ClassifierMixin, _DesignedKernelModel):
    """`DesignedKernelRegressor` on labels coded as ±1, each class against the rest.

    Each class has a score f(x) = b + Σ α_i k(x, x_i), which minimises the squared error plus
    ridge × ‖α‖². All classes share the width and the ridge. It takes up to 100 classes and
    4,000 rows of numbers, whose columns should be on comparable scales.

    Parameters
    ----------
    prior : prior, Kernel or None, default=None
        What gives the kernel its shape: a prior of `hyperkernels.design`, such as `Ramps()`, or a
        kernel. None means `PrincipalComponentKernel`. Of a radial kernel only the shape is used;
        any other kernel is used as it is.
    width : float, default=None
        The kernel's width. None chooses it by leave-one-out error.
    ridge : float, default=None
        The weight of ‖α‖². None chooses it by leave-one-out error.
    n_jobs : int, default=None
        Threads; None means all cores.

    Attributes
    ----------
    kernel_ : Kernel
        The kernel, at the chosen `kernel_.width`.
    ridge_ : float
        The ridge that was used.
    loo_error_ : float
        The mean squared leave-one-out residual.
    centres_ : ndarray of shape (n_samples, n_features)
        The training rows x_i.
    dual_coef_ : ndarray of shape (n_samples, n_classes)
        α, with a column for each class, or a single one for two classes.
    intercept_ : ndarray of shape (n_classes,)
        b, for each column of `dual_coef_`.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted, in their own type.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `X` was a data frame whose names are all text.

    Examples
    --------
    >>> from hyperkernels.design import DesignedKernelClassifier, Rectangles
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(30, centers=[[-3, 0], [3, 0]], random_state=0)
    >>> DesignedKernelClassifier(Rectangles()).fit(X, y).predict([[-3, 0], [3, 0]])
    array([0, 1])
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Choose the width and the ridge, unless they are given, and fit.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers, with no missing values.
        y : array-like of shape (n_samples,)
            The labels, of any one type.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        x, labels = self._training_data(X, y)
        classes, codes = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise InputError("the labels hold only one class; give rows of at least two")
        if len(classes) > MAX_CLASSES:
            raise InputError(
                f"the labels hold {len(classes):,} classes, and the limit is {MAX_CLASSES}; "
                "if they are quantities, use DesignedKernelRegressor"
            )
        self._fit(x, coded_labels(codes, len(classes), centre=0.5, scale=0.5))
        self.classes_ = classes
        return self

    def decision_function(self, X: ArrayLike) -> Matrix:
        """Score each class for each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers, with no missing values.

        Returns
        -------
        scores : ndarray of shape (n_samples, n_classes) or (n_samples,)
            For two classes there is one score, which is positive for the second.
        """
        scores = self._outputs(X)
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> NDArray:
        """Predict the class of highest score for each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers, with no missing values.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            Members of `classes_`.
        """
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]
