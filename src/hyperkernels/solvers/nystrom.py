"""The Nyström solver: a function on the span of m landmark rows, fitted to all n rows.

A step solves (K_mn W K_nm + ridge K_mm) coefficients = K_mn W Y. Those sums add over any parts of
the rows, so they may come from the partitions of a cluster.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy.linalg.lapack import dpstrf

from hyperkernels.data.holdout import Holdout, group_folds
from hyperkernels.data.rows import Rows
from hyperkernels.data.sample import Sample
from hyperkernels.kernels.base import Kernel, bands
from hyperkernels.linalg import lapack
from hyperkernels.linalg.cholesky import factorise, invert_factor, solve, whiten
from hyperkernels.model.expansion import Expansion
from hyperkernels.model.variance import NOISE_FLOOR
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.progress import stage
from hyperkernels.runtime.threads import parallel_map, slices
from hyperkernels.solvers.base import Fit, Machine, Source
from hyperkernels.solvers.newton import Step, System, find_mode, left_out, working_response

_CHUNK_ROWS = 1024
_PANEL = 256
# The sums square the Gram matrix's condition; these shares of their diagonal absorb the rounding.
_JITTERS = (1e-14, 1e-12, 1e-10, 1e-8)
_REDUNDANT = 1e-9  # of the largest k(x, x); a landmark that is explained so well adds nothing
# With more landmarks than this, a fit on the leading quarter saves the first Newton steps.
_COARSENED_LANDMARKS = 400
_LEAST_COMPLEMENT = 1e-9
NEWTON_ROWS = 40_000  # whose kernel values are held, to find the mode of a likelihood

Tiles = Callable[[Indices, slice], Matrix]
"""The kernel between some of the landmarks and a chunk of the rows; shape (landmarks, rows)."""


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
class NystromSolver:
    """It takes n m² time, and passes once over all rows.

    That pass is one Newton step, from the mode on the first `newton_rows`. In least squares, the
    variance that the `landmarks` leave `unexplained` acts as further noise.
    """

    landmarks: Rows
    unexplained: float = 0.0
    newton_rows: int = NEWTON_ROWS

    def fit(self, machine: Machine, source: Source, holdout: Holdout) -> Fit[Expansion]:
        kernel, gram, around = machine.kernel, machine.kernel(self.landmarks), None
        ridge = machine.ridge + self.unexplained + NOISE_FLOOR
        if not machine.likelihood.is_quadratic:
            ridge, around = machine.ridge, self._mode(machine, source)
        linearised = partial(_linearised, machine, source.coded, around)
        sums = source.sum(partial(self.sums, kernel, linearised))

        def solved(sums: Sums) -> tuple[Expansion, Matrix]:
            lower, intercept = (
                factor(gram, ridge, sums.squares),
                around.intercept if around else 0.0,
            )
            return Expansion(kernel, self.landmarks, solve(lower, sums.products), intercept), lower

        function, lower = solved(sums)

        def leave_one_out() -> Matrix:
            against, inverse = kernel.against(self.landmarks), invert_factor(lower)

            def of_chunk(chunk: slice) -> Matrix:
                part = linearised(source.sample[holdout.rows[chunk]])
                fitted = (tile := against(part.rows)) @ function.coefficients
                complements = _complements(tile, inverse, part.weights)
                return left_out(fitted, part.targets - fitted, complements, part.copies)

            parts = parallel_map(of_chunk, slices(len(holdout.rows), _PANEL))
            return np.concatenate(parts) + function.intercept

        def without_fold(fold: int, rows: Indices) -> Matrix:
            of_fold = source.sum(partial(self.sums, kernel, linearised, fold=fold))
            return solved(sums - of_fold)[0](source.sample.rows[rows])

        with stage("Checking landmarks"):
            return Fit(function, holdout.scores(leave_one_out, without_fold, source.n_outputs))

    def sums(
        self,
        kernel: Kernel,
        linearised: Callable[[Sample], Sample],
        sample: Sample,
        fold: int | None = None,
    ) -> Sums:
        """Over `sample` or one `fold` of its groups, whose targets are made a chunk at a time."""
        shape = len(self.landmarks), linearised(sample[:1]).targets.shape[1]
        sample = sample if fold is None else sample[np.flatnonzero(group_folds(sample) == fold)]
        chunks = slices(len(sample), _CHUNK_ROWS)
        with stage("Fitting landmarks", len(chunks)) as advance:

            def of_chunk(k: int) -> tuple[Matrix, Vector, Matrix]:
                part = linearised(sample[chunks[k]])
                part = part if part.weights.all() else part[part.weights > 0]
                advance()
                return _tile(kernel, self.landmarks, part.rows), part.weights, part.targets

            return _summed(of_chunk, len(chunks), shape)

    def _mode(self, machine: Machine, source: Source) -> Expansion:
        sample, kernel = source.coded(source.sample[: self.newton_rows]), machine.kernel
        system, kept = NystromSystem.of_rows(kernel, self.landmarks, sample.rows)
        mode = find_mode(
            system, machine.likelihood, machine.ridge, machine.tolerance, sample.observed
        )
        return Expansion(kernel, self.landmarks[kept], mode.coefficients, mode.intercept)


class NystromSystem:
    """For many solves. It holds the landmarks' `gram` matrix, and a tile for each chunk of rows."""

    def __init__(self, gram: Matrix, tiles: list[Matrix]) -> None:
        self._gram, self._tiles = gram, tiles
        self._chunks = slices(sum(tile.shape[1] for tile in tiles), _CHUNK_ROWS)

    @classmethod
    def of(cls, gram: Matrix, tiles: Tiles, n_rows: int) -> tuple[Self, Indices]:
        """On the landmarks that are not redundant, the most telling first; and which those are."""
        _, pivots, rank, _ = dpstrf(gram, tol=_REDUNDANT * gram.diagonal().max(), lower=True)
        kept = pivots[:rank].astype(np.intp) - 1
        found = parallel_map(partial(tiles, kept), slices(n_rows, _CHUNK_ROWS))
        return cls(gram[np.ix_(kept, kept)], found), kept

    @classmethod
    def of_rows(cls, kernel: Kernel, landmarks: Rows, rows: Rows) -> tuple[Self, Indices]:
        return cls.of(
            kernel(landmarks), lambda kept, at: _tile(kernel, landmarks[kept], rows[at]), len(rows)
        )

    def solve(self, weights: Vector, targets: Matrix, ridge: float) -> Step:
        chunks, tiles = self._chunks, self._tiles
        sums = _summed(
            lambda k: (tiles[k].copy(), weights[chunks[k]], targets[chunks[k]]),
            len(chunks),
            (len(self._gram), targets.shape[1]),
        )
        lower = factor(self._gram, ridge, sums.squares)
        coefficients = solve(lower, sums.products)
        values = np.concatenate(parallel_map(lambda tile: tile.T @ coefficients, tiles))

        def influence(rows: Indices) -> tuple[Matrix, Vector]:
            inverse = invert_factor(lower)

            def of_chunk(k: int) -> Vector:
                own = rows[rows // _CHUNK_ROWS == k]
                return _complements(tiles[k].T[own % _CHUNK_ROWS], inverse, weights[own])

            complements = parallel_map(of_chunk, np.unique(rows // _CHUNK_ROWS).tolist())
            return targets[rows] - values[rows], np.concatenate(complements)

        return Step(coefficients, values, self._gram @ coefficients, influence)

    def coarser(self) -> System | None:
        if len(self._gram) <= _COARSENED_LANDMARKS:
            return None
        leading = slice(len(self._gram) // 4)
        return NystromSystem(self._gram[leading, leading], [tile[leading] for tile in self._tiles])


def _linearised(
    machine: Machine, coded: Callable[[Sample], Sample], around: Expansion | None, sample: Sample
) -> Sample:
    """With the weights and targets of a Newton step from `around`, less its intercept."""
    sample = coded(sample)
    if around is None:
        return sample
    weights, targets = working_response(machine.likelihood, sample.observed, around(sample.rows))
    return replace(sample, weights=weights, targets=targets - around.intercept)


def _tile(kernel: Kernel, landmarks: Rows, rows: Rows) -> Matrix:
    against, tile = kernel.against(rows), np.empty((len(landmarks), len(rows)))

    def fill(band: slice) -> None:
        tile[band] = against(landmarks[band])

    parallel_map(fill, bands(len(landmarks), len(rows)))
    return tile


def _summed(
    chunk: Callable[[int], tuple[Matrix, Vector, Matrix]], count: int, shape: tuple[int, int]
) -> Sums:
    """Over `count` chunks, each a tile that may be overwritten, with its weights and targets."""

    def of_every_other(first: int) -> Sums:
        """Two run side by side, so that one's threads work while the other prepares a chunk."""
        sums = Sums(np.zeros((shape[0],) * 2), np.zeros(shape))
        for k in range(first, count, 2):
            tile, weights, targets = chunk(k)
            sums.products[:] += tile @ (weights[:, None] * targets)
            if (weights != 1).any():
                tile *= np.sqrt(weights)
            add_squares(sums.squares, tile)
        return sums

    even, odd = parallel_map(of_every_other, range(2))
    return even + odd


def _complements(tile: Matrix, inverse: Matrix, weights: Vector) -> Vector:
    """1 − leverage for the rows of a `tile`, which is overwritten, from the factor's inverse."""
    whiten(tile, inverse)
    return np.maximum(1 - weights * np.einsum("ij,ij->i", tile, tile), _LEAST_COMPLEMENT)


def factor(gram: Matrix, ridge: float, squares: Matrix) -> Matrix:
    """The Cholesky factor of squares + ridge × gram."""

    def jittered(jitter: float) -> Matrix:
        system = ridge * gram
        system += squares
        system.flat[:: len(system) + 1] *= 1 + jitter
        return factorise(system)

    for jitter in _JITTERS[:-1]:
        with suppress(np.linalg.LinAlgError):
            return jittered(jitter)
    return jittered(_JITTERS[-1])


def add_squares(lower: Matrix, a: Matrix, scale: float = 1.0) -> None:
    """The lower triangle gains scale × AA'."""

    def add(panel: slice) -> None:
        lapack.gemm_nt(a[panel], a[: panel.start], lower[panel, : panel.start], scale=scale)
        lapack.syrk(a[panel], lower[panel, panel], scale=scale)

    parallel_map(add, slices(len(a), _PANEL)[::-1])
