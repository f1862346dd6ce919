"""The parameters of the default kernel, and their hierarchical Gaussian prior."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Self, TypeAlias

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from hyperkernels.data.rows import Layout, Rows
from hyperkernels.kernels.learned import LearnedKernel, Series
from hyperkernels.kernels.metric import Metric
from hyperkernels.runtime.arrays import Indices, Mask, Matrix, Vector

# Prior means of a feature's log weight times the number of columns: for a number, a rank, a code.
_METRIC_MEANS = np.array([-2.5, -2.4, -1.8])
_ADDITIVE_MEANS = np.array([-3.0, -1.9, -3.0])
_VIEW_DEVIATION = 3.0
# The prior deviation of a column's log relevance from the shared mean. It is what stops
# overfitting.
_SPREAD = 0.6
_LARGEST_LOG_WEIGHT = 10.0
# A text may matter more than all other columns or not at all, so its two log weights are
# independent of the others.
_TEXT_MEANS = np.array([-2.5, -2.5])
_TEXT_SPREAD = 1.5
# So are a group's. In the metric it gives each group its own function, and in the additive term its
# own intercept.
_GROUP_MEANS = np.array([-2.0, -2.0])
_GROUP_SPREAD = 1.5

# A skewed column shares its weight between its z-score and its normal score. These are the prior
# deviations of half their log ratio: for the table, and for each column.
_CONTRAST_SPREADS = (1.0, 0.6)
_NORMAL_SHARE = 0.25

# A monotone column stays out of the metric, so its additive term must carry all of its effect.
_ADDITIVE_ONLY = 1.0

_SERIES_START = np.array([0.5, -1.0, -2.0, -3.0])
_HARMONIC = 0.4 * 0.6 ** np.arange(4)
_NORM_WEIGHT = 0.02

# Shared parameters move in these units, so that L-BFGS finds every curvature of a similar size.
_SHARED_UNIT = 0.7

# The prior deviation of what mixing adds to a standardised number, at 700 rows. It grows as √rows.
_MIXING = 0.35
_MAX_MIXED = 128
# Directions with less variance than this are not magnified any further.
_LEAST_VARIANCE = 1e-3

# The terms of an extra series start with these shares of the unexplained variance. Its log weights
# have a wide prior, since it is learned only where there are many rows.
_EXTRA_SERIES_SHARES = np.array([0.5, 0.3, 0.2, 0.07])
_EXTRA_SERIES_SPREAD = 2.0


class DefaultPrior:
    """Maps a vector of parameters to a `LearnedKernel`, and gives its negative log prior.

    The log weights of metric and additive term are sums of Gaussian parameters: one for each view
    (number, rank or code), one for each column, which all its features share, and one for most
    single features. Then come the series' log weights, penalised by the harmonic hyperkernel's
    norm. With `mixed`, a small multiple of every whitened direction of `rows` may be added to each
    number, which makes the metric a full Mahalanobis distance. The weights of a text and of a group
    have parameters of their own.
    """

    def __init__(
        self, rows: Rows, layout: Layout, *, features: Mask | None = None, mixed: bool = False
    ) -> None:
        """Only these `features` get any weight, if they are given."""
        columns, owners = np.unique(layout.variables, return_inverse=True)
        views, n_texts = np.repeat([0, 1, 2], rows.widths[:3]), len(rows.texts)
        n_features, n_columns = len(views) + n_texts, max(len(columns), 1)
        used = np.ones(n_features, bool) if features is None else features
        n_used = max(len(np.unique(owners[used[: len(views)]])), 1)
        means = np.stack([_METRIC_MEANS[views], _ADDITIVE_MEANS[views]]) - np.log(n_used)
        of_texts = np.repeat(_TEXT_MEANS[:, None] - np.log(max(n_texts, 1)), n_texts, axis=1)
        of_texts[:, [text.is_blank for text in rows.texts]] = -np.inf
        self._log_means = np.where(used, np.hstack([means, of_texts]), -np.inf).ravel()
        constrained = layout.constrained
        self._log_means.reshape(2, -1)[:, constrained] += np.array([[-np.inf], [_ADDITIVE_ONLY]])
        self._loadings = _loadings(views, owners, n_columns, n_texts)
        if layout.group is not None:
            places = sum(rows.widths[:2]) + layout.group + np.array([0, n_features])
            own = sparse.csr_array(([_GROUP_SPREAD] * 2, (places, [0, 1])), (2 * n_features, 2))
            self._log_means[places] = _GROUP_MEANS
            self._loadings = sparse.hstack([self._loadings, own], format="csr")
        if len(scores := layout.normal_scores):
            self._log_means.reshape(2, -1)[:, scores] += np.log(_NORMAL_SHARE)
            self._log_means.reshape(2, -1)[:, scores - 1] += np.log(1 - _NORMAL_SHARE)
            contrasts = _contrasts(scores, n_features)
            self._loadings = sparse.hstack([self._loadings, contrasts], format="csr")
        self.layout = layout
        self._by_loadings = self._loadings.T.tocsr()
        unmixed = np.union1d(scores, layout.monotone)
        self._directions = _directions(rows.numbers, unmixed) if mixed else None
        n_mixing = 0 if self._directions is None else self._directions.size
        n_weights = self._loadings.shape[1]
        self._cuts = [n_weights, n_weights + n_mixing]
        self._parts = slice(n_weights), slice(*self._cuts), slice(self._cuts[1], None)
        self._precisions = np.ones(self._cuts[-1])
        self._precisions[:5] = (_SHARED_UNIT / _VIEW_DEVIATION) ** 2
        self._n_features = n_features
        self.start = np.concatenate([np.zeros(self._cuts[-1]), _SERIES_START / _SHARED_UNIT])

    def scaled_start(self, factor: float) -> Vector:
        """`start`, with the series and the additive term multiplied by `factor`."""
        params = self.start.copy()
        params[np.r_[2:5, -len(_SERIES_START) : 0]] += np.log(factor) / _SHARED_UNIT
        return params

    def without(self, features: Sequence[int]) -> Self:
        """With the same parameters, but no weight on these features."""
        pruned = copy(self)
        pruned._log_means = self._log_means.copy()
        pruned._log_means.reshape(2, -1)[:, np.array(features, int)] = -np.inf
        return pruned

    def kernel(self, params: Vector) -> LearnedKernel:
        of_weights, of_mixing, of_series = (params[part] for part in self._parts)
        weights = _capped_exp(self._log_means + self._loadings @ of_weights)
        mixing = None
        if (directions := self._directions) is not None:
            mixing = np.eye(len(directions)) + directions @ of_mixing.reshape(directions.T.shape)
        return LearnedKernel(
            Metric(weights[: self._n_features], mixing),
            _capped_exp(_SHARED_UNIT * of_series),
            weights[self._n_features :],
        )

    def params_of(self, kernel: LearnedKernel) -> Vector:
        """The most probable parameters that give `kernel`, wherever its weights are not 0."""
        weights = np.concatenate([kernel.metric.weights, kernel.additive])
        given = np.flatnonzero((weights > 0) & np.isfinite(self._log_means))
        deviations = self._precisions[: self._cuts[0]] ** -0.5
        loadings = self._loadings[given] @ sparse.diags_array(deviations)
        params = self.start.copy()
        steps = np.log(weights[given]) - self._log_means[given]
        params[: self._cuts[0]] = deviations * lsqr(loadings, steps, atol=1e-9, btol=1e-9)[0]
        if self._directions is not None and (mixing := kernel.metric.mixing) is not None:
            steps_of_mixing = np.linalg.lstsq(self._directions, mixing - np.eye(len(mixing)))[0]
            params[slice(*self._cuts)] = steps_of_mixing.ravel()
        params[self._cuts[1] :] = np.log(kernel.series + 1e-300) / _SHARED_UNIT
        return params

    def pull_back(self, kernel: LearnedKernel, gradient: LearnedKernel) -> Vector:
        """dQ/dparams. Each array of `gradient` is Q's gradient for that array of `kernel`."""
        weights = np.concatenate([kernel.metric.weights, kernel.additive])
        by_weights = np.concatenate([gradient.metric.weights, gradient.additive])
        by_mixing = np.empty(0)
        if self._directions is not None and gradient.metric.mixing is not None:
            by_mixing = (self._directions.T @ gradient.metric.mixing).ravel()
        return np.concatenate(
            [
                self._by_loadings @ (_slope(weights) * by_weights),
                by_mixing,
                _SHARED_UNIT * _slope(kernel.series) * gradient.series,
            ]
        )

    def penalty(self, params: Vector) -> tuple[float, Vector]:
        gaussian, of_series = params[: self._cuts[1]], params[self._cuts[1] :]
        gaussian_gradient = self._precisions * gaussian
        squares = np.exp(np.minimum(2 * _SHARED_UNIT * of_series, 600)) / _HARMONIC
        norm = np.sqrt(squares.sum() + 1e-300)
        gradient = np.concatenate([gaussian_gradient, _NORM_WEIGHT * _SHARED_UNIT * squares / norm])
        return float(gaussian @ gaussian_gradient / 2 + _NORM_WEIGHT * norm), gradient


