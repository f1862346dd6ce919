"""The paper's regressor."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from hyperkernels.encoding.columns.numbers import NumericEncoder
from hyperkernels.estimators.hyperkernel_paper.base import HyperSVM
from hyperkernels.estimators.hyperkernel_paper.underfitting import warn_if_numbers_underfit
from hyperkernels.estimators.numeric import validate_numbers
from hyperkernels.papers.hyperkernel.families.base import Hyperkernel
from hyperkernels.papers.hyperkernel.machines.duals import NuSVR
from hyperkernels.papers.hyperkernel.risk import RegularisedRisk
from hyperkernels.runtime.arrays import Vector
from hyperkernels.storage.registry import storable

# Long-tailed targets, such as prices, stay well below this; one mistyped value does not.
_MAX_DEVIATIONS_RATIO = 5.0


@storable("HyperNuSVR")
class HyperNuSVR(RegressorMixin, HyperSVM):
    """ν-regression, with a kernel that it learns in units of the target's standard deviation.

    Parameters
    ----------
    hyperkernel : Hyperkernel, default=None
        One of `hyperkernels.families`, or your own. None is `ARD()`. `set_params` reaches its
        arguments, as in `hyperkernel__lambda_h`.
    C : float, default=None
        The cost of one row's error. None is 100 with pivots, and 1 with the series.
    nu : float, default=0.3
        At most this share of the rows lie outside the tube, and at least this share support it.
    lambda_q : float, default=1.0
        The weight of the kernel's size.
    expansion : {"pivots", "series"}, default="pivots"
        Pass "series", the hyperkernel's own, to adapt the kernel to the data. The pivots are the
        paper's expansion; they can underfit, and a fit that clearly does gives an `InputWarning`.
    solver : {"auto", "sdp"}, default="auto"
        The descent, or the printed semidefinite program (needs the extra `sdp`).
    max_terms : int, default=None
        The most pivots (None is 32) or terms of the series (None is 64).
    tol : float, default=1e-6
        The descent ends when `gap_` is at most this share of the objective's size.
    max_iter : int, default=200
        The most solves of the machine.
    max_inner_iter : int, default=None
        The most steps in one solve. None is 500 for each variable, plus 10,000.
    n_jobs : int, default=None
        Threads; None is all cores.
    verbose : bool, default=False
        Whether to show progress.

    Attributes
    ----------
    kernel_ : Kernel
        The learned kernel. `kernel_.weights` are its β or θ.
    objective_ : float
        The minimum reached.
    gap_ : float
        A bound on the distance from `objective_` to the true minimum.
    n_iter_ : int
        Solves of the machine, or iterations of the SDP solver.
    support_ : ndarray of shape (n_support,)
        The positions of the support vectors among the training rows.
    support_vectors_ : ndarray of shape (n_support, n_features)
        Those rows.
    dual_coef_ : ndarray of shape (n_machines, n_support)
        Each machine's output is `kernel_(X, support_vectors_) @ dual_coef_.T + intercept_`.
    intercept_ : ndarray of shape (n_machines,)
        The constant in each machine's output.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `X` was a data frame whose names are all text.

    Examples
    --------
    >>> import numpy as np
    >>> from hyperkernels.svm import HyperNuSVR
    >>> X = np.linspace(0, 6, 40)[:, None]
    >>> y = np.sin(X[:, 0])
    >>> model = HyperNuSVR(expansion="series").fit(X, y)
    >>> model.predict([[1.6], [4.7]]).round()
    array([ 1., -1.])
    """

    def __init__(
        self,
        *,
        hyperkernel: Hyperkernel | None = None,
        C: float | None = None,
        nu: float = 0.3,
        lambda_q: float = 1.0,
        expansion: str = "pivots",
        solver: str = "auto",
        max_terms: int | None = None,
        tol: float = 1e-6,
        max_iter: int = 200,
        max_inner_iter: int | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.hyperkernel = hyperkernel
        self.C = C
        self.nu = nu
        self.lambda_q = lambda_q
        self.expansion = expansion
        self.solver = solver
        self.max_terms = max_terms
        self.tol = tol
        self.max_iter = max_iter
        self.max_inner_iter = max_inner_iter
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the kernel and the machine.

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
        x, y = validate_numbers(self, X, y, order="C", y_numeric=True)
        machine = NuSVR(C=self._options().cost(self.C), nu=self.nu)
        # A shift changes only the offset, and centred targets keep more of their digits.
        centre = np.median(y := y.astype(np.float64))
        risk = RegularisedRisk.of_targets(machine, y - centre, self.max_inner_iter)
        self._learn(x, risk, unit=_unit(y - centre))
        self.intercept_ += centre
        self._check_fit(warn_if_numbers_underfit, x, y, lambda rows: self._outputs(rows)[:, 0])
        return self

    def predict(self, X: Any) -> Vector:
        """Predict a target for each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers, with no missing values.

        Returns
        -------
        y : ndarray of shape (n_samples,)
            The machine's output.
        """
        return self._outputs(self._rows(X))[:, 0]


def _unit(targets: Vector) -> float:
    """The targets' standard deviation; winsorised, if a few outliers make up most of it."""
    whole, bulk = float(np.std(targets)), NumericEncoder.fit(targets, None).deviation
    return (bulk if whole > _MAX_DEVIATIONS_RATIO * bulk else whole) or 1.0
