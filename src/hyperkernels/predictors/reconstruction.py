"""Predicting a row's own features from the rows round it, and counting the rows near it.

A row that equals one of the machine's own rows must not vouch for itself, so that row's `spare`
weight is left out. The answer for a row then never depends on whether it was fitted.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.base import Kernel, bands
from hyperkernels.kernels.metric import Metric
from hyperkernels.kernels.text_products import Index
from hyperkernels.linalg.cholesky import invert
from hyperkernels.predictors.ridge import leave_one_out_gains
from hyperkernels.runtime.arrays import Indices, Mask, Matrix, Vector
from hyperkernels.runtime.threads import parallel_map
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


def reconstruct(
    kernel: Kernel, ridges: Vector, known: CountedRows, x: Rows, tolerance: float
) -> tuple[Vector, Matrix]:
    """The posterior variance at each of m rows, and how far the posterior mean misses the row.

    The residuals have shape (m, p + c + t): of each number, of the indicator of each code, and the
    length of that of each text's vector.
    """
    inverse = kernel(known.rows)
    own = float(inverse[0, 0])  # the kernel is stationary
    inverse.flat[:: len(known) + 1] += ridges
    invert(inverse)
    copies = known.weights / known.spare
    gains = leave_one_out_gains(inverse.diagonal(), ridges, copies)
    against, residuals_of = kernel.against(known.rows), _residuals_from(known.rows)
    variances, residuals = np.empty(len(x)), np.empty((len(x), n_residuals(x)))

    def fill(band: slice) -> None:
        rows = x[band]
        gram = against(rows)
        shares = gram @ inverse
        variances[band] = own - np.einsum("ij,ij->i", shares, gram)
        nearest = gram.argmax(axis=1)
        fitted = np.flatnonzero(_equal(rows, known.rows[nearest], tolerance))
        twins = nearest[fitted]
        shares[fitted] = -gains[twins, None] * inverse[twins]
        shares[fitted, twins] += 1
        variances[band][fitted] = copies[twins] * (gains - ridges)[twins]
        residuals[band] = residuals_of(rows, shares)

    parallel_map(fill, bands(len(x), len(known)))
    return variances, residuals


def departures(known: CountedRows, x: Rows) -> Matrix:
    """How far the mean of the known rows misses each row; shaped as in `reconstruct`."""
    shares, residuals_of = known.weights / known.weights.sum(), _residuals_from(known.rows)

    def depart(band: slice) -> Matrix:
        rows = x[band]
        return residuals_of(rows, np.broadcast_to(shares, (len(rows), len(known))))

    empty = np.empty((0, n_residuals(x)))
    return np.concatenate([empty, *parallel_map(depart, bands(len(x), len(known)))])


def densities(metric: Metric, known: CountedRows, x: Rows, tolerance: float) -> Vector:
    """Σ_i w_i exp(−D(x, x_i)) / Σ_i w_i for each row; shape (m,)."""
    distances_to = metric.against(known.rows)

    def density(band: slice) -> Vector:
        distances = distances_to(x[band])
        nearest = distances.argmin(axis=1)
        fitted = np.flatnonzero(_equal(x[band], known.rows[nearest], tolerance))
        twins = nearest[fitted]
        terms = np.exp(np.negative(distances, out=distances), out=distances)
        terms[fitted, twins] *= 1 - known.spare[twins] / known.weights[twins]
        return terms @ known.weights / known.weights.sum()

    return np.concatenate(parallel_map(density, bands(len(x), len(known))))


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
    indexes = list(map(Index.of, known.texts))
    grams = [index.products(text) for index, text in zip(indexes, known.texts, strict=True)]

    def residuals(x: Rows, shares: Matrix) -> Matrix:
        columns = [
            1 - np.einsum("ij,ij->i", shares, own[:, None] == others)
            for own, others in zip(x.codes.T, known.codes.T, strict=True)
        ]
        for text, index, gram in zip(x.texts, indexes, grams, strict=True):
            change = np.einsum("ij,ij->i", shares, shares @ gram - 2 * index.products(text))
            columns.append(np.sqrt(np.maximum(text.norms + change, 0)))
        return np.column_stack([x.numbers - shares @ known.numbers, *columns])

    return residuals
