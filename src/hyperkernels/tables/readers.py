"""Reading one column's cells: by their type, by a quick path, or text by text."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hyperkernels.runtime.arrays import Vector
from hyperkernels.tables.cells import (
    Cells,
    Distinct,
    as_neutral_text,
    as_numpy,
    as_text,
    has_zone,
    holds_vectors,
    matching,
    text_bytes,
)
from hyperkernels.tables.notation.codes import are_codes, may_be_codes
from hyperkernels.tables.notation.column import Notation
from hyperkernels.tables.notation.conversions import conversions_to
from hyperkernels.tables.notation.date_numbers import near
from hyperkernels.tables.notation.dates import Dates, with_span
from hyperkernels.tables.notation.numbers import (
    DURATIONS,
    MAGNITUDE_LETTERS,
    STOPWATCH,
    TIME,
    dashes_as_zeros,
    is_filled,
    read_numbers,
    seconds_in,
    truths_as_digits,
)
from hyperkernels.tables.notation.patterns import floats
from hyperkernels.tables.notation.units import find_unit
from hyperkernels.tables.notation.vectors import may_be_bare_vectors, may_be_vectors, read_vectors
from hyperkernels.tables.notation.zones import zone_offsets
from hyperkernels.tables.readings import PROBE, PlainReading, Reading, TextReading, shows_mark
from hyperkernels.tables.typed import Kind

_DIGIT = "[0-9０-９]"
_STARTS_AS_NUMBER = f"^[^A-Za-z]*(?:USD?|[ACR][^-\\w ]|EUR|GBP|CHF|JPY|PT?)?[^A-Za-z]*{_DIGIT}"
_ISO_ZONE = r"(?:Z|[-+]\d\d:?(?:\d\d)?)$"


def read_cells(cells: Cells, kind: Kind | None = None, notation: Notation | None = None) -> Reading:
    """Read cells as `kind`, and as a column of this `notation`; None leaves either to be found."""
    if kind == "category":
        return PlainReading("category", Distinct.of(cells))
    if kind == "vector" or holds_vectors(cells):
        return _vectors(cells, notation) or PlainReading("category", Distinct.of(cells))
    if (values := as_numpy(cells)) is not None:
        return _typed(cells, values, kind, notation) or read_text(cells, kind, notation)
    if isinstance(cells, pa.ChunkedArray) and pa.types.is_dictionary(cells.type) and kind is None:
        order = None
        if cells.type.ordered and cells.num_chunks:  # all its levels, whether or not they occur
            order = pc.utf8_trim_whitespace(cells.chunk(0).dictionary.drop_null())
        return PlainReading("category", replace(Distinct.of(cells), order=order))
    text = as_neutral_text(cells)
    first = [cell.strip() for cell in text[:PROBE].to_pylist() if cell is not None]
    wordy = kind is None and first and not re.search(_DIGIT, "".join(first))
    if not wordy and (notation is None or notation.unit not in (DURATIONS, *MAGNITUDE_LETTERS)):
        if kind != "date" and (plain := _plain_numbers(text, first, notation)) is not None:
            return (kind is None and _codes(cells)) or plain
        if kind != "number" and (plain := _plain_dates(text)) is not None:
            return plain
    if kind is None and may_be_vectors(first or text.drop_null()[:1].to_pylist()):
        return _vectors(cells, None) or read_text(cells, None, None)
    return read_text(cells, kind, notation)


def read_text(cells: Cells, kind: Kind | None, notation: Notation | None) -> Reading:
    """`read_cells` without its quick paths."""
    text = as_neutral_text(cells)
    if kind == "number":
        distinct = Distinct.of(_with_zeros(text, notation))
        return _numbers(distinct, notation, truths=True)
    distinct = Distinct.of(text)
    if kind == "date":
        return _dates(distinct, notation)
    if matching(distinct.texts, _DIGIT).any():
        sample = _sample(distinct)
        starts = matching(sample.texts, _STARTS_AS_NUMBER).any()
        if starts and (sample is distinct or _numbers(sample, None).valid.any()):
            dashed = matching(distinct.texts, r"^\D*[-–—−]\D*$").any()
            numbers = _numbers(Distinct.of(dashes_as_zeros(text)) if dashed else distinct, None)
            if numbers.is_convincing():
                return _codes(cells) or numbers
        may_be_dates = sample is distinct or _dates(sample, None).valid.any()
        if may_be_dates and (dates := _dates(distinct, None)).is_convincing():
            return dates
        first = sample.texts[:PROBE].to_pylist()
        if may_be_bare_vectors(first) and (vectors := _vectors(cells, None)) is not None:
            return vectors
    same = isinstance(cells, np.ndarray) or not pa.types.is_struct(cells.type)
    return PlainReading("category", distinct if same else Distinct.of(as_text(cells)))


def _typed(
    cells: Cells, values: NDArray[Any], kind: Kind | None, notation: Notation | None
) -> PlainReading | None:
    """None if they are of another kind than was asked for, and so to be read as text."""
    if values.dtype.kind == "M":
        if kind == "number":
            return None
        if not has_zone(cells):
            return PlainReading("date", _seconds(values))
        zone, instants = cells.type.tz, _seconds(values)  # type: ignore[union-attr]
        offsets = zone_offsets(zone, instants)
        return PlainReading("date", instants + offsets, Notation(zone=zone), offsets)
    lasts = not isinstance(cells, np.ndarray) and pa.types.is_duration(cells.type)
    if kind == "date":
        if lasts or notation is None or notation.span is None:
            return None
        seconds, offsets = near(values.astype(np.float64), notation.span, zoned=bool(notation.zone))
        all_read = (np.isnan(seconds) == np.isnan(values)).all()
        return PlainReading("date", seconds, offsets=offsets) if all_read else None
    if not lasts:
        return PlainReading("number", values)
    unit = "" if notation is None else notation.unit
    if unit not in ("", DURATIONS, STOPWATCH) and (length := seconds_in(unit)):
        return PlainReading("number", values / length, Notation(unit=unit))
    return PlainReading("number", values, Notation(unit=DURATIONS), symbol=TIME)


def _vectors(cells: Cells, notation: Notation | None) -> PlainReading | None:
    if (found := read_vectors(cells, None if notation is None else notation.width)) is None:
        return None
    values, misfits = found
    return PlainReading("vector", values, Notation(width=values.shape[1]), misfits=misfits)


def _codes(cells: Cells) -> PlainReading | None:
    """The cells as categories, if they are codes that could pass for numbers."""
    if may_be_codes(as_text(cells)) and are_codes(distinct := Distinct.of(cells)):
        return PlainReading("category", distinct)
    return None


def _sample(distinct: Distinct) -> Distinct:
    """The commonest texts and a spread of the others, to spare reading them all."""
    if (n_texts := len(distinct.texts)) <= 16 * PROBE:
        return distinct
    commonest = np.argsort(-distinct.counts, kind="stable")[:PROBE]
    some = distinct.texts.take(np.r_[commonest, : n_texts : n_texts // PROBE])
    return Distinct.each_once(some)


def _with_zeros(text: pa.ChunkedArray, notation: Notation | None) -> pa.ChunkedArray:
    return dashes_as_zeros(text) if notation is None or notation.accounting else text


def _numbers(distinct: Distinct, notation: Notation | None, *, truths: bool = False) -> TextReading:
    if notation is None:
        unit = find_unit(distinct)
        notation = Notation(unit=unit, conversions=conversions_to(unit))
    texts = truths_as_digits(distinct.texts) if truths else distinct.texts
    return TextReading("number", distinct, read_numbers(texts, notation), notation)


def _dates(distinct: Distinct, notation: Notation | None) -> TextReading:
    """Numbers among dates are read as dates, where they then lie near the others."""
    texts, dates = distinct.texts, Dates(distinct.texts)
    found = notation or dates.notation()
    versions, offsets = dates.seconds(found), dates.offsets()
    either = np.fmax(*versions.values())
    if notation is None:
        found = with_span(found, either)
    if found.span is not None and np.isnan(either).any():
        numbers = floats(texts, pc.match_substring_regex(texts, r"^-?\d+\.?\d*([eE][-+]?\d\d?)?$"))
        seconds, of_numbers = near(numbers, found.span, zoned=bool(found.zone))
        versions = {order: np.fmax(each, seconds) for order, each in versions.items()}
        offsets = np.fmax(offsets, of_numbers)
    return TextReading("date", distinct, versions, found, offsets[distinct.codes])


def _cast(
    text: pa.ChunkedArray, kind: pa.DataType, tidy: Callable[[Any], Any] = lambda text: text
) -> NDArray[Any] | None:
    try:
        tidy(text[:PROBE]).cast(kind)
        return tidy(text).cast(kind).to_numpy()
    except pa.ArrowInvalid:
        return None


def _plain_numbers(
    text: pa.ChunkedArray, first: list[str], notation: Notation | None
) -> PlainReading | None:
    """The quick path for ungrouped numbers whose `first` cells leave no doubt about their mark."""
    if (
        all(cell.lstrip("-").isdecimal() for cell in first)
        and (whole := _integers(text)) is not None
    ):
        return PlainReading("number", whole, text=text)
    mark = "," if any("," in cell for cell in first) else "."

    def tidy(cells: pa.ChunkedArray) -> pa.ChunkedArray:
        trimmed = pc.ascii_trim_whitespace(cells)
        if not trimmed.equals(cells):
            trimmed = pc.ascii_trim_whitespace(_with_zeros(cells, notation))
        trimmed = pc.if_else(is_filled(trimmed), trimmed, None)
        return trimmed if mark == "." else pc.replace_substring(trimmed, mark, ".")

    values = _cast(text, pa.float64()) if mark == "." else None
    if values is None:
        values = _cast(text, pa.float64(), tidy)
        if values is None or np.isnan(values).all():
            return None
    shown = any(shows_mark(mark, cell) for cell in first)
    if shown and mark == ".":
        return PlainReading("number", values, mark=mark, text=text)
    if pc.any(pc.match_substring(text, ".")).as_py() or (mark == "," and not shown):
        return None
    return PlainReading("number", values, mark=mark if shown else None, text=text)


def _integers(text: pa.ChunkedArray) -> Vector | None:
    """Arrow reads them three times as fast as floats, but would also take 0x1F."""
    if any(sign in chunk for chunk in map(text_bytes, text.chunks) for sign in b".,xX"):
        return None
    whole = _cast(text, pa.int64())
    return None if whole is None else whole.astype(np.float64)


def _plain_dates(text: pa.ChunkedArray) -> PlainReading | None:
    """The quick path for ISO 8601, with or without a time zone."""
    if (moments := _cast(text, pa.timestamp("us"))) is not None:
        return PlainReading("date", _seconds(moments), text=text)
    if (instants := _cast(text, pa.timestamp("us", "UTC"))) is None:
        return None
    if pc.all(pc.ends_with(text, "Z")).as_py():
        return PlainReading("date", _seconds(instants), offsets=0.0, text=text)
    local = pc.replace_substring_regex(text, _ISO_ZONE, "").cast(pa.timestamp("us")).to_numpy()
    offsets = (local - instants) / np.timedelta64(1, "s")
    return PlainReading("date", _seconds(local), offsets=offsets, text=text)


def _seconds(moments: NDArray[np.datetime64]) -> Vector:
    return (moments.astype("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")
