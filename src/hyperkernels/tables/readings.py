"""One column's cells as numbers, dates or categories, before a convention is chosen."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hyperkernels.runtime.arrays import Mask, Vector
from hyperkernels.tables.cells import Distinct, as_mask, digests, matching
from hyperkernels.tables.notation.column import Notation
from hyperkernels.tables.notation.durations import is_short_clock
from hyperkernels.tables.notation.numbers import (
    MAGNITUDES,
    RESCALING,
    TIME,
    is_filled,
    is_limit,
    read_symbols,
    seconds_in,
)
from hyperkernels.tables.notation.patterns import among
from hyperkernels.tables.notation.units import FEW_LEVELS, is_measured
from hyperkernels.tables.typed import Kind

# A column is of numbers (or dates), and its other cells are strays, if numbers make up this share
# of its cells, or of its distinct texts, or are all but one of this many cells or more.
# The levels "2, 3, 4, 5more" meet none of the three.
SHARE_OF_CELLS = 0.98
SHARE_OF_TEXTS = 0.9
CELLS_ROUND_A_STRAY = 5
SHARE_IN_USUAL_UNIT = 0.75  # of the cells is enough, if the others are in other units

_FEWEST_COUNTS = 3  # of the form 500+, to be numbers with no plain one beside them
_WHOLE_OVER_GROUPED = 10  # 850 is far above 1.492, and so near 1,492

PROBE = 64  # Arrow is slow to refuse a whole column, so a quick path first tries this many cells
_PLAIN_FRACTION = re.compile(r"[-+]?(?![1-9]\d{0,2}[.,]\d{3}$)\d*[.,]\d+([eE].*)?")  # not 1,234


@dataclass(frozen=True, eq=False)
class PlainReading:
    """Values that came typed, or were read from `text` by a quick path, under `mark`.

    offsets: of dates, each cell's seconds ahead of UTC, or NaN if it has no zone.
    misfits: of vectors, the cells that are none of the column's width.
    """

    kind: Kind
    values: Any
    notation: Notation = field(default_factory=Notation)
    offsets: Vector | float = np.nan
    mark: str | None = None
    text: pa.ChunkedArray | None = None
    symbol: str = ""
    misfits: Mask | None = None

    grouping = None
    may_be_grouped = False

    def in_symbol(self, symbol: str | None) -> Self:
        return self

    def has_symbol(self, symbol: str) -> Any:
        return self.symbol == symbol

    def short_clocks(self) -> Any:
        return False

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
        cells = [] if self.text is None else self.text[:PROBE].to_pylist()
        return [shows_mark(convention, (cell or "").strip()) for cell in cells].index(True)


@dataclass(frozen=True, eq=False)
class TextReading:
    """Text that was read under both conventions of its kind. Masks are over its distinct texts.

    Dates are on their own clocks, and `offsets`, over the cells, lead to UTC.
    """

    kind: Kind
    distinct: Distinct
    versions: dict[str, Vector]
    notation: Notation
    offsets: Vector | float = np.nan

    @property
    def unit(self) -> str:
        return self.notation.unit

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
        """The strays of the fit say nothing of how new rows are written."""
        texts, unexcused = self.distinct.texts, np.ones(len(self.distinct.texts), bool)
        if self.notation.strays:
            first, second = self.versions.values()
            odd = np.flatnonzero(np.isnan(first) | np.isnan(second))
            unexcused[odd] = ~np.isin(digests(texts.take(odd)), self.notation.strays)
        return unexcused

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
        commas = as_mask(pc.match_substring(self.distinct.texts, ","))
        groups = {",": self._doubtful & commas, ".": self._doubtful & ~commas}
        return {mark: self.first(texts) for mark, texts in groups.items() if texts.any()}

    @cached_property
    def grouping(self) -> str | None:
        """The convention under which a mark that is always in doubt is one of thousands, if it is.

        So it is in 50,000+, and in 1.492 beside whole numbers such as 850.
        """
        if self.kind != "number" or self.votes or len(self.doubts) != 1:
            return None
        doubtful, wholes = self._doubtful, self._wholes
        small = np.fmin(*self.versions.values())[doubtful]
        counts = as_mask(pc.ends_with(self.distinct.texts, "00+"))[doubtful].all()
        if counts or (
            len(wholes) and np.median(wholes) > _WHOLE_OVER_GROUPED * np.median(abs(small))
        ):
            return "." if "," in self.doubts else ","
        return None

    @cached_property
    def may_be_grouped(self) -> bool:
        """Whether 2.500 stands beside whole numbers. No format of decimals writes both."""
        if self.kind != "number" or self.votes or len(self._wholes) < 2:
            return False
        padded = matching(self.distinct.texts, r"\.\d\d0")
        return bool((padded & self._doubtful).any())

    @cached_property
    def _doubtful(self) -> Mask:
        first, second = self.versions.values()
        return (first < second) | (first > second)

    @cached_property
    def _wholes(self) -> Vector:
        """The sizes of the numbers without a mark, if they are all too small to need one.

        Zero, and codes such as 99, are written so under any format.
        """
        sizes = np.abs(self.versions["."][self.valid & ~self._doubtful])
        sizes = sizes[~np.isin(sizes, (0, 99, 999))]
        return sizes if (sizes < 1000).all() else sizes[:0]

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

    def has_symbol(self, symbol: str) -> Any:
        return among(self.symbols, (symbol,))[self.distinct.codes]

    def short_clocks(self) -> Any:
        """Which cells have the form of 9:30."""
        return is_short_clock(self.distinct.texts)[self.distinct.codes]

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
            # Limits alone are numbers if they are counts such as 50,000+, or many.
            counts = as_mask(pc.ends_with(texts, "+"))[limits].all() and not len(readings)
            few = limits.sum() < _FEWEST_COUNTS if counts else not many
            if few and (not len(readings) or (repeated and (readings % 1 == 0).all())):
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


def shows_mark(mark: str, cell: str) -> bool:
    """Whether only this decimal mark can read a plain number."""
    return mark in cell and _PLAIN_FRACTION.fullmatch(cell) is not None
