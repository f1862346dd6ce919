"""What the paper's support vector machines share."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, ClassVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from hyperkernels.data.rows import Rows
from hyperkernels.estimators.convergence import warn_if_unfinished
from hyperkernels.estimators.nested import NestedOptions
from hyperkernels.estimators.numeric import validate_numbers
from hyperkernels.estimators.persistence import SaveMixin
from hyperkernels.papers.hyperkernel.expansion import Options, learn_expansion
from hyperkernels.papers.hyperkernel.families.ard import ARD
from hyperkernels.papers.hyperkernel.families.base import Hyperkernel
from hyperkernels.papers.hyperkernel.risk import RegularisedRisk
from hyperkernels.runtime.arrays import Matrix
from hyperkernels.runtime.options import check_count
from hyperkernels.runtime.progress import showing_progress
from hyperkernels.runtime.threads import using_threads


class HyperSVM(SaveMixin, NestedOptions):
    """Learns a kernel by the regularised risk of a machine, and keeps that machine."""

    hyperkernel: Hyperkernel | None
    expansion: str
    tol: float
    max_inner_iter: int | None
    n_jobs: int | None
    verbose: bool

    _MEANT_BY_NONE: ClassVar[dict[str, Any]] = {"hyperkernel": ARD()}

    def _options(self) -> Options:
        if self.max_inner_iter is not None:
            check_count("max_inner_iter", self.max_inner_iter)
        options = {field.name: getattr(self, field.name) for field in fields(Options)}
        if self.hyperkernel is None:
            options |= self._MEANT_BY_NONE
        return Options(**options)

    def _learn(self, x: Matrix, risk: RegularisedRisk, unit: float = 1.0) -> None:
        with using_threads(self.n_jobs), showing_progress(self.verbose):
            kernel, result = learn_expansion(x, risk, self._options(), unit)
        coefficients, intercepts = risk.predictors(result.best.solutions[0], len(x))
        self.kernel_, self.intercept_ = kernel, intercepts
        self.objective_, self.gap_, self.n_iter_ = result.best.value, result.gap, result.steps
        self.support_ = np.flatnonzero(coefficients.any(axis=0))
        self.support_vectors_, self.dual_coef_ = x[self.support_], coefficients[:, self.support_]
        warn_if_unfinished(self, result, risk)

    def _check_fit(self, check: Callable[..., None], x: Matrix, y: Any, predict: Any) -> None:
        """Run one of the checks for underfitting, to which only the pivots are prone."""
        if self.expansion == "pivots":
            with using_threads(self.n_jobs):
                check(self.kernel_, x, y, predict)

    def _rows(self, X: Any) -> Rows:
        check_is_fitted(self)
        return Rows.of(validate_numbers(self, X, reset=False), objects=self.kernel_.takes_objects)

    def _outputs(self, rows: Rows) -> Matrix:
        """Each machine's output, shape (n, n_machines)."""
        with using_threads(self.n_jobs):
            centres = Rows.of(self.support_vectors_, objects=self.kernel_.takes_objects)
            sums = self.kernel_.expand(rows, centres, self.dual_coef_.T)
        return sums + self.intercept_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "dual_coef_")
