"""Measures of answers for censored targets. Each has a value and a side, as in `Sides`."""

import numpy as np

from hyperkernels.data.sample import Sides
from hyperkernels.runtime.arrays import Indices, Mask, Matrix, Vector
from hyperkernels.runtime.compiled import compiled

_TIMES, _JUDGED_SHARES = 20, (0.1, 0.9)  # further out, too few rows are left to judge by
_TURNBULL_STEPS = 100


def judged_times(targets: Matrix) -> Matrix:
    """For each target, evenly spaced times at which to compare survival curves."""
    first, last = np.nanquantile(
        np.where(np.isnan(targets).all(axis=0), 0, targets), _JUDGED_SHARES, 0
    )
    return np.linspace(first, last, _TIMES, axis=1)


def kaplan_meier(values: Vector, sides: Sides, weights: Vector, times: Vector) -> Vector:
    """The share of true values above each of the `times`.

    The weight of a target that lies below its limit is shared among the values there, by the
    estimate so far (Turnbull, 1974).
    """
    distinct, places = np.unique(values, return_inverse=True)
    below, exact, above = (
        np.bincount(places, weights * (sides == side), len(distinct)) for side in (-1, 0, 1)
    )
    # Nothing tells how far below the least limit its rows lie, so they share a value of their own.
    below, exact, above = (np.append(0, each) for each in (below, exact, above))
    masses = np.append(below.any(), exact[1:]) / (exact.sum() + 1)
    for _ in range(_TURNBULL_STEPS if below.any() else 1):
        under = np.append(0, np.cumsum(masses)[:-1])
        claims = np.divide(below, under, out=np.zeros_like(under), where=below > 0)
        events = exact + masses * (_from_the_end(claims) - claims)
        at_risk = _from_the_end(events + above)
        hazards = np.divide(events, at_risk, out=np.zeros_like(at_risk), where=at_risk > 0)
        survival = np.cumprod(1 - hazards)
        masses = -np.diff(survival, prepend=1)
    return survival[np.searchsorted(distinct, times, "right")]


def _from_the_end(values: Vector) -> Vector:
    return np.cumsum(values[::-1])[::-1]


def brier_score(
    values: Vector, sides: Sides, weights: Vector, times: Vector, survival: Matrix
) -> float:
    """The squared error of the predicted `survival`, as a mean over the `times`.

    A row that is known to lie on one side of a time is weighted by the inverse of the probability
    that this is known (Graf et al., 1999).
    """
    y, side = values[:, None], sides[:, None]
    beyond = ((y > times) & (side >= 0)) | ((y == times) & (side > 0))
    within = (y <= times) & (side <= 0)
    chances = _uncensored(values, sides > 0, weights, np.minimum(y, times))
    chances *= _uncensored(-values, sides < 0, weights, -np.maximum(y, times))
    errors = beyond * (1 - survival) ** 2 + within * survival**2
    errors = np.divide(errors, chances, out=np.zeros_like(errors), where=chances > 0)
    return float(np.average(errors.mean(axis=1), weights=weights))


def _uncensored(values: Vector, censored: Mask, weights: Vector, times: Matrix) -> Matrix:
    """The probability that a row's censoring comes no sooner than each of the `times`."""
    just_before = np.nextafter(times, -np.inf)
    return kaplan_meier(values, (1 - censored).astype(np.int8), weights, just_before)


def concordance(values: Vector, sides: Sides, predicted: Vector, weights: Vector) -> float:
    """Harrell's C: of the pairs whose order is known, the share that is predicted in that order.

    A tie in the predictions counts as half. It is NaN if no pair has a known order.
    """
    order = np.lexsort((sides, values))
    is_new = (np.diff(values[order]) != 0) | (np.diff(sides[order]) != 0)
    starts = np.concatenate([[0], 1 + np.flatnonzero(is_new), [len(order)]])
    ranks = np.unique(predicted[order], return_inverse=True)[1]
    weights, sides = weights[order].astype(np.float64), sides[order]
    right, known = _count_pairs(starts, ranks, weights * (sides <= 0), weights * (sides >= 0))
    return right / known if known else np.nan


@compiled
def _count_pairs(
    starts: Indices, ranks: Indices, as_lower: Vector, as_upper: Vector
) -> tuple[float, float]:
    """Rows come in ascending runs of equal targets, and each is paired with those of earlier runs.

    A Fenwick tree sums the weights of those rows by the ranks of their predictions.
    """
    tree, at_rank = np.zeros(len(ranks) + 1), np.zeros(len(ranks))
    right = known = earlier = 0.0
    for run in range(len(starts) - 1):
        for i in range(starts[run], starts[run + 1]):
            lower, node = at_rank[ranks[i]] / 2, ranks[i]
            while node > 0:
                lower, node = lower + tree[node], node - (node & -node)
            right, known = right + as_upper[i] * lower, known + as_upper[i] * earlier
        for i in range(starts[run], starts[run + 1]):
            earlier, node = earlier + as_lower[i], ranks[i] + 1
            at_rank[ranks[i]] += as_lower[i]
            while node < len(tree):
                tree[node] += as_lower[i]
                node += node & -node
    return right, known
