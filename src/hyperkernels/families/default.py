"""The span of the default kernel: its Gram matrix, and the gradient back through it."""

from copy import copy
from dataclasses import replace
from functools import reduce
from typing import Self

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.families.default_prior import Prior
from hyperkernels.families.span import Box, Pullback
from hyperkernels.kernels import tiles
from hyperkernels.kernels.learned import LearnedKernel, Series, steps_from_middle
from hyperkernels.kernels.metric import Metric, padded, steps_of
from hyperkernels.kernels.text_products import Indexes, Products
from hyperkernels.runtime.arrays import Mask, Matrix, Vector
from hyperkernels.runtime.threads import parallel_map, slices

# Lower bands waste less above the diagonal; higher ones spend less time in Python.
_BAND_ROWS = 128


class DefaultSpan:
    """The kernels of `prior` on `rows`. It works on bands of the lower triangle, in parallel."""

    def __init__(self, rows: Rows, prior: Prior) -> None:
        self.rows, self.prior = rows, prior
        self.start = prior.start
        self.domain = Box.unbounded(len(self.start))
        self._bands = slices(len(rows), _BAND_ROWS)[::-1]
        self._steps = padded(steps_of(rows))
        self._steps_by_feature = np.ascontiguousarray(self._steps.T)
        self._from_middle = steps_from_middle(rows)
        self._texts: list[Products] = [{} for _ in self._bands]
        if rows.texts:
            self._multiply_texts(prior.kernel(self.start).uses_texts(rows))

    def with_text_shuffled(self, c: int) -> Self:
        """The span on the same rows, but for text `c`, which is dealt to them at random."""
        shuffled, texts = copy(self), list(self.rows.texts)
        texts[c] = texts[c][np.random.default_rng(0).permutation(len(self.rows))]
        shuffled.rows = replace(self.rows, texts=tuple(texts))
        shuffled._multiply_texts(np.arange(len(texts)) == c)
        return shuffled

    def _multiply_texts(self, which: Mask) -> None:
        """Their inner products are the same at every step."""
        indexes = Indexes(self.rows.texts, which)
        new = parallel_map(
            lambda band: indexes.products(self.rows[band].texts, band.stop), self._bands
        )
        self._texts = [old | each for old, each in zip(self._texts, new, strict=True)]

    def kernel(self, params: Vector) -> LearnedKernel:
        return self.prior.kernel(params)

    def penalty(self, params: Vector) -> tuple[float, Vector]:
        return self.prior.penalty(params)

    def gram(self, params: Vector) -> tuple[Matrix, Pullback]:
        kernel = self.kernel(params)
        factors = [kernel.additive_factors(self.rows)]
        factors += [each.metric.factors(self.rows) for each in kernel.all_series]
        columns = [each.transposed() for each in factors]
        gram = np.empty((len(self.rows), len(self.rows)))

        def fill(part: tuple[slice, Products]) -> list[Matrix]:
            (band, texts), pairs = part, zip(factors, columns, strict=True)
            tile, *decays = (rows.tile(right, texts, band, band.stop) for rows, right in pairs)
            for distances, series in zip(decays, kernel.all_series, strict=True):
                tiles.add_series(tile.ravel(), distances.ravel(), series.weights)
            gram[band, : band.stop] = tile
            gram[: band.start, band] = tile[:, : band.start].T
            return decays

        decays = parallel_map(fill, zip(self._bands, self._texts, strict=True))
        return gram, lambda by_gram: self._pull_back(kernel, decays, by_gram)

    def _pull_back(
        self, kernel: LearnedKernel, decays: list[list[Matrix]], by_gram: Matrix
    ) -> Vector:
        numbers, all_series = self.rows.numbers, kernel.all_series
        ones = np.ones((len(numbers), 1))
        points = [np.hstack([each.metric.mixed(self.rows), ones]) for each in all_series]

        def pull_back_band(part: tuple[slice, Products, list[Matrix]]) -> list[Matrix]:
            band, texts, by_distances = part
            # The square on the diagonal holds each of its pairs twice, the rest of the band once.
            tile = by_gram[band, : band.stop].copy()
            tile[:, band] /= 2
            by_linear = np.einsum("ij,ij->j", numbers[band], tile @ numbers[: band.stop])
            sums = [by_linear, self._sum_steps(tile, band), self._sum_texts(tile, texts)]
            for series, by_distance, mixed in zip(all_series, by_distances, points, strict=True):
                by_series, products = np.empty(4), np.zeros_like(mixed)
                tiles.pull_back_series(tile.ravel(), by_distance.ravel(), series.weights, by_series)
                products[: band.stop] = by_distance.T @ mixed[band]
                products[band] += by_distance @ mixed[: band.stop]
                sums += [by_series, self._sum_steps(by_distance, band), products]
                sums += [self._sum_texts(by_distance, texts)]
            return sums

        parts = parallel_map(pull_back_band, zip(self._bands, self._texts, decays, strict=True))
        totals = (reduce(np.add, sums) for sums in zip(*parts, strict=True))
        by_linear, by_steps, by_texts, *of_series = totals
        first, *more = (
            self._series_gradient(series, points[k][:, :-1], *of_series[4 * k : 4 * k + 4])
            for k, series in enumerate(all_series)
        )
        by_additive_steps = 2 * (by_gram.sum(axis=1) @ self._from_middle - by_steps)
        additive = np.concatenate([4 * by_linear, by_additive_steps, 4 * by_texts])
        gradient = LearnedKernel(first.metric, first.weights, additive, tuple(more))
        return self.prior.pull_back(kernel, gradient)

    def _sum_steps(self, tile: Matrix, band: slice) -> Vector:
        sums = np.zeros(self._steps.shape[1])
        tiles.sum_steps(tile, self._steps[band], self._steps_by_feature, sums)
        return sums[: self._from_middle.shape[1]]

    def _sum_texts(self, tile: Matrix, texts: Products) -> Vector:
        sums = np.zeros(len(self.rows.texts))
        for c, inner in texts.items():
            sums[c] = np.vdot(tile, inner)
        return sums

    def _series_gradient(
        self,
        series: Series,
        mixed: Matrix,
        by_weights: Vector,
        by_steps: Vector,
        products: Matrix,
        by_inner: Vector,
    ) -> Series:
        # With W = dQ/dD and L = diag(W1) − W, Σ_ij W_ij (z_i − z_j)² = 2 z'Lz.
        laplacian = products[:, -1:] * mixed - products[:, :-1]
        by_numbers = 2 * np.einsum("ij,ij->j", mixed, laplacian)
        by_mixing = None
        if series.metric.mixing is not None:
            of_numbers = series.metric.weights[: mixed.shape[1]]
            by_mixing = 4 * self.rows.numbers.T @ laplacian * of_numbers
        by_texts = 2 * np.array([products[:, -1] @ text.norms for text in self.rows.texts])
        by_features = np.concatenate([by_numbers, 2 * by_steps, by_texts - 4 * by_inner])
        return Series(Metric(by_features, by_mixing), 2 * by_weights)
