"""Hyperkernels that are a power series in the product of one base kernel's values."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy.special import factorial

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.base import Kernel, require_positive_definite
from hyperkernels.kernels.separable import Separable
from hyperkernels.kernels.views import as_kernel
from hyperkernels.papers.hyperkernel.families.base import (
    Descriptions,
    Hyperkernel,
    Orders,
    check_semidefinite,
    require_nonnegative,
)
from hyperkernels.papers.hyperkernel.families.spread import inverse_spreads
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.options import check_positive, nonnegative_vector
from hyperkernels.storage.registry import storable

# A named series ends where its terms fall this far below the largest.
NEGLIGIBLE_TERM = 1e-10
# The height of the default base kernel, for a series that diverges at 1.
HEIGHT_BELOW_ONE = 0.9


class Series(NamedTuple):
    """f(t) = Σ c_n tⁿ for |t| < radius."""

    function: Callable[[Matrix], Matrix]
    coefficient: Callable[[Orders], Vector]
    radius: float = np.inf


NAMED_SERIES = {
    "exp": Series(np.exp, lambda n: 1 / factorial(n)),
    "sinh": Series(np.sinh, lambda n: n % 2 / factorial(n)),
    "cosh": Series(np.cosh, lambda n: (n + 1) % 2 / factorial(n)),
    "arctanh": Series(np.arctanh, lambda n: n % 2 / np.maximum(n, 1), 1.0),
    "log": Series(lambda t: -np.log1p(-t), lambda n: (n > 0) / np.maximum(n, 1), 1.0),
}


@dataclass(frozen=True, eq=False, kw_only=True)
class _OfBaseKernel(Hyperkernel):
    """h(P, P') = f(k(P) k(P')). Term n of its series is the base kernel to the power n."""

    base: Kernel | None = None

    def __post_init__(self) -> None:
        if self.base is not None:
            object.__setattr__(self, "base", base := as_kernel(self.base))
            require_positive_definite(base, type(self).__name__)

    @property
    @abstractmethod
    def _series(self) -> Series: ...

    def adapted(self, x: Matrix, expansion: str) -> Self:
        if self.base is not None:
            check_semidefinite(self.base, x, f"the base of {type(self).__name__}")
            self._check_radius(self.base.diag(x) ** 2)
            return self
        base: Kernel = Separable("gaussian", inverse_spreads(x) / np.sqrt(x.shape[1]))
        return replace(self, base=base if self._series.radius > 1 else HEIGHT_BELOW_ONE * base)

    def describe(self, x: Matrix, y: Matrix) -> Descriptions:
        if self.base is None:
            raise InputError("the default base kernel depends on the rows; call `adapted` first")
        return self.base.gram(Rows.of(x), Rows.of(y))[None]

    def __call__(self, a: Descriptions, b: Descriptions) -> Matrix:
        products = a[0] * b[0]
        self._check_radius(products)
        return self._series.function(products)

    def series(self, max_terms: int) -> tuple[Vector, Orders]:
        coefficients = self._coefficients(max_terms)
        orders = np.flatnonzero(coefficients)[:max_terms]
        return coefficients[orders], orders

    def terms(self, orders: Orders, x: Matrix, y: Matrix) -> Matrix:
        (base,) = self.describe(x, y)
        terms = np.empty((len(orders), len(x), len(y)))
        power, reached = np.ones_like(base), 0
        for term, order in zip(terms, orders, strict=True):
            power = np.multiply(power, base ** (order - reached), out=term)
            reached = order
        return terms

    def check_pivots(self, pairs: Descriptions) -> None:
        require_nonnegative(self, pairs)

    def _coefficients(self, max_terms: int) -> Vector:
        """c_0, c_1, ..., far enough to hold `max_terms` that are not 0."""
        coefficients = self._series.coefficient(np.arange(2 * max_terms))
        return np.where(coefficients > NEGLIGIBLE_TERM * coefficients.max(), coefficients, 0)

    def _check_radius(self, products: Matrix) -> None:
        radius, largest = self._series.radius, np.abs(products).max()
        if largest >= radius:
            raise InputError(
                f"this series needs a base kernel below {np.sqrt(radius):.3g}, and this one "
                f"reaches {np.sqrt(largest):.3g}; scale it down, as in 0.9 * Gaussian()"
            )


@storable("PowerSeries")
@dataclass(frozen=True, eq=False)
class PowerSeries(_OfBaseKernel):
    """h(P, P') = Σ_n c_n (k(P) k(P'))ⁿ.

    Parameters
    ----------
    coefficients : str or array-like, default="exp"
        c_0, c_1, ..., none negative; or the function that they sum to: "exp", "sinh", "cosh",
        "arctanh", or "log" for −ln(1 − t). The last two need a base kernel below 1.
    base : Kernel or callable, default=None
        The kernel k. None is exp(−Σ_j Δ_j² / (d q_j²)) on d columns, where q_j is the 90%
        quantile of column j's differences |Δ_j|; times 0.9 where it must stay below 1.

    Examples
    --------
    >>> from hyperkernels.families import PowerSeries
    >>> from hyperkernels.svm import HyperSVC
    >>> family = PowerSeries("sinh")
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(30, centers=[[-3, 0], [3, 0]], random_state=0)
    >>> model = HyperSVC(expansion="series", hyperkernel=family).fit(X, y)
    >>> model.predict([[-3, 0], [3, 0]])
    array([0, 1])
    """

    coefficients: str | Vector = "exp"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.coefficients, str):
            object.__setattr__(self, "coefficients", checked_coefficients(self.coefficients))
        elif self.coefficients not in NAMED_SERIES:
            raise InputError(
                f"no series is named {self.coefficients!r}; name one of "
                f"{', '.join(NAMED_SERIES)}, or give a list of coefficients"
            )

    @property
    def _series(self) -> Series:
        given = self.coefficients
        if isinstance(given, str):
            return NAMED_SERIES[given]
        return Series(lambda t: np.asarray(polyval(t, given)), given.take)

    def _coefficients(self, max_terms: int) -> Vector:
        if isinstance(self.coefficients, str):
            return super()._coefficients(max_terms)
        return self.coefficients


@storable("Harmonic")
@dataclass(frozen=True, eq=False)
class Harmonic(_OfBaseKernel):
    """h(P, P') = (1 − λ_h) / (1 − λ_h k(P) k(P')), the series with c_n = (1 − λ_h) λ_hⁿ.

    Parameters
    ----------
    base : Kernel or callable, default=None
        The kernel k. None is exp(−Σ_j Δ_j² / (d q_j²)) on d columns, where q_j is the 90%
        quantile of column j's differences |Δ_j|.
    lambda_h : float, default=0.6
        λ_h, between 0 and 1; the larger, the cheaper are sharp kernels.

    Examples
    --------
    >>> from hyperkernels.families import Harmonic
    >>> from hyperkernels.svm import HyperSVC
    >>> from hyperkernels.kernels import Gaussian
    >>> family = Harmonic(base=Gaussian(4.0), lambda_h=0.8)
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(30, centers=[[-3, 0], [3, 0]], random_state=0)
    >>> model = HyperSVC(expansion="series", hyperkernel=family).fit(X, y)
    >>> model.predict([[-3, 0], [3, 0]])
    array([0, 1])
    """

    _: KW_ONLY
    lambda_h: float = 0.6

    def __post_init__(self) -> None:
        super().__post_init__()
        check_lambda_h(self.lambda_h)

    @property
    def _series(self) -> Series:
        ratio = self.lambda_h
        return Series(
            lambda t: (1 - ratio) / (1 - ratio * t), lambda n: (1 - ratio) * ratio**n, 1 / ratio
        )


def check_lambda_h(lambda_h: float) -> None:
    check_positive("lambda_h", lambda_h)
    if lambda_h >= 1:
        raise InputError(f"lambda_h must lie below 1, or its series diverges; it is {lambda_h!r}")


def checked_coefficients(given: Vector) -> Vector:
    coefficients = nonnegative_vector("coefficients", given)
    if not coefficients.any():
        raise InputError("coefficients that are all 0 give no kernel; make one of them positive")
    return coefficients
