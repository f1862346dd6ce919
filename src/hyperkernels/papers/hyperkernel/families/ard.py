"""The hyperkernel of automatic relevance determination: a harmonic series for each column."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy

from hyperkernels.kernels.tiles.loops import decay_in_place
from hyperkernels.papers.hyperkernel.families.base import Descriptions, Hyperkernel, Orders
from hyperkernels.papers.hyperkernel.families.power_series import check_lambda_h
from hyperkernels.papers.hyperkernel.families.spread import inverse_spreads, per_column
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.compiled import compiled
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.options import nonnegative_vector
from hyperkernels.storage.registry import storable

# The paper's choice, which suits its large C.
PIVOT_WIDTH = 50.0
# With the paper's width the series underfits. This one gives a typical term an exponent near 1 on
# a typical pair, for any number of columns.
SERIES_WIDTH_PER_COLUMN = 0.5


@storable("ARD")
@dataclass(frozen=True, eq=False, kw_only=True)
class ARD(Hyperkernel):
    """h(P, P') = Π_j (1 − λ_h) / (1 − λ_h exp(−σ_j (Δ_j² + Δ'_j²))), where Δ = x − x'.

    This is automatic relevance determination. Its series has a Gaussian exp(−Σ_j n_j σ_j Δ_j²)
    for each list of whole numbers n, which is too many to list. We draw lists in proportion to
    their coefficients, by Sobol points.

    Parameters
    ----------
    lambda_h : float, default=0.6
        λ_h, between 0 and 1; the larger, the cheaper are sharp kernels.
    sigma : float or array-like of shape (n_features,), default=None
        One number, or one for each column. By default σ_j = 1 / (50 q_j²) with pivots, and
        2 / (d q_j²) with the series, where q_j is the 90% quantile of |Δ_j|, on d columns.

    Examples
    --------
    >>> from hyperkernels.families import ARD
    >>> from hyperkernels.svm import HyperSVC
    >>> family = ARD(lambda_h=0.8)
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(30, centers=[[-3, 0], [3, 0]], random_state=0)
    >>> model = HyperSVC(expansion="series", hyperkernel=family).fit(X, y)
    >>> model.predict([[-3, 0], [3, 0]])
    array([0, 1])
    """

    lambda_h: float = 0.6
    sigma: Vector | None = None

    def __post_init__(self) -> None:
        check_lambda_h(self.lambda_h)
        if self.sigma is not None:
            object.__setattr__(self, "sigma", nonnegative_vector("sigma", self.sigma))

    def adapted(self, x: Matrix, expansion: str) -> Self:
        if self.sigma is None:
            width = PIVOT_WIDTH if expansion == "pivots" else SERIES_WIDTH_PER_COLUMN * x.shape[1]
            return replace(self, sigma=inverse_spreads(x) ** 2 / width)
        return replace(self, sigma=per_column("sigma", self.sigma, x))

    def describe(self, x: Matrix, y: Matrix) -> Descriptions:
        values = self._exponents(x, y)
        decay_in_place(values.reshape(-1))
        return values

    def __call__(self, a: Descriptions, b: Descriptions) -> Matrix:
        return np.prod((1 - self.lambda_h) / (1 - self.lambda_h * a * b), axis=0)

    def sections(self, pivots: Descriptions, pairs: Descriptions) -> Matrix:
        sections = np.ones((pivots.shape[1], pairs.shape[1]))
        weighted = np.ascontiguousarray(pivots.T * (self.lambda_h / (1 - self.lambda_h)))
        _harmonic_products(weighted, np.ascontiguousarray(pairs), 1 / (1 - self.lambda_h), sections)
        return sections

    def series(self, max_terms: int) -> tuple[Vector, Orders]:
        sobol = scipy.stats.qmc.Sobol(len(self._sigma), rng=0)
        points = sobol.random_base2(int(np.log2(max_terms)))
        draws = np.floor(np.log1p(-points) / np.log(self.lambda_h)).astype(np.int64)
        orders, counts = np.unique(draws, axis=0, return_counts=True)
        return counts / len(draws), orders.T

    def terms(self, orders: Orders, x: Matrix, y: Matrix) -> Matrix:
        terms = orders.T.astype(np.float64) @ self._exponents(x, y).reshape(len(orders), -1)
        decay_in_place(terms.reshape(-1))
        return terms.reshape(-1, len(x), len(y))

    @property
    def _sigma(self) -> Vector:
        if self.sigma is None:
            raise InputError("the default sigma depends on the rows; call `adapted` first")
        return self.sigma

    def _exponents(self, x: Matrix, y: Matrix) -> Descriptions:
        """σ_j Δ_j², shape (d, len(x), len(y))."""
        left, right = (np.ascontiguousarray((rows * np.sqrt(self._sigma)).T) for rows in (x, y))
        differences = left[:, :, None] - right[:, None, :]
        return np.square(differences, out=differences)


@compiled
def _harmonic_products(pivots: Matrix, pairs: Matrix, constant: float, out: Matrix) -> None:
    """out[p, i] ← 1 / Π_j (constant − pivots[p, j] pairs[j, i]), from ones, in cached strips."""
    for first in range(0, pairs.shape[1], 512):
        for p in range(len(pivots)):
            strip = out[p, first : first + 512]
            for j in range(len(pairs)):
                weight, values = pivots[p, j], pairs[j, first : first + 512]
                for i in range(len(strip)):
                    strip[i] *= constant - weight * values[i]
            for i in range(len(strip)):
                strip[i] = 1 / strip[i]
