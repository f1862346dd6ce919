"""Vectors in a cell, such as embeddings: lists of numbers, or the text that programs write."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hyperkernels.runtime.arrays import Mask, Matrix
from hyperkernels.tables.cells import VECTOR, Cells, as_mask, as_text, holds_vectors, matching
from hyperkernels.tables.notation.numbers import is_filled

# Round brackets need a comma and a space, since (1,234) is an accountant's negative number.
_OPENING = re.compile(r"(?:array\(|tensor\()?[\[{]|\(.*, ")
_TWO_DECIMALS = re.compile(r"[-+]?\d*\.\d+(?:[eE][-+]?\d+)?(?:[,;|] ?| )[-+]?\d*\.\d")
_WRAPPING = r"np\.\w+\(|array\(|tensor\(|dtype=[\w.]+|[\[\](){},;|]"
_NUMBER = r"(?:[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|(?i:nan|[-+]?inf))"
_USUAL_SHARE = 0.9  # of the texts have one length, or they are lists of things and no vectors


def may_be_vectors(first: list[str]) -> bool:
    """A quick look at the first cells of a column of text."""
    return any(map(_OPENING.match, first))


def may_be_bare_vectors(first: list[str]) -> bool:
    """The same, for decimals without brackets, in a column that is not of numbers or dates."""
    return any(map(_TWO_DECIMALS.match, first))


def read_vectors(cells: Cells, width: int | None) -> tuple[Matrix, Mask] | None:
    """A row for each cell, NaN if it is missing; and which cells are no vectors of this `width`.

    Without a `width` it is the commonest, and the result is None if text is not of vectors.
    """
    typed = holds_vectors(cells)
    lists, unreadable = (cells, False) if typed else _parsed(as_text(cells))
    lengths = np.asarray(pc.list_value_length(lists).fill_null(0))
    filled = (lengths > 0) | unreadable
    if width is None:
        width = int(np.bincount(lengths[lengths > 0], minlength=1).argmax())
        if not width or not (typed or np.mean(lengths[filled] == width) >= _USUAL_SHARE):
            return None
    fits = (lengths == width) & np.logical_not(unreadable)
    values = np.full((len(lengths), width), np.nan)
    values[fits] = np.asarray(pc.list_flatten(pc.filter(lists, fits))).reshape(-1, width)
    return values, filled & ~fits


def _parsed(text: pa.ChunkedArray) -> tuple[pa.ChunkedArray, Mask]:
    """The lists, and which texts are none, or were cut short by the "..." that NumPy prints."""
    text = pc.utf8_trim_whitespace(text).fill_null("")
    bare = pc.replace_substring_regex(text, _WRAPPING, " ")
    bare = pc.utf8_trim_whitespace(pc.replace_substring_regex(bare, "None|null|NULL", "nan"))
    shortened = as_mask(pc.match_substring(bare, " ... "))
    bare = pc.replace_substring(bare, " ... ", " ")
    valid = matching(bare, rf"^{_NUMBER}(?:\s+{_NUMBER})*$")
    # An interval such as (0, 10] is none, nor is a lone number.
    valid = valid & ~matching(text, r"^\([^(]*\]$|^\[[^(]*\)$|^[-+.\d]*$")
    lists = pc.ascii_split_whitespace(pc.if_else(valid, bare, None)).cast(VECTOR)
    return lists, (valid & shortened) | (~valid & is_filled(text) & is_filled(bare))
