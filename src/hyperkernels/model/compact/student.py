"""The network of a compact model.

Like an `Embedding`, it sums a vector for each feature and passes the sum through residual layers.
It looks the vectors of ranks up instead of multiplying by ramps, works in single precision, and
also reads n-grams.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hyperkernels.data.rows import Rows
from hyperkernels.data.vectors import N_BUCKETS
from hyperkernels.model.embedding import Floats, silu
from hyperkernels.model.monotone import MonotoneTerms
from hyperkernels.runtime.arrays import Indices, Matrix
from hyperkernels.runtime.compiled import compiled
from hyperkernels.runtime.threads import parallel_map, slices
from hyperkernels.storage.registry import storable

_ROWS_AT_ONCE = 512


class Bag(NamedTuple):
    """Row i sums the vectors `places[starts[i] : starts[i + 1]]`, times their `weights`."""

    starts: Indices
    places: NDArray[np.int32]
    weights: Floats


class Batch(NamedTuple):
    """What a student takes from some rows. The last column of `dense` is 1."""

    dense: Floats
    bags: list[Bag]

    @property
    def row_bytes(self) -> float:
        of_bags = sum(each.nbytes for bag in self.bags for each in bag)
        return (self.dense.nbytes + of_bags) / len(self.dense)


@storable("StudentInputs")
@dataclass(frozen=True, eq=False)
class StudentInputs:
    """How `Rows` become a `Batch`. Numbers are clipped softly at `limit`.

    All else is looked up in one table of vectors, in this order:

    n_knots: for each rank, its knots. A rank counts them from 0, and interpolates their vectors.
    n_levels: for each code, its levels. One more vector comes first, for all other levels.
    buckets: for each text, the buckets of its common n-grams. Again one vector comes first.
    """

    n_knots: Indices
    n_levels: Indices
    buckets: tuple[NDArray[np.int32], ...]
    limit: float

    @cached_property
    def starts(self) -> Indices:
        """Where the vectors of each rank, code and text start, and where the last ones end."""
        of_texts = [len(each) + 1 for each in self.buckets]
        return np.cumsum([0, *self.n_knots, *(self.n_levels + 1), *of_texts])

    def __call__(self, rows: Rows) -> Batch:
        numbers = rows.numbers.astype(np.float32)
        dense = np.ones((len(rows), numbers.shape[1] + 1), np.float32)
        dense[:, :-1] = numbers / np.sqrt(1 + (numbers / self.limit) ** 2)
        bags = [Bag(*_look_up(rows.ranks, rows.codes, self.starts))]
        for text, places in zip(rows.texts, self._places_of_buckets, strict=True):
            found = text.matrix()
            starts = found.indptr.astype(np.intp)
            bags.append(Bag(starts, places[found.indices], found.data.astype(np.float32)))
        return Batch(dense, bags)

    @cached_property
    def _places_of_buckets(self) -> NDArray[np.int32]:
        places = np.zeros((len(self.buckets), N_BUCKETS), np.int32)
        firsts = self.starts[len(self.n_knots) + len(self.n_levels) : -1]
        for own, buckets, first in zip(places, self.buckets, firsts, strict=True):
            own[buckets] = 1 + np.arange(len(buckets))
            own += first
        return places


@storable("Student")
@dataclass(frozen=True, eq=False)
class Student:
    """`of_dense` and `vectors` give the first sum. The last row of each of the `layers`, and of the
    `head`, is a bias. The first two are the bulk of a model file, and are stored in half precision.

    Any `terms` are added to the outputs. The network gives their columns no weight.
    """

    inputs: StudentInputs
    of_dense: Floats
    vectors: Floats
    layers: tuple[Floats, ...]
    head: Floats
    terms: MonotoneTerms | None = None

    @property
    def n_outputs(self) -> int:
        return self.head.shape[1]

    def __call__(self, rows: Rows) -> Matrix:
        """Shape (m, `n_outputs`)."""
        of_dense, vectors = self._in_single

        def answer(chunk: slice) -> Floats:
            features = silu(first_sum(self.inputs(rows[chunk]), of_dense, vectors))
            for layer in self.layers:
                inner = features @ layer[:-1]
                inner += layer[-1]
                features += silu(inner)
            return np.asarray(features @ self.head[:-1] + self.head[-1])

        parts = parallel_map(answer, slices(max(len(rows), 1), _ROWS_AT_ONCE))
        outputs = np.concatenate(parts, dtype=np.float64)
        return outputs if self.terms is None else outputs + self.terms(rows)

    @cached_property
    def _in_single(self) -> tuple[Floats, Floats]:
        return self.of_dense.astype(np.float32), self.vectors.astype(np.float32)


def first_sum(batch: Batch, of_dense: Floats, vectors: Floats) -> Floats:
    summed = batch.dense @ of_dense
    for bag in batch.bags:
        _add_vectors(summed, vectors, *bag)
    return np.asarray(summed)


@compiled
def _look_up(
    ranks: Matrix, codes: NDArray[np.int32], firsts: Indices
) -> tuple[Indices, NDArray[np.int32], Floats]:
    """The `Bag` of the ranks and the codes."""
    (n, r), c = ranks.shape, codes.shape[1]
    places, weights = np.empty((n, 2 * r + c), np.int32), np.ones((n, 2 * r + c), np.float32)
    for i in range(n):
        for j in range(r):
            below = min(int(ranks[i, j]), firsts[j + 1] - firsts[j] - 2)
            share = ranks[i, j] - below
            places[i, 2 * j], places[i, 2 * j + 1] = firsts[j] + below, firsts[j] + below + 1
            weights[i, 2 * j], weights[i, 2 * j + 1] = 1 - share, share
        for j in range(c):
            places[i, 2 * r + j] = firsts[r + j] + codes[i, j] + 1
    return np.arange(n + 1) * (2 * r + c), places.ravel(), weights.ravel()


@compiled
def _add_vectors(
    summed: Floats, vectors: Floats, starts: Indices, places: NDArray[np.int32], weights: Floats
) -> None:
    for i in range(len(summed)):
        for entry in range(starts[i], starts[i + 1]):
            place, weight = places[entry], weights[entry]
            if weight:
                for j in range(summed.shape[1]):
                    summed[i, j] += weight * vectors[place, j]
