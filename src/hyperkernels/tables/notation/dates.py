"""How people spell dates. All are read as seconds since 1970 on their own clock."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hyperkernels.runtime.arrays import Vector
from hyperkernels.tables.notation.column import Notation
from hyperkernels.tables.notation.date_spellings import LETTER, MONTHS, ZONES, respelled
from hyperkernels.tables.notation.durations import YEAR
from hyperkernels.tables.notation.patterns import CLOCK, Fields, narrowed, time_of_day

DAY = 86_400.0

_ZONE = (
    rf"(?: ?(?P<zone_name>{'|'.join(ZONES)})?"
    r"(?:(?P<zone_hour>[-+]\d\d?)(?::?(?P<zone_minute>\d\d))?(?: [A-Z]{3,4})?)?)"
)
_WEEKDAY = r"(?:(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_PART = rf"\d{{1,4}}|{LETTER}{{3,10}}"
_DATE = (
    rf"^{_WEEKDAY}(?P<a>{_PART})(?:st|nd|rd|th|er)?(?P<mark>[-/. ]|[.,] )"
    rf"(?P<b>{_PART})(?:st|nd|rd|th)?(?:(?:[-/. ]|[,.] |\.,? )(?P<c>\d{{4}}|\d\d?))?"
    rf"(?:(?:T|,? ){CLOCK}{_ZONE})?$"
)
_WEEK = r"^(?P<year>\d{4})[- ]?[Ww](?P<week>\d\d?)(?:-(?P<weekday>[1-7]))?$"
# Years of two digits are taken to have their middle in the hundred years up to this one.
_LATEST_MIDDLE = 2040
_YEARS_AHEAD = 5  # that a short year can always reach past the column's last


class Dates:
    """Texts cut into the parts of a date: up to three, `a`, `b` and `c`, then a time and a zone."""

    def __init__(self, texts: pa.Array) -> None:
        texts = narrowed(texts)
        fields = Fields(texts, _DATE)
        if not (common := fields.matched & (fields.length("c") > 0)).all():
            others = pa.array(~common)
            texts = pc.replace_with_mask(texts, others, respelled(texts.filter(others)))
            fields = Fields(texts, _DATE)
        self._texts, self._fields = texts, fields
        self._a, self._b, self._c = (fields.number(name) for name in "abc")
        self._a_month, self._b_month = (_looked_up(fields.text(name), MONTHS) for name in "ab")
        self._lengths = a_length, b_length, c_length = [fields.length(name) for name in "abc"]
        # 1.2.10 is more likely a version than a date, and 10 11 12 three numbers.
        padded = (a_length == 2) & (b_length == 2) & fields.among("mark", ".")
        named = ~np.isnan(self._a_month) | ~np.isnan(self._b_month)
        self._starts_with_year = (a_length == 4) & ~np.isnan(self._a)
        self._short = (c_length == 2) & ~self._starts_with_year
        self._short &= named | padded | fields.among("mark", "-", "/")
        self._all_short = self._short & ~named & (a_length == 2)

    def offsets(self) -> Vector:
        """Each time's seconds ahead of UTC; NaN if it has no zone."""
        hours, minutes = self._fields.number("zone_hour"), self._fields.number("zone_minute", 0)
        written = 3600 * hours + 60 * np.copysign(minutes, hours)
        named = 3600 * _looked_up(self._fields.text("zone_name"), ZONES)
        return np.where(np.isnan(written), named, written)

    def notation(self) -> Notation:
        """Where the years of two digits stand, and their century."""
        year_first = _is_year_first(*(x[self._all_short] for x in (self._a, self._b, self._c)))
        short = np.where(self._all_short & year_first, self._a, self._c)[self._short]
        long = np.append(self._a[self._starts_with_year], self._c[self._lengths[2] == 4])
        if not len(short):
            return Notation()
        # The years run on from the widest gap among them, round the century.
        years = np.unique(np.append(short, long % 100))
        gaps = np.diff(years, append=years[0] + 100)
        length = 100 - gaps.max()
        middle = years[gaps.argmax()] - length / 2
        latest = np.median(long) + 50 if len(long) else _LATEST_MIDDLE
        middle = latest - (latest - middle) % 100
        return Notation(first_year=int(np.ceil(middle - 49.75)), year_first=year_first)

    def seconds(self, notation: Notation) -> dict[str, Vector]:
        """With the day first, and with the month first; NaN where that gives no date."""
        a, b, c, a_month, b_month = self._a, self._b, self._c, self._a_month, self._b_month
        _, b_length, c_length = self._lengths
        dotted, month = self._fields.among("mark", "."), np.fmax(b, b_month)

        def in_full(year: Vector) -> Vector:
            return notation.first_year + (year - notation.first_year) % 100

        last_year = np.select([c_length == 4, self._short], [c, in_full(c)], np.nan)
        forms = [  # when it applies: year, month, day
            (self._starts_with_year & (c_length > 0), a, month, c),
            (self._starts_with_year & ~dotted & (b_length >= 2), a, month, 1),
            (self._all_short & notation.year_first, in_full(a), b, c),
            ((c_length == 0) & (b_length == 4) & ~dotted, b, np.fmax(a, a_month), 1),
            (~np.isnan(a_month), last_year, a_month, b),
            (~np.isnan(b_month), last_year, b_month, a),
        ]
        applies, years, months, days = zip(*forms, strict=True)
        year, time = np.select(applies, years, last_year), time_of_day(self._fields)
        weeks = np.nan if self._fields.matched.all() else _weeks(self._texts)
        return {
            order: np.fmax(
                midnight(year, np.select(applies, months, m), np.select(applies, days, d)) + time,
                weeks,
            )
            for order, m, d in (("dmy", b, a), ("mdy", a, b))
        }


