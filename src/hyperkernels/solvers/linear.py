"""The linear solver: ridge regression on the n-grams of all rows, by conjugate gradients.

A long table's landmarks and experts each see few of its rare words, and this sees them all.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from hyperkernels.data.holdout import Holdout
from hyperkernels.data.sample import Observations
from hyperkernels.data.vectors import N_BUCKETS
from hyperkernels.kernels.indicators import count_levels
from hyperkernels.model.linear import Design, LinearFunction
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.threads import parallel_map, slices
from hyperkernels.solvers.base import Fit, Machine, Source
from hyperkernels.solvers.newton import Mode, Step, find_mode

# Tried in turn, while the rows that are held out gain by it. A text's vector has a length near 1.
_RIDGES = (27.0, 9.0, 3.0, 1.0, 1 / 3, 1 / 9)
_HELD_SHARE = 0.2
_TOLERANCE, _MAX_STEPS = 3e-3, 40
_PARTS = 4  # of the rows, for the threads; a fixed number, so that sums do not depend on those
_ARRAYS_HELD = 8 + _PARTS


@dataclass(frozen=True, eq=False)
class LinearSolver:
    """On the buckets of these `texts`, and the other features. It has no use for the machine's
    kernel, and so finds its own among the `ridges`.
    """

    texts: tuple[int, ...]
    ridges: tuple[float, ...] = _RIDGES
    tolerance: float = _TOLERANCE
    max_steps: int = _MAX_STEPS

    def bytes_needed(self, n_outputs: int) -> int:
        return 8 * _ARRAYS_HELD * N_BUCKETS * len(self.texts) * n_outputs

    def fit(self, machine: Machine, source: Source, holdout: Holdout) -> Fit[LinearFunction]:
        sample = source.coded(source.sample)
        n_levels, observed = count_levels(sample.rows), sample.observed
        system = _System(Design.of(sample.rows, self.texts, n_levels), len(sample), self)

        def solve(ridge: float, observed: Observations, guess: Matrix | None = None) -> Mode:
            return find_mode(system, machine.likelihood, ridge, machine.tolerance, observed, guess)

        n_folds = int(np.ceil(len(holdout.rows) / (_HELD_SHARE * len(sample))))
        holdout = holdout.in_folds(n_folds, len(sample))
        first = int(np.asarray(holdout.folds)[holdout.rows].min())
        tuning = np.flatnonzero(holdout.folds == first)
        judged, others, least = sample[tuning].observed, holdout.without(first, observed), np.inf
        for ridge in self.ridges:
            latent = solve(ridge, others).latent
            loss = judged.weights @ machine.likelihood.terms(judged, latent[tuning]).loss.sum(
                axis=1
            )
            if loss >= least:
                break
            best, least, tuned = ridge, loss, latent
        mode = solve(best, observed, tuned)

        def without_fold(fold: int, rows: Indices) -> Matrix:
            if fold == first:
                return tuned[rows]
            system.start = None  # an earlier solution has seen this fold
            return solve(best, holdout.without(fold, observed)).latent[rows]

        held_out = holdout.scores(lambda: tuned, without_fold, tuned.shape[1])
        return Fit(
            LinearFunction(self.texts, n_levels, mode.coefficients, mode.intercept), held_out
        )


class _System:
    """(X'WX + ridge) coefficients = X'WY, for each output. A solve goes on from the last one's."""

    def __init__(self, design: Design, n_rows: int, limits: LinearSolver) -> None:
        self._design, self._limits = design, limits
        self._parts = [(part, design[part]) for part in slices(n_rows, -(-n_rows // _PARTS))]
        self.start: Matrix | None = None

    def solve(self, weights: Vector, targets: Matrix, ridge: float) -> Step:
        column = weights[:, None].copy()
        # Jacobi scaling of both sides, so that the tolerance holds for rare n-grams too.
        scales = (self._design.transposed_times(column, power=2) + ridge) ** -0.5
        right = scales * self._design.transposed_times(column * targets)

        def times(flat: Vector) -> Vector:
            scaled = scales * flat.reshape(right.shape)
            return (scales * (self._normal(scaled, column) + ridge * scaled)).ravel()

        # All outputs have the same matrix, so they converge as one system.
        solution, _ = scipy.sparse.linalg.cg(
            scipy.sparse.linalg.LinearOperator((right.size, right.size), times, dtype=float),
            right.ravel(),
            None if self.start is None else (self.start / scales).ravel(),
            rtol=self._limits.tolerance,
            maxiter=self._limits.max_steps,
        )
        self.start = coefficients = scales * solution.reshape(right.shape)
        return Step(coefficients, self._design.times(coefficients), coefficients, _no_leverages)

    def coarser(self) -> None:
        return None

    def _normal(self, coefficients: Matrix, weights: Matrix) -> Matrix:
        def of_part(part: tuple[slice, Design]) -> Matrix:
            rows, design = part
            return design.transposed_times(weights[rows] * design.times(coefficients))

        return sum(parallel_map(of_part, self._parts))  # type: ignore[return-value]


def _no_leverages(rows: Indices) -> tuple[Matrix, Vector]:
    raise TypeError("conjugate gradients give no leverages; hold out folds")
