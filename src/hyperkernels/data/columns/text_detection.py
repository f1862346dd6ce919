"""Telling text, whose spelling may mean something, from categories and from identifiers."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hyperkernels.data.columns.ngrams import code_points, hash_ngrams
from hyperkernels.tables.cells import Distinct

# Levels that are few, or that all have rows enough, are learned as well without their spelling.
_MOST_PLAIN_LEVELS = 40
_RARE_LEVEL, _RARE_SHARE = 10, 0.01
_EXAMINED_TEXTS, _EXAMINED_CHARACTERS = 1000, 200

_SPACED_SHARE = 0.2
_FOREIGN_SHARE = 0.3  # of the characters; identifiers are in ASCII
_LEAST_LENGTH = 4.0
_MOST_TEMPLATES = 20  # such as "user_#" and "img#.png", where # may be hexadecimal
_MOST_DIGITS = 1 / 3  # of the characters; hexadecimal has five eighths, and SMILES a seventh
# Text has at most this share of the distinct trigrams that it has once it is shuffled.
_REPETITION = 0.85
# DNA and proteins look random, but lack some letters that a random identifier would have.
_SEQUENCE_LETTERS, _SEQUENCE_LENGTH, _STRAY_LETTERS = 21, 7.0, 0.02
_ALIGNED_SHARE = 0.95


def is_text(cells: Distinct, *, all_distinct: bool) -> bool:
    """Whether a column that is neither numbers nor dates is text."""
    counts = cells.counts
    rare = counts[counts < _RARE_LEVEL].sum() >= _RARE_SHARE * len(cells)
    if cells.order is not None or not (all_distinct or (len(counts) > _MOST_PLAIN_LEVELS and rare)):
        return False
    texts = _examined(cells.texts.unique().sort())
    points, starts = code_points(texts)
    if not len(points):
        return False
    spaced = _share(texts, " ") > _SPACED_SHARE
    templates = pc.replace_substring_regex(texts, r"[\da-fA-F]{4,}|\d+", "").unique()
    if len(templates) <= min(_MOST_TEMPLATES, len(texts) / 2):  # "69 Nm at 3500" may be a quantity
        return spaced and not all_distinct and _share(texts, r"\d\D+\d") > 0.5
    if np.mean(points > 127) > _FOREIGN_SHARE or _are_sequences(texts, points):
        return True
    digits = np.mean((points >= ord("0")) & (points <= ord("9")))
    if len(points) < _LEAST_LENGTH * len(texts) or (digits > _MOST_DIGITS and not spaced):
        return False
    return _count_trigrams(points, starts) < _REPETITION * _count_trigrams(
        _shuffled(points, starts), starts
    )


def is_prose(texts: pa.Array) -> bool:
    """Whether these distinct texts are in a human language, and not a code."""
    texts = _examined(texts)
    points, _ = code_points(texts)
    return bool(
        _share(texts, " ") > _SPACED_SHARE or np.sum(points > 127) > _FOREIGN_SHARE * len(points)
    )


def common_length(texts: pa.Array) -> int:
    """The length of nearly all of these distinct texts, or 0 if they have none in common."""
    lengths = pc.utf8_length(texts).to_numpy()
    lengths, counts = np.unique(lengths[lengths > 0], return_counts=True)
    return int(lengths[counts >= _ALIGNED_SHARE * counts.sum()].sum())


def spread_over(texts: pa.Array, count: int) -> pa.Array:
    """At most `count` of the texts, evenly spaced."""
    return texts.take(np.arange(0, len(texts), max(-(-len(texts) // count), 1)))


def _examined(texts: pa.Array) -> pa.Array:
    texts = spread_over(texts.filter(pc.not_equal(texts, "")), _EXAMINED_TEXTS)
    return pc.utf8_slice_codeunits(texts, 0, _EXAMINED_CHARACTERS)


def _share(texts: pa.Array, pattern: str) -> float:
    return float(pc.mean(pc.match_substring_regex(texts, pattern)).as_py() or 0.0)


def _are_sequences(texts: pa.Array, points: np.ndarray) -> bool:
    strays = np.sort(np.unique(points, return_counts=True)[1])[:-_SEQUENCE_LETTERS].sum()
    return bool(
        len(points) >= _SEQUENCE_LENGTH * len(texts)
        and strays <= _STRAY_LETTERS * len(points)
        and _share(texts, r"^[A-Za-z*.-]+$") >= _ALIGNED_SHARE
    )


def _count_trigrams(points: np.ndarray, starts: np.ndarray) -> int:
    return len(np.unique(hash_ngrams(points, starts, (3, 3))[0]))


def _shuffled(points: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Each position's characters dealt again among the texts, which changes no random ID's look."""
    positions = np.arange(len(points)) - np.repeat(starts[:-1], np.diff(starts))
    luck = np.random.default_rng(0).random(len(points))
    shuffled = np.empty_like(points)
    shuffled[np.argsort(positions, kind="stable")] = points[np.argsort(positions + luck)]
    return shuffled
