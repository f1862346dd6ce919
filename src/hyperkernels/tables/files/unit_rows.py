"""Telling a row of units under the header from a first row of data."""

import re
from collections.abc import Collection

from hyperkernels.tables.cells import as_text
from hyperkernels.tables.notation.durations import SECONDS
from hyperkernels.tables.notation.numbers import MISSING_WORDS
from hyperkernels.tables.table import Table

_ROWS_COMPARED = 100
_BRACKETS = "()[]{} "
_NO_UNIT = {*MISSING_WORDS, "blank", "empty", "unknown", "n/d", "n/k", "n/r", "n.d."}
# 12 kg and <5 are values, but 1/s and 10^3/µL are units.
_VALUE = re.compile(r"(?!\W*(1/[^\W\d]|10[\^³⁶⁹]))\W*\d")
_UNIT = re.compile(
    r"[%‰°℃℉$€£¥#²³^]|\w/\w"
    r"|^[pnuµμmcdhkMG]?(m[23]?|g|s|[lL]|mol|Pa|bar|Hz|Wh?|J|cal|N|V|A|K|B|Ω)$"
    r"|^(?i:t|ha|in|ft|mi|lbs?|oz|gal|psi|atm|mmhg|mph|rpm|bpm|ppm|ppb|db|deg(rees?)? ?[cf]?|[cf]"
    rf"|{'|'.join(SECONDS)}|usd|eur|gbp|chf|jpy|pcs|units?|count|percent|yyyy.*|.*yyyy|hh:mm.*)$"
)
# No code for a missing value looks like these, as M, #REF! or (lost) do.
_PLAIN_UNIT = re.compile(r"([%‰°℃℉$€£¥].*|[A-Za-zµμ][\w/²³^]{1,7})(?<!w/o)")
_TYPE = re.compile(r"(?i)text|str(ing)?|char|name|label|category|code|id|type|none|units?")


def is_unit(text: str) -> bool:
    """Whether a text is a common unit, has a unit's signs, or stands in brackets."""
    bare = text.strip(_BRACKETS)
    if bare.lower() in _NO_UNIT or _VALUE.match(bare):
        return False
    return bare != text or _UNIT.search(bare) is not None


def starts_with_units(table: Table, levels: Collection[str]) -> bool:
    """Whether the first row has words, and no value, over the columns of numbers and dates.

    It is data if it has a category that later rows or a model's `levels` have too.
    """
    over_values, over_text = [], []
    for cells in table.columns:
        first, *later = (
            (text or "").strip() for text in as_text(cells[:_ROWS_COMPARED]).to_pylist()
        )
        if first.strip(_BRACKETS).lower() in _NO_UNIT:
            continue
        filled = [text for text in later if text.lower() not in _NO_UNIT]
        if 2 * sum(_VALUE.match(text) is not None for text in filled) > len(filled):
            if _VALUE.match(first):
                return False
            over_values.append(first)
        elif first in later or first in levels:
            return False
        else:
            over_text.append(first)
    if any(map(is_unit, over_values)):
        # Beside a name, a lone letter is more likely a code, such as M for missing.
        units = set(filter(is_unit, over_values))
        is_plain = len(units) > 1 or any(map(_PLAIN_UNIT.fullmatch, units))
        return is_plain or all(is_unit(text) or _TYPE.fullmatch(text) for text in over_text)
    # Units that are not known here still differ, as a word for a missing value does not.
    return not over_text and len(set(over_values)) > 1
