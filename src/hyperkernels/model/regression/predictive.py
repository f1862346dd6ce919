"""The predictive distribution of a regression at a batch of rows.

Each row has the mean and the quantiles that were calibrated for it. The Gaussian process adds the
correlations between rows, as a Gaussian copula, and the share of each row's variance that is noise.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg.lapack import dpstrf
from scipy.special import ndtr

from hyperkernels.data.rows import Rows
from hyperkernels.linalg import lapack
from hyperkernels.linalg.cholesky import mirror
from hyperkernels.model.groups import merge_groups, split_by_group
from hyperkernels.model.recall import find_rows
from hyperkernels.model.regression.base import FittedRegression, Latent
from hyperkernels.model.regression.moment_matching import (
    SCORES,
    interpolated_quantiles,
    matched_quantiles,
)
from hyperkernels.model.regression.several import AnyRegression, parts_of
from hyperkernels.model.regression.survival import SURVIVAL_LEVELS, survival_from_quantiles
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.threads import parallel_map, slices

_NONE = np.empty(0, np.intp)
_ROWS_AT_ONCE = _DRAWS_AT_ONCE = 256
_COPIES_OF_DRAWS = 8  # that passing a chunk of them through the quantiles takes
_LEAST_VARIANCE = 1e-12  # rounding leaves about this of a variance that is 0


class Predictive:
    """The distribution of q targets at m `rows`.

    With `noise`, a method speaks of new observations, and without it of the function itself.
    All new levels of a category share one code in `rows`, which would correlate them. So the
    correlations are those of `recoded`, if it is given: the same rows with a code for each level.
    """

    def __init__(self, task: AnyRegression, rows: Rows, recoded: Rows | None = None) -> None:
        recoded = rows if recoded is None else recoded
        self._parts = [(_OfOneNoise(fit, rows, recoded), at) for fit, at in parts_of(task)]
        self._n_targets = len(task.transforms)

    def mean(self) -> Matrix:
        """Shape (m, q)."""
        return self._joined(_OfOneNoise.mean)

    def quantiles(self, levels: Vector) -> Matrix:
        """Shape (m, q, len(levels))."""
        return self._joined(lambda part: part.quantiles(levels))

    def survival(self, times: Matrix) -> Matrix:
        """The probability that each target exceeds each of its `times`; shape (m, q, times)."""
        return survival_from_quantiles(self.quantiles(SURVIVAL_LEVELS), times)

    def deviation(self, *, noise: bool = True) -> Matrix:
        """The standard deviation about the mean; shape (m, q)."""
        return self._joined(lambda part: part.deviation(noise=noise))

    def covariance(self, *, noise: bool = True) -> Matrix:
        """Of each target, between the rows; shape (m, m, q)."""
        return self._joined(lambda part: part.covariance(noise=noise), axis=2)

    def draws(
        self, count: int, random: np.random.RandomState | np.random.Generator, *, noise: bool = True
    ) -> Matrix:
        """Shape (m, q, count)."""
        return self._joined(lambda part: part.draws(count, random, noise=noise))

    def _joined(self, answer: Callable[["_OfOneNoise"], Matrix], axis: int = 1) -> Matrix:
        if len(self._parts) == 1:
            return answer(self._parts[0][0])
        joined = None
        for part, places in self._parts:
            found = answer(part).swapaxes(0, axis)
            joined = np.empty((self._n_targets, *found.shape[1:])) if joined is None else joined
            joined[places] = found
        return np.asarray(joined).swapaxes(0, axis)


class _OfOneNoise:
    """The `Predictive` of the targets of one `Regression`."""

    def __init__(self, regression: FittedRegression, rows: Rows, recoded: Rows) -> None:
        self._regression, self._rows, self._recoded = regression, rows, recoded
        parts, self._is_known = split_by_group(regression, regression.known, rows)
        self._parts = [(fit, own, fit.latent_at(own)) for fit, own in parts]
        self._listed, self._places, self._listed_rows = regression.listed, _NONE, _NONE
        if self._listed is not None:
            self._places, self._listed_rows = find_rows(self._listed.keys, rows)

    def mean(self) -> Matrix:
        means = self._smooth_mean()
        if self._listed is not None:
            means[self._listed_rows] = self._listed.targets[self._places]
        return means

    def quantiles(self, levels: Vector) -> Matrix:
        found = self._by_group(
            lambda fit, rows, latent: np.concatenate(list(fit.quantiles_of(rows, latent, levels)))
        )
        if (listed := self._listed) is not None:
            at, transforms = self._listed_rows, self._regression.transforms
            offsets = listed.widening * (found[at] - self._smooth_mean()[at, :, None])
            bounds = np.array([[[each.low], [each.high]] for each in transforms]).swapaxes(0, 1)
            found[at] = (listed.targets[self._places, :, None] + offsets).clip(*bounds)
        return found

    def deviation(self, *, noise: bool) -> Matrix:
        deviations = self._by_group(lambda fit, rows, latent: fit.deviations_of(rows, latent))
        if self._listed is not None:
            deviations[self._listed_rows] *= self._listed.widening
        return deviations if noise else deviations * np.sqrt(self._function_shares())[:, None]

    def covariance(self, *, noise: bool) -> Matrix:
        deviations, found = self.deviation(noise=noise), self._correlation(noise)[..., None]
        m, q = deviations.shape
        found = found if q == 1 else np.repeat(found, q, axis=2)
        for band in slices(m, _ROWS_AT_ONCE):
            found[band] *= deviations[band, None] * deviations
        return found

    def draws(
        self, count: int, random: np.random.RandomState | np.random.Generator, *, noise: bool
    ) -> Matrix:
        """Correlated Gaussian scores, passed through each row's quantiles."""
        means, deviations = self.mean(), self.deviation(noise=noise)
        quantiles = self.quantiles(ndtr(SCORES))
        shares = np.ones(len(means)) if noise else self._function_shares()
        # Without noise the matrix is often singular, which a pivoted factorisation does not mind.
        lower, pivots, rank, _ = dpstrf(self._correlation(noise).T, lower=1, overwrite_a=1)
        for k in range(1, rank):
            lower[:k, k] = 0.0  # LAPACK leaves the other triangle as it was
        order, bands = pivots - 1, slices(len(means), _ROWS_AT_ONCE)
        found = np.empty((*means.shape, count))

        def draw_target(j: int, bounds: tuple[float, float]) -> None:
            def quantile_function(at: Indices) -> Callable[[Matrix], Matrix]:
                if self._regression.draws_follow_quantiles(noise=noise):
                    return interpolated_quantiles(quantiles[at, j], bounds)
                moments = means[at, j], deviations[at, j]
                return matched_quantiles(quantiles[at, j], *moments, shares[at], bounds)

            matched = parallel_map(quantile_function, [order[band] for band in bands])

            def fill(chunk: slice, scores: Matrix, k: int) -> None:
                found[order[bands[k]], j, chunk] = matched[k](lower[bands[k], :rank] @ scores)

            for chunk in slices(count, _DRAWS_AT_ONCE):
                scores = random.standard_normal((chunk.stop - chunk.start, rank)).T
                parallel_map(partial(fill, chunk, scores), range(len(bands)))

        for j, transform in enumerate(self._regression.transforms):
            draw_target(j, (transform.low, transform.high))
        return self._regression.rounded(found) if noise else found

    def _smooth_mean(self) -> Matrix:
        return self._by_group(lambda fit, rows, latent: latent.means.copy())

    def _by_group(self, answer: Callable[[FittedRegression, Rows, Latent], Matrix]) -> Matrix:
        return merge_groups([answer(*part) for part in self._parts], self._is_known)

    def _gap_variances(self) -> Vector:
        return self._by_group(lambda fit, rows, latent: latent.gaps).mean(axis=1)

    def _function_shares(self) -> Vector:
        """How much of each row's variance is not noise."""
        variances = self._regression.variance(self._rows) + self._gap_variances()
        return variances / np.maximum(variances + self._noises(), self._regression.least_variance)

    def _noises(self) -> Vector:
        return self._by_group(lambda _, rows, latent: self._regression.noises_at(rows, latent))

    def _correlation(self, noise: bool) -> Matrix:
        variance = self._regression.variance
        matrix = variance.kernel(self._recoded)
        lapack.syrk(variance.whitened(self._recoded), matrix, scale=-1.0)
        variances = np.maximum(matrix.diagonal(), _LEAST_VARIANCE) + self._gap_variances()
        roots = np.sqrt(variances + noise * self._noises())
        matrix /= roots
        matrix /= roots[:, None]
        np.fill_diagonal(matrix, 1.0)
        mirror(matrix)
        return matrix


def interval_levels(coverage: float) -> Vector:
    """The levels of the two quantiles that bound a central interval."""
    tail = max((1 - coverage) / 2, np.finfo(float).eps)
    return np.array([tail, 1 - tail])


def covariance_size(regression: AnyRegression, n_rows: int) -> int:
    """The most values that `Predictive.covariance` holds at once."""
    q = len(regression.transforms)
    return _joint_size(regression, n_rows, q * (n_rows * (q > 1) + min(n_rows, _ROWS_AT_ONCE)))


def draws_size(regression: AnyRegression, n_rows: int, count: int) -> int:
    """The most values that `Predictive.draws` holds at once."""
    chunk = _COPIES_OF_DRAWS * min(count, _DRAWS_AT_ONCE)
    return _joint_size(
        regression, n_rows, len(regression.transforms) * (count + len(SCORES)) + chunk
    )


def _joint_size(regression: AnyRegression, n_rows: int, values_per_row: int) -> int:
    """The correlations, beside first the whitened rows, and then so many values for each row."""
    return n_rows * (
        n_rows
        + max(
            max(len(fit.variance.rows) for fit, _ in parts_of(regression)),
            values_per_row,
        )
    )
