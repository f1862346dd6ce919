"""Ridge regression on the span of m landmark rows (Nyström), from sums that add over any parts."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf

from hyperkernels.data.rows import Rows
from hyperkernels.data.sample import Sample
from hyperkernels.kernels.base import Kernel, bands
from hyperkernels.linalg import lapack
from hyperkernels.linalg.cholesky import factorise, invert_factor, solve, whiten
from hyperkernels.predictors.ridge import NOISE_FLOOR, Expansion
from hyperkernels.runtime.arrays import Indices, Matrix
from hyperkernels.runtime.progress import stage
from hyperkernels.runtime.threads import parallel_map, slices

# Each round takes the least explained quarter of its candidates: enough to find rare values,
# without spending every landmark on an outlier.
CANDIDATES_PER_LANDMARK = 4
_ROUND = 200
# A row that is explained to within this share of the noise adds nothing as a landmark.
_EXPLAINED = 1e-3
_CHUNK_ROWS = 1024
# Landmarks tell if they explain this many deviations more than chance. So many always count.
_TELLING, _FEWEST = 2.5, 150
_PANEL = 256
# The sums square the Gram matrix's condition; these shares of their diagonal absorb the rounding.
_JITTERS = (1e-14, 1e-12, 1e-10, 1e-8)


@dataclass(frozen=True, eq=False)
class Sums:
    """K_mn W K_nm (its lower triangle) and K_mn W Y, over n rows with weights W and targets Y."""

    squares: Matrix
    products: Matrix

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self.squares + other.squares, self.products + other.products)

    def __sub__(self, other: "Sums") -> "Sums":
        return Sums(self.squares - other.squares, self.products - other.products)


@dataclass(frozen=True, eq=False)
class Landmarks:
    """`noise` is σ² plus the variance that `choose` left unexplained, which acts as noise."""

    kernel: Kernel
    rows: Rows
    noise: float

    @classmethod
    def choose(cls, kernel: Kernel, noise: float, candidates: Rows, size: int) -> Self:
        chosen, unexplained = choose_landmarks(kernel, noise, candidates, size)
        return cls(kernel, candidates[chosen], noise + unexplained + NOISE_FLOOR)

    def needed_for(self, pilot: Sample, coded: Callable[[Sample], Sample]) -> Self:
        """The leading landmarks, twice as many as explain more of the `pilot` rows than chance.

        The others would cost most of the time, and fit only noise.
        """
        sums, gram = self.sums(pilot, coded), self.kernel(self.rows)
        lower, prior = self.fit(sums).lower, _factor(gram, 1.0, np.zeros_like(gram))
        # What each landmark adds to those before it, and what it would for noise of variance 1.
        explained = solve_triangular(lower, sums.products, lower=True) ** 2
        by_chance = np.maximum(1 - self.noise * (prior.diagonal() / lower.diagonal()) ** 2, 0)
        total = pilot.weights @ coded(pilot).targets ** 2
        variances = (total - explained.sum(axis=0)) / (len(pilot) - by_chance.sum())
        excess = np.cumsum((explained - np.outer(by_chance, variances))[::-1], axis=0)[::-1]
        deviations = np.sqrt(2 * np.cumsum(by_chance[::-1] ** 2))[::-1, None] * variances
        telling = np.flatnonzero((excess > _TELLING * deviations).any(axis=1))
        return replace(self, rows=self.rows[: 2 * max(telling.max(initial=0), _FEWEST)])

    def sums(
        self, sample: Sample, coded: Callable[[Sample], Sample], fold: int | None = None
    ) -> Sums:
        """Over `sample` or one `fold` of it. `coded` supplies the targets, a chunk at a time."""
        m, q = len(self.rows), coded(sample[:1]).targets.shape[1]
        sample = sample if fold is None else sample[sample.folds == fold]
        chunks = slices(len(sample), _CHUNK_ROWS)
        with stage("Fitting landmarks", len(chunks)) as advance:

            def of_every_other(first: int) -> Sums:
                """Side by side, so that one's threads work while the other prepares a chunk."""
                sums = Sums(np.zeros((m, m)), np.zeros((m, q)))
                for chunk in chunks[first::2]:
                    part = coded(sample[chunk])
                    self._add(sums, part if part.weights.all() else part[part.weights > 0])
                    advance()
                return sums

            even, odd = parallel_map(of_every_other, range(2))
        return even + odd

    def _add(self, sums: Sums, part: Sample) -> None:
        roots, against = np.sqrt(part.weights), self.kernel.against(part.rows)
        tile, targets = np.empty((len(self.rows), len(part))), roots[:, None] * part.targets

        def fill(band: slice) -> None:
            np.multiply(against(self.rows[band]), roots, out=tile[band])
            sums.products[band] += tile[band] @ targets

        parallel_map(fill, bands(len(self.rows), len(part)))
        _add_squares(sums.squares, tile)

    def fit(self, sums: Sums) -> "LandmarkFit":
        """Solve (K_mn W K_nm + noise × K_mm) coefficients = K_mn W Y."""
        lower = _factor(self.kernel(self.rows), self.noise, sums.squares)
        return LandmarkFit(Expansion(self.kernel, self.rows, solve(lower, sums.products)), lower)


