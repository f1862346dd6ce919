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

from hyperkernels.data.ngrams import (
    Points,
    code_points,
    hash_ngrams,
    hash_prose,
    pack,
    tally,
)
from hyperkernels.data.rows import UNSEEN_LEVEL
from hyperkernels.data.vectors import N_BUCKETS, VALUE_BITS, Vectors
from hyperkernels.encoding.columns.categories import CategoryEncoder
from hyperkernels.encoding.columns.text_detection import (
    Strings,
    common_length,
    is_prose,
    shortened,
    spread_over,
)
from hyperkernels.runtime.arrays import Indices, Mask, Vector
from hyperkernels.runtime.threads import parallel_map, slices
from hyperkernels.storage.registry import storable
from hyperkernels.tables.cells import Distinct

MAX_CHARACTERS = 4000  # half from the start of a longer text, and half from its end
# A verdict or a subject line is lost among the n-grams of a long text, so where the typical text
# has so many characters, its two ends, of this many together, get a vector of their own.
_LONG_TEXT, _ENDS = 400, 160
_FEWEST_CHARACTERS = 50
BYTES_PER_CHARACTER = 12  # three n-grams start at each
_PROSE_SIZES, _CODE_SIZES = (3, 5), (1, 4)
_WORD_WEIGHT = 2.5  # there are six times as many runs of characters as words and pairs
_MAX_POSITIONS = 1000
_COUNTED_TEXTS = 20_000  # enough to estimate the document frequencies
_TEXTS_AT_ONCE = 256
_FEW_TEXTS = 16
_MOST_LEVELS = 0.5  # of the rows; with more, few new rows have a level that was seen


