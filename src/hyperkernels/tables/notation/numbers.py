"""How people spell numbers.

A reader takes trimmed texts and returns one vector for each of two rival conventions, with NaN
where a text is not valid under it. Choosing between them is left to the caller.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hyperkernels.runtime.arrays import Mask, Vector
from hyperkernels.tables.cells import matching
from hyperkernels.tables.notation.column import Notation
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
    rf"(?:{SPACE}?(?:(?P<percent>%|(?i:per ?cent|pct))|(?P<late_currency>{_CURRENCY})))?"
    r"(?P<last_sign>-)?(?P<close>\))?\+?$"
)
_MEASURED = (
    rf"^(?P<number>{_BOUND}[-+−]?[\d.,]*\d(?:{SPACE}\d[\d.,]*)*(?:[eE][-+]?\d+)?\+?)"
    rf"{SPACE}?(?P<unit>[\pL°℃℉][^\s,.]{{0,11}})?$"
)
_DASH, _BLANK = "[-–—−]", rf"(?:\s|{SPACE})"
_ACCOUNTING_ZERO = (
    rf"{_CURRENCY}{_BLANK}*{_DASH}|{_DASH}{_BLANK}*{_CURRENCY}|{_BLANK}{_DASH}{_BLANK}"
)
# One space before a dash is no padding: it follows the comma of a list such as "1, -, 3".
_PADDED_ON_ONE_SIDE = rf"{_DASH}{_BLANK}|{_BLANK}{{2}}{_DASH}"
_FEET_AND_INCHES = (
    r"^(?P<feet>\d+) ?(?:ft\.?|feet|['’′]) ?(?P<inches>\d+(?:\.\d+)?) ?(?:in\.?|inches|[\"”″]|'')?$"
)
_CASE_COUNTS = r"^(?:M|m(?:M|Wh?|V|J|Pa|Hz|Ω)|[KMGT]b(?:ps|/s)?)$"  # mW is not MW, nor Mb MB


def is_filled(texts: pa.Array) -> Mask:
    """Which texts are not a way to write a missing number or date."""
    return ~among(pc.ascii_lower(texts), MISSING_WORDS)


def is_limit(texts: pa.Array) -> Mask:
    """Which texts give a bound in place of a reading, as ">20" and "20+" do."""
    return matching(texts, r"^[<>≤≥⩽⩾＜＞]|\+(?:$|[^\d])")


def dashes_as_zeros(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """A spreadsheet's accounting format writes 0 as a dash, padded or with a currency.

    Where all cells are aligned to one width, padding on one side says nothing.
    """
    lengths = pc.min_max(pc.utf8_length(texts)).as_py()
    aligned = len(texts) > 1 and lengths["min"] == lengths["max"]
    forms = _ACCOUNTING_ZERO if aligned else f"{_ACCOUNTING_ZERO}|{_PADDED_ON_ONE_SIDE}"
    return pc.if_else(
        pc.match_substring_regex(texts, f"^{_BLANK}*(?:{forms}){_BLANK}*$"), "0", texts
    )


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
    texts = pc.replace_substring_regex(texts, r"(?i)per ?cent|pct", "%")
    symbols = Fields(narrowed(texts), rf"(?P<symbol>{_CURRENCY}|[%:])").text("symbol")
    for code, sign in _CURRENCY_SIGNS.items():
        symbols = pc.replace_substring(symbols, code, sign)
    return symbols


def seconds_in(unit: str) -> float | None:
    """How long a column's unit lasts, if it is one of time."""
    if unit in (DURATIONS, STOPWATCH):
        return 1.0
    return None if unit == "M" else SECONDS.get(unit.lower())


def read_numbers(texts: pa.Array, notation: Notation | None = None) -> dict[str, Vector]:
    """Numbers in the unit of a column, under a decimal point and a decimal comma."""
    notation = notation or Notation()
    texts, unit = narrowed(texts), notation.unit
    bare = texts if unit in ("", DURATIONS, STOPWATCH, MAGNITUDES) else _without_unit(texts, unit)
    versions = _read_decorated(bare, unit)
    if notation.conversions:
        converted = _converted(texts, notation.conversions)
        versions = {mark: np.fmax(values, converted[mark]) for mark, values in versions.items()}
    # Beside "1h 25m" a bare 90 could be in any unit, and among minutes 1:30 may be a film's length
    # or a lap's. Only the span of the column can settle those.
    if unit == DURATIONS and notation.span is None:
        versions = {mark: np.where(values == 0, 0.0, np.nan) for mark, values in versions.items()}
    if (seconds := seconds_in(unit) if unit else 1.0) is None:
        return versions
    unclear = seconds <= 60 and unit not in ("", DURATIONS, STOPWATCH) and notation.span is None
    clocks = read_clocks(texts, minutes_first=None if unclear else unit == STOPWATCH)
    if unit == "m":  # which is metres, unless the same cell has hours
        texts = pc.if_else(pc.ends_with(texts, "m"), texts, "")
    months = seconds >= YEAR / 12
    worded = read_durations(texts, months=months) if unit else dict.fromkeys(versions, clocks)
    return {
        mark: np.where(np.isnan(values), np.fmax(clocks, worded[mark]) / seconds, values)
        for mark, values in versions.items()
    }


def _converted(texts: pa.Array, conversions: dict[str, tuple[float, float]]) -> dict[str, Vector]:
    numbers, units = split_units(texts)
    place = pc.index_in(unit_keys(units), pa.array(list(conversions), units.type)).fill_null(-1)
    factor, shift = np.array([*conversions.values(), (np.nan, np.nan)])[place.to_numpy()].T
    lengths = Fields(texts, _FEET_AND_INCHES)
    inches = 12 * lengths.number("feet") + lengths.number("inches")
    heights = inches * conversions.get("in", (np.nan,))[0]
    with np.errstate(over="ignore"):
        amounts = _read_decorated(numbers, "").items()
        return {mark: np.fmax(factor * each + shift, heights) for mark, each in amounts}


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
