"""What every hyperkernel offers."""

from abc import ABC, abstractmethod
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hyperkernels.kernels.base import Kernel
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.errors import InputError

# A kernel is tested for negative eigenvalues on this many rows, which takes a millisecond.
_TESTED_ROWS = 128
# Relative to the trace; it allows for matrices computed in single precision.
_ROUNDING = 1e-6

Descriptions: TypeAlias = NDArray[np.float64]
"""The first axis holds the f numbers that describe one pair of rows; the rest run over pairs."""

Orders: TypeAlias = NDArray[Any]
"""Names the terms of a series, one along each step of the last axis."""


class Hyperkernel(ABC):
    """A kernel h(P, P') on pairs of rows, P = (x, x'), such that each h(P, ·) is itself a kernel.

    A subclass writes `describe` and `__call__`, which give it the expansion in pivots. One that
    knows its series h = Σ c_n k_n(P) k_n(P') also writes `series` and `terms`.

    Examples
    --------
    >>> from sklearn.metrics.pairwise import laplacian_kernel
    >>> from hyperkernels.families import Hyperkernel
    >>> from hyperkernels.svm import HyperSVC
    >>> import numpy as np
    >>> class Geometric(Hyperkernel):
    ...     def describe(self, x, y):
    ...         return laplacian_kernel(x, y)[None]
    ...
    ...     def __call__(self, a, b):
    ...         return 1 / (1 - a[0] * b[0] / 2)
    ...
    ...     def series(self, max_terms):
    ...         orders = np.arange(min(max_terms, 20))
    ...         return 0.5**orders, orders
    ...
    ...     def terms(self, orders, x, y):
    ...         return self.describe(x, y) ** orders[:, None, None]
    >>> family = Geometric()
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(30, centers=[[-3, 0], [3, 0]], random_state=0)
    >>> model = HyperSVC(expansion="series", hyperkernel=family).fit(X, y)
    >>> model.predict([[-3, 0], [3, 0]])
    array([0, 1])
    """

    @abstractmethod
    def describe(self, x: Matrix, y: Matrix) -> Descriptions:
        """The f numbers that h needs to know of each pair (x_i, y_j).

        Parameters
        ----------
        x : ndarray of shape (n, n_features)
            The first row of each pair.
        y : ndarray of shape (m, n_features)
            The second row of each pair.

        Returns
        -------
        descriptions : ndarray of shape (f, n, m)
        """

    @abstractmethod
    def __call__(self, a: Descriptions, b: Descriptions) -> Matrix:
        """h between described pairs.

        Parameters
        ----------
        a, b : ndarray of shape (f, ...)
            Descriptions of pairs. The first axis is used up, and the others broadcast.

        Returns
        -------
        values : ndarray
        """

    def sections(self, pivots: Descriptions, pairs: Descriptions) -> Matrix:
        """h between every pivot and every pair. Override it for speed.

        Parameters
        ----------
        pivots : ndarray of shape (f, n_pivots)
            Descriptions of the pivots.
        pairs : ndarray of shape (f, n_pairs)
            Descriptions of the pairs.

        Returns
        -------
        values : ndarray of shape (n_pivots, n_pairs)
        """
        return np.array([self(pivot[:, None], pairs) for pivot in pivots.T])

    def series(self, max_terms: int) -> tuple[Vector, Orders]:
        """The terms of the series h = Σ c_n k_n(P) k_n(P').

        Parameters
        ----------
        max_terms : int
            The most terms to give.

        Returns
        -------
        coefficients : ndarray of shape (n_terms,)
            The c_n, all positive.
        orders : ndarray of shape (..., n_terms)
            The n, as `terms` takes them.
        """
        raise InputError(f"{type(self).__name__} defines no series; pass expansion='pivots'")

    def terms(self, orders: Orders, x: Matrix, y: Matrix) -> Matrix:
        """The kernels k_n(x_i, y_j) of the series.

        Parameters
        ----------
        orders : ndarray of shape (..., n_terms)
            Orders that `series` gave.
        x : ndarray of shape (n, n_features)
            The first row of each pair.
        y : ndarray of shape (m, n_features)
            The second row of each pair.

        Returns
        -------
        grams : ndarray of shape (n_terms, n, m)
        """
        raise NotImplementedError(f"{type(self).__name__} defines `series` but not `terms`")

    @property
    def takes_objects(self) -> bool:
        """Whether a row is an object, such as a string, and not numbers."""
        return False

    def adapted(self, x: Matrix, expansion: str) -> Self:
        """This hyperkernel, with whatever it leaves to the rows and the expansion filled in.

        Parameters
        ----------
        x : ndarray of shape (n_samples, n_features)
            The training rows.
        expansion : {"pivots", "series"}
            The expansion that will be used.

        Returns
        -------
        hyperkernel : Hyperkernel
        """
        return self

    def check_pivots(self, pairs: Descriptions) -> None:  # noqa: B027 - most have nothing to check
        """Raise `InputError` unless h(P, ·) is positive semidefinite for each of these pairs.

        Parameters
        ----------
        pairs : ndarray of shape (f, ...)
            Descriptions of the pairs P.
        """


def check_semidefinite(kernel: Kernel, x: Matrix, name: str) -> None:
    """Refuse a user's kernel if some of the rows `x` show a negative eigenvalue."""
    gram = kernel(x[:: -(-len(x) // _TESTED_ROWS)])
    if not (np.isfinite(gram).all() and np.linalg.eigvalsh(gram)[0] >= -_ROUNDING * np.trace(gram)):
        raise InputError(
            f"{name} is not finite and positive semidefinite on these rows; mend or replace it"
        )


def require_nonnegative(hyperkernel: Hyperkernel, values: Descriptions) -> None:
    """h(P, ·) weighs kernels by their `values` at P, so a negative one can make it indefinite."""
    if values.min() < 0:
        raise InputError(
            f"pivots need kernels that are never negative, and one in this "
            f"{type(hyperkernel).__name__} is; pass expansion='series'"
        )
