"""Codes in digits, whose zeros count: the postcode 042, or version 1.10 beside 1.1."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hyperkernels.runtime.arrays import spread_positions
from hyperkernels.tables.cells import Distinct, matching
from hyperkernels.tables.notation.numbers import is_filled

_CODE = re.compile(r"(\d{1,18})(?:\.(\d{1,4}))?", re.ASCII)
_USUAL_SHARE = 0.9  # of the distinct texts are in digits
_LEAST_ROWS = 2  # for each code, on average; a code that never recurs tells nothing as a level
_PROBE = 1000


def may_be_codes(text: pa.ChunkedArray) -> bool:
    """A quick look at a spread of a column's cells."""
    # Arrow would join all the chunks to take from them.
    places, ends = spread_positions(len(text), _PROBE), np.cumsum([0, *map(len, text.chunks)])
    by_chunk = zip(
        text.chunks, np.split(places, np.searchsorted(places, ends[1:])), ends, strict=False
    )
    parts = [chunk.take(own - first) for chunk, own, first in by_chunk]
    some = pa.chunked_array(parts, text.type).drop_null().unique()
    return _is_spelled_as_codes(pc.utf8_trim_whitespace(some))


def are_codes(cells: Distinct) -> bool:
    """Whether these cells recur, and would lose something if they were read as numbers."""
    return len(cells) >= _LEAST_ROWS * len(cells.texts) and _is_spelled_as_codes(cells.texts)


def code_number(text: str) -> int | None:
    """What puts codes in order, so that 1.10 follows 1.9; None for another text."""
    if (parts := _parts(text)) is None:
        return None
    return parts[0] * 10_000 + parts[1] if "." in text else parts[0]


def _parts(text: str) -> tuple[int, int] | None:
    return None if (parts := _CODE.fullmatch(text)) is None else (int(parts[1]), int(parts[2] or 0))


def _is_spelled_as_codes(texts: pa.Array) -> bool:
    def share(pattern: str) -> float:
        return float(matching(texts, pattern).sum() / max(len(texts), 1))

    if not share(r"^0\d\d+$|^\d+\.[1-9]\d*0$"):
        return False
    texts = texts.filter(is_filled(texts))
    if share(r"^\d+$") >= _USUAL_SHARE:  # an hour or a month, 07, is too short to be a code
        return share(r"^0\d\d") > 0
    if share(f"^{_CODE.pattern}$") < _USUAL_SHARE or share(r"\.0\d") or not share(r"\.[1-9]$"):
        return False
    # Decimals have a fixed length or no last zero. Typed by hand they may have neither, but
    # 2.50 does not stand beside 2.49 or 2.51 without a 2.05 as well.
    keys = set(filter(None, map(_parts, texts.to_pylist())))
    return any(
        {(major, minor - 1), (major, minor + 1), (major, 1 if minor == 10 else -1)} & keys
        for major, minor in keys
        if minor and minor % 10 == 0
    )