@storable("TextSpelling")
@dataclass(frozen=True, eq=False)
class NGramEncoder:
    """Turns a text into a vector of its hashed n-grams.

    It reads the first `limit` characters and the last `tail`. Whatever matches the pattern
    `serials` reads as "#", since a serial number says nothing of new rows.

    In `prose`, case is ignored and the vector is TF-IDF, normalised to length 1. `rarities` are the
    inverse document frequencies of the hash `buckets` seen at fit, and `unseen` is that of all
    others. Words and word pairs are included, times `word_weight`. In a code, such as SMILES, the
    length matters, so the vector is not normalised: it holds the roots of the counts, times
    `unseen`.
    """

    prose: bool
    sizes: tuple[int, int]
    limit: int
    buckets: NDArray[np.int32]
    rarities: NDArray[np.float32]
    unseen: float
    word_weight: float = 1.0
    tail: int = 0
    serials: str | None = None

    @classmethod
    def fit(cls, texts: pa.Array, limit: int, serials: str | None = None) -> Self:
        """Fit to sorted, distinct texts. At most `limit` characters of each are read."""
        prose, texts = is_prose(texts), spread_over(texts, _COUNTED_TEXTS)
        nothing = np.empty(0, np.int32), np.empty(0, np.float32)
        sizes, tail = _PROSE_SIZES if prose else _CODE_SIZES, limit // 2
        plain = cls(prose, sizes, limit - tail, *nothing, 1.0, tail=tail, serials=serials)
        if not prose:
            return replace(plain, unseen=float(plain.vectors(texts).squares.mean() ** -0.5))
        document_counts = np.zeros(N_BUCKETS, np.intp)
        for chunk in slices(len(texts), _TEXTS_AT_ONCE):
            np.add.at(document_counts, plain._counts(texts[chunk])[0], 1)
        buckets, unseen = np.flatnonzero(document_counts).astype(np.int32), 1 + np.log1p(len(texts))
        rarities = (unseen - np.log1p(document_counts[buckets])).astype(np.float32)
        return replace(
            plain,
            buckets=buckets,
            rarities=rarities,
            unseen=float(unseen),
            word_weight=_WORD_WEIGHT,
        )

    def vectors(self, texts: pa.Array) -> Vectors:
        # Caching the weights speeds up a few rows. In a fit it would hold an array for each column.
        by_bucket = self._by_bucket if len(texts) <= _FEW_TEXTS else self._weigh_buckets()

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
        texts = shortened(texts, self.limit, self.tail)
        if self.serials is not None:
            texts = pc.replace_substring_regex(texts, self.serials, "#")
        if self.prose:  # normalising may lengthen a text
            texts = pc.utf8_lower(pc.utf8_normalize(texts, "NFKC"))
            texts = shortened(texts, self.limit, self.tail)
        hashed = (hash_prose if self.prose else hash_ngrams)(*code_points(texts), self.sizes)
        return tally(*hashed, 32 - VALUE_BITS)

    @cached_property
    def _by_bucket(self) -> Vector:
        return self._weigh_buckets()

    def _weigh_buckets(self) -> Vector:
        weights = np.full(N_BUCKETS, self.unseen)
        weights[self.buckets] = self.rarities
        weights[N_BUCKETS // 2 :] *= self.word_weight
        return weights


@storable("TextPositions")
@dataclass(frozen=True, eq=False)
class PositionEncoder:
    """Encodes aligned sequences, such as DNA, as a category for each of the `places` that vary.

    A code is an index into the `alphabet` of code points, in which 0 stands for no character.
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
class TextEncoder:
    """Encodes a column of text as n-gram vectors, and perhaps as codes too.

    `spellings` has an `NGramEncoder` for the whole text, and for long prose a second one for its
    two ends. `levels` gives a code if the texts repeat, and `positions` gives codes if they are
    aligned.

    A part that the kernel does not use is replaced by None, so that the model stores nothing of it.
    The widths stay the same: a missing vector is 0, and `n_blank` codes of 0 replace the others.
    """

    spellings: tuple[NGramEncoder | None, ...]
    levels: CategoryEncoder | None
    positions: PositionEncoder | None
    n_blank: int = 0

    @classmethod
    def fit(cls, column: Strings, limit: int) -> Self:
        cells, texts, serials = column.cells, column.texts, column.serials
        lengths = pc.utf8_length(texts).to_numpy().clip(max=limit)
        has_ends = np.median(lengths) >= _LONG_TEXT and is_prose(texts)
        limits = (limit - _ENDS, _ENDS) if has_ends else (limit,)
        spellings = tuple(NGramEncoder.fit(texts, each, serials) for each in limits)
        levels = CategoryEncoder.fit(cells) if len(texts) <= _MOST_LEVELS * len(cells) else None
        length, is_code = common_length(texts), not (spellings[0].prose or serials)
        aligned = is_code and 0 < length <= min(_MAX_POSITIONS, limit)
        positions = (
            PositionEncoder.fit(spread_over(texts, _COUNTED_TEXTS), length) if aligned else None
        )
        return cls(spellings, levels, positions)

    @property
    def widths(self) -> tuple[int, int, int]:
        """How many numbers, ranks and codes it gives."""
        n_places = 0 if self.positions is None else len(self.positions.places)
        return 0, 0, (self.levels is not None) + n_places + self.n_blank

    def restricted_to(self, vectors: Mask, *, codes: bool) -> Self:
        """A copy of the same widths, with only these `vectors`, and with `codes` or without."""
        pairs = zip(self.spellings, vectors, strict=True)
        spellings = tuple(ngrams if is_used else None for ngrams, is_used in pairs)
        if codes:
            return replace(self, spellings=spellings)
        return type(self)(spellings, None, None, self.widths[2])

    def views(
        self, cells: Distinct, at: slice | Indices
    ) -> tuple[list[NDArray[Any]], list[Vectors]]:
        """The codes and the vectors of some of the cells."""
        rows, used = pd.factorize(cells.codes[at])
        texts = cells.texts.take(used)
        codes = [] if self.levels is None else [self.levels.codes(Distinct(texts, rows))]
        if self.positions is not None:
            codes += list(self.positions.codes(texts)[rows].T)
        codes += [np.zeros(len(rows), np.int32)] * self.n_blank
        return codes, [
            Vectors.zeros(len(rows)) if each is None else replace(each.vectors(texts), codes=rows)
            for each in self.spellings
        ]


def sorted_codes(cells: Distinct) -> NDArray[np.int32]:
    """Each cell's place among the distinct texts, sorted."""
    return pc.rank(cells.texts, tiebreaker="dense").to_numpy().astype(np.int32)[cells.codes] - 1


def affordable_characters(columns: Sequence[Distinct], max_bytes: float, most: float) -> int:
    """How many characters of a cell let the vectors of any `most` columns fit in `max_bytes`."""
    every = (pc.utf8_length(column.texts).to_numpy().clip(max=MAX_CHARACTERS) for column in columns)
    lengths = sorted(every, key=np.sum, reverse=True)[: int(min(most, len(columns)))]
    counts = np.bincount(np.concatenate([[MAX_CHARACTERS], *lengths]))
    sizes = BYTES_PER_CHARACTER * np.cumsum(np.cumsum(counts[::-1])[::-1][1:] - 1)
    allowed = max(max_bytes, sizes[_FEWEST_CHARACTERS - 1])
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
