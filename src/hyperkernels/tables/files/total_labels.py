"""The words with which totals are labelled, and finding them in columns."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hyperkernels.runtime.arrays import Indices, Mask
from hyperkernels.tables.cells import TEXT, Cells, as_mask, as_text, matching

_WORDS = (
    r"(?:grand\W?|sub\W?|sous\W?)?tota(?:ls?|le|al|lt|ux)|sum|averages?|avg|mean|overall"
    r"|(?:zwischen|gesamt)?(?:summe|ergebnis)|(?:ins)?gesamt|mittelwert|durchschnitt"
    r"|somme|somma|soma|suma|summa|moyenne|promedio|итого?|всего|[合小总總][计計]|平均|[합소]계"
)
HAS_TOTAL = rf"(?i)(?:^|\PL)(?:{_WORDS})(?:\PL|$)"
_MAY_HAVE_TOTAL = rf"(?i)(?:^|[^a-z])(?:{_WORDS})(?:[^a-z]|$)"  # far quicker to compile
IS_TOTAL = rf"(?i)^\W*(?:{_WORDS})\W*$"

_LONGEST_LABEL = 200  # bytes


def mention_total(columns: Iterable[Cells]) -> bool:
    """Whether some cell may have a word such as "total". Few files do, so this must be quick."""
    joined = []
    for cells in columns:
        for chunk in () if isinstance(cells, np.ndarray) else cells.chunks:
            if pa.types.is_dictionary(chunk.type):
                chunk = chunk.dictionary
            elif pa.types.is_struct(chunk.type):
                chunk = chunk.field("text")
            if chunk.type in (TEXT, pa.string()) and _has_letters(chunk):
                texts = chunk.drop_null()
                one_list = pa.ListArray.from_arrays([0, len(texts)], texts)
                joined.append(pc.binary_join(one_list, pa.scalar(" ", texts.type)).cast(TEXT))
    return bool(joined and matching(pa.concat_arrays(joined), _MAY_HAVE_TOTAL).any())


def _has_letters(texts: pa.Array) -> bool:
    return bool(np.frombuffer(texts.buffers()[2] or b"", np.uint8).max(initial=0) >= ord("A"))


def as_labels(cells: Cells) -> pa.ChunkedArray:
    """Trimmed text, with "" for a missing cell, and null for prose."""
    text = pc.utf8_trim_whitespace(as_text(cells).cast(TEXT).fill_null(""))
    return pc.if_else(pc.less_equal(pc.binary_length(text), _LONGEST_LABEL), text, None)


def label_groups(labels: pa.ChunkedArray, rows: Indices, suspects: Mask) -> Indices:
    """A number for each label. Of `rows`, "Total north" takes that of "north", and "Total" that of
    the last row of data above it.
    """
    coded = pc.utf8_lower(labels.fill_null("")).combine_chunks().dictionary_encode()
    groups = coded.indices.to_numpy().astype(np.intp)
    names = coded.dictionary.take(groups[rows])
    if mention_total([pa.chunked_array([coded.dictionary])]):
        names = pc.replace_substring_regex(names, HAS_TOTAL, "")
    names = pc.utf8_trim(names, " :-–()")
    named = pc.index_in(names, coded.dictionary).fill_null(len(coded.dictionary)).to_numpy()
    last_data = np.maximum.accumulate(np.where(suspects, 0, np.arange(len(groups))))
    groups[rows] = np.where(as_mask(pc.equal(names, "")), groups[last_data[rows]], named)
    return groups
