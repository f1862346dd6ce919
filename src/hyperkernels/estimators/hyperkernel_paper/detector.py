"""The paper's novelty detector."""

from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from hyperkernels.estimators.hyperkernel_paper.base import HyperSVM
from hyperkernels.estimators.numeric import validate_numbers
from hyperkernels.papers.hyperkernel.families.base import Hyperkernel
from hyperkernels.papers.hyperkernel.machines.duals import OneClassSVM
from hyperkernels.papers.hyperkernel.risk import RegularisedRisk
from hyperkernels.runtime.arrays import Indices, Vector
from hyperkernels.storage.registry import storable


@storable("HyperOneClassSVM")
class HyperOneClassSVM(OutlierMixin, HyperSVM):
    """The one-class SVM, with a kernel that it learns. Rows that score below `offset_` are novel.

    Parameters
    ----------
    hyperkernel : Hyperkernel, default=None
        One of `hyperkernels.families`, or your own. None is `ARD()`. `set_params` reaches its
        arguments, as in `hyperkernel__lambda_h`.
    nu : float, default=0.1
        At most this share of the training rows are called novel.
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
    offset_ : float
        Rows that score below it are novel.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `X` was a data frame whose names are all text.

    Examples
    --------
    >>> import numpy as np
    >>> from hyperkernels.svm import HyperOneClassSVM
    >>> X = np.random.default_rng(0).normal(size=(40, 2))
    >>> model = HyperOneClassSVM(expansion="series").fit(X)
    >>> model.predict([[0, 0], [8, 8]])
    array([ 1, -1])
    """

    def __init__(
        self,
        *,
        hyperkernel: Hyperkernel | None = None,
        nu: float = 0.1,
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

    def fit(self, X: Any, y: None = None) -> Self:
        """Learn the kernel and the machine.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers, with no missing values.
        y : None, default=None
            Ignored.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        x = validate_numbers(self, X, order="C")
        machine = OneClassSVM(nu=self.nu)
        self._learn(x, RegularisedRisk.of_targets(machine, np.ones(len(x)), self.max_inner_iter))
        self.offset_ = -float(self.intercept_[0])
        return self

    def decision_function(self, X: Any) -> Vector:
        """Score each row against the boundary.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers, with no missing values.

        Returns
        -------
        margins : ndarray of shape (n_samples,)
            `score_samples(X) - offset_`, which is negative for a novel row.
        """
        return self._outputs(self._rows(X))[:, 0]

    def score_samples(self, X: Any) -> Vector:
        """Score how normal each row is.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers, with no missing values.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
            Higher is more normal.
        """
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> Indices:
        """Tell novel rows from normal ones.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers, with no missing values.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            −1 for a novel row and 1 for a normal one.
        """
        return np.where(self.decision_function(X) >= 0, 1, -1)
