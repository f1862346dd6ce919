"""Choosing the landmarks of a Nyström fit."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf

from hyperkernels.data.rows import Rows
from hyperkernels.data.sample import Sample
from hyperkernels.data.sampling import subsample
from hyperkernels.kernels.base import Kernel
from hyperkernels.linalg import lapack
from hyperkernels.model.variance import NOISE_FLOOR
from hyperkernels.runtime.arrays import Indices, Matrix
from hyperkernels.runtime.threads import parallel_map, slices
from hyperkernels.solvers.base import Machine, Source
from hyperkernels.solvers.nystrom import NystromSolver, add_squares, factor

# Each round takes the least explained quarter of its candidates: enough to find rare values,
# without spending every landmark on an outlier.
_CANDIDATES_PER_LANDMARK = 4
_ROUND = 200
# A row that is explained to within this share of the noise adds nothing as a landmark.
_EXPLAINED = 1e-3
# Landmarks tell if they explain this many deviations more than chance. So many always count.
_TELLING, _FEWEST = 2.5, 150
_PANEL = 256


def without_idle_landmarks(solver: NystromSolver, machine: Machine, pilot: Source) -> NystromSolver:
    """The leading landmarks, twice as many as explain more of the `pilot` rows than chance.

    The others would cost most of the time, and fit only noise. The machine is of least squares.
    """
    sample, gram = pilot.sample, machine.kernel(solver.landmarks)
    sums = solver.sums(machine.kernel, pilot.coded, sample)
    noise = machine.ridge + solver.unexplained + NOISE_FLOOR
    lower, prior = factor(gram, noise, sums.squares), factor(gram, 1.0, np.zeros_like(gram))
    # What each landmark adds to those before it, and what it would for noise of variance 1.
    explained = solve_triangular(lower, sums.products, lower=True) ** 2
    by_chance = np.maximum(1 - noise * (prior.diagonal() / lower.diagonal()) ** 2, 0)
    total = sample.weights @ pilot.coded(sample).targets ** 2
    variances = (total - explained.sum(axis=0)) / (len(sample) - by_chance.sum())
    excess = np.cumsum((explained - np.outer(by_chance, variances))[::-1], axis=0)[::-1]
    deviations = np.sqrt(2 * np.cumsum(by_chance[::-1] ** 2))[::-1, None] * variances
    telling = np.flatnonzero((excess > _TELLING * deviations).any(axis=1))
    return replace(solver, landmarks=solver.landmarks[: 2 * max(telling.max(initial=0), _FEWEST)])


def draw_landmarks(
    machine: Machine, sample: Sample, size: int, random: np.random.Generator
) -> tuple[Indices, float]:
    """`choose_landmarks` among random rows of every class. The positions are in `sample`."""
    offered = subsample(sample.labels, _CANDIDATES_PER_LANDMARK * size, random)
    candidates = sample.rows[offered]
    chosen, unexplained = choose_landmarks(machine.kernel, machine.ridge, candidates, size)
    return offered[chosen], unexplained


def choose_landmarks(
    kernel: Kernel, noise: float, candidates: Rows, size: int
) -> tuple[Indices, float]:
    """At most `size` of the candidates, and the mean variance that they leave unexplained.

    It is a Cholesky factorisation that pivots in rounds.
    """
    lower, chosen = np.zeros((size, size)), np.empty(0, np.intp)
    n_rounds = -(-size // _ROUND)
    for first in range(n_rounds):
        offered, m = np.arange(first, len(candidates), n_rounds), len(chosen)
        whitened = _whitened(kernel, candidates[chosen], lower[:m, :m], candidates[offered])
        residual = kernel(candidates[offered])
        unexplained = np.mean(residual.diagonal() - np.einsum("ij,ij->i", whitened, whitened))
        add_squares(residual, whitened, scale=-1.0)
        least = _EXPLAINED * noise + NOISE_FLOOR
        if residual.diagonal().max() <= least:
            break
        factor, pivots, rank, _ = dpstrf(residual, tol=least, lower=True)
        taken = pivots[: min(rank, _ROUND, size - m)] - 1
        new = slice(m, m + len(taken))
        lower[new, :m], lower[new, new] = whitened[taken], factor[: len(taken), : len(taken)]
        chosen = np.append(chosen, offered[taken])
    return chosen, max(float(unexplained), 0.0)


def _whitened(kernel: Kernel, centres: Rows, lower: Matrix, rows: Rows) -> Matrix:
    """k(rows, centres) L⁻ᵀ."""
    whitened = kernel(rows, centres)
    panels = [whitened[panel] for panel in slices(len(rows), _PANEL)]
    parallel_map(partial(lapack.trsm, lower, right=True, transpose=True), panels)
    return whitened
