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
from hyperkernels.predictors.width_search import check_size, fit_designed
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.options import check_positive
from hyperkernels.runtime.remarks import warn
from hyperkernels.runtime.threads import using_threads
from hyperkernels.shapes.karhunen_loeve import design_kernel
from hyperkernels.shapes.kernels import PrincipalComponentKernel
from hyperkernels.shapes.priors import Prior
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
    prior : a prior, a kernel or None
        What gives the kernel its shape. None means `PrincipalComponentKernel`. Of a radial
        kernel only the shape is used; any other kernel is used as it is.
    width, ridge : float or None
        None chooses the value by exact leave-one-out error.
    n_jobs : int or None
        Threads; None means all cores.

    Attributes
    ----------
    kernel_ : the kernel, at the chosen `kernel_.width`
    ridge_ : float
    loo_error_ : float, the mean squared leave-one-out residual
    centres_ : shape (n, columns), the x_i
    dual_coef_ : shape (n, 1), α
    intercept_ : shape (1,), b
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to rows `X`, shape (n, columns), and targets `y`, shape (n,)."""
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
        """f(x) for each row, shape (n,)."""
        return self._outputs(X)[:, 0]


@storable("DesignedKernelClassifier")
class DesignedKernelClassifier(ClassifierMixin, _DesignedKernelModel):
    """`DesignedKernelRegressor` on labels coded as ±1, each class against the rest.

    Parameters, attributes and limits are the regressor's, with `classes_` (at most 100) added.
    `dual_coef_` and `intercept_` have a column for each class, or a single one for two classes.
    All classes share the width and the ridge.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to rows `X`, shape (n, columns), and labels `y`, shape (n,)."""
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
        """Shape (n, classes); for two classes, shape (n,) and positive for the second."""
        scores = self._outputs(X)
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> NDArray:
        """The class of highest score for each row, shape (n,)."""
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]
