"""The exact solver: a coefficient for every row, from a Cholesky factorisation of all of them."""

from collections.abc import Callable
from functools import partial

import numpy as np

from hyperkernels.data.holdout import Holdout, leave_one_out_factors
from hyperkernels.data.rows import Rows
from hyperkernels.data.sample import Sample
from hyperkernels.kernels.base import Kernel
from hyperkernels.likelihoods.gaussian import GAUSSIAN
from hyperkernels.linalg.cholesky import inverse_diagonal, solve
from hyperkernels.linalg.factor import Factor
from hyperkernels.model.expansion import Expansion
from hyperkernels.model.local_experts import LocalExpert
from hyperkernels.model.variance import Variance, cholesky_factor, row_noise
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.solvers.base import Fit, Machine, Source
from hyperkernels.solvers.newton import Step, System, fit_system
from hyperkernels.solvers.nystrom import NystromSystem

# On more rows than this, a fit on every tenth row as a landmark saves the first Newton steps.
_COARSENED_ROWS, _COARSE_STRIDE = 1000, 10


class ExactSolver:
    """It takes n³ time, and n² memory for the n rows at hand."""

    def fit(self, machine: Machine, source: Source, holdout: Holdout) -> Fit[Expansion]:
        sample, kernel = source.coded(source.sample), machine.kernel
        once = machine.likelihood.is_quadratic
        system = InPlaceSystem(kernel, sample.rows) if once else GramSystem(kernel(sample.rows))
        coefficients, intercept, latent = fit_system(system, machine, sample.observed, holdout)
        return Fit(Expansion(kernel, sample.rows, coefficients, intercept), latent[holdout.rows])

    def fit_expert(
        self, machine: Machine, part: Sample, members: Indices, holdout: Holdout
    ) -> tuple[LocalExpert, Matrix]:
        """Least squares skips the outputs that are 0 throughout, as most of many classes are."""
        outputs = np.flatnonzero(part.targets.any(axis=0) | (not machine.likelihood.is_quadratic))
        fit = self.fit(machine, Source(part.with_targets(part.targets[:, outputs])), holdout)
        held_out = np.zeros((len(holdout.rows), part.targets.shape[1]))
        held_out[:, outputs] = fit.held_out
        function = fit.function
        return LocalExpert(members, outputs, function.coefficients, function.intercept), held_out

    def n_values(self, n_outputs: int) -> int:
        return n_outputs


def fit_ridge(kernel: Kernel, sample: Sample, noise: float) -> Fit[Expansion]:
    """Kernel ridge regression, with a held-out answer for every row."""
    return ExactSolver().fit(Machine(kernel, GAUSSIAN, noise), Source(sample), Holdout.of(sample))


def held_out_variances(variance: Variance, sample: Sample) -> Vector:
    """The function's variance at each row of `sample`, which are those of `variance`, held out."""
    kernel, rows, holdout = variance.kernel, variance.rows, Holdout.of(sample)

    def leave_one_out() -> Matrix:
        lower, ridges = cholesky_factor(kernel, rows, variance.ridges)
        factors = leave_one_out_factors(ridges * inverse_diagonal(lower), sample.copies)
        return np.maximum(sample.copies * ridges * factors, 0.0)[:, None]

    def without_fold(fold: int, inside: Indices) -> Matrix:
        outside = np.flatnonzero(holdout.folds != fold)
        if not len(outside):
            return kernel.diag(rows[inside])[:, None]
        return Variance(kernel, rows[outside], variance.ridges[outside])(rows[inside])[:, None]

    return holdout.scores(leave_one_out, without_fold, 1)[:, 0]


class InPlaceSystem:
    """For a single solve. The kernel is computed straight into the one matrix that it holds."""

    def __init__(self, kernel: Kernel, rows: Rows) -> None:
        self._kernel, self._rows = kernel, rows

    def solve(self, weights: Vector, targets: Matrix, ridge: float) -> Step:
        active, idle = np.flatnonzero(weights), np.flatnonzero(weights == 0)
        coefficients, values = np.zeros_like(targets), np.zeros_like(targets)
        if not len(active):
            return Step(
                coefficients, values, values, partial(_influence, active, weights, values, None)
            )
        centres = self._rows[active] if len(idle) else self._rows
        lower, ridges = cholesky_factor(self._kernel, centres, row_noise(ridge, weights[active]))
        coefficients[active] = own = solve(lower, targets[active] if len(idle) else targets)
        values[active] = targets[active] - ridges[:, None] * own
        if len(idle):
            values[idle] = Expansion(self._kernel, centres, own)(self._rows[idle])

        def pivots(first: int) -> Vector:
            return inverse_diagonal(lower[first:, first:])

        return Step(
            coefficients, values, values, partial(_influence, active, ridges, coefficients, pivots)
        )

    def coarser(self) -> None:
        return None


class GramSystem:
    """For many solves on one Gram matrix. Rows without weight drop out of the factorisation."""

    def __init__(self, gram: Matrix) -> None:
        self._gram = gram

    def solve(self, weights: Vector, targets: Matrix, ridge: float) -> Step:
        """`targets` has one column."""
        active, coefficients = weights.nonzero()[0], np.zeros((len(weights), 1))
        factor = Factor.of(self._gram, ridges := row_noise(ridge, weights[active]), active)
        coefficients[active, 0] = factor.solve(targets[active, 0])
        values, pivots = self._gram @ coefficients, factor.inverse_diagonal
        return Step(
            coefficients, values, values, partial(_influence, active, ridges, coefficients, pivots)
        )

    def coarser(self) -> System | None:
        if len(self._gram) <= _COARSENED_ROWS:
            return None
        landmarks = self._gram[::_COARSE_STRIDE]
        return NystromSystem.of(
            landmarks[:, ::_COARSE_STRIDE],
            lambda kept, rows: landmarks[kept, rows],
            len(self._gram),
        )[0]


def _influence(
    active: Indices,
    ridges: Vector,
    coefficients: Matrix,
    pivots: Callable[[int], Vector] | None,
    rows: Indices,
) -> tuple[Matrix, Vector]:
    """In the dual, a residual is ridge × coefficient, and 1 − leverage is ridge × pivot.

    `pivots` gives the diagonal of the system's inverse from some place on. A row that is not
    `active` has no influence.
    """
    n_rows, first = len(coefficients), int(np.searchsorted(active, rows[0]))
    every_ridge, complements = np.zeros(n_rows), np.ones(n_rows)
    if pivots is not None and first < len(active):
        every_ridge[active[first:]] = ridges[first:]
        complements[active[first:]] = ridges[first:] * pivots(first)
    return every_ridge[rows, None] * coefficients[rows], complements[rows]