def with_span(notation: Notation, seconds: Vector) -> Notation:
    """With the span of a column's dates, and the century round them for short years."""
    if np.isnan(seconds).all():
        return notation
    span = float(np.nanmin(seconds)), float(np.nanmax(seconds))
    first, last = (int(1970 + each // YEAR) for each in span)
    ahead = min(_YEARS_AHEAD, 99 - (last - first)) if last - first < 100 else _YEARS_AHEAD
    return replace(notation, span=span, first_year=max((first + last) // 2 - 49, last + ahead - 99))


def midnight(year: Vector, month: Vector, day: Vector) -> Vector:
    """The start of each day in seconds since 1970; NaN if there is no such day."""
    valid = (year >= 1) & (year <= 9999) & (month >= 1) & (month <= 12) & (day >= 1)
    months = np.where(valid, 12 * (year - 1970) + month - 1, 0).astype(np.int64)
    first, following = (
        (months + ahead).astype("M8[M]").astype("M8[D]").astype(np.int64) for ahead in (0, 1)
    )
    return np.where(valid & (day <= following - first), DAY * (first + day - 1), np.nan)


def _is_year_first(a: Vector, b: Vector, c: Vector) -> bool:
    """Whether dates of the form 23-01-31 are 31 January 2023, and not 23 January 2031."""
    if not len(a) or b.max() > 12 or c.min() < 1 or c.max() > 31:
        return False
    if np.mean((a == 0) | (a > 31)) > 0.1:
        return True
    # Days keep to no narrow range over several months, unless it is the end of the month.
    years_first = 12 < a.min() < 28 and np.ptp(a) <= 12 and len(np.unique(b)) >= 3
    days_last = (c.max() >= 28 and (np.ptp(c) >= 20 or c.min() >= 28)) or c.max() == 1
    return bool(years_first and days_last)


def _weeks(texts: pa.Array) -> Vector:
    """ISO 8601's weeks, of which the first holds 4 January. A week without a day is its Monday."""
    fields = Fields(texts, _WEEK)
    week, ones = fields.number("week"), np.ones(len(texts))
    fourth = midnight(fields.number("year"), ones, 4 * ones) / DAY
    first_monday = fourth - (fourth + 3) % 7  # 1 January 1970 was a Thursday
    days = first_monday + 7 * (week - 1) + fields.number("weekday", 1) - 1
    return np.where((week >= 1) & (week <= 53), DAY * days, np.nan)


def _looked_up(names: pa.Array, numbers: dict[str, float] | dict[str, int]) -> Vector:
    position = pc.index_in(pc.utf8_lower(names), pa.array([name.lower() for name in numbers]))
    return np.array([*numbers.values(), np.nan])[position.fill_null(-1).to_numpy()]
