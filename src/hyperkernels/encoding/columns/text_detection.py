"""Telling text, whose n-grams may be informative, from categories and from identifiers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hyperkernels.data.ngrams import code_points, hash_ngrams
from hyperkernels.tables.cells import Distinct

# Levels that are few, or that each have enough rows, are learned just as well without n-grams.
_MOST_PLAIN_LEVELS = 40
_RARE_LEVEL, _RARE_SHARE = 10, 0.01
_EXAMINED_TEXTS, _EXAMINED_CHARACTERS = 1000, 200  # at each end

_SPACED_SHARE = 0.2
_FOREIGN_SHARE = 0.3  # of the characters; identifiers are in ASCII
_LEAST_LENGTH = 4.0
_MOST_TEMPLATES = 20  # such as "user_#" and "img#.png", where # may be hexadecimal
_NUMBER = r"[\da-fA-F]{4,}|\d+"
# What may be a serial number, from the surest to the least sure. A time of day counts as one.
_UUID, _CLOCK = r"[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}", r"\d+:\d\d(:\d\d)?"
_SURE_SERIAL = rf"{_UUID}|\b[[:xdigit:]]{{8,}}\b|\d{{5,}}|{_CLOCK}|\d+([-/.]\d+){{2,}}"
_ANY_SERIAL = rf"{_UUID}|\b[[:xdigit:]]*\d[[:xdigit:]]*\b|[[:xdigit:]]{{8,}}|\d+"
# All but words. One or two Latin letters, as in "H-17" or "NY-204", are only a part of a code.
_NO_WORD = r"(\PL|\b[A-Za-z]{1,2}\b)+"
_FILE_OR_ADDRESS = r"^\S+\.[a-z]\w{1,3}$"
_FEWEST_SERIALS, _DISTINCT_SHARE = 20, 0.98
_OTHER_TEMPLATES = 0.05  # of the texts; fewer are the exceptions to a single one
_MOST_DIGITS = 1 / 3  # of the characters; hexadecimal has five eighths, and SMILES a seventh
# Text has at most this share of the distinct trigrams that it has once it is shuffled.
_REPETITION = 0.85
# DNA and proteins look random, but lack some letters that a random identifier would have.
_SEQUENCE_LETTERS, _SEQUENCE_LENGTH, _STRAY_LETTERS = 21, 7.0, 0.02
_ALIGNED_SHARE = 0.95


@dataclass(frozen=True, eq=False)
class Strings:
    """A column that is neither numbers nor dates. What detection finds is kept for its encoder."""

    cells: Distinct

    @cached_property
    def texts(self) -> pa.Array:
        """Distinct and sorted."""
        return self.cells.texts.unique().sort()

    def is_text(self, *, all_distinct: bool) -> bool:
        counts = self.cells.counts
        rare = counts[counts < _RARE_LEVEL].sum() >= _RARE_SHARE * len(self.cells)
        if self.cells.order is not None:
            return False
        if (all_distinct or len(counts) >= _FEWEST_SERIALS) and self.serials:
            return True
        if not (all_distinct or (len(counts) > _MOST_PLAIN_LEVELS and rare)):
            return False
        return _has_recurring_parts(_examined(self.texts), all_distinct=all_distinct)

    @cached_property
    def serials(self) -> str | None:
        """A pattern for the serial numbers in texts such as "POS GROCER 123456", or else None.

        Such texts seldom repeat, but with their numbers removed they do, and they still differ in
        their words. IDs such as "user_123" are all equal once their numbers are removed.
        """
        cells, distinct = self.cells, self.texts
        n_filled = cells.counts[pc.not_equal(cells.texts, "").to_numpy(zero_copy_only=False)].sum()
        if 2 * len(distinct) <= n_filled:
            return None
        texts = _examined(distinct)
        if not len(texts) or _share(texts, _FILE_OR_ADDRESS) > 0.5:
            return None
        templates = _without(texts, _ANY_SERIAL)
        words = pc.value_counts(pc.utf8_trim_whitespace(_without(templates, _NO_WORD)))
        sizes = words.field("counts").to_numpy()
        n_others = sizes[sizes > 1].sum() - sizes.max()
        if 2 * len(templates.unique()) > len(texts) or n_others < _OTHER_TEMPLATES * len(texts):
            return None
        if 2 * len(_without(texts, _SURE_SERIAL).unique()) <= len(texts):
            return _SURE_SERIAL
        # In what is text anyway, a short number is rather a quantity, such as a year or a size.
        all_distinct = len(distinct) >= _DISTINCT_SHARE * n_filled
        return None if _has_recurring_parts(texts, all_distinct=all_distinct) else _ANY_SERIAL


def _has_recurring_parts(texts: pa.Array, *, all_distinct: bool) -> bool:
    """Whether these distinct texts, numbers and all, are made of parts that recur."""
    points, starts = code_points(texts)
    if not len(points):
        return False
    spaced = _share(texts, " ") > _SPACED_SHARE
    templates = pc.replace_substring_regex(texts, _NUMBER, "").unique()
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


def shortened(texts: pa.Array, head: int, tail: int) -> pa.Array:
    """The first `head` and the last `tail` characters of each text. None is taken twice."""
    start = pc.utf8_slice_codeunits(texts, 0, head)
    if not tail:
        return start
    long = pc.greater(pc.utf8_length(texts), head + tail)
    if not pc.any(long).as_py():
        return texts
    end = pc.utf8_slice_codeunits(texts, -tail)
    return pc.if_else(
        long, pc.binary_join_element_wise(start, end, pa.scalar("", texts.type)), texts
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
    return shortened(texts, _EXAMINED_CHARACTERS, _EXAMINED_CHARACTERS)


def _without(texts: pa.Array, pattern: str) -> pa.Array:
    return pc.replace_substring_regex(texts, pattern, " ")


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
    """Permute the characters at each position among the texts.

    This destroys the recurring n-grams of real text, but leaves random IDs statistically the same.
    """
    positions = np.arange(len(points)) - np.repeat(starts[:-1], np.diff(starts))
    noise = np.random.default_rng(0).random(len(points))
    shuffled = np.empty_like(points)
    shuffled[np.argsort(positions, kind="stable")] = points[np.argsort(positions + noise)]
    return shuffled
