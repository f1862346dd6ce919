"""A linear function of the n-grams of some texts, and of the other features."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from hyperkernels.data.rows import Rows
from hyperkernels.data.vectors import N_BUCKETS, VALUE_BITS, Entries, Vectors
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.compiled import compiled
from hyperkernels.storage.registry import storable


@storable("TextRidge")
@dataclass(frozen=True, eq=False)
class LinearFunction:
    """`coefficients` has a row for each bucket of the `texts`, and then for each of `_others`."""

    texts: tuple[int, ...]
    n_levels: Indices
    coefficients: Matrix
    intercept: float = 0.0

    def __call__(self, rows: Rows) -> Matrix:
        return Design.of(rows, self.texts, self.n_levels).times(self.coefficients) + self.intercept


@dataclass(frozen=True, eq=False)
class Design:
    """The matrix X of some rows: the buckets of their `texts`, and then the `others`."""

    texts: list[Vectors]
    others: sparse.csr_array

    @classmethod
    def of(cls, rows: Rows, texts: tuple[int, ...], n_levels: Indices) -> Self:
        return cls([rows.texts[c] for c in texts], _others(rows, n_levels))

    def __getitem__(self, rows: slice) -> Self:
        return type(self)([text[rows] for text in self.texts], self.others[rows])

    def times(self, coefficients: Matrix) -> Matrix:
        """X @ coefficients."""
        *of_texts, of_others = self._split(coefficients)
        values = self.others @ of_others
        for x, own in zip(self.texts, of_texts, strict=True):
            _add_product(values, x.codes, x.starts, x.entries, x.scales, own, VALUE_BITS)
        return values

    def transposed_times(self, values: Matrix, power: int = 1) -> Matrix:
        """X' @ values, with each entry of X raised to the `power` 1 or 2."""
        sums = np.zeros((len(self.texts) * N_BUCKETS + self.others.shape[1], values.shape[1]))
        *of_texts, of_others = self._split(sums)
        of_others[:] = self.others.power(power).T @ values
        for x, own in zip(self.texts, of_texts, strict=True):
            _add_transposed(own, x.codes, x.starts, x.entries, x.scales, values, VALUE_BITS, power)
        return sums

    def _split(self, coefficients: Matrix) -> list[Matrix]:
        return np.split(coefficients, N_BUCKETS * np.arange(1, len(self.texts) + 1))


def _others(rows: Rows, n_levels: Indices) -> sparse.csr_array:
    """A constant, the numbers, the ranks, and an indicator of each level."""
    dense = sparse.csr_array(np.column_stack([np.ones(len(rows)), rows.numbers, rows.ranks]))
    known = (rows.codes >= 0) & (rows.codes < n_levels)
    places = np.nonzero(known)[0], (rows.codes + np.cumsum(n_levels) - n_levels)[known]
    levels = sparse.csr_array((np.ones(known.sum()), places), shape=(len(rows), n_levels.sum()))
    return sparse.hstack([dense, levels], format="csr")


@compiled
def _add_product(
    values: Matrix,
    rows: Indices,
    starts: Indices,
    entries: Entries,
    scales: Vector,
    coefficients: Matrix,
    bits: int,
) -> None:
    for i, k in enumerate(rows):
        own = entries[starts[k] : starts[k + 1]]
        for output in range(values.shape[1]):
            total = 0.0
            for entry in own:
                total += (entry & ((1 << bits) - 1)) * coefficients[
                    np.uint32(entry >> bits), output
                ]
            values[i, output] += scales[k] * total


@compiled
def _add_transposed(
    sums: Matrix,
    rows: Indices,
    starts: Indices,
    entries: Entries,
    scales: Vector,
    values: Matrix,
    bits: int,
    power: int,
) -> None:
    for i, k in enumerate(rows):
        own = entries[starts[k] : starts[k + 1]]
        for output in range(values.shape[1]):
            factor = values[i, output] * scales[k] ** power
            for entry in own:
                whole = entry & ((1 << bits) - 1)
                sums[np.uint32(entry >> bits), output] += factor * (
                    whole if power == 1 else whole * whole
                )
