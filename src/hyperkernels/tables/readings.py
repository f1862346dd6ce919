"""One column's cells as numbers, dates or categories, before a convention is chosen."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hyperkernels.runtime.arrays import Mask, Vector
from hyperkernels.tables.cells import (
    Cells,
    Distinct,
    as_mask,
    as_neutral_text,
    as_numpy,
    as_text,
    has_zone,
    text_bytes,
)
from hyperkernels.tables.notation.dates import read_dates
from hyperkernels.tables.notation.numbers import (
    DURATIONS,
    MAGNITUDE_LETTERS,
    MAGNITUDES,
    RESCALING,
    STOPWATCH,
    TIME,
    is_filled,
    is_limit,
    read_numbers,
    read_symbols,
    seconds_in,
    truths_as_digits,
)
from hyperkernels.tables.notation.patterns import among
from hyperkernels.tables.notation.units import FEW_LEVELS, find_unit, is_measured
from hyperkernels.tables.typed import Kind

# A column is of numbers (or dates), and its other cells are strays, if numbers make up this share
# of its cells, or of its distinct texts, or are all but one of this many cells or more.
# The levels "2, 3, 4, 5more" meet none of the three.
SHARE_OF_CELLS = 0.98
SHARE_OF_TEXTS = 0.9
CELLS_ROUND_A_STRAY = 5
SHARE_IN_USUAL_UNIT = 0.75  # of the cells is enough, if the others are in other units

_PROBE = 64  # Arrow is slow to refuse a whole column, so a quick path first tries this many cells
_DIGIT = "[0-9０-９]"
_STARTS_AS_NUMBER = f"^[^A-Za-z]*(?:USD?|[ACR][^-\\w ]|EUR|GBP|CHF|JPY|PT?)?[^A-Za-z]*{_DIGIT}"
_PLAIN_FRACTION = re.compile(r"[-+]?(?![1-9]\d{0,2}[.,]\d{3}$)\d*[.,]\d+([eE].*)?")  # not 1,234


@dataclass(frozen=True, eq=False)
class PlainReading:
    """Values that came typed, or were read from `text` by a quick path, under `mark`."""

    kind: Kind
    values: Any
    unit: str = ""
    zoned: bool | None = None
    mark: str | None = None
    text: pa.ChunkedArray | None = None
    symbol: str = ""

    def unlike(self, symbol: str) -> Any:
        """Whether a % or a duration sets these cells apart from a column with this symbol."""
        return self.symbol != symbol and (self.symbol in RESCALING or symbol in RESCALING)

    @property
    def votes(self) -> dict[str, int]:
        return {} if self.mark is None else {self.mark: 1}

    @cached_property
    def doubts(self) -> dict[str, int]:
        if self.mark is None:
            return {}
        either = rf"^\s*[-+]?[1-9]\d{{0,2}}[{self.mark}]\d{{3}}\s*$"
        row = pc.index(pc.match_substring_regex(self.text, either), True).as_py()
        return {self.mark: row} if row >= 0 else {}

    def under(self, convention: str | None) -> Any:
        return self.values

    def first_showing(self, convention: str) -> int:
        cells = [] if self.text is None else self.text[:_PROBE].to_pylist()
        return [_shows(convention, (cell or "").strip()) for cell in cells].index(True)


@dataclass(frozen=True, eq=False)
class TextReading:
    """Text that was read under both conventions of its kind. Masks are over its distinct texts.

    `excused` texts were strays at fit, so they say nothing of how new rows are written.
    """

    kind: Kind
    distinct: Distinct
    versions: dict[str, Vector]
    unit: str = ""
    zoned: Mask | None = None  # this one is over the cells
    excused: tuple[str, ...] = ()

    @cached_property
    def filled(self) -> Mask:
        return is_filled(self.distinct.texts)

    @cached_property
    def valid(self) -> Mask:
        """The texts that some convention can read."""
        return ~np.isnan(np.fmax(*self.versions.values()))

    @cached_property
    def strays(self) -> Mask:
        return self.filled & ~self.valid

    @cached_property
    def unexcused(self) -> Mask:
        return ~among(self.distinct.texts, self.excused)

    @cached_property
    def showing(self) -> dict[str, Mask]:
        """For each convention, the texts that only it can read."""
        others = reversed(self.versions.values())
        return {
            key: self.valid & np.isnan(other) & self.unexcused
            for key, other in zip(self.versions, others, strict=True)
        }

    @cached_property
    def votes(self) -> dict[str, int]:
        """How many cells show each convention, of those that any shows."""
        return {key: self.count(texts) for key, texts in self.showing.items() if texts.any()}

    @cached_property
    def doubts(self) -> dict[str, int]:
        """The first rows that the conventions read differently: with a comma, and without."""
        first, second = self.versions.values()
        doubtful = (first < second) | (first > second)
        commas = as_mask(pc.match_substring(self.distinct.texts, ","))
        groups = {",": doubtful & commas, ".": doubtful & ~commas}
        return {mark: self.first(texts) for mark, texts in groups.items() if texts.any()}

    @cached_property
    def symbols(self) -> pa.Array:
        return read_symbols(self.distinct.texts, self.unit)

    @cached_property
    def symbol(self) -> str:
        """The commonest. Prices may well go without theirs."""
        symbols = self.symbols.filter(self.valid).unique().to_pylist()
        counts = {key: self.count(self.valid & among(self.symbols, (key,))) for key in symbols}
        usual = max(sorted(counts), key=counts.__getitem__, default="")
        currencies = sorted(counts.keys() - {"", *RESCALING})
        if usual or self.unit not in ("", MAGNITUDES):
            return usual
        return max(currencies, key=counts.__getitem__, default="")

    def in_symbol(self, symbol: str | None) -> Self:
        """With the cells that have another symbol as strays, if the column has a symbol or unit."""
        if symbol is None or self.kind != "number" or not (symbol or self.unit):
            return self
        own = among(self.symbols, ("", symbol, TIME if seconds_in(self.unit) else ""))
        if own.all():
            return self
        versions = {key: np.where(own, values, np.nan) for key, values in self.versions.items()}
        return replace(self, versions=versions)

    def unlike(self, symbol: str) -> Any:
        """Which cells a % or a duration sets apart from a column with this symbol."""
        rescaled = among(self.symbols, RESCALING) | (symbol in RESCALING)
        return (rescaled & ~among(self.symbols, (symbol,)))[self.distinct.codes]

    def first_showing(self, convention: str) -> int:
        return self.first(self.showing[convention])

    def first(self, texts: Mask) -> int:
        """The first row that holds one of these texts."""
        return int(np.argmax(texts[self.distinct.codes]))

    def count(self, texts: Mask) -> int:
        """How many cells hold these texts."""
        return int(self.distinct.counts[texts].sum())

    def under(self, convention: str | None) -> Vector:
        """Each cell's value. One that only the other convention can read is read by that."""
        either = np.fmax(*self.versions.values())
        values = self.versions.get(convention or "", either)
        return np.where(np.isnan(values), either, values)[self.distinct.codes]

    def is_convincing(self) -> bool:
        """Whether the column is of this kind."""
        if not self.valid.any():
            return False
        texts, valid, n_filled = self.distinct.texts, self.valid, self.count(self.filled)
        many = self.filled.sum() > FEW_LEVELS
        if self.kind == "number" and (limits := valid & is_limit(texts)).any():
            readings = np.fmin(*self.versions.values())[valid & ~limits]
            repeated = n_filled >= 2 * self.filled.sum()
            # Limits alone, such as 50,000+, are numbers if there are many and their mark is clear.
            alone = not len(readings) and not (many and (self.votes or not self.doubts))
            if alone or (not many and repeated and (readings % 1 == 0).all()):
                valid = valid & ~limits
        n_valid, enough_texts = self.count(valid), SHARE_OF_TEXTS * self.filled.sum()
        return bool(
            n_valid >= SHARE_OF_CELLS * n_filled
            or valid.sum() >= enough_texts
            or n_valid + 1 == n_filled >= CELLS_ROUND_A_STRAY
            or (
                self.unit.lower() not in ("", "am", "pm")
                and many
                and n_valid >= SHARE_IN_USUAL_UNIT * n_filled
                and (valid | is_measured(texts)).sum() >= enough_texts
            )
        )


