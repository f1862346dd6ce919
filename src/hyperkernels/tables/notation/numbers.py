"""How people spell numbers.

A reader takes trimmed texts and returns one vector for each of two rival conventions, with NaN
where a text is not valid under it. Choosing between them is left to the caller.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hyperkernels.runtime.arrays import Mask, Vector
from hyperkernels.storage.registry import storable
from hyperkernels.tables.cells import as_mask
from hyperkernels.tables.notation.durations import SECONDS, YEAR, read_clocks, read_durations
from hyperkernels.tables.notation.patterns import SPACE, Fields, among, narrowed, read_digits

MISSING_WORDS = (
    *("", "na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "none", "nil", "missing", r"\n"),
    *("?", ".", "-", "--", "---", "–", "—"),
    *("#n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
)

# These stand for the unit of a column that has several. No text can hold them as its unit.
DURATIONS = "any duration"
STOPWATCH = "minutes and seconds"
MAGNITUDES = "any magnitude"

TIME = ":"  # the symbol of a duration that names no one unit
RESCALING = ("%", TIME)  # the symbols that change a number's value, as a currency does not

POWERS_OF_TEN = {
    word: power
    for power, words in {
        3: "k thousand",
        6: "m mm mn mil mio million",
        9: "b bn billion",
        12: "tn trillion",
    }.items()
    for word in words.split()
}
MAGNITUDE_LETTERS = ("k", "K", "M", "B")  # which are also units: 300K may be a temperature

# ">20" stays 20 in a standard score, but takes the next rank.
_BEYOND = 1e-9

_CURRENCY = r"(?:(?:US|[ACR])?\p{Sc}|USD|EUR|GBP|CHF|JPY)"
_CURRENCY_SIGNS = {"US$": "$", "USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "￥": "¥", "＄": "$"}
_BOUND = rf"(?:(?P<bound>[<>]=?|[≤≥⩽⩾]){SPACE}?)?"
_DECORATED = (
    rf"^{_BOUND}(?P<open>\()?(?P<sign>[-+−])?(?:(?P<currency>{_CURRENCY}){SPACE}?)?"
    r"(?P<late_sign>[-−])?"
    rf"(?P<digits>[\d.,](?:[\d.,'’]|{SPACE}\d)*(?:[eE][-+]?\d+)?|(?i:inf|infinity))"
    rf"(?:{SPACE}?(?P<magnitude>(?i:{'|'.join(POWERS_OF_TEN)})))?"
    rf"(?:{SPACE}?(?:(?P<percent>%)|(?P<late_currency>{_CURRENCY})))?"
    r"(?P<last_sign>-)?(?P<close>\))?\+?$"
)
_MEASURED = (
    rf"^(?P<number>{_BOUND}[-+−]?[\d.,]*\d(?:{SPACE}\d[\d.,]*)*(?:[eE][-+]?\d+)?\+?)"
    rf"{SPACE}?(?P<unit>[\pL°℃℉][^\s,.]{{0,11}})?$"
)
_CASE_COUNTS = r"^(?:M|m(?:M|Wh?|V|J|Pa|Hz|Ω)|[KMGT]b(?:ps|/s)?)$"  # mW is not MW, nor Mb MB


@storable("Notation")
@dataclass(frozen=True)
class Notation:
    """How a column was written.

    convention: its decimal mark or its order of dates, if known.
    unit: what follows its numbers; or `DURATIONS` or `STOPWATCH`, in seconds; or `MAGNITUDES`.
    zoned: whether its times have a zone, if known.
    strays: the commonest texts that did not follow the rest.
    symbol: its currency, "%", `TIME` or "", if known.
    origin: what is taken off its numbers, if they are too long for floats to tell apart.
    """

    convention: str | None = None
    unit: str = ""
    zoned: bool | None = None
    strays: tuple[str, ...] = ()
    symbol: str | None = None
    origin: int = 0


def is_filled(texts: pa.Array) -> Mask:
    """Which texts are not a way to write a missing number or date."""
    return ~among(pc.ascii_lower(texts), MISSING_WORDS)


def is_limit(texts: pa.Array) -> Mask:
    """Which texts give a bound in place of a reading, as ">20" and "20+" do."""
    return as_mask(pc.match_substring_regex(texts, r"^[<>≤≥⩽⩾＜＞]|\+(?:$|[^\d])"))


def truths_as_digits(texts: pa.Array) -> pa.Array:
    ones = pc.replace_substring_regex(texts, "^(?i:true)$", "1")
    return pc.replace_substring_regex(ones, "^(?i:false)$", "0")


def split_units(texts: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The number and the unit of each text such as "12 kg"; "" for what it lacks."""
    fields = Fields(texts, _MEASURED)
    return fields.text("number"), fields.text("unit")


def unit_keys(units: pa.Array) -> pa.Array:
    """One spelling for kg and KG, or for year and years."""
    singular = pc.replace_substring_regex(pc.utf8_lower(units), r"^(\pL{2,})s$", r"\1")
    return pc.if_else(pc.match_substring_regex(units, _CASE_COUNTS), units, singular)


