"""What a column of numbers or dates becomes in `Rows`. Every statistic here is weighted."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hyperkernels.data.rows import RANK_RANGE
from hyperkernels.data.weights import tallied_quantile, tally
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.compiled import compiled
from hyperkernels.runtime.threads import slices
from hyperkernels.storage.registry import storable

WINSORISED_SHARE = 0.02  # of each tail, so that two outliers cannot set the scale of 100 rows
MAX_DEVIATIONS = 10.0  # z-scores are clipped here, so that no outlier dominates a distance
MAX_KNOTS = 1024  # ranks of more distinct values are interpolated, which bounds a model's size
_COMMON = 3.0  # a value is common if it has this many times an even share of the rows
MIN_MISSING = 3  # fewer missing values say nothing about the target
ROUNDING = 8 * np.finfo(np.float64).eps  # values this close, relatively, are one value
CYCLES = (86_400.0, 7 * 86_400.0, 365.2425 * 86_400.0)  # a day, a week and a year, in seconds
MONTH = CYCLES[-1] / 12  # as a period, it stands for the months of the calendar
_SETTINGS = attrgetter(
    "median", "centre", "deviation", "limit", "clips", "marks_missing", "least", "most"
)
NO_EXCESS = np.empty((0, 0))
_MOST_EXCESS = 1e6  # so that its square stays finite
CELLS_AT_ONCE = 2**16  # columns are copied in blocks of this size, which stay in the cache


@storable("Scale")
@dataclass(frozen=True, eq=False)
class NumericEncoder:
    """Encodes numbers or times. A missing value is imputed by the `median`.

    It gives these numbers: the z-score (x − centre) / deviation, unless `deviation` is 0; the
    interpolated `normal_scores` of the knots, if it has any; a sine and a cosine for each of
    `periods`; and a missing indicator, if it `marks_missing`. A z-score beyond `limit` is
    clipped if the encoder `clips`, and otherwise grows logarithmically.

    If there are `knots`, it also gives a rank, by interpolating their `ranks`. The training
    values lay between `least` and `most`. A `direction` of ±1 says that a model's answer must rise
    or fall with them.

    Here x is the column times `gain`, which `Encoder.values` applies.
    """

    median: float
    centre: float
    deviation: float
    knots: Vector | None
    ranks: Vector
    marks_missing: bool
    periods: tuple[float, ...]
    gain: float = 1.0
    limit: float = MAX_DEVIATIONS
    clips: bool = True
    least: float = -np.inf
    most: float = np.inf
    normal_scores: Vector = field(default_factory=lambda: np.empty(0))
    direction: int = 0

    @classmethod
    def fit(cls, values: NDArray[Any], weights: Vector | None, *, cyclic: bool = False) -> Self:
        """Fit to a column that has at least one value."""
        distinct, totals = tally(np.asarray(values, dtype=np.float64), weights)
        n_missing = 0.0
        if np.isnan(distinct[-1]):
            n_missing = max(totals[-1], np.isnan(values).sum())
            distinct, totals = distinct[:-1], totals[:-1]
        marks_missing = bool(n_missing >= MIN_MISSING)
        shares = (WINSORISED_SHARE, 0.5, 1 - WINSORISED_SHARE)
        low, median, high = tallied_quantile(distinct, totals, shares).tolist()
        if _nearly_equal(distinct[0], distinct[-1]):
            return cls(median, median, 0.0, None, np.empty(0), marks_missing, ())
        bulk = distinct if _nearly_equal(low, high) else distinct.clip(low, high)
        centre, deviation = _moments(bulk, totals)
        count = len(distinct)
        knots = distinct if count > 2 else None
        if count > MAX_KNOTS:
            knots = np.interp(np.linspace(0, count - 1, MAX_KNOTS), np.arange(count), distinct)
        periods = tuple(p for p in CYCLES if cyclic and _covers_period(distinct, p))
        ranks = np.empty(0) if knots is None else _ranks(totals, len(knots))
        encoder = cls(median, centre, deviation, knots, ranks, marks_missing, periods)
        return replace(encoder, least=float(distinct[0]), most=float(distinct[-1]))

    @property
    def widths(self) -> tuple[int, int, int]:
        """How many numbers, ranks and codes it gives."""
        numbers = (self.deviation > 0) + bool(len(self.normal_scores))
        numbers += 2 * len(self.periods) + self.marks_missing
        return numbers, int(self.knots is not None), 0

    def without_trend(self) -> Self:
        """An encoder that gives only the phase in each cycle."""
        return replace(self, deviation=0.0, knots=None, ranks=np.empty(0))

    def views(self, values: NDArray[Any]) -> tuple[list[Vector], list[Vector]]:
        """The numbers and the ranks of these values."""
        numbers, ranks = (np.empty((len(values), width)) for width in self.widths[:2])
        self._as_batch.fill([values], slice(None), numbers, ranks)
        return list(numbers.T), list(ranks.T)

    @cached_property
    def _as_batch(self) -> "NumericEncoders":
        return NumericEncoders([self], np.zeros((1, 2), np.intp))


class NumericEncoders:
    """The encoders of many columns, applied in compiled loops.

    `places` has a row for each: the index of its first number, and that of its rank.
    """

    def __init__(self, encoders: Sequence[NumericEncoder], places: Indices) -> None:
        settings = [(*_SETTINGS(each), each.widths[0]) for each in encoders]
        knots = [() if each.knots is None else each.knots for each in encoders]
        self._places = np.ascontiguousarray(places, np.intp)
        self._settings = np.array(settings, np.float64).reshape(-1, 9)
        self._periods = _joined([each.periods for each in encoders])
        self._knots = _joined(knots)
        self._ranks = _joined([each.ranks for each in encoders])[0]
        self._scores = _joined([each.normal_scores for each in encoders])

    def fill(
        self,
        columns: Sequence[NDArray[Any]],
        rows: slice | Indices,
        numbers: Matrix,
        ranks: Matrix,
        excess: Matrix = NO_EXCESS,
    ) -> None:
        """Write what these `rows` of the columns give into their places.

        `excess` is as in `Rows`. It comes filled with zeros, or is empty if it is not wanted.
        """
        for part in slices(len(columns), CELLS_AT_ONCE // max(len(numbers), 1) + 1):
            block = np.array([column[rows] for column in columns[part]], np.float64)
            given = block, part.start, numbers, self._settings, self._places
            _standardise(*given, excess)
            below = np.empty(block.shape[1], np.uint32)
            _interpolate(*given, ranks, below, *self._knots, self._ranks, *self._scores)
            if len(self._periods[0]):
                _add_cycles(*given, *self._periods)


def amplified(values: NDArray[Any], gain: float) -> NDArray[Any]:
    """`values` times a `NumericEncoder`'s gain. They are clipped first, so that none overflows."""
    return values if gain == 1 else gain * values.astype(np.float64).clip(-1, 1)


