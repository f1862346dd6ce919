"""Choosing the rows that are most worth trying next.

It all happens on the Gaussian process's own scale, which has no bounds: a ceiling that a few runs
seem to show must not end a search. A batch is chosen a row at a time, each as if those before it
had been run and had come out as predicted, which takes the worth out of their neighbours.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import erfcx, ndtr

from hyperkernels.data.columns.encoder import Encoder
from hyperkernels.data.recognition import row_hashes
from hyperkernels.data.rows import Rows
from hyperkernels.default.regression.model import Regression
from hyperkernels.default.regression.posterior import whitened
from hyperkernels.linalg.cholesky import solve
from hyperkernels.predictors.ridge import NOISE_FLOOR
from hyperkernels.runtime.arrays import Indices, Mask, Matrix, Vector

# The best so far is sought among this many training rows, which are in random order.
_COMPARED_ROWS = 10_000
# A kernel that was learned on a few runs is too sure of itself, so a gamble widens its deviations.
_BOLDNESS = 2.0
# A batch's rows lie apart by this share of the squared distance to the nearest run, if they can.
_LEAST_GAP = 0.5
# To learn the most, one of so many candidates is chosen, for what it tells of so many others.
_OFFERED_ROWS, _REFERENCE_ROWS = 4000, 500
_LEAST_VARIANCE = 1e-12
_FAR_BELOW = -1e4  # deviations; further down, 1 + z Φ(z) / φ(z) is lost in rounding


def best_batch(
    model: Regression, pool: Rows, run: Rows, repeats: Vector, count: int, target: int, sign: float
) -> Indices:
    """In turn a gamble, and the row with the best mean of `sign` × the function.

    A gamble has the greatest expected improvement on the best mean among the rows `run`: their
    best target has luck in it. Gambles alone would chase whatever is odd in a pool.
    """
    compared, kernel = run[:_COMPARED_ROWS], model.kernel
    means = sign * model.latent(pool)[:, target]
    best = np.max(sign * model.latent(compared)[:, target])
    belief = _Belief(model, pool, count, NOISE_FLOOR)
    own, own_compared = kernel.diag(pool), kernel.diag(compared)

    def crowded(row: int) -> Mask:
        chosen = pool[np.array([row])]
        nearest = np.min(own_compared - 2 * kernel(compared, chosen)[:, 0]) + own[row]
        return own - 2 * kernel(pool, chosen)[:, 0] + own[row] < _LEAST_GAP * nearest

    def worth() -> Vector:
        if len(belief.chosen) % 2:
            return means
        deviations = _BOLDNESS * np.sqrt(belief.variances)
        ahead = means - means[belief.chosen].max(initial=best)
        return np.log(deviations) + log_improvement(ahead / deviations)

    return belief.choose(worth, repeats, crowded)


def most_telling_batch(model: Regression, pool: Rows, repeats: Vector, count: int) -> Indices:
    """The rows that most lower the function's variance, summed over the pool.

    The most uncertain rows would be the pool's oddities, which tell little of the rest.
    """
    variance = model.uncertainty.variance
    order = np.random.default_rng(0).permutation(len(pool))
    offered = np.sort(order[np.argsort(repeats[order], kind="stable")][: max(_OFFERED_ROWS, count)])
    rows, reference = pool[offered], pool[order[:_REFERENCE_ROWS]]
    belief = _Belief(model, Rows.concatenate([reference, rows]), count, model.uncertainty.noise)
    first = len(reference)
    covariances = model.kernel(belief.rows, reference)
    covariances -= whitened(variance, belief.rows) @ whitened(variance, reference).T

    def worth() -> Vector:
        if belief.chosen:
            latest = belief.factors[len(belief.chosen) - 1]
            covariances[:] -= np.outer(latest, latest[:first])
        return np.einsum("ij,ij->i", covariances, covariances) / (belief.variances + belief.noise)

    never = np.full(first, np.inf)
    return offered[belief.choose(worth, np.append(never, repeats[offered])) - first]


def log_improvement(z: Vector) -> Vector:
    """log E max(z + ε, 0) for a standard Gaussian ε. It still ranks where that underflows."""
    above, below = np.maximum(z, 0), np.clip(z, _FAR_BELOW, 0)
    density = -(z**2) / 2 - np.log(2 * np.pi) / 2
    ratio = np.sqrt(np.pi / 2) * erfcx(-below / np.sqrt(2))
    plain = above * ndtr(above) + np.exp(-(above**2) / 2) / np.sqrt(2 * np.pi)
    return np.where(z > 0, np.log(plain), density + np.log1p(below * ratio))


class _Belief:
    """The function's `variances` at `rows`, once the `chosen` ones are seen with this `noise`.

    Their covariance has by then fallen by F'F, where F are the `factors` of the chosen.
    """

    def __init__(self, model: Regression, rows: Rows, count: int, noise: float) -> None:
        self._variance, self.rows, self.noise = model.uncertainty.variance, rows, noise
        self.variances = np.maximum(self._variance(rows), _LEAST_VARIANCE)
        self.factors: Matrix = np.empty((count - 1, len(rows)))
        self.chosen: list[int] = []

    def choose(
        self,
        worth: Callable[[], Vector],
        repeats: Vector,
        crowded: Callable[[int], Mask] | None = None,
    ) -> Indices:
        """The rows of the greatest `worth`, in turn, among those with the fewest `repeats`.

        To be `crowded` by a chosen row counts as half a repeat.
        """
        repeats = repeats.copy()
        while True:
            allowed = np.flatnonzero(repeats == repeats.min())
            self.chosen.append(row := int(allowed[worth()[allowed].argmax()]))
            if len(self.chosen) > len(self.factors):
                return np.array(self.chosen, np.intp)
            repeats[row] = np.inf
            if crowded is not None:
                near = crowded(row)
                repeats[near] = np.floor(repeats[near]) + 0.5
            self._see(row, len(self.chosen) - 1)

    def _see(self, row: int, turn: int) -> None:
        kernel, known, seen = self._variance.kernel, self._variance.rows, self.rows[np.array([row])]
        weights = np.vstack([-solve(self._variance.lower, kernel(known, seen)), [1.0]])
        covariances = kernel.expand(self.rows, Rows.concatenate([known, seen]), weights)[:, 0]
        covariances -= self.factors[:turn, row] @ self.factors[:turn]
        self.factors[turn] = covariances / np.sqrt(self.variances[row] + self.noise)
        self.variances = np.maximum(self.variances - self.factors[turn] ** 2, _LEAST_VARIANCE)


def count_repeats(encoder: Encoder, pool: Rows, run: Rows, empty: Mask) -> Vector:
    """For each row of the pool, how many like it were run or come before it.

    An `empty` row says nothing of what to do, so it counts for more than any other.
    """
    hashes = pd.Series(row_hashes(encoder, pool))
    earlier = hashes.groupby([hashes, empty]).cumcount() + hashes.isin(row_hashes(encoder, run))
    return earlier.to_numpy(np.float64) + (len(pool) + 1) * empty
