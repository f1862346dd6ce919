"""How people and programs spell durations. All are read as seconds."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hyperkernels.runtime.arrays import Vector
from hyperkernels.tables.notation.patterns import CLOCK, SPACE, Fields, read_digits, time_of_day

# Months and years are left out, as they have no one length.
_WORDS = {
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
_ISO = r"^(?P<minus>-)?P{}W)?{}D)?(?:T{}H)?{}M)?{}S)?)?(?P<part5>)$".format(
    *(rf"(?:(?P<part{k}>{_AMOUNT})" for k in range(5))
)
_ELAPSED = (
    r"^(?:(?P<days>-?\d+) days?,? \+?|(?P<minus>-))?"
    r"(?P<hour>\d+):(?P<minute>[0-5]\d):(?P<second>[0-5]\d(?:\.\d+)?)$"
)


def read_clocks(texts: pa.Array) -> Vector:
    """Times of day, and what has their form: "9:30 PM", "27:15:00", "1 day, 2:00:00"."""
    if not pc.any(pc.match_substring(texts, ":")).as_py():
        return np.full(len(texts), np.nan)
    clock, elapsed = Fields(texts, f"^{CLOCK}$"), Fields(texts, _ELAPSED)
    hours = 24 * elapsed.number("days", 0) + elapsed.number("hour")
    seconds = 3600 * hours + 60 * elapsed.number("minute") + elapsed.number("second")
    seconds *= 1 - 2 * elapsed.length("minus")
    return np.where(clock.matched & ~elapsed.matched, time_of_day(clock), seconds)


def read_durations(texts: pa.Array) -> dict[str, Vector]:
    """Such as "1h 25m", "1.5 hours" and "PT1H25M", under each decimal mark."""
    worded, iso = Fields(texts, _WORDED), Fields(texts, _ISO)
    iso_total = np.where(np.isnan(point := _total(iso, ".")), _total(iso, ","), point)
    return {mark: np.fmax(_total(worded, mark), iso_total) for mark in ".,"}


def _total(fields: Fields, mark: str) -> Vector:
    total, found = np.zeros(len(fields.matched)), np.zeros(len(fields.matched), bool)
    for k, seconds in enumerate(_WORDS):
        if (present := fields.length(f"part{k}") > 0).any():
            total += np.where(present, seconds * read_digits(fields.text(f"part{k}"), mark), 0)
            found |= present
    return np.where(found, np.where(fields.length("minus"), -total, total), np.nan)
