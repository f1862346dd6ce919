"""Spans whose parameters are the weights of a finite list of kernels."""

from abc import ABC, abstractmethod

import numpy as np

from hyperkernels.learning.span import Orthant, Pullback, Simplex
from hyperkernels.papers.hyperkernel.families.base import Hyperkernel
from hyperkernels.papers.hyperkernel.families.expansion import (
    Sections,
    SeriesTerms,
    Terms,
    WeightedTerms,
)
from hyperkernels.papers.hyperkernel.families.pivots import choose_pivots
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.threads import parallel_map, slices

# Terms are cached up to this size; the rest are computed again at each use.
MAX_CACHED_BYTES = 10**9
# Thin bands waste little on the entries above the diagonal.
_MAX_BAND_ROWS = 32
# Fewer entries than this are read faster than another thread is woken.
_MIN_SHARED_ENTRIES = 2**20
# Keeps the gradient of a norm finite at 0.
_TINY = 1e-300


class LinearSpan(ABC):
    """K(β) = Σ_i β_i K_i with β ≥ 0, whose squared norm is β'Hβ; H is `hypergram`."""

    start: Vector
    domain: Orthant | Simplex

    def __init__(self, terms: Terms, hypergram: Matrix, x: Matrix) -> None:
        self.terms, self.hypergram, self.x = terms, hypergram, x
        n, d = x.shape
        # A band is some rows against all the rows up to them, so K's lower triangle is covered.
        self._bands = slices(n, min(_MAX_BAND_ROWS, terms.band_rows(n, d)))
        most_rows = np.sqrt(2 * MAX_CACHED_BYTES / (8 * len(terms)))
        self._cached = parallel_map(self._compute, [b for b in self._bands if b.stop <= most_rows])
        shared = len(terms) * n * n / 2 >= _MIN_SHARED_ENTRIES
        self._map = parallel_map if shared else lambda job, items: list(map(job, items))

    @abstractmethod
    def penalty(self, params: Vector) -> tuple[float, Vector]:
        """The regulariser of the kernel, and its gradient."""

    @abstractmethod
    def curvature(self, params: Vector) -> Matrix:
        """A positive definite bound on the penalty's Hessian."""

    def gram(self, params: Vector) -> tuple[Matrix, Pullback]:
        gram = np.empty((len(self.x), len(self.x)))
        used = np.flatnonzero(params)
        chosen = used if len(used) < len(params) / 4 else slice(None)

        def fill(position: int) -> None:
            band = self._bands[position]
            block = (params[chosen] @ self._band(position)[chosen]).reshape(-1, band.stop)
            gram[: band.stop, band] = block.T
            gram[band, : band.stop] = block

        self._map(fill, range(len(self._bands)))
        return gram, self._pull_back

    def kernel(self, params: Vector) -> WeightedTerms:
        return WeightedTerms(self.terms, params.copy(), self.x.shape[1])

    def _pull_back(self, gram_gradient: Matrix) -> Vector:
        def share(position: int) -> Vector:
            band = self._bands[position]
            block = gram_gradient[band, : band.stop].copy()
            block[:, : band.start] *= 2  # these stand for their mirror images too
            return self._band(position) @ block.ravel()

        return np.sum(self._map(share, range(len(self._bands))), axis=0)

    def _band(self, position: int) -> Matrix:
        if position < len(self._cached):
            return self._cached[position]
        return self._compute(self._bands[position])

    def _compute(self, band: slice) -> Matrix:
        with np.errstate(over="ignore", invalid="ignore"):
            values = self.terms(self.x[band], self.x[: band.stop])
            # The square is what a norm of K will need.
            if not np.isfinite(np.vdot(values, values)):
                raise InputError("the hyperkernel overflows on these rows; scale the columns")
        return values


class PivotSpan(LinearSpan):
    """The paper's expansion: k = Σ β_i h(P_i, ·) with 1'β = `total`, and the penalty √(β'Hβ)."""

    def __init__(self, hyperkernel: Hyperkernel, x: Matrix, max_terms: int, total: float) -> None:
        pivots = choose_pivots(hyperkernel, x, max_terms)
        super().__init__(Sections(hyperkernel, pivots), hyperkernel.sections(pivots, pivots), x)
        self.domain = Simplex(total)
        # The first pivot has the largest kernel, and usually ends with most of the weight.
        self.start = total * np.eye(len(self.terms))[0]

    def penalty(self, params: Vector) -> tuple[float, Vector]:
        slope = self.hypergram @ params
        norm = np.sqrt(max(float(params @ slope), _TINY))
        return float(norm), slope / norm

    def curvature(self, params: Vector) -> Matrix:
        return self.hypergram / self.penalty(params)[0]


class SeriesSpan(LinearSpan):
    """k = Σ θ_n k_n, with the penalty Σ θ_n² / c_n, from a start with 1'θ = `total`."""

    def __init__(
        self, hyperkernel: Hyperkernel, x: Matrix, max_terms: int, total: float, *, fix_total: bool
    ) -> None:
        coefficients, orders = hyperkernel.series(max_terms)
        super().__init__(SeriesTerms(hyperkernel, orders), np.diag(1 / coefficients), x)
        self.domain = Simplex(total) if fix_total else Orthant()
        self.start = coefficients / coefficients.sum() * total

    def penalty(self, params: Vector) -> tuple[float, Vector]:
        slope = self.hypergram @ params
        return float(params @ slope), 2 * slope

    def curvature(self, params: Vector) -> Matrix:
        return 2 * self.hypergram
