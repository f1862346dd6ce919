"""Dates that are written as numbers: 20240131, 03.2024, a spreadsheet's 45322, or Unix time."""

from collections.abc import Callable

import numpy as np

from hyperkernels.runtime.arrays import Vector
from hyperkernels.tables.name_hints import (
    is_named_as_date,
    is_named_as_id,
    is_named_as_instant,
    is_named_as_time,
)
from hyperkernels.tables.notation.dates import DAY, midnight
from hyperkernels.tables.notation.durations import YEAR

Decoder = Callable[[Vector], Vector]  # numbers to seconds since 1970, or NaN

_SPREADSHEET_1970 = 25_569
_NEARBY = 30 * YEAR  # a new date lies within this of its column's dates
_FEWEST_UNNAMED = 20  # distinct values, to show dates without the help of the column's name
_LONGEST_UNNAMED = 10 * YEAR  # sorted amounts of a billion or so spread wider than Unix times do
_STEADY = 0.99  # a clock's correlation with the position of its row
_PROBE = 16


def _day_digits(numbers: Vector) -> Vector:
    """20240131."""
    whole = np.where(numbers % 1 == 0, numbers, np.nan)
    return midnight(whole // 10_000, whole // 100 % 100, whole % 100)


def _second_digits(numbers: Vector) -> Vector:
    """20240131235959."""
    hour, minute, second = (numbers // 100**place % 100 for place in (2, 1, 0))
    time = np.where((hour < 24) & (minute < 60) & (second < 60), 60 * hour + minute, np.nan)
    return _day_digits(numbers // 10**6) + 60 * time + second


def _month_digits(numbers: Vector) -> Vector:
    """202401."""
    return _day_digits(np.where(numbers % 1 == 0, 100 * numbers + 1, np.nan))


def _month_and_year(numbers: Vector) -> Vector:
    """03.2024."""
    year = 10_000 * (numbers % 1)
    whole = np.where(np.abs(year - year.round()) < 1e-6, year.round(), np.nan)
    return midnight(whole, numbers // 1, np.ones(len(numbers)))


def _serial(numbers: Vector) -> Vector:
    """Days since 1899, as spreadsheets count them. Small ones are more likely years or counts."""
    return np.where(numbers >= 3000, np.round(DAY * (numbers - _SPREADSHEET_1970), 3), np.nan)


def _unix(per_second: float) -> Decoder:
    """Any small number would be a time in January 1970, so those are none."""
    return lambda numbers: np.where(np.abs(s := numbers / per_second) >= 31 * DAY, s, np.nan)


_LOCAL = (_day_digits, _second_digits, _month_digits, _month_and_year, _serial)
_UNIX = tuple(_unix(1000.0**power) for power in range(4))


def near(numbers: Vector, span: tuple[float, float], *, zoned: bool) -> tuple[Vector, Vector]:
    """Each number under the first reading that puts it near a column's dates, or else NaN.

    Also its offset from UTC: 0 for Unix time in a `zoned` column, and otherwise NaN.
    """
    seconds, offsets = np.full((2, len(numbers)), np.nan)
    numbers = np.where(np.abs(numbers) < 1e20, numbers, np.nan)
    for decode in (*_LOCAL, *_UNIX):
        unread = np.flatnonzero(np.isnan(seconds) & ~np.isnan(numbers))
        if not len(unread):
            break
        found = decode(numbers[unread])
        fits = (found >= span[0] - _NEARBY) & (found <= span[1] + _NEARBY)
        seconds[unread[fits]] = found[fits]
        offsets[unread[fits]] = 0.0 if zoned and decode in _UNIX else np.nan
    return seconds, offsets


def span_of_dates(name: object, values: Vector) -> tuple[float, float] | None:
    """The first and last date, if a column of numbers plainly holds dates."""
    first = float(values[np.argmax(values == values)]) if len(values) else np.nan
    if not (1e4 < first < 1e20 or (1 < first < 13 and 0.19 <= first % 1 <= 0.21)):  # for speed
        return None
    numbers = values[~np.isnan(values)].astype(np.float64)
    if not np.abs(numbers).max() < 1e20:
        return None
    for decode, first_year, last_year in (
        *((each, 1900, 2100) for each in _LOCAL),
        *((each, 1990, 2050) for each in _UNIX),
    ):
        low, high = YEAR * (first_year - 1970), YEAR * (last_year - 1970)
        if all(
            low <= (found := decode(some)).min() and found.max() <= high
            for some in (numbers[:_PROBE], numbers)
        ) and _is_meant(decode, name, numbers, np.ptp(found)):
            return float(found.min()), float(found.max())
    return None


def runs_on(numbers: Vector) -> bool:
    """Whether they rise or fall with the rows at a steady pace, though a few be out of order."""
    spread = np.ptp(numbers / 2)
    if not spread:
        return False
    shares = (numbers / 2 - numbers.min() / 2) / spread
    return bool(abs(np.corrcoef(shares, np.arange(len(numbers)))[0, 1]) > _STEADY)


def _is_meant(decode: Decoder, name: object, numbers: Vector, duration: float) -> bool:
    """Whether the name or the numbers themselves rule out that they merely look like dates."""
    n_distinct = len(np.unique(numbers))
    if decode is _month_and_year:  # 1.2 and 2.201 are not the years 2000 and 2010
        return n_distinct >= 3 and bool((np.round(10_000 * numbers) % 10).any())
    if decode is _serial:
        return is_named_as_date(name)
    if is_named_as_instant(name) if decode in _UNIX else is_named_as_time(name):
        return True
    if decode is _month_digits or n_distinct < _FEWEST_UNNAMED or is_named_as_id(name):
        return False
    if decode in _UNIX:  # unlike a counter, a clock skips numbers
        return runs_on(numbers) and 3 * n_distinct < duration < _LONGEST_UNNAMED
    return duration > 31 * DAY  # over several months, few numbers are dates
