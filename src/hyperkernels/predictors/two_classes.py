"""A machine for two classes, by Newton's method: exact, or on the span of some landmark rows.

It minimises Σ_i weights[i] loss(y_i f(x_i)) + ½ ridge ‖f − offset‖². Each step is a ridge
regression, weighted by the loss's curvatures, and the last one gives the leave-one-out scores.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np
from scipy.linalg.lapack import dpstrf

from hyperkernels.linalg import lapack
from hyperkernels.linalg.cholesky import factorise, invert_factor, solve, whiten
from hyperkernels.linalg.factor import MOST_UNSHARED, Factor
from hyperkernels.predictors import newton
from hyperkernels.predictors.losses import SQUARES, Loss
from hyperkernels.predictors.newton import AT, CURVATURES, PULLS, SCORES
from hyperkernels.predictors.ridge import NOISE_FLOOR, leave_one_out_gains
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.threads import parallel_map, slices

# Newton's method ends once the curvatures change by this share, as then its next step is tiny.
SETTLED = 0.03
# A fit to this share of the rows, as landmarks, saves a longer exact fit its first steps.
_GUESSED_FROM_ROWS, _GUESSING_STRIDE = 1000, 10
_GUESSED_FROM_FEATURES = 400  # likewise, a fit to the leading quarter of so many features
_EXPLAINED = 1e-9  # of the largest k(x, x); a landmark that is explained so well adds nothing
_NO_SAY = 1e-5  # a row with less curvature, for its weight, is not worth its square
_CHUNK_ROWS = 2048


@dataclass(frozen=True, eq=False)
class Problem:
    """n rows with `signs` of ±1. `weights` and `copies` are as in a `Sample`."""

    loss: Loss
    ridge: float
    signs: Vector
    weights: Vector
    copies: Vector
    offset: float = 0.0

    @property
    def plain(self) -> newton.PlainProblem:
        return self.loss.kind, float(self.ridge), self.signs, self.weights, self.offset

    def derivatives(self, scores: Vector) -> tuple[Vector, Vector]:
        """Of the total loss, by the scores: minus the slopes, and the curvatures."""
        state, _ = newton.begin(self.plain, scores)
        return state[PULLS], state[CURVATURES]

    def first_scores(self, guess: Vector | None) -> Vector:
        return np.full(len(self.signs), self.offset) if guess is None else guess


@dataclass(frozen=True, eq=False)
class Solution:
    """f = offset + Σ_i coefficients[i] k(·, x_i) has these `scores`, and this `value`."""

    coefficients: Vector
    scores: Vector
    value: float


def prior_log_odds(signs: Vector, weights: Vector) -> float:
    """Those of the classes' shares, with half a row more on each side."""
    return float(np.log((weights @ (signs > 0) + 0.5) / (weights @ (signs < 0) + 0.5)))


class ExactSolver:
    """On the whole Gram matrix. Rows without curvature lie outside the margin, and drop out."""

    def __init__(self, gram: Matrix, problem: Problem) -> None:
        self.gram, self.problem = gram, problem

    def solve(self, guess: Vector | None = None, settled: float = SETTLED) -> Solution:
        """The first step is taken from a `guess` at the scores."""
        if len(self.gram) <= MOST_UNSHARED:
            plain, first = self.problem.plain, self.problem.first_scores(guess)
            found = newton.solve_small(self.gram, plain, first, NOISE_FLOOR, settled)
            coefficients, scores, value, blocks, self._active, self._ridges = found
            self._factor = Factor(blocks, len(self._active))
            return Solution(coefficients, scores, value)
        if guess is None and len(self.gram) > _GUESSED_FROM_ROWS and self.problem.loss != SQUARES:
            columns = np.ascontiguousarray(self.gram[:, ::_GUESSING_STRIDE])
            subspace = Subspace.of(columns[::_GUESSING_STRIDE], lambda kept: columns[:, kept])
            guess = LandmarkSolver(subspace.features, self.problem).solve().scores
        return _newton(self.problem, None, self._step, guess, settled)

    def leave_one_out(self, solution: Solution, first: int = 0) -> Vector:
        """Each row's score had one copy of it been left out of the last step. Ask only once.

        Rows before the `first` keep their fitted scores, which saves most of the time.
        """
        skipped, scores = int(np.searchsorted(self._active, first)), solution.scores.copy()
        active, ridges = self._active[skipped:], self._ridges[skipped:]
        pivots = self._factor.inverse_diagonal(skipped)
        gains = leave_one_out_gains(pivots, ridges, self.problem.copies[active])
        scores[active] -= (gains - ridges) * solution.coefficients[active]
        return scores

    def _step(self, state: Matrix) -> tuple[Vector, Vector]:
        self._active, self._ridges, targets = newton.regression(
            self.problem.plain, state, NOISE_FLOOR
        )
        self._factor = Factor.of(self.gram, self._ridges, self._active)
        return newton.expand(
            self.gram, self._active, self._factor.solve(targets), self.problem.offset
        )


