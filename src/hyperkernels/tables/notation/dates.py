"""How people spell dates."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hyperkernels.runtime.arrays import Mask, Vector
from hyperkernels.tables.notation.patterns import CLOCK, Fields, narrowed, time_of_day

_ZONE = r"(?: ?(?P<zoned>Z|UTC|GMT|(?P<zone>[-+]\d\d)(?::?(?P<zone_minute>\d\d))?))?"
_WEEKDAY = r"(?:(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DATE = (
    rf"^{_WEEKDAY}(?P<a>\d{{1,4}}|[A-Za-z]{{3,9}})(?:st|nd|rd|th)?(?P<mark>[-/. ]|\. )"
    r"(?P<b>\d{1,4}|[A-Za-z]{3,9})(?:st|nd|rd|th)?(?:(?:[-/. ]|[,.] )(?P<c>\d{4}|\d\d?))?"
    rf"(?:(?:T|,? ){CLOCK}{_ZONE})?$"
)
_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_MONTHS = {
    name[:length]: number for number, name in enumerate(_MONTH_NAMES, 1) for length in (3, 4, 9)
}
_FIRST_SHORT_YEAR = 69  # as in POSIX, 69 is 1969 and 68 is 2068


def read_dates(texts: pa.Array) -> tuple[dict[str, Vector], Mask]:
    """Seconds since 1970 in UTC, with the day first and the month first; and which have a zone."""
    fields = Fields(narrowed(texts), _DATE)
    a, b, c = (fields.number(name) for name in "abc")
    a_month, b_month = _month(fields.text("a")), _month(fields.text("b"))
    a_length, b_length, c_length = (fields.length(name) for name in "abc")
    year_first, dotted = (a_length == 4) & ~np.isnan(a), fields.among("mark", ".")
    month = np.fmax(b, b_month)

    # 1.2.10 is more likely a version than a date, and 10 11 12 three numbers.
    padded = (a_length == 2) & (b_length == 2) & dotted
    named = ~np.isnan(a_month) | ~np.isnan(b_month)
    short = (c_length == 2) & (named | padded | fields.among("mark", "-", "/"))
    century = np.where(c < _FIRST_SHORT_YEAR, 2000, 1900)
    last_year = np.select([c_length == 4, short], [c, c + century], np.nan)

    forms = [  # when it applies: year, month, day
        (year_first & (c_length > 0), a, month, c),
        (year_first & ~dotted & (b_length >= 2), a, month, 1),
        ((c_length == 0) & (b_length == 4) & ~dotted, b, np.fmax(a, a_month), 1),
        (~np.isnan(a_month), last_year, a_month, b),
        (~np.isnan(b_month), last_year, b_month, a),
    ]
    applies, years, months, days = zip(*forms, strict=True)
    zone = fields.number("zone", 0)
    offset = 3600 * zone + 60 * np.copysign(fields.number("zone_minute", 0), zone)
    time = time_of_day(fields) - offset
    year = np.select(applies, years, last_year)
    versions = {
        order: _midnight(year, np.select(applies, months, m), np.select(applies, days, d)) + time
        for order, m, d in (("dmy", b, a), ("mdy", a, b))
    }
    return versions, fields.length("zoned") > 0


def _month(names: pa.Array) -> Vector:
    position = pc.index_in(pc.ascii_lower(names), pa.array(list(_MONTHS)))
    return np.array([*_MONTHS.values(), np.nan])[position.fill_null(-1).to_numpy()]


def _midnight(year: Vector, month: Vector, day: Vector) -> Vector:
    valid = (year >= 1) & (month >= 1) & (month <= 12) & (day >= 1)
    months = np.where(valid, 12 * (year - 1970) + month - 1, 0).astype(np.int64)
    first, following = (
        (months + ahead).astype("M8[M]").astype("M8[D]").astype(np.int64) for ahead in (0, 1)
    )
    return np.where(valid & (day <= following - first), 86_400 * (first + day - 1), np.nan)
