"""The hyperkernel of one profile φ at many scales."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Self

import numpy as np
import scipy

from hyperkernels.kernels.base import Kernel
from hyperkernels.kernels.separable import PROFILES, Profile, Separable, profile_function
from hyperkernels.papers.hyperkernel.families.base import Descriptions, require_nonnegative
from hyperkernels.papers.hyperkernel.families.explicit import FiniteHyperkernel, coefficients_for
from hyperkernels.papers.hyperkernel.families.spread import inverse_spreads, per_column
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.options import nonnegative_vector
from hyperkernels.storage.registry import storable

N_SCALES = 12
# The default scales run from 1 / (8d), nearly flat even for a kinked φ, to 8 / √d, nearly a spike.
SCALE_REACH = 8.0

# φ is sampled on grids of these spacings, since we do not know its width.
_SPACINGS = 4.0 ** np.arange(-8, 4)
_GRID = np.arange(2049)
# Relative to the transform's peak. It lets through the error of a tabulated profile.
_TRANSFORM_ROUNDING = 1e-7


@storable("TranslationInvariant")
@dataclass(frozen=True, eq=False)
class TranslationInvariant(FiniteHyperkernel):
    """h(P, P') = Σ_s c_s k_s(P) k_s(P'), where k_s = Π_j φ(s r_j |x_j − x'_j|) and φ(0) = 1.

    Parameters
    ----------
    base : str or callable, default="gaussian"
        φ. One of "gaussian", "exponential", "linear_bspline", "cubic_bspline" and
        "damped_oscillator"; or a function of an array of distances, whose Fourier transform must
        not be negative. Pivots also need φ ≥ 0, which the oscillator is not.
    scales : array-like of shape (n_scales,), default=None
        The s. By default twelve, spread geometrically from 1 / (8d) to 8 / √d on d columns.
    coefficients : array-like of shape (n_scales,), default=None
        The c_s, equal and summing to 1 by default.
    rates : float or array-like of shape (n_features,), default=None
        The r_j, one number or one for each column. By default 1 / q_j, where q_j is the 90%
        quantile of column j's differences.

    Examples
    --------
    >>> from hyperkernels.families import TranslationInvariant
    >>> from hyperkernels.svm import HyperSVC
    >>> family = TranslationInvariant("exponential")
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(30, centers=[[-3, 0], [3, 0]], random_state=0)
    >>> model = HyperSVC(expansion="series", hyperkernel=family).fit(X, y)
    >>> model.predict([[-3, 0], [3, 0]])
    array([0, 1])
    """

    base: Profile = "gaussian"
    _: KW_ONLY
    scales: Vector | None = None
    coefficients: Vector | None = None
    rates: Vector | None = None

    def __post_init__(self) -> None:
        if callable(self.base) and not isinstance(self.base, Kernel):
            _check_transform(self.base)
        elif not (isinstance(self.base, str) and self.base in PROFILES):
            raise InputError(
                f"base must be one of {', '.join(PROFILES)}, or a function of one distance, "
                f"such as a designed kernel's as_base(); not {self.base!r}"
            )
        for name in ("scales", "rates"):
            if (given := getattr(self, name)) is not None:
                object.__setattr__(self, name, nonnegative_vector(name, given))
        count = N_SCALES if self.scales is None else len(self.scales)
        coefficients = coefficients_for(count, "scales", self.coefficients)
        object.__setattr__(self, "coefficients", coefficients)

    def adapted(self, x: Matrix, expansion: str) -> Self:
        d = x.shape[1]
        scales = np.geomspace(1 / (SCALE_REACH * d), SCALE_REACH / np.sqrt(d), N_SCALES)
        return replace(
            self,
            scales=scales if self.scales is None else self.scales,
            rates=inverse_spreads(x) if self.rates is None else per_column("rates", self.rates, x),
        )

    def check_pivots(self, pairs: Descriptions) -> None:
        require_nonnegative(self, _samples(self.base))

    def _kernel(self, position: int) -> Kernel:
        if self.scales is None or self.rates is None:
            raise InputError("the default scales depend on the rows; call `adapted` first")
        return Separable(self.base, self.scales[position] * self.rates)


def _samples(profile: Profile) -> Matrix:
    """φ on each grid, shape (spacings, points)."""
    distances = np.outer(_SPACINGS, _GRID)
    with np.errstate(all="ignore"):
        samples = np.asarray(profile_function(profile)(distances), dtype=np.float64)
    if samples.shape != distances.shape or not (np.isfinite(samples).all() and samples[0, 0] > 0):
        raise InputError(
            "a base must take an array of distances to finite values of the same shape, "
            "and be positive at 0"
        )
    return samples


def _check_transform(profile: Profile) -> None:
    # A triangular window has a transform ≥ 0, so cutting φ off with it cannot fail a valid φ.
    transforms = scipy.fft.dct(_samples(profile) * (1 - _GRID / _GRID[-1]), type=1)
    lowest = (transforms.min(axis=1) / np.abs(transforms).max(axis=1)).min()
    if lowest < -_TRANSFORM_ROUNDING:
        raise InputError(
            f"this base is not positive semidefinite: its Fourier transform falls to {lowest:.2g} "
            "of its peak; use the base's convolution with itself"
        )
