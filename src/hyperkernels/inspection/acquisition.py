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
_UPDATED_AT_ONCE = 128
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
    belief = _Belief(_after_unfinished(candidates, NOISE_FLOOR), pool, NOISE_FLOOR)
    own, own_compared = kernel.diag(pool), kernel.diag(compared)

    def crowded(chosen: Rows) -> Mask:
        """Which candidates lie too near to one row."""
        nearest = np.min(own_compared - 2 * kernel(compared, chosen)[:, 0]) + kernel.diag(chosen)
        return own - 2 * kernel(pool, chosen)[:, 0] + kernel.diag(chosen) < _LEAST_GAP * nearest

    def improvements(at: Indices) -> Vector:
        deviations = _BOLDNESS * np.sqrt(belief.variances[at])
        ahead = means[at] - means[belief.chosen].max(initial=best)
        return np.log(deviations) + log_improvement(ahead / deviations)

    def best_among(allowed: Indices) -> int:
        """A variance only falls as rows are chosen, so just the leading ones need an update."""
        if len(belief.chosen) % 2:
            return int(allowed[means[allowed].argmax()])
        worth, is_stale = improvements(allowed), np.full(len(allowed), bool(belief.chosen))
        count = _UPDATED_AT_ONCE
        while is_stale[leader := worth.argmax()]:
            stale = np.flatnonzero(is_stale)
            leading, count = stale[np.argsort(-worth[stale], kind="stable")[:count]], 2 * count
            belief.update(allowed[leading])
            worth[leading], is_stale[leading] = improvements(allowed[leading]), False
        return int(allowed[leader])

    near = np.zeros(len(pool), bool)
    for row in range(len(candidates.unfinished)):
        near |= crowded(candidates.unfinished[np.array([row])])
    return belief.choose(count, best_among, candidates.repeats + near / 2, crowded)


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
    belief = _Belief(variance, Rows.concatenate([reference, rows]), noise)
    first = len(reference)
    covariances = variance.kernel(belief.rows, reference)
    covariances -= variance.whitened(belief.rows) @ variance.whitened(reference).T

    def best_among(allowed: Indices) -> int:
        if belief.chosen:
            latest = belief.update(np.arange(len(belief.rows)))[:, -1]
            covariances[:] -= np.outer(latest, latest[:first])
        worth = np.einsum("ij,ij->i", covariances, covariances) / (belief.variances + noise)
        return int(allowed[worth[allowed].argmax()])

    never = np.full(first, np.inf)
    return offered[belief.choose(count, best_among, np.append(never, repeats[offered])) - first]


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
    """The function's variance at `rows`, once the `chosen` ones are seen with this `noise`.

    Each chosen row lowers the covariance by f(x) f(x'), for a factor f that is a sum of kernels
    round the known and the chosen rows. `variances` are as of each row's last `update`.
    """

    def __init__(self, variance: Variance, rows: Rows, noise: float) -> None:
        self._variance, self.rows, self._noise = variance, rows, noise
        self._at_first = np.maximum(variance(rows), _LEAST_VARIANCE)
        self.variances = self._at_first.copy()
        self.chosen: list[int] = []
        self._centres, self._coefficients = variance.rows, np.empty((len(variance.rows), 0))

    def choose(
        self,
        count: int,
        best_among: Callable[[Indices], int],
        repeats: Vector,
        crowded: Callable[[Rows], Mask] | None = None,
    ) -> Indices:
        """In turn, the best among the rows that have the fewest `repeats`.

        To be `crowded` by a chosen row counts as half a repeat.
        """
        repeats = repeats.copy()
        while True:
            self.chosen.append(row := best_among(np.flatnonzero(repeats == repeats.min())))
            if len(self.chosen) == count:
                return np.array(self.chosen, np.intp)
            repeats[row] = np.inf
            if crowded is not None:
                near = crowded(self.rows[np.array([row])])
                repeats[near] = np.floor(repeats[near]) + 0.5
            self._see(np.array([row]))

    def update(self, at: Indices) -> Matrix:
        """Bring these rows' variances up to date, and give their factors; shape (rows, chosen)."""
        factors = self._variance.kernel.expand(self.rows[at], self._centres, self._coefficients)
        self.variances[at] = np.maximum(
            self._at_first[at] - np.sum(factors**2, axis=1), _LEAST_VARIANCE
        )
        return factors

    def _see(self, at: Indices) -> None:
        kernel, known, seen = self._variance.kernel, self._variance.rows, self.rows[at]
        factors = self.update(at)[0] if self._coefficients.size else np.empty(0)
        before = np.pad(self._coefficients, ((0, 1), (0, 0)))
        own = -before @ factors
        own[: len(known)] -= solve(self._variance.lower, kernel(known, seen))[:, 0]
        own[-1] = 1.0
        own /= np.sqrt(self.variances[at] + self._noise)
        self._centres = Rows.concatenate([self._centres, seen])
        self._coefficients = np.column_stack([before, own])
