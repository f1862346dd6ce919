"""Giving a row's draws its mean and its deviation, with or without the noise."""

from collections.abc import Callable
from functools import partial

import numpy as np

from hyperkernels.model.regression.tilting import interpolate_rows
from hyperkernels.runtime.arrays import Matrix, Vector

# A row's quantiles are tabulated at these Gaussian scores, and go on straight beyond them.
SCORES = np.linspace(-4, 4, 41)
_NODES = np.linspace(-5, 5, 61)
_MASSES = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()
# To match a mean and a deviation, an observation's scores move by this at most.
_MOST_SHIFT, _MOST_LOG_STRETCH = 0.65, 0.3
_FADE = 0.35  # where the shift would have to be this much larger, nothing is matched
_SHIFT_HALVINGS, _STRETCH_HALVINGS = 14, 12  # which match to about 0.1%
_LEAST_SHARE = 1e-12


def matched_quantiles(
    quantiles: Matrix,
    means: Vector,
    deviations: Vector,
    shares: Vector,
    bounds: tuple[float, float],
) -> Callable[[Matrix], Matrix]:
    """scores ↦ each row's quantiles at them, once they are shifted and stretched to its moments.

    The `quantiles` are at the `SCORES`, and these `shares` of the variances are to be drawn.
    Moving the scores, and not the values, keeps a pile of zeros at zero.
    """
    units = np.where(deviations > 0, deviations, 1.0)[:, None]
    unmoved = interpolated_quantiles(quantiles, bounds)
    # Without its noise a skewed target narrows round its mean, which lies further from its median.
    reach = _MOST_SHIFT + _FADE + (1 - shares)
    least_stretch = np.log(np.maximum(shares, _LEAST_SHARE)) - _MOST_LOG_STRETCH

    def values(at: Matrix, shift: Vector, stretch: Vector) -> Matrix:
        return unmoved(shift[:, None] + stretch[:, None] * at)

    def misses(shift: Vector, stretch: Vector) -> Matrix:
        return (values(_NODES, shift, stretch) - means[:, None]) / units

    def shift_for(stretch: Vector) -> Vector:
        return _bisect(
            lambda shift: misses(shift, stretch) @ _MASSES, -reach, reach, _SHIFT_HALVINGS
        )

    def excess_variance(log_stretch: Vector) -> Vector:
        stretch = np.exp(log_stretch)
        return misses(shift_for(stretch), stretch) ** 2 @ _MASSES - (deviations > 0)

    stretch = np.exp(_bisect(excess_variance, least_stretch, _MOST_LOG_STRETCH, _STRETCH_HALVINGS))
    shift = shift_for(stretch)
    trust = np.minimum((reach - np.abs(shift)) / _FADE, 1.0)
    stretch = trust * stretch + (1 - trust) * np.sqrt(shares)
    return partial(values, shift=trust * shift, stretch=stretch)


def interpolated_quantiles(
    quantiles: Matrix, bounds: tuple[float, float]
) -> Callable[[Matrix], Matrix]:
    """scores ↦ each row's quantiles at them, from those at the `SCORES`."""
    return lambda at: interpolate_rows(quantiles, SCORES, at).clip(*bounds)


def _bisect(
    rising: Callable[[Vector], Vector], low: Vector, high: Vector | float, halvings: int
) -> Vector:
    """The roots of some rising functions, or the nearer end where one has none."""
    middle = (low + high) / 2
    for share in 0.25 / 2.0 ** np.arange(halvings):
        middle -= share * (high - low) * np.sign(rising(middle))
    return middle
