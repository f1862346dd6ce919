"""Kernels on strings, graphs and other objects that are not rows of numbers."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from hyperkernels.data.ngrams import Hashes, code_points, hash_ngrams
from hyperkernels.data.rows import Rows
from hyperkernels.kernels.base import Kernel
from hyperkernels.runtime.arrays import Indices, Matrix
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.options import check_count
from hyperkernels.storage.registry import storable


class ObjectKernel(Kernel):
    """A kernel whose rows are objects: `x.numbers` is one column that holds them."""

    @property
    def takes_objects(self) -> bool:
        return True


@storable("OnObjects")
@dataclass(frozen=True)
class OnObjects(ObjectKernel):
    """A kernel on any objects, such as graphs, from your own function of two of them.

    In `Explicit`, it lets the paper's machines and `KernelLearner` take a list of such objects.

    Parameters
    ----------
    function : callable
        Takes two objects to a number. It must be symmetric and positive semidefinite, and may be
        called from several threads.

    Examples
    --------
    >>> from hyperkernels.kernels import OnObjects
    >>> shared = OnObjects(lambda first, second: len(first & second))
    >>> shared([{1, 2}, {2, 3, 4}])
    array([[2., 1.],
           [1., 3.]])
    """

    function: Callable[[Any, Any], float]

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(f"OnObjects takes a function of two objects, not {self.function!r}")

    def gram(self, x: Rows, y: Rows) -> Matrix:
        values = np.frompyfunc(self.function, 2, 1)(x.numbers, y.numbers.T)
        try:
            return np.frompyfunc(float, 1, 1)(values).astype(np.float64)
        except (TypeError, ValueError):
            raise InputError("the function of OnObjects must return one number") from None


@storable("NGrams")
@dataclass(frozen=True)
class NGrams(ObjectKernel):
    """The spectrum kernel on strings: Σ_g count_g(x) count_g(x'), over runs of characters g.

    Strings are taken whole and as they are, so case and spaces count.

    Parameters
    ----------
    shortest : int, default=3
        The fewest characters in a run.
    longest : int, default=None
        The most. None is `shortest`.
    normalise : bool, default=True
        Whether to divide by √(k(x, x) k(x', x')). A string too short for any run gives 0.

    Examples
    --------
    >>> from hyperkernels.kernels import NGrams
    >>> NGrams(2, normalise=False)(["banana", "nan"])
    array([[9., 4.],
           [4., 2.]])
    """

    shortest: int = 3
    longest: int | None = None
    _: KW_ONLY
    normalise: bool = True

    def __post_init__(self) -> None:
        check_count("shortest", self.shortest)
        if self.longest is not None:
            check_count("longest", self.longest)
            if self.longest < self.shortest:
                raise InputError(f"longest must be at least {self.shortest}, which shortest is")

    def gram(self, x: Rows, y: Rows) -> Matrix:
        return self.against(y)(x)

    def against(self, y: Rows) -> Callable[[Rows], Matrix]:
        known, right = self._counts(*self._hashes(y))
        right = right.T.tocsr()
        known.get_indexer(known[:1])  # builds its table, which is not safe to do on threads

        def gram(x: Rows) -> Matrix:
            own, left = self._counts(*self._hashes(x))
            places = known.get_indexer(own)
            return (left[:, places >= 0] @ right[places[places >= 0]]).toarray()

        return gram

    def _hashes(self, rows: Rows) -> tuple[Hashes, Indices]:
        strings = rows.numbers[:, 0]
        if pd.api.types.infer_dtype(strings, skipna=False) not in ("string", "empty"):
            odd = next(each for each in strings if not isinstance(each, str))
            raise InputError(f"NGrams takes strings, not {odd!r:.40}; write a missing one as ''")
        sizes = int(self.shortest), int(self.longest or self.shortest)
        return hash_ngrams(*code_points(pa.array(strings, pa.large_string())), sizes)

    def _counts(self, hashes: Hashes, starts: Indices) -> tuple[pd.Index, sparse.csr_array]:
        """The distinct hashes, and each string's vector over them."""
        columns, distinct = pd.factorize(hashes)
        shape = len(starts) - 1, len(distinct)
        counts = sparse.csr_array((np.ones(len(hashes)), columns, starts), shape=shape)
        counts.sum_duplicates()
        if self.normalise:
            counts.data /= np.repeat(np.sqrt(counts.power(2).sum(axis=1)), np.diff(counts.indptr))
        return pd.Index(distinct), counts
