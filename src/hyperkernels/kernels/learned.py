"""The default kernel: a harmonic series over a learned distance, plus a term for each feature."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from hyperkernels.data.rows import RANK_RANGE, Layout, Rows
from hyperkernels.kernels.base import Kernel
from hyperkernels.kernels.metric import Metric, mean_differences
from hyperkernels.kernels.tiles import loops
from hyperkernels.kernels.tiles.terms import Terms
from hyperkernels.runtime.arrays import Mask, Matrix, Vector
from hyperkernels.storage.registry import storable

_NEAR = 0.1  # of the mean distance
_MEASURED_ROWS = 5000


def steps_from_middle(rows: Rows) -> Matrix:
    """Each rank's and code's step from the origin of the additive term; shape (n, r + c).

    That origin is a row whose ranks are ½, and whose codes are half a step from every level.
    """
    return np.hstack([np.abs(rows.ranks / RANK_RANGE - 0.5), np.full(rows.codes.shape, 0.5)])


@storable("Series")
@dataclass(frozen=True, eq=False)
class Series:
    """Σ_n weights[n] exp(−4ⁿ D(x, x')), n = 0, ..., 3, where D is `metric`."""

    metric: Metric
    weights: Vector

    def feature_shares(self, differences: Vector) -> Vector:
        """What each feature adds to the mean distance, given its mean difference between rows."""
        weights = self.metric.weights
        if (mixing := self.metric.mixing) is not None:
            p = len(mixing)
            weights = np.concatenate([mixing**2 @ weights[:p], weights[p:]])
        typical = max(float(differences @ weights), 1e-12)
        # The series' mean slope puts the metric on the scale of the additive term.
        slope = -np.expm1(-typical * loops.POWERS) @ self.weights / typical
        return differences * slope * weights


@storable("LearnedKernel")
@dataclass(frozen=True, eq=False)
class LearnedKernel(Kernel):
    """k(x, x') = 1 + Σ_n series[n] exp(−4ⁿ D(x, x')) + Σ_f additive[f] k_f(x, x'), n = 0, ..., 3.

    D is `metric`. The kernel k_f of one feature is linear in a number or in a text's vector, a
    Brownian motion that starts at the middle rank, or 1 for equal codes. The series models
    interactions, and the additive term carries trends beyond the data. A long table adds `more`
    series, each on a metric of its own, so that two groups of columns can interact within and not
    between.
    """

    metric: Metric
    series: Vector
    additive: Vector
    more: tuple[Series, ...] = ()

    @property
    def all_series(self) -> tuple[Series, ...]:
        return Series(self.metric, self.series), *self.more

    @property
    def used_features(self) -> Mask:
        """Whether each feature has any weight."""
        return self.additive + sum(each.metric.weights for each in self.all_series) > 0

    def on_other_features(self, moved: Callable[[Vector], Vector], mixing: Matrix | None) -> Self:
        """With each vector of the features' weights `moved`, and this `mixing` of the numbers."""
        return replace(
            self,
            metric=Metric(moved(self.metric.weights), mixing),
            additive=moved(self.additive),
            more=tuple(
                Series(Metric(moved(each.metric.weights)), each.weights) for each in self.more
            ),
        )

    def scaled(self, factor: float) -> Self:
        """With every term but the constant multiplied by `factor`."""
        more = tuple(Series(each.metric, factor * each.weights) for each in self.more)
        return replace(
            self, series=factor * self.series, additive=factor * self.additive, more=more
        )

    def uses_texts(self, rows: Rows) -> Mask:
        """Whether the vector of each text of such rows has any weight."""
        return rows.by_view(self.used_features)[2]

    def gram(self, x: Rows, y: Rows) -> Matrix:
        return self.against(y)(x)

    def against(self, y: Rows) -> Callable[[Rows], Matrix]:
        return self.terms(y).against(y, self.series_weights)

    def series_against(self, y: Rows) -> Callable[[Rows], Matrix]:
        """As `against`, without the constant and the additive term."""
        weights = np.array([each.metric.weights for each in self.all_series])
        return Terms(weights, self.metric.mixing, y, additive=False).against(y, self.series_weights)

    def terms(self, like: Rows) -> Terms:
        weights = np.array([self.additive, *(each.metric.weights for each in self.all_series)])
        return Terms(weights, self.metric.mixing, like, additive=True)

    @property
    def series_weights(self) -> Matrix:
        """A row for each of `all_series`."""
        return np.array([self.series, *(each.weights for each in self.more)])

    def diag(self, x: Rows | ArrayLike) -> Vector:
        rows = Rows.of(x)
        of_numbers, of_steps, of_texts = rows.by_view(self.additive)
        linear = rows.numbers**2 @ of_numbers + sum(
            w * text.norms for text, w in zip(rows.texts, of_texts, strict=True)
        )
        additive = 2 * (linear + steps_from_middle(rows) @ of_steps)
        return 1 + sum(each.weights.sum() for each in self.all_series) + additive

    def local_metric(self, rows: Rows) -> Metric:
        """The sum of the series' metrics, each times its slope at short range; its mean is 1."""
        differences, weights = mean_differences(rows[:_MEASURED_ROWS]), np.zeros(sum(rows.widths))
        for each in self.all_series:
            weights += each.feature_shares(_NEAR * differences) / np.maximum(differences, 1e-12)
        return Metric(weights / max(float(weights @ differences), 1e-300))

    def variogram(self, steps: Matrix) -> Vector:
        """The variance of the function's change over each row of `steps`, one for each feature."""
        of_series = (
            -np.expm1(-np.multiply.outer(steps @ each.metric.weights, loops.POWERS)) @ each.weights
            for each in self.all_series
        )
        return 2 * (steps @ self.additive + sum(of_series))

    def profile(self, distances: Vector) -> Vector:
        """The series at these values of D."""
        return np.exp(-np.multiply.outer(distances, loops.POWERS)) @ self.series

    def feature_shares(self, differences: Vector) -> Vector:
        """What each feature adds to the mean distance, given its mean difference between rows."""
        of_series = sum(each.feature_shares(differences) for each in self.all_series)
        return differences * self.additive + of_series

    def importances(self, rows: Rows, layout: Layout) -> Vector:
        """Each input column's share of the mean distance that the kernel puts between `rows`."""
        by_feature = self.feature_shares(mean_differences(rows))
        shares = np.bincount(layout.owners, by_feature, layout.n_columns).astype(np.float64)
        total = shares.sum()
        return shares / total if total > 0 else np.full(len(shares), 1 / len(shares))
