"""From a column's reading to its values, once its convention is chosen.

At fit, `learn_notation` records what the column's clear cells show. At fit and for new rows alike,
`settle` then reads the unclear cells by that record.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from hyperkernels.runtime.arrays import Vector
from hyperkernels.runtime.remarks import remark, shortest_number
from hyperkernels.tables.cells import digests
from hyperkernels.tables.faults import Faults
from hyperkernels.tables.missing_codes import fences, is_code, sampled_values, unmistakable_codes
from hyperkernels.tables.notation.column import Notation
from hyperkernels.tables.notation.dates import with_span
from hyperkernels.tables.notation.integers import counted_from
from hyperkernels.tables.notation.numbers import MAGNITUDE_LETTERS, STOPWATCH, TIME, seconds_in
from hyperkernels.tables.notation.units import is_measured
from hyperkernels.tables.notation.zones import in_zone, with_zone
from hyperkernels.tables.readers import read_text
from hyperkernels.tables.readings import PlainReading, Reading, TextReading
from hyperkernels.tables.rescaling import rescaled, span_of_sizes
from hyperkernels.tables.typed import Typed

_STRAYS_KEPT = 20
# What a bare number may be multiplied by, to be in the terms of a cell that has this symbol.
_FACTORS = {"%": (1.0, 0.01), TIME: (1.0, 60.0, 3600.0)}

_BARE = "numbers without the K, M or B of their column are read as if they had it: {}; add it"
_RESCALED = (
    "bare numbers are mixed with percentages or durations, here or between these rows and the "
    "fit, and were read on the scale that suits their column: {}; write each column one way"
)
_ROUNDED = "long whole numbers have lost their last digits: {}; give them as integers or in full"
_ZONES = (
    "times are not written with a zone as their column was, so their hour may be off: {}; "
    "give each time its local offset, or give none a zone"
)
_CODES = (
    "a value far from all others looks like a code for missing, and counts as missing: {}; "
    "if it is true, give the column in another unit"
)


def learn_notation(reading: Reading, convention: str | None, *, codes: bool) -> Notation:
    """How a column is written. With `codes`, also which of its numbers mean missing."""
    notation = replace(reading.notation, convention=convention)
    if reading.kind not in ("number", "date"):
        return notation
    values = reading.under(convention)
    if reading.kind == "date":
        offsets = np.broadcast_to(reading.offsets, len(values))[~np.isnan(values)]
        return with_span(with_zone(notation, offsets), values)
    found = unmistakable_codes(values) if codes else []
    notation = replace(notation, symbol=reading.symbol, codes=tuple(found))
    unclear = _short_clocks(reading, notation) | np.isin(values, found)
    for symbol in _FACTORS:
        unclear |= reading.has_symbol(symbol) != (reading.symbol == symbol)
    distinct = sampled_values(values[~unclear] if np.any(unclear) else values)
    distinct = distinct[np.isfinite(distinct)]
    if codes:
        notation = replace(notation, fences=fences(distinct))
    # A column that is mostly of the form 9:30 has fixed what that means.
    fixed = 2 * np.sum(_short_clocks(reading, notation)) > np.sum(~np.isnan(values))
    return notation if fixed else replace(notation, span=span_of_sizes(distinct))


def with_strays(notation: Notation, reading: Reading) -> Notation:
    """With the commonest texts that could not be read, or not by the column's convention."""
    if isinstance(reading, PlainReading):
        return notation
    odd = reading.strays
    for other in reading.votes.keys() - {notation.convention}:
        odd = odd | reading.showing[other]
    places = np.flatnonzero(odd)
    commonest = places[np.argsort(-reading.distinct.counts[places], kind="stable")[:_STRAYS_KEPT]]
    return replace(notation, strays=tuple(digests(reading.distinct.texts.take(commonest)).tolist()))


def settle(
    reading: Reading, convention: str | None, notation: Notation, column: int, faults: Faults
) -> Typed:
    """The values of the table's `column`, with a fault or a remark for its doubtful cells."""
    cells = faults.table.columns[column]
    misread = isinstance(reading, PlainReading) and reading.mark not in (None, convention)
    if misread and reading.doubts:
        reading = read_text(cells, "number", notation)
    values = reading.under(convention)
    if reading.kind == "category":
        return Typed("category", values, notation)
    if (infinite := np.isinf(values)).any():
        place = faults.table.where(int(np.argwhere(infinite)[0, 0]), column)
        faults.add(f"{place} holds infinity", "; make it a finite number, or leave it empty")
    elif reading.kind == "number":
        values = _settle_numbers(reading, values, notation, column, faults)
    elif reading.kind == "date":
        known = ~np.isnan(values)
        values, guessed = in_zone(values, np.broadcast_to(reading.offsets, len(values)), notation)
        faults.remark_on(_ZONES, guessed & known & (notation.zoned is not None), column)
    if isinstance(reading, PlainReading) and np.any(reading.misfits):
        fault = (
            f", which is no vector of {notation.width:,} numbers, all written out; mend the cell"
        )
        faults.add(faults.cell(int(np.argmax(reading.misfits)), column), fault)  # type: ignore[arg-type]
    return Typed(reading.kind, values, notation)


def _settle_numbers(
    reading: Reading, values: Vector, notation: Notation, column: int, faults: Faults
) -> Vector:
    coded = is_code(values, notation.codes, notation.fences)
    if np.any(coded) and (coded := coded & reading.has_symbol("")).any():  # $9,999 is a price
        table, row = faults.table, int(coded.argmax())
        number, value = int(table.row_numbers[row]), shortest_number(values[row])
        remark(_CODES, table.names[column], row=number, value=value, count=int(coded.sum()))
        values = np.where(coded, np.nan, values)

    def on_scale(unclear: Any, factors: tuple[float, ...], concern: str | None = None) -> Vector:
        if not np.any(unclear) or not (unclear := unclear & (np.abs(values) > 0)).any():
            return values
        if concern is not None:
            faults.remark_on(concern, unclear, column)
        return (
            values if notation.span is None else rescaled(values, unclear, factors, notation.span)
        )

    values = on_scale(_short_clocks(reading, notation), (1.0, 1 / 60))
    for symbol, factors in _FACTORS.items() if notation.symbol is not None else ():
        marked = notation.symbol == symbol
        if symbol == "%" and not marked and notation.span and notation.span[1] <= 1:
            factors = (1.0,)  # among fractions, a percentage is one
        towards = factors if marked else tuple(1 / each for each in factors)
        values = on_scale(reading.has_symbol(symbol) != marked, towards, _RESCALED)
    if notation.origin:
        exact = counted_from(notation.origin, faults.table.columns[column])
        faults.remark_on(_ROUNDED, np.isnan(exact) & ~np.isnan(values), column)
        values = np.where(np.isnan(exact), values - float(notation.origin), exact)
    if isinstance(reading, TextReading) and reading.unit in MAGNITUDE_LETTERS:
        bare = (np.fmax(*reading.versions.values()) > 0) & ~is_measured(reading.distinct.texts)
        faults.remark_on(_BARE, bare[reading.distinct.codes], column)
    return values


def _short_clocks(reading: Reading, notation: Notation) -> Any:
    """The cells such as 50:00 that were read as hours, and may be minutes."""
    open_to_doubt = notation.unit not in ("", STOPWATCH) and seconds_in(notation.unit)
    return reading.short_clocks() if open_to_doubt else False