Reading: TypeAlias = PlainReading | TextReading


def read_cells(cells: Cells, kind: Kind | None = None, unit: str | None = None) -> Reading:
    """Read cells as `kind` and in `unit`; None leaves either to be found out."""
    if kind == "category":
        return PlainReading("category", Distinct.of(cells))
    if (values := as_numpy(cells)) is not None:
        if values.dtype.kind == "M" and kind != "number":
            return PlainReading("date", _seconds(values), zoned=has_zone(cells))
        if values.dtype.kind != "M" and kind != "date":
            lasts = not isinstance(cells, np.ndarray) and pa.types.is_duration(cells.type)
            if lasts:
                if unit and unit not in (DURATIONS, STOPWATCH) and (seconds := seconds_in(unit)):
                    return PlainReading("number", values / seconds, unit)
                return PlainReading("number", values, DURATIONS, symbol=TIME)
            return PlainReading("number", values)
        return read_text(cells, kind, unit)
    if isinstance(cells, pa.ChunkedArray) and pa.types.is_dictionary(cells.type) and kind is None:
        order = None
        if cells.type.ordered and cells.num_chunks:  # all its levels, whether or not they occur
            order = pc.utf8_trim_whitespace(cells.chunk(0).dictionary.drop_null())
        return PlainReading("category", replace(Distinct.of(cells), order=order))
    text = as_neutral_text(cells)
    first = [cell.strip() for cell in text[:_PROBE].to_pylist() if cell is not None]
    wordy = kind is None and first and not re.search(_DIGIT, "".join(first))
    if not wordy and unit not in (DURATIONS, *MAGNITUDE_LETTERS):
        if kind != "date" and (plain := _plain_numbers(text, first)) is not None:
            return plain
        if kind != "number" and (plain := _plain_dates(text)) is not None:
            return plain
    return read_text(cells, kind, unit)


