"""Rows as the kernels see them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hyperkernels.runtime.arrays import Indices, Matrix
from hyperkernels.runtime.errors import InputError
from hyperkernels.storage.registry import storable

# Stored rows are in these terms, so changing either takes a migration.
UNSEEN_LEVEL = -1
RANK_RANGE = 3.0


@storable("Rows")
@dataclass(frozen=True, eq=False)
class Rows:
    """Three views of n rows, with no value missing. Each array is C-contiguous.

    numbers, shape (n, p): compared by squared differences.
    ranks, shape (n, r): compared by absolute differences.
    codes, shape (n, c): compared for equality; 0, 1, ... or `UNSEEN_LEVEL`.
    """

    numbers: Matrix
    ranks: Matrix
    codes: NDArray[np.int32]

    @classmethod
    def of(cls, x: "Rows | ArrayLike") -> "Rows":
        """`x` itself if it is `Rows`; otherwise a numeric matrix, taken as given."""
        if isinstance(x, Rows):
            return x
        numbers = np.ascontiguousarray(x, dtype=np.float64)
        if numbers.ndim != 2:
            raise InputError(f"rows must have shape (n, columns), not {numbers.shape}")
        n = len(numbers)
        return cls(numbers, np.empty((n, 0)), np.empty((n, 0), np.int32))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([part.numbers for part in parts]),
            np.concatenate([part.ranks for part in parts]),
            np.concatenate([part.codes for part in parts]),
        )

    @property
    def widths(self) -> tuple[int, int, int]:
        """(p, r, c)."""
        return self.numbers.shape[1], self.ranks.shape[1], self.codes.shape[1]

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, which: slice | NDArray[Any]) -> Self:
        return type(self)(self.numbers[which], self.ranks[which], self.codes[which])


@storable("Layout")
@dataclass(frozen=True, eq=False)
class Layout:
    """Which of a table's `n_columns` input columns each feature of `Rows` came from."""

    numbers: Indices
    ranks: Indices
    codes: Indices
    n_columns: int

    @property
    def owners(self) -> Indices:
        """The input column of each feature: numbers, then ranks, then codes."""
        return np.concatenate([self.numbers, self.ranks, self.codes])
