"""Newton's method for any likelihood, on any basis: iteratively reweighted least squares (IRLS).

Each step is a weighted ridge regression of the working response, which a `System` solves. The last
step also gives the leave-one-out scores. See Rasmussen and Williams, section 3.4.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from hyperkernels.data.holdout import Holdout, leave_one_out_factors
from hyperkernels.data.sample import Observations
from hyperkernels.likelihoods.base import Likelihood, Terms
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.solvers.base import Machine

_MAX_STEPS = 30
_MAX_HALVINGS = 8
_ROUNDING = 1e-9


class Step(NamedTuple):
    """A solved ridge regression.

    values: its function at the system's n rows, shape (n, q).
    at_centres: such that the function's squared norm is their product with the `coefficients`.
    influence: for some ascending rows, their residuals and 1 − their leverages. Ask only once.
    """

    coefficients: Matrix
    values: Matrix
    at_centres: Matrix
    influence: Callable[[Indices], tuple[Matrix, Vector]]


class System(Protocol):
    """Weighted ridge regression on fixed rows and a fixed basis."""

    def solve(self, weights: Vector, targets: Matrix, ridge: float) -> Step:
        """Minimise Σ_i weights[i] (targets[i] − f(x_i))² + ridge ‖f‖². Weights may be 0."""

    def coarser(self) -> "System | None":
        """A much cheaper system on the same rows, whose mode is a good first guess."""


class Mode(NamedTuple):
    """The best `coefficients`, the `latent` values that they give with the `intercept`, and the
    last step, which is theirs unless the search stalled.
    """

    coefficients: Matrix
    intercept: float
    latent: Matrix
    last_step: Step


def working_response(
    likelihood: Likelihood,
    observed: Observations,
    latent: Matrix | None,
    terms: Terms | None = None,
) -> tuple[Vector, Matrix]:
    """The weights and targets of the least squares that match the loss round `latent`.

    A quadratic loss needs no `latent`.
    """
    if likelihood.is_quadratic or latent is None:
        return observed.weights, observed.targets
    _, gradient, curvature = terms or likelihood.terms(observed, latent)
    return observed.weights * curvature[:, 0], latent - gradient / np.maximum(curvature, 1e-300)


def find_mode(
    system: System,
    likelihood: Likelihood,
    ridge: float,
    tolerance: float,
    observed: Observations,
    guess: Matrix | None = None,
) -> Mode:
    """The first step is taken from a `guess` at the latent values."""
    weights = observed.weights
    if likelihood.is_quadratic:
        step = system.solve(weights, observed.targets, ridge)
        return Mode(step.coefficients, 0.0, step.values, step)
    if guess is None and (coarser := system.coarser()) is not None:
        guess = find_mode(coarser, likelihood, ridge, tolerance, observed).latent
    intercept = likelihood.intercept(observed)
    best: tuple[Any, ...] = (0.0, 0.0, 0.0)  # the coefficients, values and `at_centres` of f = 0
    latent = np.full(observed.targets.shape, intercept)
    best_terms = terms = likelihood.terms(observed, latent)
    least = weights @ terms.loss[:, 0]
    if guess is not None:
        latent, terms = guess, likelihood.terms(observed, guess)
    curvatures, targets = working_response(likelihood, observed, latent, terms)
    remaining = _MAX_STEPS
    while True:
        remaining -= 1
        step = system.solve(curvatures, targets - intercept, ridge)
        proposal, whole = step[:3], True
        for _ in range(_MAX_HALVINGS):  # whole steps can diverge
            terms = likelihood.terms(observed, intercept + proposal[1])
            value = weights @ terms.loss[:, 0] + ridge / 2 * np.vdot(proposal[0], proposal[2])
            if value <= least + _ROUNDING * abs(least):
                best, best_terms, least = proposal, terms, value
                break
            proposal, whole = tuple((a + b) / 2 for a, b in zip(proposal, best, strict=True)), False
        before, latent = curvatures, intercept + best[1] + np.zeros_like(latent)
        curvatures, targets = working_response(likelihood, observed, latent, best_terms)
        change = np.abs(curvatures - before).sum()
        if change <= tolerance * whole * curvatures.sum() or not remaining:
            return Mode(best[0] + np.zeros_like(step.coefficients), intercept, latent, step)
        del step  # and its factor, before the next is made


def fit_system(
    system: System,
    machine: Machine,
    observed: Observations,
    holdout: Holdout,
    guess: Matrix | None = None,
) -> tuple[Matrix, float, Matrix]:
    """The coefficients and the intercept, and the latent values, held out at the holdout's rows."""
    solve = partial(find_mode, system, machine.likelihood, machine.ridge, machine.tolerance)
    coefficients, intercept, latent, step = solve(observed, guess)
    influence = step.influence if holdout.folds is None else None
    del step  # folds have no use for its factor

    def leave_one_out() -> Matrix:
        assert influence is not None
        rows = holdout.rows
        return left_out(latent[rows], *influence(rows), observed.copies[rows])

    def without_fold(fold: int, rows: Indices) -> Matrix:
        return solve(holdout.without(fold, observed), latent).latent[rows]

    latent[holdout.rows] = holdout.scores(leave_one_out, without_fold, latent.shape[1])
    return coefficients, intercept, latent


def left_out(fitted: Matrix, residuals: Matrix, complements: Vector, copies: Vector) -> Matrix:
    """The fitted values of some rows, had one copy of each been left out."""
    return fitted - residuals * leave_one_out_factors(complements, copies)[:, None]