def _loadings(
    views: np.ndarray, owners: np.ndarray, n_columns: int, n_texts: int
) -> sparse.csr_array:
    """How each log weight (the metric's, then the additive term's) moves with each parameter."""
    n = len(views)
    every, is_rank = np.arange(2 * n), views == 1
    # In the metric, a number or a code has its column's relevance, and the two share a scale.
    alone = every[np.concatenate([is_rank, np.ones(n, bool)])]
    moved = np.concatenate([every, every, alone])
    by = [is_rank, 2 + views, 5 + owners, 5 + owners, 5 + n_columns + np.arange(len(alone))]
    sizes = np.repeat([_SHARED_UNIT, _SPREAD], [2 * n, 2 * n + len(alone)])
    n_params, own = 5 + n_columns + len(alone), np.arange(2 * n_texts)
    # The texts follow the other features, in the metric and again in the additive term.
    moved = np.concatenate([moved + n_texts * (moved >= n), own + n + n * (own >= n_texts)])
    sizes, by = np.append(sizes, np.full(len(own), _TEXT_SPREAD)), [*by, n_params + own]
    shape = 2 * (n + n_texts), n_params + len(own)
    return sparse.csr_array((sizes, (moved, np.concatenate(by))), shape=shape)


def _contrasts(scores: Indices, n_features: int) -> sparse.csr_array:
    """Loadings that move weight from z-scores to the normal `scores`: of all columns, or of one."""
    places = np.array([0, -1, n_features, n_features - 1])[:, None] + scores
    signs = np.repeat([1.0, -1.0, 1.0, -1.0], len(scores))
    by = np.append(np.zeros(places.size, np.intp), np.tile(1 + np.arange(len(scores)), 4))
    sizes = np.outer(_CONTRAST_SPREADS, signs).ravel()
    shape = 2 * n_features, 1 + len(scores)
    return sparse.csr_array((sizes, (np.tile(places.ravel(), 2), by)), shape=shape)


