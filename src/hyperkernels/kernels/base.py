"""What every kernel offers, and the sums and products of kernels."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from hyperkernels.data.rows import Rows
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.threads import FEW_ROWS, parallel_map, slices
from hyperkernels.storage.registry import storable

# A band of the Gram matrix with this many entries stays in a core's cache.
BAND_ENTRIES = 2**17
_MIN_BAND_ROWS = 32
_MAX_BAND_COLUMNS = 2**14  # which bounds what a thread holds, and what a kernel prepares


class Kernel(ABC):
    """An immutable, symmetric function k(x, x') of two rows.

    A subclass writes `gram`, on one thread; the base class spreads bands of rows over the threads.
    Kernels compose with `+` and `*`, with each other and with numbers that are not negative.

    Attributes
    ----------
    positive_definite : bool
        Whether every Gram matrix of this kernel is positive semidefinite.

    Examples
    --------
    >>> from hyperkernels.kernels import Kernel
    >>> class Linear(Kernel):
    ...     def gram(self, x, y):
    ...         return x.numbers @ y.numbers.T
    >>> kernel = 2 * Linear() + 1
    >>> kernel([[1.0, 2.0]], [[3.0, 4.0]])
    array([[23.]])
    """

    __array_ufunc__ = None  # so that a NumPy number on the left defers to us

    @property
    def positive_definite(self) -> bool:
        """Whether every Gram matrix of this kernel is positive semidefinite."""
        return True

    @property
    def takes_objects(self) -> bool:
        """Whether a row is an object, such as a string, and not numbers."""
        return False

    @abstractmethod
    def gram(self, x: Rows, y: Rows) -> Matrix:
        """k(x_i, y_j), on one thread. To use a kernel, call it instead.

        Parameters
        ----------
        x : Rows
            n rows, whose numbers are the matrix `x.numbers`.
        y : Rows
            m rows.

        Returns
        -------
        gram : ndarray of shape (n, m)
        """

    def __call__(self, x: Rows | ArrayLike, y: Rows | ArrayLike | None = None) -> Matrix:
        """The Gram matrix of `x` against `y`.

        Parameters
        ----------
        x : array-like of shape (n, n_features)
            Rows of numbers.
        y : array-like of shape (m, n_features), default=None
            Other rows; None is `x`.

        Returns
        -------
        gram : ndarray of shape (n, m)
        """
        rows = Rows.of(x, objects=self.takes_objects)
        others = rows if y is None else Rows.of(y, objects=self.takes_objects)
        if rows.widths != others.widths:
            raise InputError(
                f"a kernel compares rows of one width, not of {sum(rows.widths)} "
                f"and {sum(others.widths)} columns"
            )
        gram = np.empty((len(rows), len(others)))

        def fill(against: Callable[[Rows], Matrix], columns: Matrix, band: slice) -> None:
            columns[band] = against(rows[band])

        for part in slices(len(others), _MAX_BAND_COLUMNS):
            some = others if len(others) <= _MAX_BAND_COLUMNS else others[part]
            fill_part = partial(fill, self.against(some), gram[:, part])
            parallel_map(fill_part, bands(len(rows), len(some)))
        return gram

    def diag(self, x: Rows | ArrayLike) -> Vector:
        """k(x_i, x_i), the diagonal of the Gram matrix.

        Parameters
        ----------
        x : array-like of shape (n, n_features)
            Rows of numbers.

        Returns
        -------
        diagonal : ndarray of shape (n,)
        """
        rows = Rows.of(x, objects=self.takes_objects)
        parts = (rows[band] for band in slices(len(rows), _MIN_BAND_ROWS))
        return np.concatenate([np.empty(0), *(np.diag(self.gram(part, part)) for part in parts)])

    def against(self, y: Rows) -> Callable[[Rows], Matrix]:
        """`gram` with `y` fixed. Override it where `y` is worth preparing once.

        Parameters
        ----------
        y : Rows
            The fixed rows.

        Returns
        -------
        gram : callable
            Takes `x` to `self.gram(x, y)`.
        """
        return lambda x: self.gram(x, y)

    def expand(self, x: Rows, centres: Rows, coefficients: Matrix) -> Matrix:
        """`self(x, centres) @ coefficients` in bounded memory, on all threads.

        Parameters
        ----------
        x : Rows
            n rows, whose numbers are the matrix `x.numbers`.
        centres : Rows
            m rows.
        coefficients : ndarray of shape (m,) or (m, q)
            The weight of each centre.

        Returns
        -------
        values : ndarray of shape (n,) or (n, q)
        """
        against = self.against(centres)
        shape = coefficients.shape[1:]
        return in_bands(lambda rows: against(rows) @ coefficients, len(centres), shape)(x)

    def __add__(self, other: "Kernel | float") -> "Kernel":
        if not isinstance(other, Kernel | Real):
            return NotImplemented
        return Sum(self, other if isinstance(other, Kernel) else _constant(other))

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        if not isinstance(other, Kernel | Real):
            return NotImplemented
        return Product(self, other if isinstance(other, Kernel) else _constant(other))

    __radd__ = __add__
    __rmul__ = __mul__


@dataclass(frozen=True)
class _Composite(Kernel):
    """A kernel joined entry by entry to another, or to a number. Each reads rows in its own way."""

    left: Kernel
    right: Kernel | float
    _join: ClassVar[np.ufunc]

    def __post_init__(self) -> None:
        if isinstance(self.right, Kernel):
            require_alike_rows([self.left, self.right])

    @property
    def takes_objects(self) -> bool:
        return self.left.takes_objects

    @property
    def positive_definite(self) -> bool:
        parts = self.left, self.right
        return all(part.positive_definite for part in parts if isinstance(part, Kernel))

    def gram(self, x: Rows, y: Rows) -> Matrix:
        return self._joined(lambda part: part.gram(x, y))

    def against(self, y: Rows) -> Callable[[Rows], Matrix]:
        left = self.left.against(y)
        right = self.right.against(y) if isinstance(self.right, Kernel) else lambda x: self.right
        return lambda x: self._join(left(x), right(x))

    def __call__(self, x: Rows | ArrayLike, y: Rows | ArrayLike | None = None) -> Matrix:
        return self._joined(lambda part: part(x, y))

    def diag(self, x: Rows | ArrayLike) -> Vector:
        return self._joined(lambda part: part.diag(x))

    def _joined(self, values_of: Callable[[Kernel], Matrix]) -> Matrix:
        right = values_of(self.right) if isinstance(self.right, Kernel) else self.right
        return self._join(values_of(self.left), right)


@storable("KernelSum")
class Sum(_Composite):
    """left + right."""

    _join = np.add


@storable("KernelProduct")
class Product(_Composite):
    """left × right."""

    _join = np.multiply


def _constant(number: Real) -> float:
    if not 0 <= float(number) < np.inf:
        raise InputError(f"a kernel composes with finite numbers of at least 0, not {number!r}")
    return float(number)


def bands(n_rows: int, n_columns: int) -> list[slice]:
    """Slices of the rows of an `n_rows` × `n_columns` matrix, each about cache-sized."""
    return slices(n_rows, max(_MIN_BAND_ROWS, BAND_ENTRIES // max(n_columns, 1)))


def in_bands(
    answer: Callable[[Rows], Matrix], n_centres: int, shape: tuple[int, ...]
) -> Callable[[Rows], Matrix]:
    """`answer`, which compares rows with centres and gives each this `shape`, on all threads."""

    def banded(x: Rows) -> Matrix:
        if 0 < len(x) <= FEW_ROWS:
            return answer(x)
        values = np.empty((len(x), *shape))

        def fill(band: slice) -> None:
            values[band] = answer(x[band])

        parallel_map(fill, bands(len(x), n_centres))
        return values

    return banded


def require_alike_rows(kernels: Sequence[Kernel]) -> None:
    if len({kernel.takes_objects for kernel in kernels}) > 1:
        raise InputError(
            "some of these kernels take objects and others numbers; write each of the others as "
            "OnObjects(function)"
        )


def require_positive_definite(kernel: Kernel, machine: str) -> None:
    """Refuse, by name, a kernel that `machine` cannot use."""
    if isinstance(kernel, _Composite):
        for part in (kernel.left, kernel.right):
            if isinstance(part, Kernel):
                require_positive_definite(part, machine)
    if not kernel.positive_definite:
        raise InputError(
            f"{machine} needs a positive semidefinite kernel, and {type(kernel).__name__} is not "
            "one; use it with DesignedKernelRegressor or DesignedKernelClassifier"
        )
