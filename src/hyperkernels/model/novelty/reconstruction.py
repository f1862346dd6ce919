"""Predicting a row's own features from the rows round it.

A row that equals one of the machine's own rows must not vouch for itself, so that row's `spare`
weight is left out. The answer for a row then never depends on whether it was fitted.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hyperkernels.data.holdout import leave_one_out_factors
from hyperkernels.data.rows import Rows
from hyperkernels.kernels.base import Kernel, in_bands
from hyperkernels.kernels.text_products import Index
from hyperkernels.linalg.factor import invert
from hyperkernels.linalg.few_rows import times_symmetric
from hyperkernels.linalg.lapack import trmm
from hyperkernels.runtime.arrays import Indices, Mask, Matrix, Vector
from hyperkernels.runtime.compiled import compiled
from hyperkernels.runtime.threads import FEW_ROWS, using_threads
from hyperkernels.storage.registry import storable


@storable("CountedRows")
@dataclass(frozen=True, eq=False)
class CountedRows:
    """Distinct rows, their `weights`, and the part of each weight that is `spare`."""

    rows: Rows
    weights: Vector
    spare: Vector

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, which: slice | Indices) -> Self:
        return type(self)(self.rows[which], self.weights[which], self.spare[which])


class Reconstruction:
    """Predicts rows from the `known` ones. It holds the inverse of their Gram matrix."""

    def __init__(
        self, kernel: Kernel, ridges: Vector, known: CountedRows, tolerance: float
    ) -> None:
        with using_threads():
            inverse = kernel(known.rows)
            self._own = float(inverse[0, 0])  # the kernel is stationary
            inverse.flat[:: len(known) + 1] += ridges
            invert(inverse)
        copies = known.weights / known.spare
        factors = leave_one_out_factors(ridges * inverse.diagonal(), copies)
        self._gains, self._left_out_variances = ridges * (1 + factors), copies * ridges * factors
        self._inverse, self._known, self._tolerance = inverse, known.rows, tolerance
        self._against, self._residuals_of = kernel.against(known.rows), _residuals_from(known.rows)

    def __call__(self, x: Rows) -> tuple[Vector, Matrix]:
        """The posterior variance at each of m rows, and how far the posterior mean misses the row.

        The residuals have shape (m, p + c + t): of each number, of the indicator of each code, and
        the length of that of each text's vector.
        """
        both = in_bands(self._measure, len(self._known), (1 + n_residuals(x),))(x)
        return both[:, 0], both[:, 1:]

    def _measure(self, rows: Rows) -> Matrix:
        gram = self._against(rows)
        fitted, twins = find_twins(rows, self._known, gram.argmax(axis=1), self._tolerance)
        if len(fitted) == len(rows):
            return self._left_out(rows, twins)
        only_numbers = n_residuals(rows) == rows.widths[0]
        measure = self._by_triangle if only_numbers and len(rows) > FEW_ROWS else self._by_shares
        both = measure(rows, gram)
        if len(fitted):
            both[fitted] = self._left_out(rows[fitted], twins)
        return both

    def _by_shares(self, rows: Rows, gram: Matrix) -> Matrix:
        inverse = self._inverse
        shares = times_symmetric(gram, inverse) if len(rows) <= FEW_ROWS else gram @ inverse
        variances = self._own - np.einsum("ij,ij->i", shares, gram)
        return np.concatenate([variances[:, None], self._residuals_of(rows, shares)], axis=1)

    def _by_triangle(self, rows: Rows, gram: Matrix) -> Matrix:
        """Half the work: numbers need no shares, and a variance only half the inverse."""
        residuals, half = rows.numbers - gram @ self._coefficients, gram.copy()
        trmm(self._inverse, half, right=True)
        explained = 2 * np.einsum("ij,ij->i", half, gram)
        explained -= np.square(gram, out=half) @ self._inverse.diagonal().copy()
        return np.column_stack([self._own - explained, residuals])

    @cached_property
    def _coefficients(self) -> Matrix:
        return self._inverse @ self._known.numbers

    def _left_out(self, rows: Rows, twins: Indices) -> Matrix:
        shares = -self._gains[twins, None] * self._inverse[twins]
        shares[np.arange(len(rows)), twins] += 1
        return np.column_stack([self._left_out_variances[twins], self._residuals_of(rows, shares)])


def departures_from(known: CountedRows) -> Callable[[Rows], Matrix]:
    """How far the mean of the known rows misses each row; shaped as a `Reconstruction`'s."""
    shares, residuals_of = known.weights / known.weights.sum(), _residuals_from(known.rows)

    def departures(rows: Rows) -> Matrix:
        return residuals_of(rows, np.tile(shares, (len(rows), 1)))

    return in_bands(departures, len(known), (n_residuals(known.rows),))


def find_twins(
    rows: Rows, known: Rows, nearest: Indices, tolerance: float
) -> tuple[Indices, Indices]:
    """The rows that equal their `nearest` known row, and those known rows."""
    fitted = _equal(rows, known[nearest], tolerance).nonzero()[0]
    return fitted, nearest[fitted]


def _equal(x: Rows, y: Rows, tolerance: float) -> Mask:
    """Whether each pair of rows is as close as those that a fit merges."""
    close = np.abs(x.numbers - y.numbers).max(axis=1, initial=0) <= tolerance
    for own, other in zip(x.texts, y.texts, strict=True):
        close &= (own.matrix() - other.matrix()).power(2).sum(axis=1) <= tolerance**2
    return close & (x.codes == y.codes).all(axis=1)


def n_residuals(rows: Rows) -> int:
    """A rank has none."""
    return sum(rows.widths) - rows.widths[1]


def _residuals_from(known: Rows) -> Callable[[Rows, Matrix], Matrix]:
    """From rows, and the shares of the known rows in their predictions, to their residuals."""
    indexes, levels = list(map(Index.of, known.texts)), known.codes.T.copy()
    grams = [index.products(text) for index, text in zip(indexes, known.texts, strict=True)]

    def residuals(x: Rows, shares: Matrix) -> Matrix:
        columns = [x.numbers - shares @ known.numbers, _missed_levels(shares, x.codes, levels)]
        for text, index, gram in zip(x.texts, indexes, grams, strict=True):
            change = np.einsum("ij,ij->i", shares, shares @ gram - 2 * index.products(text))
            columns.append(np.sqrt(np.maximum(text.norms + change, 0)))
        return np.column_stack(columns)

    return residuals


@compiled
def _missed_levels(shares: Matrix, codes: NDArray[np.int32], levels: NDArray[np.int32]) -> Matrix:
    """1 − the shares of the known rows that have each row's level. They are columns of `levels`."""
    missed = np.empty(codes.shape)
    for i in range(len(codes)):
        for c in range(len(levels)):
            row, level, code, total = shares[i], levels[c], codes[i, c], 0.0
            for j in range(len(row)):
                total += row[j] * (level[j] == code)
            missed[i, c] = 1 - total
    return missed
