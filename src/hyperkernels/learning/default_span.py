"""The span of the default kernel: its Gram matrix, and the gradient back through it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.learned import LearnedKernel, Series, steps_from_middle
from hyperkernels.kernels.metric import Metric
from hyperkernels.kernels.text_products import Indexes
from hyperkernels.kernels.tiles import loops
from hyperkernels.learning import default_bands
from hyperkernels.learning.default_bands import BAND, packed_start
from hyperkernels.learning.prior import Prior
from hyperkernels.learning.span import Box, Pullback
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.threads import parallel_map, slices

# A task has about this many pairs of rows, since a smaller one costs more to schedule than it
# saves.
_TASK_PAIRS = 100_000


class DefaultSpan:
    """The kernels of `prior` on `rows`. It works on bands of the lower triangle, in parallel."""

    def __init__(self, rows: Rows, prior: Prior) -> None:
        self.rows, self.prior = rows, prior
        self.start = prior.start
        self.domain = Box.unbounded(len(self.start))
        firsts, count = np.arange(0, len(rows), BAND), len(rows) ** 2 // (4 * _TASK_PAIRS) * 2 or 1
        interleaved = (firsts[k::count].copy() for k in range(count))
        self._tasks = [(each, packed_start(each)) for each in interleaved]
        self._size = packed_start(len(firsts) * BAND)
        self._from_middle = steps_from_middle(rows)
        self._norms = np.array([text.norms for text in rows.texts]).reshape(-1, len(rows))
        used = rows.by_view(prior.kernel(self.start).used_features)
        self._axes, self._used = np.flatnonzero(used[0]), np.flatnonzero(used[2])
        self._numbers = rows.numbers if used[0].all() else rows.numbers.take(self._axes, axis=1)
        self._texts = np.empty((len(self._used), self._size))
        self._multiply_texts(self._used)

    @contextmanager
    def shuffling(self, features: Indices) -> Iterator[None]:
        """Within the block, these codes and texts are permuted over the rows, by one permutation.

        The span is changed in place, since a copy would double the memory of the texts' inner
        products.
        """
        rows, norms = self.rows, self._norms
        order = np.random.default_rng(0).permutation(len(rows))
        _, steps, of_texts = rows.by_view(np.isin(np.arange(sum(rows.widths)), features))
        codes = np.where(steps[rows.widths[1] :], rows.codes[order], rows.codes)
        pairs = zip(rows.texts, of_texts, strict=True)
        texts = tuple(text[order] if is_shuffled else text for text, is_shuffled in pairs)
        places = np.flatnonzero(of_texts[self._used])
        products = self._texts[places]
        self.rows = replace(rows, codes=codes, texts=texts)
        self._norms = np.array([text.norms for text in texts])
        self._multiply_texts(self._used[places])
        try:
            yield
        finally:
            self.rows, self._norms, self._texts[places] = rows, norms, products

    def _multiply_texts(self, which: Indices) -> None:
        """Store the inner products of these texts, which do not depend on the parameters."""
        indexes, places = Indexes(self.rows.texts, which), np.searchsorted(self._used, which)

        def multiply(band: slice) -> None:
            rows, start = self.rows[band], packed_start(band.start)
            inner = indexes.products(rows.texts, (len(rows), band.stop)).reshape(len(which), -1)
            self._texts[places, start : start + inner.shape[1]] = inner

        if len(which):
            parallel_map(multiply, slices(len(self.rows), BAND))

    def kernel(self, params: Vector) -> LearnedKernel:
        return self.prior.kernel(params)

    def penalty(self, params: Vector) -> tuple[float, Vector]:
        return self.prior.penalty(params)

    def gram(self, params: Vector) -> tuple[Matrix, Pullback]:
        kernel, n = self.kernel(params), len(self.rows)
        terms, series = kernel.terms(self.rows), kernel.series_weights
        lefts, rights = terms.factors(self.rows), terms.factors(self.rows, as_columns=True)
        text_weights = np.zeros((len(series) + 1, len(self._used)))
        text_weights[:, self._used.searchsorted(terms.used_texts)] = terms.text_weights
        texts = self._texts if len(self._used) else None
        inputs: Any = lefts, rights, terms.step_weights, terms.counts, texts, text_weights, series
        gram, decays = np.empty((n, n)), np.empty((len(series), self._size))

        def fill(task: tuple[Indices, Indices]) -> None:
            scratch: Any = terms.scratch((BAND, n), series), None
            tiles: Any = gram, decays, *task, (BAND, n)
            loops.evaluate(*tiles, *inputs, *scratch)

        parallel_map(fill, self._tasks)

        def pull_back(by_gram: Matrix) -> Vector:
            given: Any = self._numbers, terms.steps(lefts), texts, series
            parts = parallel_map(
                lambda task: default_bands.pull_back(by_gram, decays, *task, *given), self._tasks
            )
            sums = (reduce(np.add, each) for each in zip(*parts, strict=True))
            return self.prior.pull_back(kernel, self._gradient(kernel, terms.used, *sums))

        return gram, pull_back

    def _gradient(
        self,
        kernel: LearnedKernel,
        used: Indices,
        products: Matrix,
        degrees: Matrix,
        by_used: Matrix,
        by_inner: Matrix,
        by_series: Matrix,
    ) -> LearnedKernel:
        """The gradient of Q for each array of `kernel`, from the sums over the lower triangle."""
        numbers, count = self._numbers, len(products)

        def of_all_numbers(of_used: Vector) -> Vector:
            every = np.zeros(self.rows.widths[0])
            every[self._axes] = of_used
            return every

        by_steps = np.zeros((count, self._from_middle.shape[1]))
        by_steps[:, used] = by_used[:count, : len(used)]
        by_texts = 2 * degrees @ self._norms.T
        by_texts[0] = 0
        by_texts[:, self._used] -= 4 * by_inner
        by_linear = of_all_numbers(4 * np.einsum("ij,ij->j", numbers, products[0]))
        by_middle = degrees[0] @ self._from_middle
        additive = np.concatenate([by_linear, 2 * (by_middle - by_steps[0]), -by_texts[0]])
        gradients = []
        for t, series in enumerate(kernel.all_series, 1):
            # Σ_ij W_ij (x_i − x_j)(x_i − x_j)' is X'spread plus its transpose.
            spread = degrees[t, :, None] * numbers - 2 * products[t]
            mixing, by_mixing = series.metric.mixing, None
            if mixing is None:
                by_numbers = of_all_numbers(2 * np.einsum("ij,ij->j", numbers, spread))
            else:
                half = numbers.T @ spread
                by_mixed = (half + half.T) @ mixing
                by_numbers = np.einsum("ij,ij->j", mixing, by_mixed)
                by_mixing = 2 * by_mixed * series.metric.weights[: len(mixing)]
            by_features = np.concatenate([by_numbers, 2 * by_steps[t], by_texts[t]])
            gradients.append(Series(Metric(by_features, by_mixing), 2 * by_series[t - 1]))
        first, *more = gradients
        return LearnedKernel(first.metric, first.weights, additive, tuple(more))