def _joined(parts: Sequence[Any]) -> tuple[Vector, Indices]:
    """The parts end to end, and where each starts."""
    return np.concatenate([np.empty(0), *parts]), np.cumsum([0, *map(len, parts)])


@compiled
def _standardise(
    block: Matrix, first: int, numbers: Matrix, settings: Matrix, places: Indices, excess: Matrix
) -> None:
    """Write the z-scores and the missing indicators, and fill the gaps of `block`.

    That has a row of values for each encoder from the `first` on.
    """
    for k in range(first, first + len(block)):
        x, place, own = block[k - first], places[k, 0], settings[k]
        median, centre, deviation, limit, clips = own[0], own[1], own[2], own[3], own[4]
        marks_missing, width = own[5], int(own[8])
        least, most = own[6] / 2, own[7] / 2  # halves cannot overflow
        for i in range(len(x)):
            value, is_missing = x[i], x[i] != x[i]
            if marks_missing:
                numbers[i, place + width - 1] = is_missing
            if is_missing:
                x[i] = value = median
                if len(excess) and width and not marks_missing:
                    excess[i, place] = np.nan
            if deviation > 0:
                z = (value - centre) / deviation
                if abs(z) > limit:
                    beyond = 0.0 if clips else math.log1p(min(abs(z) - limit, 1e308))
                    z = math.copysign(limit + beyond, z)
                numbers[i, place] = z
                outside = max(least - value / 2, value / 2 - most)
                if len(excess) and outside > 0:
                    excess[i, place] = min(outside / (most - least), _MOST_EXCESS)


