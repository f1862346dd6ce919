"""A prior read from recordings of similar signals."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from hyperkernels.papers.design.priors import COVERED_SHARE, Moments, Prior, mean_products
from hyperkernels.runtime.arrays import Indices, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.storage.registry import storable

# Keeps the sampling error of the profile below 1%, however long the recordings are.
_CENTRES = 2**14


@storable("ExampleSignals")
@dataclass(frozen=True, eq=False)
class ExampleSignals(Prior):
    """Local functions cut from evenly sampled recordings.

    One starts at a random centre and runs to the left or right until the signal first differs from
    the centre's value by more than `tolerance`. It is 0 from there on, and is divided by the
    centre's value. Samples nearer to 0 than `tolerance` are not used as centres, since that
    quotient would be noise. Distances are in samples.

    Parameters
    ----------
    signals : array-like, data frame or list of array-like
        One recording, a matrix with one in each row, a data frame with one in each column, or a
        list of any lengths.
    tolerance : float
        In the signals' units; above their noise, and below the changes that matter.

    Examples
    --------
    >>> import numpy as np
    >>> from hyperkernels.design import ExampleSignals, design_kernel
    >>> steps = np.repeat([1.0, 3.0, 2.0, 4.0, 1.0], 10)
    >>> round(design_kernel(ExampleSignals(steps, tolerance=0.5)).width)
    10
    """

    signals: ArrayLike | Sequence[ArrayLike] = field(repr=False)
    _: KW_ONLY
    tolerance: float

    def moments(self, t: Vector) -> Moments:
        if not (isinstance(self.tolerance, Real) and 0 <= self.tolerance < np.inf):
            raise InputError(f"tolerance must be a number, 0 or more, not {self.tolerance!r}")
        track = _one_track(_recordings(self.signals))
        centres, offsets = _draw_centres(track, self.tolerance)
        stops = _first_departures(track, centres, self.tolerance)
        starts = centres + offsets
        ends = np.flatnonzero(np.isnan(track))
        to_end = np.sort(ends[np.searchsorted(ends, centres)] - starts)

        whole = ~np.isnan(track[stops])
        if not whole.any():
            raise InputError(
                f"no signal ever changes by more than the tolerance, {self.tolerance:g}; "
                "lower it, or give longer recordings"
            )
        centres, starts, reaches = centres[whole], starts[whole], (stops - starts)[whole]
        # The end of a recording censors long functions more often than short ones. So each one that
        # was seen whole is weighted by the inverse of its probability of not being censored.
        weights = 1 / (len(to_end) - np.searchsorted(to_end, reaches))
        radius = np.quantile(reaches, COVERED_SHARE, weights=weights, method="inverted_cdf")

        distances = radius * t
        values = track.take((starts[:, None] + distances).astype(np.intp), mode="clip")
        running = distances < np.minimum(reaches, radius)[:, None]
        functions = np.where(running, values, 0.0) / track[centres, None]
        return Moments(mean_products(functions, weights), float(radius))


def _recordings(signals: ArrayLike | Sequence[ArrayLike]) -> list[Vector]:
    if hasattr(signals, "columns"):  # a data frame
        signals = np.asarray(signals).T
    try:
        ragged = isinstance(signals, list | tuple) and len(signals) and np.ndim(signals[0]) > 0
        parts = signals if ragged else np.atleast_2d(np.asarray(signals))
        recordings = [np.asarray(part, dtype=np.float64) for part in parts]  # type: ignore[union-attr]
    except (TypeError, ValueError) as error:
        raise InputError("signals must be numbers: one recording, or a list of them") from error
    if not recordings:
        raise InputError("there are no signals; give at least one recording")
    for index, recording in enumerate(recordings):
        if recording.ndim != 1 or len(recording) < 2:
            raise InputError(
                f"signal {index} has shape {recording.shape}; give each recording as a vector of "
                "two or more samples, or as a row of a matrix"
            )
        if not np.isfinite(recording).all():
            raise InputError(
                f"signal {index} holds NaN or infinity; split it there into separate recordings"
            )
    return recordings


def _one_track(recordings: list[Vector]) -> Vector:
    """Every recording forwards and backwards, each followed by a NaN."""
    runs = (run for each in recordings for run in (each, [np.nan], each[::-1], [np.nan]))
    return np.concatenate(list(runs))


def _draw_centres(track: Vector, tolerance: float) -> tuple[Indices, Vector]:
    """Stratified random samples, and a place within each, so that reaches are not whole numbers."""
    usable = np.flatnonzero((np.abs(track) >= tolerance) & (track != 0))
    if len(usable) == 0:
        raise InputError(
            f"the signals are zero throughout, to within the tolerance of {tolerance:g}; "
            "lower it, or give other recordings"
        )
    strata = np.arange(_CENTRES) + np.random.default_rng(0).random(_CENTRES)
    chosen, offsets = np.divmod(strata * (len(usable) / _CENTRES), 1.0)
    return usable[chosen.astype(np.intp)], offsets


def _first_departures(track: Vector, centres: Indices, tolerance: float) -> Indices:
    """For each centre, the next index that holds NaN or differs from it by over `tolerance`.

    All centres skip ahead together by aligned blocks of 1, 2, 4, … samples whose extremes are
    within the tolerance, and then by ever smaller ones: the work is independent of the reach.
    """
    extremes = [(track, track)]
    while len(extremes[-1][0]) > 1:
        low, high = (np.append(each, [np.nan] * (len(each) % 2)) for each in extremes[-1])
        extremes.append((np.minimum(low[::2], low[1::2]), np.maximum(high[::2], high[1::2])))
    values, stops = track[centres], centres.copy()

    def skip(level: int, remainder: int, modulus: int) -> None:
        low, high = (each[stops >> level] for each in extremes[level])
        within = (values - low <= tolerance) & (high - values <= tolerance)
        stops[within & (stops % modulus == remainder)] += 2**level

    for level in range(len(extremes)):
        skip(level, 2**level, 2 ** (level + 1))
    for level in reversed(range(len(extremes))):
        skip(level, 0, 2**level)
    return stops
