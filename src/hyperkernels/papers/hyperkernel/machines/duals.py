"""The five support vector machines of the paper, each as its ordinary dual.

The variables are signed, so that they are the coefficients v of f = Σ v_i k(x_i, ·) + b.
Classifiers take targets of ±1.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from hyperkernels.papers.hyperkernel.machines.quadratic import Optimum, Program
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.options import check_positive
from hyperkernels.storage.registry import storable

_ROUNDING = 1e-12


@dataclass(frozen=True, kw_only=True)
class Machine(ABC):
    """A machine with its options. J(K) is the maximum of its program."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_positive(name, value)
            if name == "nu" and value > 1:
                raise InputError(f"nu is a share of the rows, so at most 1, not {value!r}")

    @abstractmethod
    def program(self, targets: Vector) -> Program:
        """The machine's dual, without its quadratic term.

        Parameters
        ----------
        targets : ndarray of shape (n_samples,)
            For a classifier, ±1.

        Returns
        -------
        program : Program
        """

    def hessian(self, gram: Matrix) -> Matrix:
        """The matrix of the program's quadratic term.

        Parameters
        ----------
        gram : ndarray of shape (n_samples, n_samples)
            It may be overwritten.

        Returns
        -------
        hessian : ndarray of shape (n_samples, n_samples)
        """
        return gram

    def predictor(self, optimum: Optimum) -> tuple[Vector, float]:
        """The machine at its optimum.

        Parameters
        ----------
        optimum : Optimum
            The solution of the machine's program.

        Returns
        -------
        coefficients : ndarray of shape (n_samples,)
            v, in f = Σ v_i k(x_i, ·) + b.
        intercept : float
            b.
        """
        return optimum.coefficients, -float(optimum.multipliers.mean())

    def norm_weight(self, n_rows: int) -> float:
        """The factor of λ_Q ‖k‖ / 2 in the paper's program.

        Parameters
        ----------
        n_rows : int
            The number of training rows.

        Returns
        -------
        weight : float
        """
        return 1.0


@storable("CSVM")
@dataclass(frozen=True, kw_only=True)
class CSVM(Machine):
    """The C-SVM: max 1'α − ½ α'YKYα over y'α = 0, 0 ≤ α ≤ C.

    Pass it as the `quality` of `KernelLearner`, or to `RegularisedRisk`.

    Parameters
    ----------
    C : float, default=1.0
        The cost of one row's error.

    Examples
    --------
    >>> import numpy as np
    >>> from hyperkernels.quality import CSVM, RegularisedRisk
    >>> y = np.array([1, 1, -1, -1])
    >>> round(RegularisedRisk.of_targets(CSVM(C=0.5), y).value(np.eye(4)), 3)
    1.5
    """

    C: float = 1.0

    def program(self, targets: Vector) -> Program:
        n = len(targets)
        box = _signed_box(targets, self.C)
        return Program(np.arange(n), targets, *box, np.array([0, n]), np.zeros(n))


@storable("NuSVM")
@dataclass(frozen=True, kw_only=True)
class NuSVM(Machine):
    """The ν-SVM on m rows: max −½ α'YKYα over y'α = 0, 1'α ≥ ν, 0 ≤ α ≤ 1/m.

    Pass it as the `quality` of `KernelLearner`, or to `RegularisedRisk`.

    Parameters
    ----------
    nu : float, default=0.3
        At most this share of the rows miss the margin, and at least this share support it.

    Examples
    --------
    >>> import numpy as np
    >>> from hyperkernels.quality import NuSVM, RegularisedRisk
    >>> y = np.array([1, 1, -1, -1])
    >>> round(RegularisedRisk.of_targets(NuSVM(nu=0.4), y).value(np.eye(4)), 3)
    -0.02
    """

    nu: float = 0.3

    def program(self, targets: Vector) -> Program:
        n, n_negative = len(targets), int(np.sum(targets < 0))
        check_nu(self.nu, np.array([n_negative, n - n_negative]))
        rows = np.argsort(targets, kind="stable")
        # Shrinking α raises the objective, so 1'α = ν, and each class carries half of it.
        start = [_fill(size, 1 / n, self.nu / 2) for size in (n_negative, n - n_negative)]
        box, edges = _signed_box(targets[rows], 1 / n), np.array([0, n_negative, n])
        return Program(rows, np.zeros(n), *box, edges, np.concatenate([-start[0], start[1]]))

    def predictor(self, optimum: Optimum) -> tuple[Vector, float]:
        """The machine at its optimum, scaled so that the margins lie at ±1.

        Parameters
        ----------
        optimum : Optimum
            The solution of the machine's program.

        Returns
        -------
        coefficients : ndarray of shape (n_samples,)
            v, in f = Σ v_i k(x_i, ·) + b.
        intercept : float
            b.
        """
        coefficients, intercept = super().predictor(optimum)
        margin = float(np.diff(optimum.multipliers)[0] / 2)
        scale = 1 / margin if margin > 0 else 1.0
        return scale * coefficients, scale * intercept


