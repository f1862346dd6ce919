"""Statistics of values that each stand for a number of rows."""

import numpy as np
from numpy.typing import ArrayLike

from hyperkernels.runtime.arrays import Vector
from hyperkernels.runtime.errors import InputError

# Sums of weights carry rounding errors, which must not decide which side of a tie a share is on.
_TIE = 1e-12
_HEAVIEST = 1e100
_MOST_LOPSIDED = 1e16


def check_weights(sample_weight: ArrayLike | None, n_rows: int) -> Vector | None:
    """A caller's weights as n finite floats, none negative and some positive."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {weights.shape}; give one for each of {n_rows}")
    if not np.isfinite(weights).all() or (weights < 0).any():
        raise InputError("sample_weight holds a negative, missing or infinite weight; mend it")
    if not weights.any():
        raise InputError("every sample weight is zero; give some rows a positive weight")
    if weights.max() / _MOST_LOPSIDED > np.delete(weights, weights.argmax()).max(initial=0) > 0:
        raise InputError(
            f"the weight of row {weights.argmax()} is over {_MOST_LOPSIDED:g} times any other, "
            "which leaves the others lost in rounding; lower it"
        )
    if weights.max() > _HEAVIEST:  # sums would overflow, and such counts mean only their ratios
        weights = weights * (_HEAVIEST / weights.max())
    return weights


def tempered(weights: Vector, copies: Vector, tempering: float) -> Vector:
    """From the `weights` at a `tempering` of 0, to the `copies` at 1, geometrically.

    Copies are separate observations, so they always divide the noise.
    """
    return weights * (copies / weights) ** tempering


def tally(values: Vector, weights: Vector | None) -> tuple[Vector, Vector]:
    """The distinct values in ascending order, and the total weight of each."""
    if weights is None:
        distinct, counts = np.unique(values, return_counts=True)
        return distinct, counts.astype(np.float64)
    distinct, position = np.unique(values, return_inverse=True)
    return distinct, np.bincount(position, weights).astype(np.float64, copy=False)


def weighted_quantile(values: Vector, weights: Vector | None, shares: ArrayLike) -> Vector:
    """Quantiles of `values` as if each were repeated `weights` times; the shape of `shares`.

    A quantile is one of the values, or halfway between two where the share falls exactly between
    them: NumPy's "averaged_inverted_cdf".
    """
    return tallied_quantile(*tally(values, weights), shares)


def tallied_quantile(distinct: Vector, totals: Vector, shares: ArrayLike) -> Vector:
    """`weighted_quantile` of what `tally` returned."""
    below = np.cumsum(totals)
    wanted = np.asarray(shares, dtype=np.float64)
    lower = np.searchsorted(below[:-1], (wanted - _TIE) * below[-1])
    upper = np.searchsorted(below[:-1], (wanted + _TIE) * below[-1])
    return distinct[lower] / 2 + distinct[upper] / 2
