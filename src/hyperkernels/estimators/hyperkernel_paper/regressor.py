"""The paper's regressor."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from hyperkernels.data.columns.features import Scale
from hyperkernels.estimators.hyperkernel_paper.base import HyperSVM
from hyperkernels.estimators.hyperkernel_paper.underfitting import warn_if_numbers_underfit
from hyperkernels.estimators.numeric import validate_numbers
from hyperkernels.families.base import Hyperkernel
from hyperkernels.quality.risk import RegularisedRisk
from hyperkernels.runtime.arrays import Vector
from hyperkernels.solvers.duals import NuSVR
from hyperkernels.storage.registry import storable

# Long-tailed targets, such as prices, stay well below this; one mistyped value does not.
_MAX_DEVIATIONS_RATIO = 5.0


@storable("HyperNuSVR")
class HyperNuSVR(RegressorMixin, HyperSVM):
    """ν-regression, with a kernel that it learns in units of the target's standard deviation.

    Parameters
    ----------
    C : float, default=None
        The cost of one row's error. None is 100 with pivots, and 1 with the series.
    nu : float, default=0.3
        At most this share of the rows lie outside the tube, and at least this share support it.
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
        """Learn the kernel and the machine from numbers, shape (n, d), and n targets."""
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
        """A target for each row."""
        return self._outputs(self._rows(X))[:, 0]


def _unit(targets: Vector) -> float:
    """The targets' deviation; or that of their bulk, where a few wild ones make most of it."""
    whole, bulk = float(np.std(targets)), Scale.fit(targets, None).deviation
    return (bulk if whole > _MAX_DEVIATIONS_RATIO * bulk else whole) or 1.0
