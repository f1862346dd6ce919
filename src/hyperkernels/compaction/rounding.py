"""Rounding the statistics of a column, so that none of them is a value that few rows have."""

from dataclasses import replace

import numpy as np

from hyperkernels.compaction.counts import FEWEST_ROWS
from hyperkernels.encoding.checks.expectations import Expectations
from hyperkernels.encoding.columns.numbers import NumericEncoder
from hyperkernels.runtime.arrays import Vector
from hyperkernels.tables.notation.column import Notation

_SPAN_STEP = 1e7  # seconds, or about four months


def step_within(size: float) -> float:
    """The greatest power of ten that is at most `size`, which is positive."""
    return float(f"1e{int(np.floor(np.log10(max(size, 1e-300))))}")


def rounded(value: float, size: float) -> float:
    """To the nearest multiple of `step_within(size)`."""
    if not (size > 0 and np.isfinite(size) and np.isfinite(value)):
        return float(value)
    return round(float(value), -round(np.log10(step_within(size))))


def rounded_encoder(
    encoder: NumericEncoder, values: Vector, counts: Vector, most_knots: int
) -> NumericEncoder:
    """For training `values`, each of which stands for its count of rows. Its ranks count knots."""
    known = ~np.isnan(values)
    # A monotone column gets a term of its own, and so needs no rank.
    has_rank = (
        encoder.knots is not None and most_knots > 2 and known.any() and not encoder.direction
    )
    knots = rounded_knots(values[known], counts[known], most_knots) if has_rank else np.empty(0)
    deviation = rounded(encoder.deviation, encoder.deviation / 10)
    centre = rounded(encoder.centre, deviation / 2) if deviation else 0.0
    return NumericEncoder(
        median=centre,
        centre=centre,
        deviation=deviation,
        knots=knots if len(knots) > 2 else None,
        ranks=np.arange(float(len(knots))) if len(knots) > 2 else np.empty(0),
        marks_missing=encoder.marks_missing or (most_knots > 2 and any(encoder.widths)),
        periods=encoder.periods,
        gain=encoder.gain,
        limit=encoder.limit,
        direction=encoder.direction,
    )


def rounded_knots(values: Vector, counts: Vector, most: int) -> Vector:
    """Quantiles with several rows between any two, and beyond the outermost.

    One that few rows share is rounded as far as the distance to its neighbours allows.
    """
    distinct, places = np.unique(values, return_inverse=True)
    totals = np.bincount(places, counts)
    # A very common value counts for less, so that it does not use up most of the knots.
    masses = np.minimum(totals, max(totals.sum() / most, FEWEST_ROWS))
    count = min(most, int(masses.sum() // FEWEST_ROWS))
    if count <= 2:
        return np.empty(0)
    wanted = np.linspace(FEWEST_ROWS, masses.sum() - FEWEST_ROWS + 1, count)
    chosen = np.unique(np.searchsorted(np.cumsum(masses), wanted))
    gaps = np.diff(distinct[chosen], prepend=-np.inf, append=np.inf)
    sizes = np.where(totals[chosen] < FEWEST_ROWS, np.minimum(gaps[:-1], gaps[1:]), 0)
    return np.unique(list(map(rounded, distinct[chosen], sizes)))


def rounded_notation(notation: Notation, *, is_date: bool, deviation: float) -> Notation:
    """Without the digests of stray cells, and with rounded extremes."""
    span = notation.span
    if span is not None:
        first, last = (rounded(each, _SPAN_STEP if is_date else each / 10) for each in span)
        span = first, last
    # The origin is the least value of a column of very long whole numbers.
    step = 10 * int(step_within(max(deviation, 1)))
    origin = notation.origin // step * step
    fences = _rounded_range(*notation.fences)
    return replace(notation, strays=(), span=span, fences=fences, origin=origin)


def rounded_expectations(expected: Expectations) -> Expectations:
    ranges = np.array(list(map(_rounded_range, expected.low, expected.high))).reshape(-1, 2)
    tiny = np.array([rounded(each, each) for each in expected.tiny])
    return replace(expected, low=ranges[:, 0].copy(), high=ranges[:, 1].copy(), tiny=tiny)


def _rounded_range(low: float, high: float) -> tuple[float, float]:
    """To about two digits, since exact fences give away the least and the greatest value."""
    low, high = (rounded(end, min(abs(end), high / 2 - low / 2) / 10) for end in (low, high))
    return low, high
