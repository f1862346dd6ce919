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
from hyperkernels.families.base import Hyperkernel
from hyperkernels.learning.expansion import check_size
from hyperkernels.quality.risk import RegularisedRisk
from hyperkernels.runtime.arrays import Indices, Matrix
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.threads import slices
from hyperkernels.solvers.duals import CSVM, LagrangianSVM, Machine, NuSVM, check_nu
from hyperkernels.storage.registry import storable

# Outputs of the machines that are held at once while they vote.
_VOTING_ENTRIES = 2**22


class _Classifier(ClassifierMixin, HyperSVM, ABC):
    @abstractmethod
    def _machine(self, class_sizes: Indices) -> Machine: ...

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the kernel and the machines from numbers, shape (n, d), and n labels."""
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
        """For two classes, the output for `classes_[1]`, shape (n,).

        For more, shape (n, n_classes): each class's votes, plus a fraction that breaks ties.
        """
        return self._scores(self._rows(X))

    def predict(self, X: Any) -> Any:
        """A label for each row."""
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


@storable("HyperSVC")
class HyperSVC(_Classifier):
    """The C-SVM, which minimises the hinge loss, with a kernel that it learns.

    Parameters
    ----------
    C : float, default=None
        The cost of one row's error. None is 100 with pivots, and 1 with the series.
    """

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

    def _machine(self, class_sizes: Indices) -> Machine:
        return CSVM(C=self._options().cost(self.C))


@storable("HyperNuSVC")
class HyperNuSVC(_Classifier):
    """The ν-SVM, with a kernel that it learns.

    Parameters
    ----------
    nu : float, default=0.3
        At most this share of the rows miss the margin, and at least this share support it.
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
class HyperLagrangianSVC(_Classifier):
    """The Lagrangian SVM, with a kernel that it learns: the squared hinge, and a penalised offset.

    Parameters
    ----------
    C : float, default=None
        The cost of one row's error. None is 100 with pivots, and 1 with the series.
    """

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

    def _machine(self, class_sizes: Indices) -> Machine:
        return LagrangianSVM(C=self._options().cost(self.C))
