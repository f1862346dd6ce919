"""A weighted distance between rows, and the Gaussian kernel on it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hyperkernels.data.rows import RANK_RANGE, Rows
from hyperkernels.kernels.base import Kernel
from hyperkernels.kernels.text_products import mean_squared_distance
from hyperkernels.kernels.tiles import loops
from hyperkernels.kernels.tiles.terms import Terms
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.storage.registry import storable


def steps_of(rows: Rows) -> Matrix:
    """Ranks scaled to [0, 1], then codes: the features that `tiles.loops.step` compares."""
    return np.hstack([rows.ranks / RANK_RANGE, rows.codes])


def mean_differences(rows: Rows) -> Vector:
    """For each feature, its squared difference or its step, averaged over all pairs of rows."""
    n = len(rows)
    ordered = np.sort(steps_of(rows), axis=0)
    ranks, codes = np.hsplit(ordered, [rows.widths[1]])
    places = np.arange(n)[:, None]
    rank_steps = 2 * ((2 * places - n + 1) * ranks).sum(axis=0) / n**2
    # Sorted, a code differs from exactly those that lie before the start of its run.
    run_starts = np.maximum.accumulate(places * (np.diff(codes, axis=0, prepend=0) != 0))
    code_steps = 2 * run_starts.sum(axis=0) / n**2
    of_texts = list(map(mean_squared_distance, rows.texts))
    return np.concatenate([2 * rows.numbers.var(axis=0), rank_steps, code_steps, of_texts])


@storable("Metric")
@dataclass(frozen=True, eq=False)
class Metric:
    """D(x, x') = Σ_f weights[f] × difference_f(x, x'), over numbers, ranks, codes and texts.

    Numbers differ by their squared difference, after multiplication by `mixing` (p × p) if there
    is one. Ranks differ by the share of their range that lies between them, codes by 0 or 1,
    and texts by the squared distance of their vectors.
    """

    weights: Vector
    mixing: Matrix | None = None

    def against(self, y: Rows) -> Callable[[Rows], Matrix]:
        """x ↦ D(x_i, y_j), shape (len(x), len(y)), on one thread."""
        return Terms(self.weights[None], self.mixing, y, additive=False).against(y)

    def summed(self, y: Rows, shares: Vector, x: Rows) -> Callable[[Indices], Vector]:
        """chosen ↦ Σ_j shares[j] D(x_i, y_j) for the chosen rows of `x`, on one thread."""
        if y.texts or self.mixing is not None:
            distances_to = self.against(y)
            return lambda chosen: distances_to(x[chosen]) @ shares
        terms = Terms(self.weights[None], None, y, additive=False)
        weights, steps = self.weights[: y.widths[0]], terms.steps(terms.factors(y))
        constant = float(shares @ y.numbers**2 @ weights)
        quadratic = shares.sum() * weights, -2 * (shares @ y.numbers) * weights
        given = (
            x.numbers,
            x.ranks,
            x.codes,
            RANK_RANGE,
            *quadratic,
            terms.used,
            terms.step_weights[0],
            steps,
            shares,
        )
        return lambda chosen: constant + loops.sum_distances(chosen, *given)


@storable("MetricGaussian")
@dataclass(frozen=True, eq=False)
class MetricGaussian(Kernel):
    """k(x, x') = 1 + exp(−rate × D(x, x')). The constant gives a machine its intercept."""

    metric: Metric
    rate: float

    def gram(self, x: Rows, y: Rows) -> Matrix:
        return self.against(y)(x)

    def against(self, y: Rows) -> Callable[[Rows], Matrix]:
        distances_to = self.metric.against(y)
        return lambda x: gaussian_of(distances_to(x), self.rate)


def gaussian_of(distances: Matrix, rate: float) -> Matrix:
    """1 + exp(−rate × distances)."""
    gram = np.empty_like(distances)
    loops.gaussian(gram.ravel(), distances.ravel(), rate)
    return gram
