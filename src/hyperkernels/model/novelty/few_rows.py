"""Keeping the rate of false alarms of a detector that has few rows.

A new row scores below the k-th lowest of n leave-one-out scores with probability k / (n + 1), as in
conformal prediction. That gives thresholds down to a share of 1 / (n + 1). Below the lowest score
nothing is known of the scores' distribution, and they hardly tell a gross outlier from a rare
normal row. So there the score is continued by the logarithm of a parametric p-value.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc, ndtr, ndtri, stdtr

from hyperkernels.data.rows import Rows
from hyperkernels.encoding.columns.numbers import MAX_DEVIATIONS
from hyperkernels.model.novelty.reconstruction import find_twins
from hyperkernels.model.novelty.reference import Reference
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.storage.registry import storable


@storable("FewRows")
@dataclass(frozen=True, eq=False)
class FewRows:
    """The scores' lower tail, which starts at the `lowest` score of the `reference`'s rows.

    least_share: of new rows, the share that scores below `lowest`.
    optimism: how far the reference's own scores lie above those of new rows, in deviations.
    band: the scores below `lowest` are squeezed into this width, which keeps their order.
    most_freedom: the p-values take tails as heavy as Student's with this many degrees of freedom.
    least_deviation: that of a standardised number counts as at least this.
    limit: past this many deviations the encoder gives a logarithm, which is undone here.
    """

    reference: Reference
    lowest: float
    least_share: float
    optimism: float
    band: float = 0.1
    most_freedom: float = 4.0
    least_deviation: float = 0.01
    limit: float = MAX_DEVIATIONS

    def threshold(self, known_scores: Vector, share: float) -> float:
        """The score below which at most about this share of new rows lies."""
        if share < self.least_share:
            return float(self.lowest - self.band - np.log(self.least_share / share))
        n, order = count_rows(self.reference), np.argsort(known_scores)
        weights = self.reference.known.weights[order]
        ranks = np.cumsum(weights) * n / weights.sum()
        firsts = np.minimum(np.append(0, ranks[:-1]) + 1, ranks)  # a repeated row has several ranks
        wanted = ndtr(ndtri(share) - self.optimism) * (n + 1)
        steps = np.column_stack([firsts, ranks]).ravel()
        return float(np.interp(wanted, steps, known_scores[order].repeat(2)))

    def extended(self, rows: Rows, scores: Vector) -> Vector:
        """The `scores` of these rows, with the lower tail set by their p-values."""
        below = np.maximum(self.lowest - scores, 0)
        squeezed = np.maximum(scores, self.lowest) - self.band * below / (1 + below)
        chances = np.clip(self._left_out_chances(rows), np.finfo(float).tiny, self.least_share)
        return squeezed - np.log(self.least_share / chances)

    def _left_out_chances(self, rows: Rows) -> Vector:
        """A row that equals a known one is judged without that one."""
        reference, n = self.reference, count_rows(self.reference)
        known, chances = reference.known, self._chances(rows, reference.known.weights, n)
        nearest = reference.crowding.against(known.rows)(rows).argmin(axis=1)
        fitted, twins = find_twins(rows, known.rows, nearest, reference.tolerance)
        for twin in np.unique(twins):
            weights = known.weights.copy()
            weights[twin] -= known.spare[twin]
            chances[fitted[twins == twin]] = self._chances(known.rows[twin[None]], weights, n - 1)
        return chances

    def _chances(self, rows: Rows, weights: Vector, n: float) -> Vector:
        """How often a normal row is as far from the n known ones, which have these `weights`."""
        chances, known = np.ones(len(rows)), self.reference.known.rows
        if n < 2:
            return chances
        shares = weights / weights.sum()
        for new, old in zip(rows.codes.T, known.codes.T, strict=True):
            sizes = n * np.bincount(old, shares).astype(np.float64)
            unseen = ~np.isin(new, np.flatnonzero(sizes))
            chances[unseen] = np.minimum(chances[unseen], _of_new_level(sizes[sizes > 0], n))
        if known.widths[0] == 0:
            return chances
        numbers = self._linear(known.numbers)
        centre = shares @ numbers
        # Scaled so that their products give the covariance of a new row's offset from the centre.
        spread = (numbers - centre) * np.sqrt(shares * (n + 1) / (n - 1))[:, None]
        return np.minimum(chances, self._of_numbers(self._linear(rows.numbers) - centre, spread, n))

    def _of_numbers(self, offsets: Matrix, spread: Matrix, n: float) -> Vector:
        """Student's test of each number and Hotelling's of all, with Bonferroni's correction."""
        deviations = np.linalg.norm(spread, axis=0)
        varied = deviations > self.least_deviation**2
        t = np.abs(offsets) / np.maximum(deviations, self.least_deviation)
        # Each number has two tails, and together they get half of the chance.
        each = 4 * max(varied.sum(), 1) * stdtr(min(n - 1, self.most_freedom), -t)
        chances = (each + ~varied * _of_new_level(np.array([n]), n)).min(axis=1)
        if not 1 < (d := varied.sum()) < n - 1:
            return chances
        spread, offsets = spread[:, varied], offsets[:, varied]
        covariance = spread.T @ spread + self.least_deviation**2 * np.eye(d)
        squares = np.sum(np.linalg.solve(covariance, offsets.T).T * offsets, axis=1)
        together = fdtrc(d, min(n - d, self.most_freedom), squares * (n - d) / (d * (n - 1)))
        return np.minimum(chances, 2 * together)

    def _linear(self, numbers: Matrix) -> Matrix:
        beyond = np.clip(np.abs(numbers) - self.limit, 0, 100)  # squares must not overflow
        return numbers + np.sign(numbers) * (np.expm1(beyond) - beyond)


def _of_new_level(sizes: Vector, n: float) -> float:
    """The chance of one, after n rows in levels of these `sizes`. A constant has a single level.

    It is the share of the rows that are alone in their level (Good and Turing's estimate), plus
    the chance that one more level, as common as the others, has not yet occurred.
    """
    return float(np.sum(sizes < 1.5) / n + (len(sizes) / (len(sizes) + 1)) ** (n - 1))


def count_rows(reference: Reference) -> float:
    """How many rows the known ones stand for. Repeats that are left out together count once."""
    return float(np.sum(reference.known.weights / reference.known.spare))
