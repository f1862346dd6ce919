"""What a column of text becomes in `Rows`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hyperkernels.data.columns.categories import Levels
from hyperkernels.data.columns.ngrams import (
    Points,
    code_points,
    hash_ngrams,
    hash_prose,
    pack,
    tally,
)
from hyperkernels.data.columns.text_detection import common_length, is_prose, spread_over
from hyperkernels.data.rows import UNSEEN_LEVEL
from hyperkernels.data.vectors import N_BUCKETS, VALUE_BITS, Vectors
from hyperkernels.runtime.arrays import Indices, Vector
from hyperkernels.runtime.threads import parallel_map, slices
from hyperkernels.storage.registry import storable
from hyperkernels.tables.cells import Distinct

MAX_CHARACTERS = 2000
_FEWEST_CHARACTERS = 50
BYTES_PER_CHARACTER = 12  # three n-grams start at each
_PROSE_SIZES, _CODE_SIZES = (3, 5), (1, 4)
_WORD_WEIGHT = 2.5  # there are six times as many runs of characters as words and pairs
_MAX_POSITIONS = 1000
_COUNTED_TEXTS = 20_000  # enough to tell how rare an n-gram is
_TEXTS_AT_ONCE = 256
_MOST_LEVELS = 0.5  # of the rows; with more, few new rows have a level that was seen


@storable("TextSpelling")
@dataclass(frozen=True, eq=False)
class Spelling:
    """Turns the first `limit` characters of a text into a vector of its hashed n-grams.

    In `prose`, case is ignored, and the vector is that of TF-IDF with length 1: `rarities` belong
    to the `buckets` seen at fit, and all others have `unseen`. Words and their pairs count too, by
    `word_weight`. In a code, such as SMILES, size matters, so the vector holds the roots of the
    counts, times `unseen`.
    """

    prose: bool
    sizes: tuple[int, int]
    limit: int
    buckets: NDArray[np.int32]
    rarities: NDArray[np.float32]
    unseen: float
    word_weight: float = 1.0

    @classmethod
    def fit(cls, texts: pa.Array, limit: int) -> Self:
        """To distinct texts, sorted."""
        prose, texts = is_prose(texts), spread_over(texts, _COUNTED_TEXTS)
        nothing = np.empty(0, np.int32), np.empty(0, np.float32)
        plain = cls(prose, _PROSE_SIZES if prose else _CODE_SIZES, limit, *nothing, 1.0)
        if not prose:
            return replace(plain, unseen=float(plain.vectors(texts).squares.mean() ** -0.5))
        holders = np.zeros(N_BUCKETS, np.intp)
        for chunk in slices(len(texts), _TEXTS_AT_ONCE):
            np.add.at(holders, plain._counts(texts[chunk])[0], 1)
        buckets, unseen = np.flatnonzero(holders).astype(np.int32), 1 + np.log1p(len(texts))
        rarities = (unseen - np.log1p(holders[buckets])).astype(np.float32)
        return replace(
            plain,
            buckets=buckets,
            rarities=rarities,
            unseen=float(unseen),
            word_weight=_WORD_WEIGHT,
        )

    def vectors(self, texts: pa.Array) -> Vectors:
        by_bucket = self._by_bucket

        def of_chunk(chunk: slice) -> Vectors:
            buckets, counts, starts = self._counts(texts[chunk])
            every = np.arange(counts.max() + 1).clip(1)
            by_count = 1 + np.log(every) if self.prose else np.sqrt(every)
            entries, squares, whole = pack(buckets, counts, starts, by_count, by_bucket, VALUE_BITS)
            squares = np.ones(len(whole)) if self.prose else squares
            return Vectors(
                np.arange(len(whole)), starts, entries, np.sqrt(squares / whole), squares
            )

        parts = parallel_map(of_chunk, slices(len(texts), _TEXTS_AT_ONCE))
        return Vectors.concatenate(parts) if parts else Vectors.zeros(0)

    def _counts(self, texts: pa.Array) -> tuple[Points, Points, Indices]:
        texts = pc.utf8_slice_codeunits(texts, 0, self.limit)
        if self.prose:  # normalising may lengthen a text
            texts = pc.utf8_lower(pc.utf8_normalize(texts, "NFKC"))
            texts = pc.utf8_slice_codeunits(texts, 0, self.limit)
        hashed = (hash_prose if self.prose else hash_ngrams)(*code_points(texts), self.sizes)
        return tally(*hashed, 32 - VALUE_BITS)

    @cached_property
    def _by_bucket(self) -> Vector:
        weights = np.full(N_BUCKETS, self.unseen)
        weights[self.buckets] = self.rarities
        weights[N_BUCKETS // 2 :] *= self.word_weight
        return weights


@storable("TextPositions")
@dataclass(frozen=True, eq=False)
class Positions:
    """Sequences of one length, as a category for each of the `places` at which they differ.

    A code is a place in the `alphabet` of code points, in which 0 stands for no character.
    """

    places: Indices
    alphabet: Points

    @classmethod
    def fit(cls, texts: pa.Array, length: int) -> Self:
        characters = _characters(texts.filter(pc.not_equal(texts, "")), np.arange(length))
        varied = (characters != characters[0]).any(axis=0)
        return cls(np.flatnonzero(varied), np.union1d(characters, np.zeros(1, np.uint32)))

    def codes(self, texts: pa.Array) -> NDArray[np.int32]:
        """Shape (len(texts), len(places))."""
        characters = _characters(texts, self.places)
        codes = np.searchsorted(self.alphabet[:-1], characters).astype(np.int32)
        return np.where(self.alphabet[codes] == characters, codes, UNSEEN_LEVEL)


@storable("Text")
@dataclass(frozen=True, eq=False)
class Text:
    """Text gives a vector. It gives codes too: its `levels`, if it repeats, and its `positions`."""

    spelling: Spelling | None  # None once it was found to say nothing
    levels: Levels | None
    positions: Positions | None

    @classmethod
    def fit(cls, cells: Distinct, limit: int) -> Self:
        texts = cells.texts.unique().sort()
        spelling, length = Spelling.fit(texts, limit), common_length(texts)
        levels = Levels.fit(cells) if len(texts) <= _MOST_LEVELS * len(cells) else None
        aligned = 0 < length <= min(_MAX_POSITIONS, limit) and not spelling.prose
        positions = Positions.fit(spread_over(texts, _COUNTED_TEXTS), length) if aligned else None
        return cls(spelling, levels, positions)

    @property
    def widths(self) -> tuple[int, int, int]:
        """How many numbers, ranks and codes it gives."""
        n_places = 0 if self.positions is None else len(self.positions.places)
        return 0, 0, (self.levels is not None) + n_places

    def views(self, cells: Distinct, at: slice | Indices) -> tuple[list[NDArray[Any]], Vectors]:
        """The codes and the vectors of some of the cells."""
        rows, used = pd.factorize(cells.codes[at])
        texts = cells.texts.take(used)
        codes = [] if self.levels is None else [self.levels.codes(Distinct(texts, rows))]
        if self.positions is not None:
            codes += list(self.positions.codes(texts)[rows].T)
        if self.spelling is None:
            return codes, Vectors.zeros(len(rows))
        return codes, replace(self.spelling.vectors(texts), codes=rows)


def sorted_codes(cells: Distinct) -> NDArray[np.int32]:
    """Each cell's place among the distinct texts, sorted."""
    return pc.rank(cells.texts, tiebreaker="dense").to_numpy().astype(np.int32)[cells.codes] - 1


def affordable_characters(columns: Sequence[Distinct], room: float) -> int:
    """How much of each cell to use, for the vectors of these columns to fit in `room` bytes."""
    lengths = [pc.utf8_length(column.texts).to_numpy() for column in columns]
    counts = np.bincount(np.concatenate([[MAX_CHARACTERS], *lengths]).clip(max=MAX_CHARACTERS))
    sizes = BYTES_PER_CHARACTER * np.cumsum(np.cumsum(counts[::-1])[::-1][1:] - 1)
    allowed = max(room, sizes[_FEWEST_CHARACTERS - 1])
    return int(np.searchsorted(sizes, allowed, "right"))


def _characters(texts: pa.Array, places: Indices) -> Points:
    """The code point at each of the `places` of each text, or 0 past its end."""
    characters = np.zeros((len(texts), len(places)), np.uint32)
    for chunk in slices(len(texts), _TEXTS_AT_ONCE):
        points, starts = code_points(pc.utf8_slice_codeunits(texts[chunk], 0, _MAX_POSITIONS))
        at = starts[:-1, None] + places
        inside = at < starts[1:, None]
        characters[chunk][inside] = points[at[inside]]
    return characters
