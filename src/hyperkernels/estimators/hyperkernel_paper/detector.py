"""The paper's novelty detector."""

from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from hyperkernels.estimators.hyperkernel_paper.base import HyperSVM
from hyperkernels.estimators.numeric import validate_numbers
from hyperkernels.families.base import Hyperkernel
from hyperkernels.quality.risk import RegularisedRisk
from hyperkernels.runtime.arrays import Indices, Vector
from hyperkernels.solvers.duals import OneClassSVM
from hyperkernels.storage.registry import storable


@storable("HyperOneClassSVM")
class HyperOneClassSVM(OutlierMixin, HyperSVM):
    """The one-class SVM, with a kernel that it learns. Rows that score below `offset_` are novel.

    Parameters
    ----------
    nu : float, default=0.1
        At most this share of the training rows are called novel.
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
        """Learn the kernel and the machine from numbers of shape (n, d)."""
        x = validate_numbers(self, X, order="C")
        machine = OneClassSVM(nu=self.nu)
        self._learn(x, RegularisedRisk.of_targets(machine, np.ones(len(x)), self.max_inner_iter))
        self.offset_ = -float(self.intercept_[0])
        return self

    def decision_function(self, X: Any) -> Vector:
        """`score_samples(X) - offset_`, which is negative for a novel row."""
        return self._outputs(self._rows(X))[:, 0]

    def score_samples(self, X: Any) -> Vector:
        """Higher is more normal."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> Indices:
        """1 for a normal row, −1 for a novel one."""
        return np.where(self.decision_function(X) >= 0, 1, -1)
