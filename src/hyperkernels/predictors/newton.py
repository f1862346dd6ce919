"""The compiled parts of Newton's method for two classes.

A `problem` is (the loss's kind, ridge, signs, weights, offset). The `state` has a row for each of
`AT`, the scores at which the next step is taken, the loss's `PULLS` and `CURVATURES` there, and the
`SCORES` of the best coefficients so far.
"""

import numpy as np

from hyperkernels.linalg.blocks import allocate, factorise, pack, solve
from hyperkernels.predictors.losses import total_loss
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.compiled import compiled

AT, PULLS, CURVATURES, SCORES = range(4)
MAX_STEPS = 30
_MAX_HALVINGS = 8

PlainProblem = tuple[int, float, Vector, Vector, float]


@compiled
def begin(problem: PlainProblem, guess: Vector) -> tuple[Matrix, float]:
    """The state for a first step from `guess`, and the objective's value without coefficients."""
    kind, _, signs, weights, offset = problem
    state = np.empty((4, len(signs)))
    for i in range(len(signs)):
        state[AT, i], state[SCORES, i] = guess[i], offset
    value = total_loss(kind, signs, weights, state[SCORES], state[PULLS], state[CURVATURES])
    total_loss(kind, signs, weights, state[AT], state[PULLS], state[CURVATURES])
    return state, value


@compiled
def advance(
    problem: PlainProblem,
    state: Matrix,
    best: Vector,
    value: float,
    coefficients: Vector,
    scores: Vector,
    of_rows: bool,
    settled: float,
) -> tuple[float, bool]:
    """Move `best` towards the `coefficients`, which are `of_rows` or else of orthonormal features.

    Returns the new value, and whether a whole step changed the curvatures by at most `settled`.
    """
    kind, ridge, signs, weights, offset = problem
    before, whole = state[CURVATURES].copy(), True
    for _ in range(_MAX_HALVINGS):  # whole steps can diverge
        found = total_loss(kind, signs, weights, scores, state[PULLS], state[CURVATURES])
        for k in range(len(best)):
            found += (
                ridge / 2 * coefficients[k] * (scores[k] - offset if of_rows else coefficients[k])
            )
        better = found <= value * (1 + 1e-9)
        if better:
            for k in range(len(best)):
                best[k] = coefficients[k]
            value = found
            break
        whole = False
        for k in range(len(best)):
            coefficients[k] = (coefficients[k] + best[k]) / 2
        for i in range(len(scores)):
            scores[i] = (scores[i] + state[SCORES, i]) / 2
    if not better:
        total_loss(kind, signs, weights, state[SCORES], state[PULLS], state[CURVATURES])
    change = size = 0.0
    for i in range(len(scores)):
        state[AT, i] = state[SCORES, i] = scores[i] if better else state[SCORES, i]
        change, size = change + abs(state[CURVATURES, i] - before[i]), size + state[CURVATURES, i]
    return value, change <= settled * size * whole


@compiled
def regression(
    problem: PlainProblem, state: Matrix, floor: float
) -> tuple[Indices, Vector, Vector]:
    """A step is a ridge regression: its rows, which have curvature, their ridges and targets."""
    _, ridge, signs, _, offset = problem
    active, ridges, targets = (
        np.empty(len(signs), np.intp),
        np.empty(len(signs)),
        np.empty(len(signs)),
    )
    count = np.intp(0)
    for i in range(len(signs)):
        curvature = state[CURVATURES, i]
        if curvature > 0:
            active[count], ridges[count] = i, ridge / curvature + floor
            targets[count] = state[AT, i] - offset + state[PULLS, i] / curvature
            count += 1
    return active[:count], ridges[:count], targets[:count]


@compiled
def expand(gram: Matrix, active: Indices, own: Vector, offset: float) -> tuple[Vector, Vector]:
    """All rows' coefficients and scores, from the `active` rows' `own` coefficients."""
    coefficients, scores = np.zeros(len(gram)), np.full(len(gram), offset)
    for k in range(len(active)):
        coefficients[active[k]], row = own[k], gram[active[k]]
        for i in range(len(scores)):
            scores[i] += own[k] * row[i]
    return coefficients, scores


@compiled
def solve_small(
    gram: Matrix, problem: PlainProblem, guess: Vector, floor: float, settled: float
) -> tuple[Vector, Vector, float, Matrix, Indices, Vector]:
    """All steps in one call, since Python would take longer than they do on so few rows.

    Returns the coefficients, scores and value, and the last step's factor, rows and ridges.
    """
    (state, value), best = begin(problem, guess), np.zeros(len(gram))
    for _ in range(MAX_STEPS):
        active, ridges, targets = regression(problem, state, floor)
        blocks = allocate(len(active))
        whole = 0, len(blocks)
        pack(blocks, gram, active, ridges, whole)
        if not factorise(blocks, whole, whole):
            raise np.linalg.LinAlgError("the matrix is not positive definite")
        coefficients, scores = expand(gram, active, solve(blocks, targets), problem[4])
        value, done = advance(problem, state, best, value, coefficients, scores, True, settled)
        if done:
            break
    return best, state[SCORES], value, blocks, active, ridges
