"""The span of the default kernel: its Gram matrix, and the gradient back through it."""

from functools import reduce

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.families.default_prior import DefaultPrior
from hyperkernels.families.span import Box, Pullback
from hyperkernels.kernels import tiles
from hyperkernels.kernels.learned import LearnedKernel, steps_from_middle
from hyperkernels.kernels.metric import Metric, padded, steps_of
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.threads import parallel_map, slices

# Lower bands waste less above the diagonal; higher ones spend less time in Python.
_BAND_ROWS = 128


class DefaultSpan:
    """The kernels of `prior` on `rows`. It works on bands of the lower triangle, in parallel."""

    def __init__(self, rows: Rows, prior: DefaultPrior) -> None:
        self.rows, self.prior = rows, prior
        self.start = prior.start
        self.domain = Box.unbounded(len(self.start))
        self._bands = slices(len(rows), _BAND_ROWS)[::-1]
        self._steps = padded(steps_of(rows))
        self._steps_by_feature = np.ascontiguousarray(self._steps.T)
        self._from_middle = steps_from_middle(rows)

    def kernel(self, params: Vector) -> LearnedKernel:
        return self.prior.kernel(params)

    def penalty(self, params: Vector) -> tuple[float, Vector]:
        return self.prior.penalty(params)

    def gram(self, params: Vector) -> tuple[Matrix, Pullback]:
        kernel = self.kernel(params)
        joint, additive = kernel.metric.factors(self.rows), kernel.additive_factors(self.rows)
        joint_columns, additive_columns = joint.transposed(), additive.transposed()
        gram = np.empty((len(self.rows), len(self.rows)))

        def fill(band: slice) -> Matrix:
            decays = joint.tile(joint_columns, band, band.stop)
            tile = additive.tile(additive_columns, band, band.stop)
            tiles.add_series(tile.ravel(), decays.ravel(), kernel.series)
            gram[band, : band.stop] = tile
            gram[: band.start, band] = tile[:, : band.start].T
            return decays

        decays = parallel_map(fill, self._bands)
        return gram, lambda by_gram: self._pull_back(kernel, decays, by_gram)

    def _pull_back(self, kernel: LearnedKernel, decays: list[Matrix], by_gram: Matrix) -> Vector:
        numbers, mixed = self.rows.numbers, kernel.metric.mixed(self.rows)
        n_steps = self._from_middle.shape[1]
        with_ones = np.column_stack([mixed, np.ones(len(mixed))])

        def pull_back_band(part: tuple[slice, Matrix]) -> tuple[Matrix, ...]:
            band, by_distance = part
            # The square on the diagonal holds each of its pairs twice, the rest of the band once.
            tile = by_gram[band, : band.stop].copy()
            tile[:, band] /= 2
            by_series, by_steps = np.empty(4), np.zeros((2, self._steps.shape[1]))
            tiles.pull_back_series(tile.ravel(), by_distance.ravel(), kernel.series, by_series)
            tiles.sum_steps(by_distance, self._steps[band], self._steps_by_feature, by_steps[0])
            tiles.sum_steps(tile, self._steps[band], self._steps_by_feature, by_steps[1])
            by_linear = np.einsum("ij,ij->j", numbers[band], tile @ numbers[: band.stop])
            products = np.zeros_like(with_ones)
            products[: band.stop] = by_distance.T @ with_ones[band]
            products[band] += by_distance @ with_ones[: band.stop]
            return by_series, by_steps[:, :n_steps], by_linear, products

        parts = parallel_map(pull_back_band, zip(self._bands, decays, strict=True))
        by_series, by_steps, by_linear, products = (
            reduce(np.add, each) for each in zip(*parts, strict=True)
        )
        # With W = dQ/dD and L = diag(W1) − W, Σ_ij W_ij (z_i − z_j)² = 2 z'Lz.
        laplacian = products[:, -1:] * mixed - products[:, :-1]
        by_numbers = 2 * np.einsum("ij,ij->j", mixed, laplacian)
        by_mixing = None
        if kernel.metric.mixing is not None:
            by_mixing = 4 * numbers.T @ laplacian * kernel.metric.weights[: numbers.shape[1]]
        by_additive_steps = 2 * (by_gram.sum(axis=1) @ self._from_middle - by_steps[1])
        gradient = LearnedKernel(
            Metric(np.concatenate([by_numbers, 2 * by_steps[0]]), by_mixing),
            2 * by_series,
            np.concatenate([4 * by_linear, by_additive_steps]),
        )
        return self.prior.pull_back(kernel, gradient)
