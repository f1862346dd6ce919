"""The finite lists of kernels that a hyperkernel is expanded in, and their weighted sums."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.base import Kernel
from hyperkernels.papers.hyperkernel.families.base import Hyperkernel
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.threads import slices
from hyperkernels.storage.registry import storable

# All the terms, or all the descriptions, of one band of pairs fit in this many entries.
BAND_ENTRIES = 2**19


@dataclass(frozen=True, eq=False)
class Terms(ABC):
    """p kernels of a hyperkernel, evaluated together. The last axis of `index` names them."""

    hyperkernel: Hyperkernel
    index: NDArray[Any] = field(repr=False)

    @abstractmethod
    def __call__(self, x: Matrix, y: Matrix) -> Matrix:
        """Each kernel's Gram matrix, flattened: shape (p, len(x) × len(y))."""

    def __len__(self) -> int:
        return self.index.shape[-1]

    def take(self, positions: NDArray[Any]) -> Self:
        return replace(self, index=self.index[..., positions])

    def band_rows(self, n_others: int, n_columns: int) -> int:
        """How many rows to evaluate at a time against `n_others`."""
        depth = max(len(self), self.index.size // len(self), n_columns)
        return max(1, BAND_ENTRIES // (depth * max(n_others, 1)))


@storable("Sections")
class Sections(Terms):
    """The kernels h(P, ·) of the pivots P that `index` describes."""

    def __call__(self, x: Matrix, y: Matrix) -> Matrix:
        pairs = self.hyperkernel.describe(x, y)
        return self.hyperkernel.sections(self.index, pairs.reshape(len(pairs), -1))


@storable("SeriesTerms")
class SeriesTerms(Terms):
    """The kernels k_n of a series, for the orders n in `index`."""

    def __call__(self, x: Matrix, y: Matrix) -> Matrix:
        return self.hyperkernel.terms(self.index, x, y).reshape(len(self), -1)


@storable("WeightedTerms")
@dataclass(frozen=True, eq=False)
class WeightedTerms(Kernel):
    """k = Σ_i weights_i × terms_i, on rows of `n_columns` numbers. No weight is negative."""

    terms: Terms
    weights: Vector
    n_columns: int

    @property
    def takes_objects(self) -> bool:
        return self.terms.hyperkernel.takes_objects

    def gram(self, x: Rows, y: Rows) -> Matrix:
        for rows in () if self.takes_objects else (x, y):
            if rows.widths != (self.n_columns, 0, 0, 0) or not np.isfinite(rows.numbers).all():
                raise InputError(f"this kernel takes rows of {self.n_columns} finite numbers")
        gram = np.zeros((len(x), len(y)))
        used = np.flatnonzero(self.weights)
        if len(used) and gram.size:
            terms, weights = self.terms.take(used), self.weights[used]
            for band in slices(len(x), terms.band_rows(len(y), self.n_columns)):
                gram[band] = (weights @ terms(x.numbers[band], y.numbers)).reshape(-1, len(y))
        return gram