@compiled
def _interpolate(
    block: Matrix,
    first: int,
    numbers: Matrix,
    settings: Matrix,
    places: Indices,
    ranks: Matrix,
    below: NDArray[np.uint32],
    all_knots: Vector,
    starts: Indices,
    all_ranks: Vector,
    all_scores: Vector,
    score_starts: Indices,
) -> None:
    """Write the ranks and the normal scores. Unlike `np.interp`, the search has no branches."""
    for k in range(first, first + len(block)):
        x, knots, width = block[k - first], all_knots[starts[k] :], starts[k + 1] - starts[k] - 1
        if width < 0:
            continue
        for i in range(len(x)):
            below[i] = 0
        while width > 1:  # all values bisect in step, so that no load waits for the one before
            half = np.uint32(width // 2)
            for i in range(len(x)):
                below[i] += half * (knots[below[i] + half] <= x[i])
            width -= width // 2
        heights, scores = all_ranks[starts[k] :], all_scores[score_starts[k] : score_starts[k + 1]]
        for i in range(len(x)):
            j = below[i]
            low, high = knots[j] / 2, knots[j + 1] / 2  # halves cannot overflow
            share = min(max((x[i] / 2 - low) / (high - low), 0.0), 1.0) if high > low else 0.0
            ranks[i, places[k, 1]] = heights[j] + share * (heights[j + 1] - heights[j])
            if len(scores):
                numbers[i, places[k, 0] + 1] = scores[j] + share * (scores[j + 1] - scores[j])


@compiled
def _add_cycles(
    block: Matrix,
    first: int,
    numbers: Matrix,
    settings: Matrix,
    places: Indices,
    periods: Vector,
    starts: Indices,
) -> None:
    """Write the sines and cosines, which come last but for any missing indicator."""
    for k in range(first, first + len(block)):
        x, end = block[k - first], places[k, 0] + int(settings[k, 8] - settings[k, 5])
        for c in range(starts[k], starts[k + 1]):
            at, period = end - 2 * (starts[k + 1] - c), periods[c]
            for i in range(len(x)):
                angle = x[i] % period * (2 * np.pi / period)
                if period == MONTH:
                    angle = 2 * np.pi * _share_of_month(x[i])
                numbers[i, at], numbers[i, at + 1] = math.sin(angle), math.cos(angle)


@compiled
def _share_of_month(seconds: float) -> float:
    """How much of its calendar month has passed, by Gregorian years that start in March."""
    days = (seconds / 86_400.0 + 719_468) % 146_097  # into an era of 400 years
    day = np.floor(days)
    year = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
    days -= 365 * year + year // 4 - year // 100
    month = (5 * np.floor(days) + 2) // 153
    first, after = (153 * month + 2) // 5, (153 * month + 155) // 5
    if month == 11:
        is_leap = (year + 1) % 4 == 0 and ((year + 1) % 100 != 0 or year == 399)
        after = first + 28 + is_leap
    return (days - first) / (after - first)


def _ranks(totals: Vector, n_knots: int) -> Vector:
    """The knots' ranks. Distinct values are evenly spaced, but a very common one gets more space.

    Otherwise a column's many zeros would lie next to its smallest other value.
    """
    places = np.arange(len(totals))
    widths = 1 / len(totals) + np.maximum(totals / totals.sum() - _COMMON / len(totals), 0)
    shares = (np.cumsum(widths) - widths / 2) / widths.sum()
    return np.interp(np.linspace(0, places[-1], n_knots), places, RANK_RANGE * shares)


def _nearly_equal(low: float, high: float) -> bool:
    return bool(high / 2 - low / 2 <= ROUNDING / 2 * max(abs(low), abs(high), 1e-290))


def _moments(ascending: Vector, totals: Vector) -> tuple[float, float]:
    """Mean and deviation, in units in which no square overflows or vanishes."""
    unit = 2.0 ** (np.frexp(max(-ascending[0], ascending[-1]))[1] - 1)
    x, shares = ascending / unit, totals / totals.sum()
    mean = (shares * x).sum()
    return float(unit * mean), float(unit * np.sqrt((shares * (x - mean) ** 2).sum()))


def _covers_period(times: Vector, period: float) -> bool:
    """Whether the times cover a whole period, and fall at different points of it."""
    return bool(times[-1] - times[0] >= period and np.ptp(times % period) > 0)
