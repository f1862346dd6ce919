"""Kernels made from what a user already has: a Gram matrix, a function, or some of the columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.base import Kernel
from hyperkernels.runtime.arrays import Indices, Matrix
from hyperkernels.runtime.errors import InputError
from hyperkernels.storage.registry import storable

KernelLike: TypeAlias = Kernel | Callable[[Matrix, Matrix], Matrix] | Matrix

# Relative to the largest entry; it allows for matrices computed in single precision.
_ROUNDING = 1e-5


@storable("Precomputed")
@dataclass(frozen=True, eq=False)
class Precomputed(Kernel):
    """A Gram matrix over all items, training and new. A row is one number: its item's index."""

    matrix: Matrix = field(repr=False)

    def __post_init__(self) -> None:
        matrix = np.array(self.matrix, dtype=np.float64)
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.size == 0:
            raise InputError(f"a precomputed kernel must be a square matrix, not {matrix.shape}")
        if not np.abs(matrix - matrix.T).max() <= _ROUNDING * np.abs(matrix).max():
            raise InputError("a precomputed kernel must be finite and symmetric")
        object.__setattr__(self, "matrix", (matrix + matrix.T) / 2)

    def gram(self, x: Rows, y: Rows) -> Matrix:
        return self.matrix[np.ix_(self._items(x), self._items(y))]

    def _items(self, rows: Rows) -> Indices:
        items, count = rows.numbers.ravel(), len(self.matrix)
        if rows.widths != (1, 0, 0, 0) or not np.all(
            (items >= 0) & (items < count) & (items == np.floor(items))
        ):
            raise InputError(
                f"a precomputed kernel takes one column of indices from 0 to {count - 1}; "
                "with KernelLearner, also pass standardise=False"
            )
        return items.astype(np.intp)


@storable("OnColumns")
@dataclass(frozen=True)
class OnColumns(Kernel):
    """A kernel that sees only some of the columns.

    Parameters
    ----------
    kernel : Kernel or callable
        A kernel, or a function of two matrices of rows.
    columns : int or list of int
        The positions of the columns that it sees, counted from 0.

    Examples
    --------
    >>> from hyperkernels.kernels import Gaussian, OnColumns
    >>> OnColumns(Gaussian(), [0])([[1.0, 2.0]], [[1.0, 50.0]]).round(2)
    array([[1.]])
    """

    kernel: Kernel
    columns: Sequence[int]

    def __post_init__(self) -> None:
        columns = np.atleast_1d(self.columns)
        if columns.ndim != 1 or columns.dtype.kind not in "iu" or np.any(columns < 0):
            raise InputError(f"columns must be positions counted from 0, not {self.columns!r}")
        object.__setattr__(self, "kernel", as_kernel(self.kernel))
        if self.kernel.takes_objects:
            raise InputError("OnColumns takes a kernel on numbers; use OnObjects(function) instead")
        object.__setattr__(self, "columns", tuple(columns.tolist()))

    @property
    def positive_definite(self) -> bool:
        return self.kernel.positive_definite

    def gram(self, x: Rows, y: Rows) -> Matrix:
        chosen, width = list(self.columns), x.numbers.shape[1]
        if max(chosen) >= width:
            raise InputError(f"the rows have {width} columns, so none at position {max(chosen)}")
        return self.kernel.gram(Rows.of(x.numbers[:, chosen]), Rows.of(y.numbers[:, chosen]))


@storable("FunctionKernel")
@dataclass(frozen=True)
class FunctionKernel(Kernel):
    """A function of two matrices of rows, such as scikit-learn's `rbf_kernel`."""

    function: Callable[[Matrix, Matrix], Matrix]

    def gram(self, x: Rows, y: Rows) -> Matrix:
        gram = np.array(self.function(x.numbers, y.numbers), dtype=np.float64)
        if gram.shape != (len(x), len(y)):
            raise InputError(
                f"a kernel function must return shape (len(x), len(y)) = {len(x), len(y)}, "
                f"not {gram.shape}"
            )
        return gram


def as_kernel(given: KernelLike) -> Kernel:
    """A kernel itself, or the kernel of a function or of a Gram matrix."""
    if isinstance(given, Kernel):
        return given
    if isinstance(given, np.ndarray):
        return Precomputed(given)
    if callable(given) and not isinstance(given, type):
        return FunctionKernel(given)
    raise InputError(
        f"{given!r} is not a kernel; give one such as Gaussian(), a function of two matrices "
        "of rows, or a Gram matrix as a NumPy array"
    )
