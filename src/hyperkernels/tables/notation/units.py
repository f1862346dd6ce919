"""Finding the unit in which a column of text is written."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hyperkernels.runtime.arrays import Indices, Mask
from hyperkernels.tables.cells import Distinct, as_mask, matching
from hyperkernels.tables.notation.durations import has_minutes_first, read_clocks, read_durations
from hyperkernels.tables.notation.numbers import (
    DURATIONS,
    MAGNITUDE_LETTERS,
    MAGNITUDES,
    POWERS_OF_TEN,
    STOPWATCH,
    decorations,
    is_filled,
    split_units,
    unit_keys,
)
from hyperkernels.tables.notation.patterns import among, narrowed, read_digits

FEW_LEVELS = 10  # so few texts, such as 2, 3, 4 and 5+, serve well as levels

# The usual unit follows this share of the numbers. One letter needs nearly all of them, or the
# house numbers 12 and 12A would be one.
_WORD_SHARE, _LETTER_SHARE = 0.1, 0.75
_NEVER_UNITS = ("thousand", "mn", "mio", "million", "bn", "billion", "trillion")
_SUB_DAY = r"(?i)\d\s?(?:h|min|s)|:"
_SUB_MONTH = r"(?i)\d\s?(?:[wdhs]|min|ms)|:|^P.*T"


def find_unit(distinct: Distinct) -> str:
    """The unit of most numbers, as in "12 kg"; or `DURATIONS`, `STOPWATCH`, `MAGNITUDES` or ""."""
    filled = is_filled(distinct.texts)
    texts, counts = narrowed(distinct.texts.filter(filled)), distinct.counts[filled]
    if not matching(texts, r"[\pL°℃℉:]").any():
        return ""
    numbers, units = split_units(texts)
    bare = ~among(numbers, ("",)) & among(units, ("",))
    unit, usual = _usual_unit(units, counts, bare)
    if _has_magnitudes(texts):
        return MAGNITUDES
    clocks = ~np.isnan(read_clocks(texts, minutes_first=True))
    worded = ~np.isnan(np.fmax(*read_durations(texts).values()))
    if clocks.any() and (clocks.sum() > 1 or not bare.any()) and has_minutes_first(texts):
        return STOPWATCH
    if 2 * counts[clocks | worded].sum() <= counts.sum():
        return unit
    if not worded.any():
        return DURATIONS
    if usual[clocks | worded].all() or (unit not in ("", "m") and bare.any()):
        return unit

    durations = texts.filter(clocks | worded)
    if matching(durations, r"(?i)\d\s?y").any() and not matching(durations, _SUB_MONTH).any():
        return "years"
    # Beside days and weeks alone, "3m" is months.
    months = among(units, ("m", "M")).any() and not matching(durations, _SUB_DAY).any()
    return unit if months else DURATIONS


def is_measured(texts: pa.Array) -> Mask:
    """Which texts are a number with some unit."""
    return ~among(split_units(texts)[1], ("",))


def _usual_unit(units: pa.Array, counts: Indices, bare: Mask) -> tuple[str, Mask]:
    """Its commonest spelling, and which texts have it."""
    keys = unit_keys(units).dictionary_encode()
    cells = np.where(among(units, ("",)), 0, counts)
    if not cells.any():
        return "", cells > 0
    usual = keys.indices.to_numpy() == np.bincount(keys.indices, cells).argmax()
    spellings = units.filter(usual).dictionary_encode()
    unit = spellings.dictionary[np.bincount(spellings.indices, counts[usual]).argmax()].as_py()
    plain = len(unit) > 1 or (unit in "mgs" and len(units) > FEW_LEVELS)
    share = _WORD_SHARE if plain else _LETTER_SHARE
    enough = usual.sum() >= max(2, share * (usual | bare).sum())
    return (unit, usual) if enough else ("", np.zeros_like(usual))


def _has_magnitudes(texts: pa.Array) -> bool:
    """Whether K, M and B are powers of ten here. One of them alone could be a unit."""
    fields, priced = decorations(texts)
    words = fields.text("magnitude")
    suffixed = fields.length("magnitude") > 0
    if (priced & suffixed).any() or among(pc.ascii_lower(words), _NEVER_UNITS).any():
        return True
    letters = among(words, MAGNITUDE_LETTERS)
    powers = {POWERS_OF_TEN[word.lower()] for word in words.filter(letters).unique().to_pylist()}
    if len(powers) != 1:
        return len(powers) > 1
    # Counts such as 950, 1.2K and 300K: the letter is used from 1,000 on, over a wide range.
    amounts = np.fmin(*(read_digits(fields.text("digits"), mark) for mark in ".,"))
    small = amounts[as_mask(pc.equal(words, "")) & (amounts > 0)]
    large = amounts[letters & (amounts > 0)]
    return bool(
        len(small) > 1
        and len(large) > 1
        and max(small.max(), large.max()) < 10 ** min(powers)
        and large.max() > 10 * large.min()
    )
