"""BLAS and LAPACK on blocks of a larger matrix, in place and without the GIL.

SciPy's Python wrappers copy a block and hold the GIL, so we call its C entry points. Matrices
here are row-major with a meaningful lower triangle, which Fortran sees as an upper triangle.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import scipy
from numba.extending import get_cython_function_address

from hyperkernels.runtime.arrays import Matrix

# From 1.18 on, SciPy can be built with 64-bit integers in these entry points.
_BLAS = scipy.show_config(mode="dicts")["Build Dependencies"]["blas"]
_Integer: Any = ctypes.c_int64 if _BLAS.get("cython blas ilp64") else ctypes.c_int


@cache
def _routine(library: str, name: str, n_arguments: int) -> Callable[..., None]:
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)


def _call(library: str, name: str, *arguments: Any) -> None:
    """Pass each argument by reference; a matrix is followed by its leading dimension."""
    pointers: list[object] = []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            if argument.size == 0:
                return
            n_rows, n_columns = argument.shape
            if argument.dtype != np.float64 or (n_columns > 1 and argument.strides[1] != 8):
                raise TypeError("LAPACK needs float64 matrices with contiguous rows")
            leading = argument.strides[0] // 8 if n_rows > 1 else n_columns
            pointers += [argument.ctypes.data, ctypes.byref(_Integer(leading))]
        elif isinstance(argument, bytes):
            pointers.append(argument)
        elif isinstance(argument, float):
            pointers.append(ctypes.byref(ctypes.c_double(argument)))
        else:
            whole = argument if isinstance(argument, _Integer) else _Integer(argument)
            pointers.append(ctypes.byref(whole))
    _routine(library, name, len(pointers))(*pointers)


def potrf(a: Matrix) -> None:
    """A ← L, where A = LL'."""
    failed = _Integer(0)
    _call("lapack", "dpotrf", b"U", len(a), a, failed)
    if failed.value:
        raise np.linalg.LinAlgError("the matrix is not positive definite")


def trtri(lower: Matrix) -> None:
    """L ← L⁻¹."""
    _call("lapack", "dtrtri", b"U", b"N", len(lower), lower, _Integer(0))


def trsm(lower: Matrix, b: Matrix, *, right: bool = False, transpose: bool = False) -> None:
    """B ← L⁻¹B, or BL⁻¹ if `right`; with L' for L if `transpose`."""
    _triangular("dtrsm", lower, b, right, transpose, 1.0)


def trsv(lower: Matrix, b: Matrix, *, transpose: bool = False) -> None:
    """The one row b ← L⁻¹b; with L' for L if `transpose`."""
    # As a column it is followed by a leading dimension of 1, which BLAS takes for its stride.
    _call("blas", "dtrsv", b"U", b"N" if transpose else b"T", b"N", len(lower), lower, b.T)


def trmm(
    lower: Matrix, b: Matrix, *, right: bool = False, transpose: bool = False, scale: float = 1.0
) -> None:
    """B ← scale × LB, or BL if `right`; with L' for L if `transpose`."""
    _triangular("dtrmm", lower, b, right, transpose, scale)


def _triangular(
    name: str, lower: Matrix, b: Matrix, right: bool, transpose: bool, scale: float
) -> None:
    side, operation = b"L" if right else b"R", b"T" if transpose else b"N"
    _call("blas", name, side, b"U", operation, b"N", b.shape[1], len(b), scale, lower, b)


def syrk(a: Matrix, c: Matrix, *, scale: float = 1.0) -> None:
    """C ← C + scale × AA'."""
    _call("blas", "dsyrk", b"U", b"T", len(c), a.shape[1], scale, a, 1.0, c)


def gemm_nt(a: Matrix, b: Matrix, c: Matrix, *, scale: float = 1.0, keep: float = 1.0) -> None:
    """C ← keep × C + scale × AB'."""
    _call("blas", "dgemm", b"T", b"N", len(b), len(a), a.shape[1], scale, b, a, keep, c)
