"""Choosing the rows that are most worth trying next.

It all happens on the Gaussian process's own scale, which has no bounds: a ceiling that a few runs
seem to show must not end a search. A batch is chosen a row at a time, each as if those before it
had been run and had come out as predicted, which takes the worth out of their neighbours (the
kriging believer). Runs that failed or are under way count as rows that were chosen before.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import erfcx, ndtr

from hyperkernels.data.rows import Rows
from hyperkernels.inspection.candidates import Candidates
from hyperkernels.kernels.metric import Metric, mean_differences
from hyperkernels.linalg.cholesky import solve
from hyperkernels.model.regression.base import FittedRegression
from hyperkernels.model.runs import Hits
from hyperkernels.model.variance import NOISE_FLOOR, Variance
from hyperkernels.runtime.arrays import Indices, Mask, Matrix, Vector

# The best so far is sought among this many training rows, which are in random order.
_COMPARED_ROWS = 10_000
# A kernel that was learned on a few runs is too sure of itself, so a gamble widens its deviations.
_BOLDNESS = 2.0
# A batch's rows lie apart by this share of the squared distance to the nearest run, if they can.
_LEAST_GAP = 0.5
# To learn the most, one of so many candidates is chosen, for what it tells of so many others.
_OFFERED_ROWS, _REFERENCE_ROWS = 4000, 500
# What the fit misses of a hit fades over the distance to its nearest runs, which did not show it.
_RUNS_ROUND_A_HIT = 3
_LEAST_VARIANCE = 1e-12
_FAR_BELOW = -1e4  # deviations; further down, 1 + z Φ(z) / φ(z) is lost in rounding


def hopes(model: FittedRegression, pool: Rows, run: Rows, hits: Hits | None, target: int) -> Vector:
    """The function's mean at each row of the `pool`, moved towards the targets of nearby hits.

    A fit may well take the one hit of a screen for noise, and then learns nothing of which columns
    matter. So nearness is measured with the same weight on every feature.
    """
    means = model.latent(pool)[:, target]
    if hits is None:
        return means
    compared = run[:_COMPARED_ROWS]
    differences = mean_differences(compared)
    weights = np.divide(1, differences, out=np.zeros_like(differences), where=differences > 0)
    distances_to = Metric(weights).against(hits.rows)
    reach = np.sort(distances_to(compared), axis=0)[_RUNS_ROUND_A_HIT] + _LEAST_VARIANCE
    misses = model.transforms[target](hits.targets[:, target]) - model.latent(hits.rows)[:, target]
    return means + np.exp(-distances_to(pool) / reach) @ np.nan_to_num(misses)


def best_batch(candidates: Candidates, means: Vector, best: float, count: int) -> Indices:
    """In turn a gamble, and the candidate with the greatest of the `means`.

    A gamble has the greatest expected improvement on the `best` so far. Gambles alone would chase
    whatever is odd in a pool.
    """
    pool, compared = candidates.rows, candidates.run[:_COMPARED_ROWS]
    kernel = candidates.variance.kernel
    belief = _Belief(_after_unfinished(candidates, NOISE_FLOOR), pool, count, NOISE_FLOOR)
    own, own_compared = kernel.diag(pool), kernel.diag(compared)

    def crowded(chosen: Rows) -> Mask:
        """Which candidates lie too near to one row."""
        nearest = np.min(own_compared - 2 * kernel(compared, chosen)[:, 0]) + kernel.diag(chosen)
        return own - 2 * kernel(pool, chosen)[:, 0] + kernel.diag(chosen) < _LEAST_GAP * nearest

    def worth() -> Vector:
        if len(belief.chosen) % 2:
            return means
        deviations = _BOLDNESS * np.sqrt(belief.variances)
        ahead = means - means[belief.chosen].max(initial=best)
        return np.log(deviations) + log_improvement(ahead / deviations)

    near = np.zeros(len(pool), bool)
    for row in range(len(candidates.unfinished)):
        near |= crowded(candidates.unfinished[np.array([row])])
    return belief.choose(worth, candidates.repeats + near / 2, crowded)


def best_so_far(model: FittedRegression, run: Rows, target: int, sign: float) -> float:
    """The best mean of `sign` × the function among the runs, whose best target has luck in it."""
    return float(np.max(sign * model.latent(run[:_COMPARED_ROWS])[:, target]))


def most_telling_batch(candidates: Candidates, noise: float, count: int) -> Indices:
    """The rows that most lower the function's variance, summed over the pool.

    The most uncertain rows would be the pool's oddities, which tell little of the rest.
    """
    pool, repeats = candidates.rows, candidates.repeats
    variance = _after_unfinished(candidates, noise)
    order = np.random.default_rng(0).permutation(len(pool))
    offered = np.sort(order[np.argsort(repeats[order], kind="stable")][: max(_OFFERED_ROWS, count)])
    rows, reference = pool[offered], pool[order[:_REFERENCE_ROWS]]
    belief = _Belief(variance, Rows.concatenate([reference, rows]), count, noise)
    first = len(reference)
    covariances = variance.kernel(belief.rows, reference)
    covariances -= variance.whitened(belief.rows) @ variance.whitened(reference).T

    def worth() -> Vector:
        if belief.chosen:
            latest = belief.factors[len(belief.chosen) - 1]
            covariances[:] -= np.outer(latest, latest[:first])
        return np.einsum("ij,ij->i", covariances, covariances) / (belief.variances + belief.noise)

    never = np.full(first, np.inf)
    return offered[belief.choose(worth, np.append(never, repeats[offered])) - first]


def _after_unfinished(candidates: Candidates, noise: float) -> Variance:
    """The function's variance, as if the unfinished runs had been seen with this `noise`."""
    variance, unfinished = candidates.variance, candidates.unfinished
    rows = Rows.concatenate([variance.rows, unfinished])
    ridges = np.append(variance.ridges, np.full(len(unfinished), noise))
    return Variance(variance.kernel, rows, ridges)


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

    def __init__(self, variance: Variance, rows: Rows, count: int, noise: float) -> None:
        self._variance, self.rows, self.noise = variance, rows, noise
        self.variances = np.maximum(self._variance(rows), _LEAST_VARIANCE)
        self.factors: Matrix = np.empty((count - 1, len(rows)))
        self.chosen: list[int] = []

    def choose(
        self,
        worth: Callable[[], Vector],
        repeats: Vector,
        crowded: Callable[[Rows], Mask] | None = None,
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
                near = crowded(self.rows[np.array([row])])
                repeats[near] = np.floor(repeats[near]) + 0.5
            self._see(row, len(self.chosen) - 1)

    def _see(self, row: int, turn: int) -> None:
        kernel, known, seen = self._variance.kernel, self._variance.rows, self.rows[np.array([row])]
        weights = np.vstack([-solve(self._variance.lower, kernel(known, seen)), [1.0]])
        covariances = kernel.expand(self.rows, Rows.concatenate([known, seen]), weights)[:, 0]
        covariances -= self.factors[:turn, row] @ self.factors[:turn]
        self.factors[turn] = covariances / np.sqrt(self.variances[row] + self.noise)
        self.variances = np.maximum(self.variances - self.factors[turn] ** 2, _LEAST_VARIANCE)
