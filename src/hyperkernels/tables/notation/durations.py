"""How people and programs spell durations. All are read as seconds."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hyperkernels.runtime.arrays import Mask, Vector
from hyperkernels.tables.cells import matching
from hyperkernels.tables.notation.patterns import CLOCK, SPACE, Fields, read_digits, time_of_day

YEAR = 365.2425 * 86_400
_WORDS = {
    YEAR: ("y", "yr", "yrs", "year", "years"),
    YEAR / 12: ("mo", "mos", "mon", "mons", "mth", "mths", "month", "months"),
    604_800.0: ("w", "wk", "wks", "week", "weeks"),
    86_400.0: ("d", "day", "days"),
    3600.0: ("h", "hr", "hrs", "hour", "hours"),
    60.0: ("m", "min", "mins", "minute", "minutes"),
    1.0: ("s", "sec", "secs", "second", "seconds"),
    0.001: ("ms",),
}
SECONDS = {word: seconds for seconds, words in _WORDS.items() for word in words}

_AMOUNT = r"\d+(?:[.,]\d+)*"
_WORDED = "(?i)^(?P<minus>[-−])?{}$".format(
    "".join(
        rf"(?:(?P<part{k}>{_AMOUNT}){SPACE}?(?:{'|'.join(words)})\.?,?{SPACE}?(?:and )?)?"
        for k, words in enumerate(_WORDS.values())
    )
)
_ISO = r"^(?P<minus>-)?P{}Y)?{}M)?{}W)?{}D)?(?:T{}H)?{}M)?{}S)?)?(?P<part7>)$".format(
    *(rf"(?:(?P<part{k}>{_AMOUNT})" for k in range(7))
)
_ELAPSED = (
    r"^(?:(?P<days>-?\d+) days?,? \+?|(?P<minus>-))?"
    r"(?P<first>\d+):(?:(?P<middle>[0-5]\d):)?(?P<last>[0-5]\d(?:\.\d+)?)$"
)
_FEW_HOURS = 2  # beside times of about so many hours, 9:30 is a shorter one, and no time of day


def read_clocks(texts: pa.Array, *, minutes_first: bool | None = False) -> Vector:
    """Times of day, and what has their form: "9:30 PM", "27:15:00", "1 day, 2:00:00".

    With None for `minutes_first`, 9:30 could be read either way, and so is not valid.
    """
    if not pc.any(pc.match_substring(texts, ":")).as_py():
        return np.full(len(texts), np.nan)
    clock, elapsed = Fields(texts, f"^{CLOCK}$"), _elapsed(texts)
    first, middle, last = map(elapsed.number, ("first", "middle", "last"))
    unclear = (elapsed.length("last") > 2) | (minutes_first is None)
    step = 1 if minutes_first else np.where(unclear, np.nan, 60)
    seconds = np.where(
        np.isnan(middle), step * (60 * first + last), 3600 * first + 60 * middle + last
    )
    seconds = (86_400 * elapsed.number("days", 0) + seconds) * (1 - 2 * elapsed.length("minus"))
    return np.where(clock.matched & ~elapsed.matched, time_of_day(clock), seconds)


def is_short_clock(texts: pa.Array) -> Mask:
    """Which texts have the form of 9:30, which may be hours or minutes."""
    return Fields(texts, r"^(?P<clock>-?\d+:[0-5]\d)$").matched


def has_minutes_first(texts: pa.Array) -> bool:
    """Whether 9:30 is minutes and seconds here, as beside 31:01, 1:30.5 or 1:02:15."""
    elapsed = _elapsed(texts)
    first, long = elapsed.number("first"), elapsed.length("middle") > 0
    short = elapsed.matched & ~long
    if not short.any() or matching(texts, r"(?i)\d\s?[ap]m$").any():
        return False
    no_time_of_day = short & ((first > 24) | (elapsed.length("last") > 2))
    return bool(no_time_of_day.any() or (long.any() and np.median(first[long]) <= _FEW_HOURS))


def _elapsed(texts: pa.Array) -> Fields:
    return Fields(pc.replace_substring_regex(texts, r"(:\d\d),", r"\1."), _ELAPSED)


def read_durations(texts: pa.Array, *, months: bool = False) -> dict[str, Vector]:
    """Such as "1h 25m", "1.5 hours" and "PT1H25M", under each decimal mark.

    "3m" is minutes, unless it follows years or stands among `months`.
    """
    before = r"\d ?y(?:rs?|ears?)?[., ]*" + "|^" * months
    spelled = pc.replace_substring_regex(texts, rf"(?i)((?:{before})\d+ ?m)\b", r"\1o")
    worded, iso = Fields(spelled, _WORDED), Fields(texts, _ISO)
    iso_total = np.where(np.isnan(point := _total(iso, ".")), _total(iso, ","), point)
    return {mark: np.fmax(_total(worded, mark), iso_total) for mark in ".,"}


def _total(fields: Fields, mark: str) -> Vector:
    total, found = np.zeros(len(fields.matched)), np.zeros(len(fields.matched), bool)
    for k, seconds in enumerate(_WORDS):
        if (present := fields.length(f"part{k}") > 0).any():
            total += np.where(present, seconds * read_digits(fields.text(f"part{k}"), mark), 0)
            found |= present
    return np.where(found, np.where(fields.length("minus"), -total, total), np.nan)
