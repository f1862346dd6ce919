"""The sparse n-gram vectors of a text column."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from hyperkernels.runtime.arrays import Indices, Vector
from hyperkernels.runtime.compiled import compiled
from hyperkernels.storage.registry import storable

# An entry holds a bucket in its high bits and a whole number in the rest. Products of whole numbers
# are exact, so they do not depend on which rows come together. Stored vectors are in these terms.
VALUE_BITS = 14
N_BUCKETS = 2 ** (32 - VALUE_BITS)
Entries = NDArray[np.uint32]


@storable("TextVectors")
@dataclass(frozen=True, eq=False)
class Vectors:
    """Row i has vector k = `codes[i]`: `scales[k]` × `entries[starts[k] : starts[k + 1]]`.

    `squares[k]` is its squared length. As in NumPy, a slice shares the vectors of the whole, and
    any other choice of rows copies those that it needs.
    """

    codes: Indices
    starts: Indices
    entries: Entries
    scales: Vector
    squares: Vector

    @classmethod
    def zeros(cls, n_rows: int) -> Self:
        codes, starts = np.zeros(n_rows, np.intp), np.zeros(2, np.intp)
        return cls(codes, starts, np.empty(0, np.uint32), np.zeros(1), np.zeros(1))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        firsts = np.cumsum([0, *(len(part.scales) for part in parts[:-1])])
        return cls(
            np.concatenate([part.codes + first for part, first in zip(parts, firsts, strict=True)]),
            np.cumsum(np.concatenate([[0], *(np.diff(part.starts) for part in parts)])),
            np.concatenate([part.entries for part in parts]),
            np.concatenate([part.scales for part in parts]),
            np.concatenate([part.squares for part in parts]),
        )

    @property
    def is_blank(self) -> bool:
        """Whether these are `zeros`. Any text that is read has an entry, even an empty one."""
        return not len(self.entries)

    @property
    def norms(self) -> Vector:
        """Each row's squared length."""
        return self.squares[self.codes]

    @property
    def row_bytes(self) -> float:
        """What a row takes on average."""
        per_vector = self.entries.nbytes / max(len(self.scales), 1) + 24
        return 8 + per_vector * min(len(self.scales) / max(len(self), 1), 1.0)

    def matrix(self) -> sparse.csr_array:
        """Shape (n, `N_BUCKETS`)."""
        starts, entries = _gather(self.codes, self.starts, self.entries)
        scales = np.repeat(self.scales[self.codes], np.diff(starts))
        parts = (entries & (2**VALUE_BITS - 1)) * scales, entries >> VALUE_BITS, starts
        return sparse.csr_array(parts, shape=(len(self), N_BUCKETS))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, which: slice | NDArray[Any]) -> Self:
        if isinstance(which, slice):
            return replace(self, codes=self.codes[which])
        codes, used = pd.factorize(self.codes[which])
        starts, entries = _gather(used, self.starts, self.entries)
        return type(self)(codes, starts, entries, self.scales[used], self.squares[used])


@compiled
def _gather(used: Indices, starts: Indices, entries: Entries) -> tuple[Indices, Entries]:
    places = np.zeros(len(used) + 1, np.intp)
    for i, k in enumerate(used):
        places[i + 1] = places[i] + starts[k + 1] - starts[k]
    gathered = np.empty(places[-1], np.uint32)
    for i, k in enumerate(used):
        source, target = entries[starts[k] : starts[k + 1]], gathered[places[i] : places[i + 1]]
        for e in range(len(source)):
            target[e] = source[e]
    return places, gathered
