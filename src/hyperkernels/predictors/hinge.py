"""The two-class machine with the squared hinge loss, and its leave-one-out scores.

It minimises Σ_i max(0, 1 − y_i f(x_i))² / ridges[i] + ‖f‖². That is least squares on the rows
inside the margin, so Newton's method refits those rows until they stay the same.
"""

from dataclasses import dataclass

import numpy as np

from hyperkernels.linalg.cholesky import factorise, inverse_diagonal, solve
from hyperkernels.predictors.ridge import leave_one_out_gains
from hyperkernels.runtime.arrays import Indices, Mask, Matrix, Vector
from hyperkernels.runtime.compiled import compiled

# Rows that still change sides lie on the margin, where they barely move the fit.
_SETTLED_SHARE = 0.005
_MAX_STEPS = 12


@dataclass(frozen=True, eq=False)
class HingeFit:
    """f = K @ coefficients; `leave_one_out` is f(x_i) had row i been left out of the final set."""

    coefficients: Vector
    leave_one_out: Vector
    inside: Mask


def fit_hinge(
    gram: Matrix,
    signs: Vector,
    ridges: Vector,
    copies: Vector,
    inside: Mask,
    settled_share: float = _SETTLED_SHARE,
) -> HingeFit:
    """Fit to `signs` of ±1, starting from a guess at which rows lie `inside` the margin."""
    for _ in range(_MAX_STEPS):
        chosen = np.flatnonzero(inside)
        lower = np.empty((len(chosen), len(chosen)))
        _gather_lower(lower, gram, chosen, ridges)
        coefficients = np.zeros(len(signs))
        coefficients[chosen] = solve(factorise(lower), signs[chosen])
        scores = _scores(gram, coefficients, signs, ridges, inside)
        before, inside = inside, signs * scores < 1
        if np.count_nonzero(inside != before) <= settled_share * len(signs):
            break
    gains = leave_one_out_gains(inverse_diagonal(lower), ridges[chosen], copies[chosen])
    scores[chosen] = signs[chosen] - gains * coefficients[chosen]
    return HingeFit(coefficients, scores, inside)


@compiled
def _scores(
    gram: Matrix, coefficients: Vector, signs: Vector, ridges: Vector, fitted: Mask
) -> Vector:
    """K @ coefficients. The `fitted` rows' scores follow from the system that was solved."""
    scores = np.empty(len(signs))
    for i in range(len(signs)):
        row, score = gram[i], 0.0
        for j in range(0 if fitted[i] else len(row)):
            score += row[j] * coefficients[j]
        scores[i] = signs[i] - ridges[i] * coefficients[i] if fitted[i] else score
    return scores


@compiled
def _gather_lower(lower: Matrix, gram: Matrix, chosen: Indices, ridges: Vector) -> None:
    for i in range(len(chosen)):
        source, row = gram[chosen[i]], lower[i]
        for j in range(i + 1):
            row[j] = source[chosen[j]]
        row[i] += ridges[chosen[i]]
