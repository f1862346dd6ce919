"""A learned embedding φ of the rows, and a linear function of it.

That is a machine on the deep kernel k(x, x') = φ(x)·φ(x') (Wilson et al., 2016). φ sums a vector
for each number, a piecewise linear one for each rank, and one for each level, and then passes the
sum through residual layers. It sees no text.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hyperkernels.data.rows import RANK_RANGE, Rows
from hyperkernels.runtime.arrays import Indices, Matrix
from hyperkernels.runtime.compiled import compiled
from hyperkernels.runtime.threads import parallel_map, slices
from hyperkernels.storage.registry import storable

Floats: TypeAlias = NDArray[np.floating[Any]]

WIDTH = 64  # of a new embedding; twice as wide is no more accurate beside a kernel
_ROWS_AT_ONCE = 256


@storable("EmbeddingInputs")
@dataclass(frozen=True, eq=False)
class Inputs:
    """What an embedding takes from `Rows`: the `numbers`, `ranks` and `codes` in these places.

    A number is clipped softly at `limit`. A rank gives `n_ramps` ramps, which rise one after
    another. Code c has the vectors from `starts[c]` on: for an unknown level, then for each known.
    """

    numbers: Indices
    ranks: Indices
    codes: Indices
    starts: Indices
    n_ramps: int
    limit: float

    @property
    def width(self) -> int:
        return len(self.numbers) + self.n_ramps * len(self.ranks) + 1

    def dense(self, numbers: Floats, ranks: Floats) -> Floats:
        """From those of some rows, in their precision. The last column is 1."""
        found = np.empty((len(numbers), self.width), numbers.dtype)
        _fill_dense(
            found,
            np.ascontiguousarray(numbers),
            np.ascontiguousarray(ranks),
            self.n_ramps,
            self.limit,
        )
        return found

    def levels(self, codes: NDArray[np.int32]) -> Indices:
        """The place of each level's vector; shape (rows, codes)."""
        own = codes.take(self.codes, 1) + 1
        return self.starts[:-1] + own * ((own > 0) & (own < np.diff(self.starts)))


@storable("Embedding")
@dataclass(frozen=True, eq=False)
class Embedding:
    """`of_dense` and `of_levels` give the first sum. The last row of each of the `layers`, and of
    the `head`, is a bias. The weights are stored in single precision, and used in double.
    """

    inputs: Inputs
    of_dense: Floats
    of_levels: Floats
    layers: tuple[Floats, ...]
    head: Floats

    def __call__(self, rows: Rows) -> Matrix:
        inputs, (of_dense, *layers, head) = self.inputs, self._in_double

        def answer(chunk: slice) -> Matrix:
            part = rows[chunk]
            dense = inputs.dense(part.numbers[:, inputs.numbers], part.ranks[:, inputs.ranks])
            summed = dense @ of_dense
            for places in inputs.levels(part.codes).T:
                summed += self.of_levels[places]
            features = silu(summed)
            for layer in layers:
                features += silu(features @ layer[:-1] + layer[-1])
            return np.asarray(features @ head[:-1] + head[-1])

        return np.concatenate(parallel_map(answer, slices(max(len(rows), 1), _ROWS_AT_ONCE)))

    @cached_property
    def _in_double(self) -> list[Matrix]:
        return [each.astype(np.float64) for each in (self.of_dense, *self.layers, self.head)]


@compiled
def _fill_dense(found: Floats, numbers: Matrix, ranks: Matrix, n_ramps: int, limit: float) -> None:
    for i in range(len(found)):
        for j in range(numbers.shape[1]):
            found[i, j] = numbers[i, j] / np.sqrt(1 + (numbers[i, j] / limit) ** 2)
        for j in range(ranks.shape[1]):
            ramps, place = (
                found[i, numbers.shape[1] + j * n_ramps :],
                ranks[i, j] * (n_ramps / RANK_RANGE),
            )
            for k in range(n_ramps):
                ramps[k] = min(max(place - (k + 0.5), -0.5), 0.5)
        found[i, -1] = 1


def silu(x: Floats) -> Floats:
    """x σ(x), in the precision of x."""
    half = x / 2
    return np.asarray(half + half * np.tanh(half))