def decorations(texts: pa.Array) -> tuple[Fields, Mask]:
    """The parts of each number, and which numbers have a currency."""
    fields = Fields(texts, _DECORATED)
    return fields, fields.length("currency") + fields.length("late_currency") > 0


def read_symbols(texts: pa.Array, unit: str) -> pa.Array:
    """Each number's currency, "%" or `TIME`; or "" if it is bare, or just in `unit`."""
    if unit in (DURATIONS, STOPWATCH):
        texts = pc.replace_substring_regex(texts, r"\d\s?[A-DF-Za-df-z].*", TIME)
    elif seconds_in(unit):
        texts = pc.replace_substring(texts, TIME, "")
    symbols = Fields(narrowed(texts), rf"(?P<symbol>{_CURRENCY}|[%:])").text("symbol")
    for code, sign in _CURRENCY_SIGNS.items():
        symbols = pc.replace_substring(symbols, code, sign)
    return symbols


def seconds_in(unit: str) -> float | None:
    """How long a column's unit lasts, if it is one of time."""
    if unit in (DURATIONS, STOPWATCH):
        return 1.0
    return None if unit == "M" else SECONDS.get(unit.lower())


def read_numbers(texts: pa.Array, unit: str = "") -> dict[str, Vector]:
    """Numbers in `unit`, under a decimal point and a decimal comma. Another unit is not valid."""
    texts = narrowed(texts)
    bare = texts if unit in ("", DURATIONS, STOPWATCH, MAGNITUDES) else _without_unit(texts, unit)
    versions = _read_decorated(bare, unit)
    if unit == DURATIONS:  # beside "1h 25m", a bare 90 could be in any unit
        versions = {mark: np.where(values == 0, 0.0, np.nan) for mark, values in versions.items()}
    if (seconds := seconds_in(unit) if unit else 1.0) is None:
        return versions
    # Among minutes, 1:30 may be a film's length or a lap's.
    unclear = seconds <= 60 and unit not in ("", DURATIONS, STOPWATCH)
    clocks = read_clocks(texts, minutes_first=None if unclear else unit == STOPWATCH)
    if unit == "m":  # which is metres, unless the same cell has hours
        texts = pc.if_else(pc.ends_with(texts, "m"), texts, "")
    months = seconds >= YEAR / 12
    worded = read_durations(texts, months=months) if unit else dict.fromkeys(versions, clocks)
    return {
        mark: np.where(np.isnan(values), np.fmax(clocks, worded[mark]) / seconds, values)
        for mark, values in versions.items()
    }


def _without_unit(texts: pa.Array, unit: str) -> pa.Array:
    numbers, units = split_units(texts)
    alike = ["st", "nd", "rd", "th"] if unit == "th" else [unit]
    usual = pc.is_in(unit_keys(units), unit_keys(pa.array(alike, units.type)))
    if unit in MAGNITUDE_LETTERS:  # as the M of "$5M" would otherwise go unnoticed
        texts = pc.if_else(decorations(texts)[1], "", texts)
    cut = pc.utf8_rtrim_whitespace(pc.utf8_slice_codeunits(texts, 0, -len(unit)))
    ends = pc.and_(pc.ends_with(texts, unit), pc.equal(units, ""))  # "$12 kg", "(3) kg"
    return pc.if_else(usual, numbers, pc.if_else(ends, cut, texts))


def _read_decorated(texts: pa.Array, unit: str) -> dict[str, Vector]:
    """12% is 0.12, (40) and 40- are −40, and $5K is 5,000."""
    fields, priced = decorations(texts)
    opened, closed = fields.length("open"), fields.length("close")
    minuses = opened + fields.among("sign", "-", "−") + (fields.length("late_sign") > 0)
    # Ledgers write 1482- for a debit; after a single digit it is more likely a grade, or a range.
    minuses += fields.length("last_sign") * np.where(fields.length("digits") > 1, 1, 2)
    sign = np.where((opened == closed) & (minuses <= 1), 1.0 - 2 * minuses, np.nan)
    place = pc.index_in(pc.ascii_lower(fields.text("magnitude")), pa.array(["", *POWERS_OF_TEN]))
    factor = 10.0 ** np.array([0, *POWERS_OF_TEN.values()])[place.fill_null(0).to_numpy()]
    if unit != MAGNITUDES:
        factor[(factor > 1) & ~(priced & (unit == ""))] = np.nan
    divisor = np.where(fields.length("percent"), 100.0, 1.0)
    side = 1.0 * fields.among("bound", ">") - fields.among("bound", "<")
    versions = {}
    for mark in ".,":
        with np.errstate(over="ignore"):
            values = sign * read_digits(fields.text("digits"), mark) * factor / divisor
        versions[mark] = values + side * _BEYOND * np.abs(values).clip(1e-100, 1e300)
    return versions