@storable("LagrangianSVM")
@dataclass(frozen=True, kw_only=True)
class LagrangianSVM(Machine):
    """The Lagrangian SVM: max 1'α − ½ α'Y(K + 11' + I/C)Yα over α ≥ 0.

    Pass it as the `quality` of `KernelLearner`, or to `RegularisedRisk`.

    Parameters
    ----------
    C : float, default=1.0
        The cost of one row's error.

    Examples
    --------
    >>> import numpy as np
    >>> from hyperkernels.quality import LagrangianSVM, RegularisedRisk
    >>> y = np.array([1, 1, -1, -1])
    >>> round(RegularisedRisk.of_targets(LagrangianSVM(C=1), y).value(np.eye(4)), 3)
    1.0
    """

    C: float = 1.0

    def program(self, targets: Vector) -> Program:
        n = len(targets)
        # ‖α‖ ≤ C√n at the optimum. A larger bound is never active, and makes the gap finite.
        box = _signed_box(targets, 2 * self.C * np.sqrt(n))
        return Program(np.arange(n), targets, *box, np.array([0]), np.zeros(n))

    def hessian(self, gram: Matrix) -> Matrix:
        gram += 1
        gram.flat[:: len(gram) + 1] += 1 / self.C
        return gram

    def predictor(self, optimum: Optimum) -> tuple[Vector, float]:
        return optimum.coefficients, float(optimum.coefficients.sum())


@storable("OneClassSVM")
@dataclass(frozen=True, kw_only=True)
class OneClassSVM(Machine):
    """The one-class SVM on m rows: max −½ α'Kα over 1'α = 1, 0 ≤ α ≤ 1/(νm).

    Pass it as the `quality` of `KernelLearner`, or to `RegularisedRisk`. Only the number of the
    targets counts.

    Parameters
    ----------
    nu : float, default=0.1
        At most this share of the training rows are called novel.

    Examples
    --------
    >>> import numpy as np
    >>> from hyperkernels.quality import OneClassSVM, RegularisedRisk
    >>> round(RegularisedRisk.of_targets(OneClassSVM(nu=0.5), np.ones(4)).value(np.eye(4)), 3)
    -0.125
    """

    nu: float = 0.1

    def program(self, targets: Vector) -> Program:
        n = len(targets)
        bound = 1 / (self.nu * n)
        box = _signed_box(np.ones(n), bound)
        return Program(np.arange(n), np.zeros(n), *box, np.array([0, n]), _fill(n, bound, 1.0))

    def predictor(self, optimum: Optimum) -> tuple[Vector, float]:
        """The boundary is moved out by the solver's error, so that the rows on it are normal.

        Parameters
        ----------
        optimum : Optimum
            The solution of the machine's program.

        Returns
        -------
        coefficients : ndarray of shape (n_samples,)
            v, in f = Σ v_i k(x_i, ·) + b.
        intercept : float
            b.
        """
        coefficients, intercept = super().predictor(optimum)
        return coefficients, intercept + optimum.violation + _ROUNDING * abs(intercept)

    def norm_weight(self, n_rows: int) -> float:
        return 1 / self.nu


@storable("NuSVR")
@dataclass(frozen=True, kw_only=True)
class NuSVR(Machine):
    """ν-regression on m rows.

    max y'v − ½ v'Kv over v = α* − α, 1'v = 0, 1'(α + α*) ≤ Cmν, 0 ≤ α, α* ≤ C.

    Pass it as the `quality` of `KernelLearner`, or to `RegularisedRisk`.

    Parameters
    ----------
    C : float, default=1.0
        The cost of one row's error.
    nu : float, default=0.3
        At most this share of the rows lie outside the tube, and at least this share support it.

    Examples
    --------
    >>> import numpy as np
    >>> from hyperkernels.quality import NuSVR, RegularisedRisk
    >>> round(RegularisedRisk.of_targets(NuSVR(C=10), [2.0, 0.0, -2.0]).value(np.eye(3)), 3)
    4.0
    """

    C: float = 1.0
    nu: float = 0.3

    def program(self, targets: Vector) -> Program:
        n = len(targets)
        # Raising α and α* together changes nothing, so each may carry half of Cmν.
        filled = _fill(n, self.C, self.C * n * self.nu / 2)
        order = np.argsort(targets, kind="stable")
        rows = np.concatenate([order, order[::-1]])
        box, edges = _signed_box(np.repeat([-1.0, 1.0], n), self.C), np.array([0, n, 2 * n])
        return Program(rows, targets[rows], *box, edges, np.concatenate([-filled, filled]))

    def norm_weight(self, n_rows: int) -> float:
        return self.C * n_rows


def check_nu(nu: float, class_sizes: np.ndarray) -> None:
    """Refuse a ν that is infeasible for some pair of these classes."""
    smallest, largest = int(class_sizes.min()), int(class_sizes.max())
    most = 2 * smallest / (smallest + largest)
    if nu > most:
        decimals = 2 - int(np.floor(np.log10(most)))
        usable = 2 * smallest * 10**decimals // (smallest + largest) / 10**decimals
        raise InputError(
            f"nu={nu:g} is too large for classes of {smallest} and {largest} rows; "
            f"the largest usable nu is {usable:g}"
        )


def _signed_box(signs: Vector, bound: float) -> tuple[Vector, Vector]:
    return np.minimum(signs * bound, 0), np.maximum(signs * bound, 0)


def _fill(size: int, bound: float, total: float) -> Vector:
    """A vector of sum `total`, filled to `bound` from its start."""
    return np.clip(total - bound * np.arange(size), 0, bound)
