"""Hyperkernels made of a finite list of kernels."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.base import Kernel, require_alike_rows, require_positive_definite
from hyperkernels.kernels.views import as_kernel
from hyperkernels.papers.hyperkernel.families.base import (
    Descriptions,
    Hyperkernel,
    Orders,
    check_semidefinite,
    require_nonnegative,
)
from hyperkernels.papers.hyperkernel.families.power_series import checked_coefficients
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.storage.registry import storable


class FiniteHyperkernel(Hyperkernel):
    """h(P, P') = Σ_i c_i k_i(P) k_i(P'). A pair is described by the values of the k_i."""

    coefficients: Vector | None

    @property
    def _coefficients(self) -> Vector:
        return np.asarray(self.coefficients)

    @abstractmethod
    def _kernel(self, position: int) -> Kernel: ...

    @property
    def has_default_coefficients(self) -> bool:
        """Whether the coefficients are equal and sum to 1."""
        return bool(np.all(self._coefficients == 1 / len(self._coefficients)))

    def describe(self, x: Matrix, y: Matrix) -> Descriptions:
        return self.terms(np.arange(len(self._coefficients)), x, y)

    def __call__(self, a: Descriptions, b: Descriptions) -> Matrix:
        return np.tensordot(self._coefficients, a * b, axes=1)

    def sections(self, pivots: Descriptions, pairs: Descriptions) -> Matrix:
        return (pivots.T * self._coefficients) @ pairs

    def series(self, max_terms: int) -> tuple[Vector, Orders]:
        """Every listed kernel: a list is never cut short.

        Parameters
        ----------
        max_terms : int
            Ignored.

        Returns
        -------
        coefficients : ndarray of shape (n_terms,)
            The c_i that are not 0.
        orders : ndarray of shape (n_terms,)
            Their positions in the list.
        """
        orders = np.flatnonzero(self._coefficients)
        return self._coefficients[orders], orders

    def terms(self, orders: Orders, x: Matrix, y: Matrix) -> Matrix:
        left, right = (Rows.of(each, objects=self.takes_objects) for each in (x, y))
        return np.array([self._kernel(order).gram(left, right) for order in orders])

    def check_pivots(self, pairs: Descriptions) -> None:
        require_nonnegative(self, pairs)


@storable("Explicit")
@dataclass(frozen=True, eq=False)
class Explicit(FiniteHyperkernel):
    """h(P, P') = Σ_i c_i k_i(P) k_i(P') for listed kernels: multiple kernel learning.

    Parameters
    ----------
    kernels : list
        Each a `Kernel`, a function of two matrices of rows, or a precomputed Gram matrix.
        Pivots need kernels that are never negative; the series does not. If all are kernels on
        objects, such as `NGrams` and `OnObjects`, an estimator's `X` is a list of those objects.
    coefficients : array-like of shape (n_kernels,), default=None
        The c_i, equal and summing to 1 by default. A larger one makes its kernel cheaper.

    Examples
    --------
    >>> from hyperkernels.families import Explicit
    >>> from hyperkernels.svm import HyperSVC
    >>> from hyperkernels.kernels import Gaussian
    >>> family = Explicit([Gaussian(1.0), Gaussian(4.0)])
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(30, centers=[[-3, 0], [3, 0]], random_state=0)
    >>> model = HyperSVC(expansion="series", hyperkernel=family).fit(X, y)
    >>> model.predict([[-3, 0], [3, 0]])
    array([0, 1])
    """

    kernels: Sequence[Kernel]
    _: KW_ONLY
    coefficients: Vector | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.kernels, Sequence | np.ndarray) or len(self.kernels) == 0:
            raise InputError(f"Explicit takes a list of one or more kernels, not {self.kernels!r}")
        object.__setattr__(self, "kernels", tuple(map(as_kernel, self.kernels)))
        require_alike_rows(self.kernels)
        for kernel in self.kernels:
            require_positive_definite(kernel, "Explicit")
        coefficients = coefficients_for(len(self.kernels), "kernels", self.coefficients)
        object.__setattr__(self, "coefficients", coefficients)

    @property
    def takes_objects(self) -> bool:
        return self.kernels[0].takes_objects

    def adapted(self, x: Matrix, expansion: str) -> Self:
        for position, kernel in enumerate(self.kernels):
            check_semidefinite(kernel, x, f"kernel {position} of Explicit")
        return self

    def _kernel(self, position: int) -> Kernel:
        return self.kernels[position]


def coefficients_for(count: int, of_what: str, given: Vector | None) -> Vector:
    """The `given` coefficients, checked; or equal ones that sum to 1."""
    coefficients = np.full(count, 1 / count) if given is None else checked_coefficients(given)
    if len(coefficients) != count:
        raise InputError(
            f"there are {len(coefficients)} coefficients for {count} {of_what}; give one for each"
        )
    return coefficients