def read_text(cells: Cells, kind: Kind | None, unit: str | None) -> Reading:
    """`read_cells` without its quick paths."""
    distinct = Distinct.of(as_neutral_text(cells))
    if kind == "number":
        return _numbers(distinct, truths_as_digits(distinct.texts), unit)
    if kind == "date":
        return _dates(distinct)
    if pc.any(pc.match_substring_regex(distinct.texts, _DIGIT)).as_py():
        if _may_be_numbers(distinct):
            numbers = _numbers(distinct, distinct.texts, unit)
            if numbers.is_convincing():
                return numbers
        if (dates := _dates(distinct)).is_convincing():
            return dates
    same = isinstance(cells, np.ndarray) or not pa.types.is_struct(cells.type)
    return PlainReading("category", distinct if same else Distinct.of(as_text(cells)))


def _may_be_numbers(distinct: Distinct) -> bool:
    """A quick look at the commonest texts and a spread of the others, to spare reading them all."""
    if (n_texts := len(distinct.texts)) > 16 * _PROBE:
        commonest = np.argpartition(-distinct.counts, _PROBE)[:_PROBE]
        some = distinct.texts.take(np.r_[commonest, : n_texts : n_texts // _PROBE])
        sample = Distinct(some, np.arange(len(some), dtype=np.int32))
        return _may_be_numbers(sample) and bool(_numbers(sample, some, None).valid.any())
    return bool(pc.any(pc.match_substring_regex(distinct.texts, _STARTS_AS_NUMBER)).as_py())


def _numbers(distinct: Distinct, texts: pa.Array, unit: str | None) -> TextReading:
    unit = find_unit(distinct) if unit is None else unit
    return TextReading("number", distinct, read_numbers(texts, unit), unit)


def _dates(distinct: Distinct) -> TextReading:
    versions, zones = read_dates(distinct.texts)
    return TextReading("date", distinct, versions, zoned=zones[distinct.codes])


def _cast(
    text: pa.ChunkedArray, kind: pa.DataType, tidy: Callable[[Any], Any] = lambda text: text
) -> NDArray[Any] | None:
    try:
        tidy(text[:_PROBE]).cast(kind)
        return tidy(text).cast(kind).to_numpy()
    except pa.ArrowInvalid:
        return None


def _plain_numbers(text: pa.ChunkedArray, first: list[str]) -> PlainReading | None:
    """The quick path for ungrouped numbers whose `first` cells leave no doubt about their mark."""
    if (
        all(cell.lstrip("-").isdecimal() for cell in first)
        and (whole := _integers(text)) is not None
    ):
        return PlainReading("number", whole, text=text)
    mark = "," if any("," in cell for cell in first) else "."

    def tidy(cells: pa.ChunkedArray) -> pa.ChunkedArray:
        cells = pc.ascii_trim_whitespace(cells)
        cells = pc.if_else(is_filled(cells), cells, None)
        return cells if mark == "." else pc.replace_substring(cells, mark, ".")

    values = _cast(text, pa.float64()) if mark == "." else None
    if values is None:
        values = _cast(text, pa.float64(), tidy)
        if values is None or np.isnan(values).all():
            return None
    shown = any(_shows(mark, cell) for cell in first)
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


def _shows(mark: str, cell: str) -> bool:
    return mark in cell and _PLAIN_FRACTION.fullmatch(cell) is not None


def _plain_dates(text: pa.ChunkedArray) -> PlainReading | None:
    """The quick path for ISO 8601, with or without a time zone."""
    for zone in (None, "UTC"):
        if (moments := _cast(text, pa.timestamp("us", zone))) is not None:
            return PlainReading("date", _seconds(moments), zoned=zone is not None, text=text)
    return None


def _seconds(moments: NDArray[np.datetime64]) -> Vector:
    return (moments.astype("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")