@dataclass(frozen=True, eq=False)
class LandmarkFit:
    """The fitted function, and the Cholesky factor of the system that gave it."""

    expansion: Expansion
    lower: Matrix

    def leave_one_out(self, sample: Sample) -> Matrix:
        """The predictions for rows that are in the sums, had one copy of each been left out."""
        against = self.expansion.kernel.against(self.expansion.centres)
        inverse = invert_factor(self.lower.copy())

        def answers(chunk: slice) -> Matrix:
            part = sample[chunk]
            tile = against(part.rows)
            residuals = part.targets - tile @ self.expansion.coefficients
            whiten(tile, inverse)
            leverages = np.einsum("ij,ij->i", tile, tile) * part.weights / part.copies
            return part.targets - residuals / np.maximum(1 - leverages, 1e-9)[:, None]

        return np.concatenate(parallel_map(answers, slices(len(sample), _PANEL)))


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
        _add_squares(residual, whitened, scale=-1.0)
        least = _EXPLAINED * noise + NOISE_FLOOR
        if residual.diagonal().max() <= least:
            break
        factor, pivots, rank, _ = dpstrf(residual, tol=least, lower=True)
        taken = pivots[: min(rank, _ROUND, size - m)] - 1
        new = slice(m, m + len(taken))
        lower[new, :m], lower[new, new] = whitened[taken], factor[: len(taken), : len(taken)]
        chosen = np.append(chosen, offered[taken])
    return chosen, max(float(unexplained), 0.0)


def _factor(gram: Matrix, noise: float, squares: Matrix) -> Matrix:
    """Cholesky's, of squares + noise × gram."""

    def jittered(jitter: float) -> Matrix:
        system = noise * gram
        system += squares
        system.flat[:: len(system) + 1] *= 1 + jitter
        return factorise(system)

    for jitter in _JITTERS[:-1]:
        with suppress(np.linalg.LinAlgError):
            return jittered(jitter)
    return jittered(_JITTERS[-1])


def _whitened(kernel: Kernel, centres: Rows, lower: Matrix, rows: Rows) -> Matrix:
    """k(rows, centres) L⁻ᵀ."""
    whitened = kernel(rows, centres)
    panels = [whitened[panel] for panel in slices(len(rows), _PANEL)]
    parallel_map(partial(lapack.trsm, lower, right=True, transpose=True), panels)
    return whitened


def _add_squares(lower: Matrix, a: Matrix, scale: float = 1.0) -> None:
    """The lower triangle gains scale × AA'."""

    def add(panel: slice) -> None:
        lapack.gemm_nt(a[panel], a[: panel.start], lower[panel, : panel.start], scale=scale)
        lapack.syrk(a[panel], lower[panel, panel], scale=scale)

    parallel_map(add, slices(len(a), _PANEL)[::-1])