def _directions(numbers: Matrix, unmixed: Indices) -> Matrix | None:
    """The map from numbers to whitened directions, scaled by the prior deviation of the mixing.

    The `unmixed` numbers add no direction of their own: normal scores, which nearly repeat their
    z-scores, and those of monotone columns.
    """
    own = np.delete(np.arange(numbers.shape[1]), unmixed)
    n, p = len(numbers), len(own)
    if not 1 < p <= _MAX_MIXED:
        return None
    variances, axes = np.linalg.eigh(np.cov(numbers.T[own], bias=True))
    damped = np.maximum(variances, 0) + _LEAST_VARIANCE
    rank = max(np.sum(variances / damped), 1.0)
    directions = np.zeros((numbers.shape[1], p))
    directions[own] = (axes / np.sqrt(damped)) @ axes.T * (_MIXING * np.sqrt(n / 700 / rank))
    return directions


def _capped_exp(logarithms: Vector) -> Vector:
    return np.exp(np.minimum(logarithms, _LARGEST_LOG_WEIGHT))


def _slope(capped: Vector) -> Vector:
    return np.where(capped < np.exp(_LARGEST_LOG_WEIGHT), capped, 0.0)


class ExtendedPrior:
    """The kernels of `base` with `count` more series, each with a weight for every feature.

    The parameters after the base's are, for each series, the offsets of its features' log weights
    from those of `metric`, and then the log weights of its terms. The terms start at shares of the
    `unexplained` variance.
    """

    def __init__(self, base: "Prior", metric: Metric, unexplained: float, count: int) -> None:
        # A feature that the first series has dropped must be able to come back in another.
        least = 0.1 * metric.weights.sum() / max(len(metric.weights), 1)
        self.base, self._centre = base, np.log(metric.weights + least + 1e-300)
        self._centre[metric.weights == 0] = -np.inf  # a text that was pruned stays out
        own = np.append(np.zeros(len(self._centre)), np.log(unexplained * _EXTRA_SERIES_SHARES))
        self.start: Vector = np.concatenate([base.start, np.tile(own, count)])
        self._count, self._cut = count, len(base.start)

    def kernel(self, params: Vector) -> LearnedKernel:
        more = tuple(
            Series(Metric(_capped_exp(self._centre + own[:-4])), _capped_exp(own[-4:]))
            for own in params[self._cut :].reshape(self._count, len(self._centre) + 4)
        )
        return replace(self.base.kernel(params[: self._cut]), more=more)

    def params_of_more(self, more: Sequence[Series]) -> Vector:
        """The parameters after the base's that give these series, where their weights are not 0."""
        params = self.start[self._cut :].reshape(self._count, -1).copy()
        for own, series in zip(params, more, strict=True):
            given = np.flatnonzero((series.metric.weights > 0) & np.isfinite(self._centre))
            own[given] = np.log(series.metric.weights[given]) - self._centre[given]
            own[-4:] = np.log(series.weights + 1e-300)
        return params.ravel()

    def pull_back(self, kernel: LearnedKernel, gradient: LearnedKernel) -> Vector:
        parts = [self.base.pull_back(kernel, gradient)]
        for series, by in zip(kernel.more, gradient.more, strict=True):
            parts += [_slope(series.metric.weights) * by.metric.weights]
            parts += [_slope(series.weights) * by.weights]
        return np.concatenate(parts)

    def penalty(self, params: Vector) -> tuple[float, Vector]:
        value, gradient = self.base.penalty(params[: self._cut])
        steps = (params - self.start)[self._cut :] / _EXTRA_SERIES_SPREAD
        return value + float(steps @ steps) / 2, np.append(gradient, steps / _EXTRA_SERIES_SPREAD)


Prior: TypeAlias = DefaultPrior | ExtendedPrior
