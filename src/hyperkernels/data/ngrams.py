"""Counting the n-grams of many texts at once. Stored models depend on these hashes."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hyperkernels.runtime.arrays import Indices, Vector
from hyperkernels.runtime.compiled import compiled

Points = NDArray[np.uint32]
Hashes = NDArray[np.uint64]

_SPACE = 32
# From here on a character is an ideograph, a syllable or an emoji, which says as much as several
# letters. In prose it counts for this many, so that one or two of them make an n-gram.
_FIRST_WIDE, _WIDE = 0x2E80, 3
_FIRST_PUNCTUATION = 0x2000  # the alphabets lie before it
_WORD_BIT = np.uint64(2**63)
_SEED, _MULTIPLIER = np.uint64(0xCBF29CE484222325), np.uint64(0x9E3779B97F4A7C15)


def code_points(texts: pa.Array) -> tuple[Points, Indices]:
    """All the characters in a row, and where each text starts; the last start is the end."""
    whole = pa.LargeListArray.from_arrays([0, len(texts)], texts)
    joined = pc.binary_join(whole, pa.scalar("", texts.type))[0].as_py()
    starts = np.append(0, np.cumsum(pc.utf8_length(texts).to_numpy(), dtype=np.intp))
    return np.frombuffer(joined.encode("utf-32-le"), np.uint32), starts


@compiled
def hash_ngrams(points: Points, starts: Indices, sizes: tuple[int, int]) -> tuple[Hashes, Indices]:
    """A hash for each run of characters within the `sizes`, and where each text's hashes start."""
    shortest, longest = sizes
    hashes = np.empty(len(points) * (longest - shortest + 1), np.uint64)
    places, count = np.zeros(len(starts), np.intp), 0
    for k in range(len(starts) - 1):
        for first in range(starts[k], starts[k + 1]):
            state = _SEED
            for at in range(first, min(first + longest, starts[k + 1])):
                state = _absorb(state, points[at])
                if at - first + 1 >= shortest:
                    hashes[count] = state
                    count += 1
        places[k + 1] = count
    return hashes[:count], places


@compiled
def hash_prose(points: Points, starts: Indices, sizes: tuple[int, int]) -> tuple[Hashes, Indices]:
    """`hash_ngrams` within each word and the spaces round it; and of words and pairs of words.

    The highest bit is set in the hashes of words and pairs, and in no others.
    """
    shortest, longest = sizes
    hashes = np.empty((2 * len(points) + 2 * len(starts)) * (longest - shortest + 2), np.uint64)
    places, count = np.zeros(len(starts), np.intp), 0
    for k in range(len(starts) - 1):
        begin, end = starts[k], starts[k + 1]
        word = previous = _SEED
        for first in range(begin - 1, end + 1):
            state, size = _SEED, 0
            for at in range(first, end + 1):
                point = max(points[at], _SPACE) if begin <= at < end else _SPACE
                size += _WIDE if point >= _FIRST_WIDE else 1
                state = _absorb(state, point)
                if size >= shortest:
                    hashes[count] = state & ~_WORD_BIT
                    count += 1
                if size >= longest or (point == _SPACE and at > first):
                    break
            if begin <= first < end and _is_in_word(points[first]):
                word = _absorb(word, points[first])
            elif word != _SEED:
                hashes[count], hashes[count + 1] = (
                    word | _WORD_BIT,
                    _absorb(previous, word) | _WORD_BIT,
                )
                word, previous, count = _SEED, word, count + 2
        places[k + 1] = count
    return hashes[:count], places


@compiled
def _absorb(state: np.uint64, value: int | np.uint64) -> np.uint64:
    return (state ^ (state >> np.uint64(29)) ^ np.uint64(value)) * _MULTIPLIER


@compiled
def _is_in_word(point: int) -> bool:
    """Of text in lower case. Languages without spaces have no words."""
    return 97 <= point <= 122 or 48 <= point <= 57 or 0xC0 <= point < _FIRST_PUNCTUATION


@compiled
def tally(hashes: Hashes, starts: Indices, bits: int) -> tuple[Points, Points, Indices]:
    """Each text's buckets, of which there are 2^bits, their counts, and where each text starts.

    A text that is too short for any n-gram counts once in the first bucket.
    """
    size, shift = len(hashes) + len(starts), np.uint64(64 - bits)
    buckets, counts = np.empty(size, np.uint32), np.empty(size, np.uint32)
    places, seen, count = np.zeros(len(starts), np.intp), np.zeros(1 << bits, np.uint16), 0
    for k in range(len(starts) - 1):
        for each in hashes[starts[k] : starts[k + 1]]:
            bucket = each >> shift
            buckets[count] = bucket
            count += seen[bucket] == 0
            seen[bucket] += 1
        if count == places[k]:
            buckets[count], seen[0] = 0, 1
            count += 1
        for e in range(places[k], count):
            counts[e], seen[buckets[e]] = seen[buckets[e]], 0
        places[k + 1] = count
    return buckets[:count], counts[:count], places


@compiled
def pack(
    buckets: Points, counts: Points, starts: Indices, by_count: Vector, by_bucket: Vector, bits: int
) -> tuple[Points, Vector, Vector]:
    """Entries whose low `bits` are in proportion to by_count[count] × by_bucket[bucket].

    Also each text's squared length: as it is, and in those whole numbers.
    """
    entries, values = np.empty(len(buckets), np.uint32), np.empty(len(buckets))
    squares, whole_squares = np.zeros(len(starts) - 1), np.zeros(len(starts) - 1)
    for k in range(len(squares)):
        square = whole_square = 0.0
        for e in range(starts[k], starts[k + 1]):
            values[e] = by_count[counts[e]] * by_bucket[buckets[e]]
            square += values[e] ** 2
        gain = ((1 << bits) - 1) / np.sqrt(square)
        for e in range(starts[k], starts[k + 1]):
            whole = int(gain * values[e] + 0.5)
            entries[e] = buckets[e] << bits | whole
            whole_square += whole * whole
        squares[k], whole_squares[k] = square, whole_square
    return entries, squares, whole_squares
