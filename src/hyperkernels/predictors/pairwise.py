"""A machine for each pair of rival classes. Together they cost less than one on all the rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hyperkernels.data.sample import Sample
from hyperkernels.kernels.base import Kernel
from hyperkernels.linalg.submatrices import submatrix
from hyperkernels.predictors.losses import SQUARES, Loss
from hyperkernels.predictors.rivals import Rivals
from hyperkernels.predictors.two_classes import (
    ExactSolver,
    LandmarkSolver,
    Problem,
    Subspace,
    prior_log_odds,
)
from hyperkernels.runtime.arrays import Mask, Matrix, Vector
from hyperkernels.runtime.threads import parallel_map

# A larger problem keeps the threads busy by itself, and two at once would double the memory.
MAX_CONCURRENT_ROWS = 2500


@dataclass(frozen=True, eq=False)
class PairwiseFit:
    """Entry (i, slot) belongs to the machine for row i's class against the rival in that slot.

    `margins` are leave-one-out scores, positive when the row's own class wins. A machine's score is
    the difference of its two classes' pulls, each an intercept, (q, slots), plus an expansion.
    """

    coefficients: Matrix
    margins: Matrix
    intercepts: Matrix


def fit_pairs(
    kernel: Kernel,
    machines: Sequence[tuple[Loss, float]],
    sample: Sample,
    rivals: Rivals,
    landmarks: Mask | None = None,
    first_checked: int = 0,
) -> list[PairwiseFit]:
    """A fit for each loss and ridge, each starting from the last. With `landmarks`, a pair that has
    far more rows than landmarks is solved on their span. Margins are wanted from the row
    `first_checked` on.
    """
    shape, (n_classes, n_slots) = (len(sample), rivals.table.shape[1]), rivals.table.shape
    order = np.argsort(sample.labels, kind="stable")
    sizes = np.bincount(sample.labels, minlength=n_classes)
    members_of = np.split(order, np.cumsum(sizes)[:-1])
    totals = np.bincount(sample.labels, sample.weights, n_classes)
    # Against a rival that has no rows here, a class wins without a fit.
    unopposed = (sizes > 0)[:, None] & (sizes == 0)[rivals.table]
    fits = []
    for loss, _ in machines:
        intercepts = unopposed * (np.log(2 * totals + 1)[:, None] if loss.log_odds else 1.0)
        fits.append(PairwiseFit(np.zeros(shape), intercepts[sample.labels], intercepts))
    # With many pairs, each entry would otherwise be computed for several of them.
    shared = n_slots > 1 and landmarks is None and len(sample) <= MAX_CONCURRENT_ROWS
    whole = kernel(sample.rows) if shared else None

    def fit_pair(pair: tuple[int, int]) -> None:
        first, slot = pair
        members = np.sort(np.append(members_of[first], members_of[rivals.table[pair]]))
        signs = np.where(sample.labels[members] == first, 1.0, -1.0)
        slots = np.where(signs > 0, slot, rivals.mirror[pair])
        weights, copies = sample.weights[members], sample.copies[members]
        marked = (
            np.arange(len(members)) if landmarks is None else np.flatnonzero(landmarks[members])
        )
        subspace, scores = None, None
        if 2 * len(marked) >= len(members):
            gram = kernel(sample.rows[members]) if whole is None else submatrix(whole, members)
        else:
            rows = sample.rows[members]
            subspace = Subspace.of(kernel(rows[marked]), lambda k: kernel(rows, rows[marked[k]]))

        def solver_of(problem: Problem) -> ExactSolver | LandmarkSolver:
            return (
                ExactSolver(gram, problem)
                if subspace is None
                else LandmarkSolver(subspace.features, problem)
            )

        for (loss, ridge), fit in zip(machines, fits, strict=True):
            offset = prior_log_odds(signs, weights) if loss.log_odds else 0.0
            problem = Problem(loss, ridge, signs, weights, copies, offset)
            solver = solver_of(problem)
            solution = solver.solve(None if loss == SQUARES else scores)
            coefficients = solution.coefficients
            if sample.groups is None:
                scores = solver.leave_one_out(solution, int(members.searchsorted(first_checked)))
            else:
                del solver  # and its factor
                scores = _by_folds(solver_of, problem, sample[members], solution.scores)
            if subspace is not None:
                coefficients = np.zeros(len(members))
                coefficients[marked[subspace.kept]] = subspace.coefficients(solution.coefficients)
            fit.coefficients[members, slots] = signs * coefficients
            fit.margins[members, slots] = signs * scores
            fit.intercepts[pair] = offset

    firsts, slots = rivals.pairs.T
    own, other = sizes[firsts], sizes[rivals.table[firsts, slots]]
    opposed, large = (own > 0) & (other > 0), own + other > MAX_CONCURRENT_ROWS
    for pair in rivals.pairs[opposed & large]:
        fit_pair(tuple(pair))
    parallel_map(fit_pair, map(tuple, rivals.pairs[opposed & ~large]))
    return fits


def _by_folds(
    solver_of: Callable[[Problem], ExactSolver | LandmarkSolver],
    problem: Problem,
    sample: Sample,
    guess: Vector,
) -> Vector:
    """Each row's score from a fit that gives its fold no weight."""
    scores = np.full(len(sample), problem.offset)
    for _, inside in sample.splits():
        weights = problem.weights.copy()
        weights[inside] = 0
        scores[inside] = solver_of(replace(problem, weights=weights)).solve(guess).scores[inside]
    return scores
