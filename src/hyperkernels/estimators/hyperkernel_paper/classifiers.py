"""The paper's three classifiers. More than two classes share one kernel, one against one."""

from abc import ABC, abstractmethod
from itertools import combinations
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from hyperkernels.data.rows import Rows
from hyperkernels.estimators.hyperkernel_paper.base import HyperSVM
from hyperkernels.estimators.hyperkernel_paper.underfitting import warn_if_labels_underfit
from hyperkernels.estimators.numeric import validate_numbers
from hyperkernels.papers.hyperkernel.expansion import check_size
from hyperkernels.papers.hyperkernel.families.base import Hyperkernel
from hyperkernels.papers.hyperkernel.machines.duals import (
    CSVM,
    LagrangianSVM,
    Machine,
    NuSVM,
    check_nu,
)
from hyperkernels.papers.hyperkernel.risk import RegularisedRisk
from hyperkernels.runtime.arrays import Indices, Matrix
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.threads import slices
from hyperkernels.storage.registry import storable

# Outputs of the machines that are held at once while they vote.
_VOTING_ENTRIES = 2**22


class _Classifier(ClassifierMixin, HyperSVM, ABC):
    @abstractmethod
    def _machine(self, class_sizes: Indices) -> Machine: ...

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the kernel and the machines.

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
        x, y = validate_numbers(self, X, y, order="C")
        check_size(*x.shape)
        classes, codes, sizes = np.unique(y, return_inverse=True, return_counts=True)
        if len(classes) == 1:
            raise InputError("y holds one class, and a classifier needs two; give rows of another")
        self._learn(x, RegularisedRisk.of_classes(self._machine(sizes), codes, self.max_inner_iter))
        self.classes_ = classes
        self._check_fit(warn_if_labels_underfit, x, codes, self._codes)
        return self

    def decision_function(self, X: Any) -> Matrix:
        """Score each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers, with no missing values.

        Returns
        -------
        scores : ndarray of shape (n_samples,) or (n_samples, n_classes)
            For two classes, the output for `classes_[1]`. For more, each class's votes, plus a
            fraction that breaks ties.
        """
        return self._scores(self._rows(X))

    def predict(self, X: Any) -> Any:
        """Predict a label for each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers, with no missing values.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            Members of `classes_`.
        """
        codes = self._codes(self._rows(X))
        return self.classes_[codes]

    def _scores(self, rows: Rows) -> Matrix:
        n_classes = len(self.classes_)
        if n_classes == 2:
            return self._outputs(rows)[:, 0]
        pairs = np.array(list(combinations(range(n_classes), 2)))
        negative, positive = np.eye(n_classes)[pairs.T]
        scores = np.empty((len(rows), n_classes))
        for chunk in slices(len(rows), _VOTING_ENTRIES // len(pairs)):
            outputs = self._outputs(rows[chunk])
            votes = (outputs > 0) @ positive + (outputs <= 0) @ negative
            margins = outputs @ (positive - negative)
            scores[chunk] = votes + margins / (3 * (np.abs(margins) + 1))
        return scores

    def _codes(self, rows: Rows) -> Indices:
        scores = self._scores(rows)
        return (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)


class _ClassifierWithCost(_Classifier):
    """The options of the two machines that have a cost C."""

    def __init__(
        self,
        *,
        hyperkernel: Hyperkernel | None = None,
        C: float | None = None,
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
        self.lambda_q = lambda_q
        self.expansion = expansion
        self.solver = solver
        self.max_terms = max_terms
        self.tol = tol
        self.max_iter = max_iter
        self.max_inner_iter = max_inner_iter
        self.n_jobs = n_jobs
        self.verbose = verbose


@storable("HyperSVC")
class HyperSVC(_ClassifierWithCost):
    """The C-SVM, which minimises the hinge loss, with a kernel that it learns.

    Parameters
    ----------
    hyperkernel : Hyperkernel, default=None
        One of `hyperkernels.families`, or your own. None is `ARD()`. `set_params` reaches its
        arguments, as in `hyperkernel__lambda_h`.
    C : float, default=None
        The cost of one row's error. None is 100 with pivots, and 1 with the series.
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
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted, in their own type.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `X` was a data frame whose names are all text.

    Notes
    -----
    More than two classes share one kernel, with a machine for each two: one against one.

    Examples
    --------
    >>> from hyperkernels.svm import HyperSVC
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(30, centers=[[-3, 0], [3, 0]], random_state=0)
    >>> model = HyperSVC(expansion="series").fit(X, y)
    >>> model.predict([[-3, 0], [3, 0]])
    array([0, 1])
    """

    def _machine(self, class_sizes: Indices) -> Machine:
        return CSVM(C=self._options().cost(self.C))


@storable("HyperNuSVC")
class HyperNuSVC(_Classifier):
    """The ν-SVM, with a kernel that it learns.

    Parameters
    ----------
    hyperkernel : Hyperkernel, default=None
        One of `hyperkernels.families`, or your own. None is `ARD()`. `set_params` reaches its
        arguments, as in `hyperkernel__lambda_h`.
    nu : float, default=0.3
        At most this share of the rows miss the margin, and at least this share support it.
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
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted, in their own type.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `X` was a data frame whose names are all text.

    Notes
    -----
    More than two classes share one kernel, with a machine for each two: one against one.

    Examples
    --------
    >>> from hyperkernels.svm import HyperNuSVC
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(30, centers=[[-3, 0], [3, 0]], random_state=0)
    >>> model = HyperNuSVC(expansion="series").fit(X, y)
    >>> model.predict([[-3, 0], [3, 0]])
    array([0, 1])
    """

    def __init__(
        self,
        *,
        hyperkernel: Hyperkernel | None = None,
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

    def _machine(self, class_sizes: Indices) -> Machine:
        machine = NuSVM(nu=self.nu)
        check_nu(self.nu, class_sizes)
        return machine


@storable("HyperLagrangianSVC")
class HyperLagrangianSVC(_ClassifierWithCost):
    """The Lagrangian SVM, with a kernel that it learns: the squared hinge, and a penalised offset.

    Parameters
    ----------
    hyperkernel : Hyperkernel, default=None
        One of `hyperkernels.families`, or your own. None is `ARD()`. `set_params` reaches its
        arguments, as in `hyperkernel__lambda_h`.
    C : float, default=None
        The cost of one row's error. None is 100 with pivots, and 1 with the series.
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
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted, in their own type.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `X` was a data frame whose names are all text.

    Notes
    -----
    More than two classes share one kernel, with a machine for each two: one against one.

    Examples
    --------
    >>> from hyperkernels.svm import HyperLagrangianSVC
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(30, centers=[[-3, 0], [3, 0]], random_state=0)
    >>> model = HyperLagrangianSVC(expansion="series").fit(X, y)
    >>> model.predict([[-3, 0], [3, 0]])
    array([0, 1])
    """

    def _machine(self, class_sizes: Indices) -> Machine:
        return LagrangianSVM(C=self._options().cost(self.C))