@dataclass(frozen=True, eq=False)
class Subspace:
    """The `features` of n rows, whose products are the kernel on the span of the `kept` landmarks.

    `lower` is the Cholesky factor of those landmarks' Gram matrix.
    """

    kept: Indices
    lower: Matrix
    features: Matrix

    @classmethod
    def of(cls, gram: Matrix, columns: Callable[[Indices], Matrix]) -> Self:
        """From the landmarks' Gram matrix, and the rows' kernel values against any of them."""
        factor, pivots, rank, _ = dpstrf(gram, tol=_EXPLAINED * gram.diagonal().max(), lower=True)
        kept, lower = pivots[:rank] - 1, np.ascontiguousarray(factor[:rank, :rank])
        return cls(
            kept, lower, whiten(np.ascontiguousarray(columns(kept)), invert_factor(lower.copy()))
        )

    def coefficients(self, of_features: Vector) -> Vector:
        """Of the kept landmarks, for the function that has these coefficients of the features."""
        row = of_features[None].copy()
        lapack.trsm(self.lower, row, right=True)
        return row[0]


class LandmarkSolver:
    """On the `features` of a subspace. Its solutions have a coefficient for each feature."""

    def __init__(self, features: Matrix, problem: Problem) -> None:
        self.features, self.problem = features, problem
        self._chunks = slices(len(features), _CHUNK_ROWS)

    def solve(self, guess: Vector | None = None) -> Solution:
        width = self.features.shape[1]
        if guess is None and width > _GUESSED_FROM_FEATURES and self.problem.loss != SQUARES:
            leading = np.ascontiguousarray(self.features[:, : width // 4])
            guess = LandmarkSolver(leading, self.problem).solve().scores
        return _newton(self.problem, width, self._step, guess, SETTLED)

    def leave_one_out(self, solution: Solution, first: int = 0) -> Vector:
        """As that of `ExactSolver`."""
        inverse = invert_factor(self._lower.copy())

        def variances(chunk: slice) -> Vector:
            whitened = whiten(self.features[first:][chunk].copy(), inverse)
            return np.einsum("ij,ij->i", whitened, whitened)

        found = parallel_map(variances, slices(len(self.features) - first, _CHUNK_ROWS))
        shares = np.concatenate([np.zeros(first), *found]) / self.problem.copies
        pulls, _ = self.problem.derivatives(solution.scores)
        return solution.scores - shares * pulls / np.maximum(1 - shares * self._curvatures, 1e-9)

    def _step(self, state: Matrix) -> tuple[Vector, Vector]:
        at, pulls, curvatures = state[AT], state[PULLS], state[CURVATURES]
        curvatures = curvatures * (curvatures > _NO_SAY * self.problem.weights)

        def squares(chunks: list[slice]) -> Matrix:
            total = np.zeros((self.features.shape[1],) * 2)
            for chunk in chunks:
                active = chunk.start + np.flatnonzero(curvatures[chunk])
                scaled = self.features[active] * np.sqrt(curvatures[active, None])
                lapack.syrk(scaled, total, transpose=True)
            return total

        shares = [self._chunks[first::4] for first in range(min(4, len(self._chunks)))]
        system, offset = reduce(np.add, parallel_map(squares, shares)), self.problem.offset
        system.flat[:: len(system) + 1] += self.problem.ridge + 1e-12 * system.diagonal()
        self._lower, self._curvatures = factorise(system), curvatures
        coefficients = solve(self._lower, (curvatures * (at - offset) + pulls) @ self.features)
        return coefficients, offset + self.features @ coefficients


def _newton(
    problem: Problem,
    n_features: int | None,
    step: Callable[[Matrix], tuple[Vector, Vector]],
    guess: Vector | None,
    settled: float,
) -> Solution:
    """`step` minimises the loss's quadratic model: over features, or else over the rows."""
    state, value = newton.begin(problem.plain, problem.first_scores(guess))
    best = np.zeros(len(problem.signs) if n_features is None else n_features)
    for _ in range(newton.MAX_STEPS):
        value, done = newton.advance(
            problem.plain, state, best, value, *step(state), n_features is None, settled
        )
        if done:
            break
    return Solution(best, state[SCORES], value)
