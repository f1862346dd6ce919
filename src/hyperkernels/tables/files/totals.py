"""Leaving out the rows of a file that sum up others: subtotals, totals and averages."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from hyperkernels.runtime.arrays import Indices, Mask, Vector
from hyperkernels.runtime.remarks import and_more, warn
from hyperkernels.tables.cells import Cells, as_mask, as_text, text_at
from hyperkernels.tables.files.request import Request
from hyperkernels.tables.files.source import counted
from hyperkernels.tables.files.suspects import Window
from hyperkernels.tables.files.total_labels import IS_TOTAL
from hyperkernels.tables.header import is_value
from hyperkernels.tables.table import Table

_STATISTIC = re.compile(r"(?i)\W*(min(imum)?|max(imum)?|median|count|sd|std?\W*(dev\w*)?)\W*")
_ALSO_NAMES = {"min": -1, "max": 1}  # people are called so too; with the sign of their extreme
_FIRST_ROWS = 5000  # these show cheaply whether a label such as Average is a level
_FOOTER_ROWS = 20  # the last total, and the notes under it, are looked for among these


def without_totals(chunks: Iterator[Table], request: Request) -> Iterator[Table]:
    """The chunks without their totals, or the notes under the last one.

    A chunk with a label such as Total is searched together with the one before it, where a block
    of rows may have begun.
    """
    chunks = filter(len, chunks)
    if (held := next(chunks, None)) is None:
        return
    if not held.columns:
        yield held
        yield from chunks
        return
    levels = set(request.levels)
    if len(held) > _FIRST_ROWS:
        first = Window(held.take(slice(_FIRST_ROWS)), levels)
        levels |= first.common_labels(first.totals())
    window = Window(held, levels)
    is_total = window.totals() | window.totals_in_unknown_words()
    passed: list[range | Indices] = []  # the numbers of the totals before the window
    for chunk in chunks:
        alone = Window(chunk, levels, window.patterns)
        is_plain = len(chunk) >= _FIRST_ROWS and not (window.suspects.any() or alone.suspects.any())
        if n_done := len(is_total) - (0 if is_plain else len(held)):
            done, marked = window.table.take(slice(n_done)), is_total[:n_done]
            passed.append(done.numbers_of(np.flatnonzero(marked)))
            yield done.without(marked)
        if is_plain:
            window, held, is_total = alone, chunk, np.zeros(len(chunk), bool)
            continue
        levels |= window.common_labels(is_total)
        window = Window(Table.concatenate([held, chunk]), levels, window.patterns)
        is_total = np.pad(is_total[n_done:], (0, len(chunk))) | window.totals()
        if passed:  # a total may sum rows that are no longer at hand
            rows = len(held) + np.flatnonzero((window.suspects & ~is_total)[len(held) :])
            is_total[rows] = window.exceed_all_above(rows, is_total)
        held = chunk
    top = _top_of_footer(window, is_total, is_whole=not passed)
    is_total[top : top + 1] = True
    last = window.table.numbers_of(np.flatnonzero(is_total))
    if len(numbers := np.concatenate([*passed, last])):
        request.note(_passed_over(numbers, n_notes=int((~is_total[top:]).sum())))
    middle = min(top, len(is_total) - len(held))
    for part in (slice(middle), slice(middle, top)):
        yield window.table.take(part).without(is_total[part])


def _passed_over(rows: Indices, n_notes: int) -> str:
    others, verb = and_more(len(rows) - 1), "hold" if len(rows) > 1 else "holds"
    notes = f", and {counted(n_notes, 'note')} at the end" if n_notes else ""
    return f"Passed over row {rows[0]}{others}, which {verb} totals{notes}."


def _top_of_footer(window: Window, is_total: Mask, *, is_whole: bool) -> int:
    """The place of the total from which on there are only totals, statistics and notes.

    Here a row that is called just Total need not add up, as rows may have been deleted since. Nor
    need one without a label, unless the window `is_whole`, so that its sums could be checked.
    """
    table, n_statistics = window.table, 0
    top = len(table)

    def is_huge(row: int) -> bool:
        return bool(window.exceed_all_above(np.array([row]), is_total)[0])

    for row in range(len(table) - 1, max(1, len(table) - _FOOTER_ROWS - 1), -1):
        texts = [text_at(cells, row) for cells in table.columns]
        filled = [j for j, text in enumerate(texts) if text]
        words = [j for j in filled if any(map(str.isalpha, texts[j]))]
        if is_total[row] or (not (is_whole or words or texts[0]) and is_huge(row)):
            top = row
            continue
        if not words or words[0] != filled[0]:
            break
        cells, word, is_alone = table.columns[words[0]], texts[words[0]], len(words) == 1
        is_named_total = is_alone and re.match(IS_TOTAL, word)
        is_statistic = is_alone and _STATISTIC.fullmatch(word)
        is_note = len(filled) == 1 < len(texts) or (len(filled) == 2 and word.endswith(":"))
        if not ((is_named_total or is_statistic or is_note) and _is_new(cells, row, window.levels)):
            break
        if is_named_total:
            among_values = words[0] in window.numeric or is_value(text_at(cells, 0))
            top = row if among_values or is_huge(row) else top
        elif is_statistic and _may_be_statistic(window, row, words[0], is_total):
            n_statistics += 1
            top = row if n_statistics > 1 else top  # one alone may be data
    return top


def _may_be_statistic(window: Window, row: int, column: int, is_total: Mask) -> bool:
    """Unlike a person of that name, Min or Max has the extremes of the data above it."""
    cells = window.table.columns[column]
    if (sign := _ALSO_NAMES.get(text_at(cells, row).lower())) is None:
        return True
    is_data = ~is_total & (np.arange(len(is_total)) < row)
    for above in range(max(0, row - _FOOTER_ROWS), row):
        is_data[above] &= not _STATISTIC.fullmatch(text_at(cells, above))
    return window.is_extreme(row, sign, is_data)


def _is_new(cells: Cells, row: int, levels: Collection[str]) -> bool:
    """Whether a cell's text is neither a level, nor in any row above it."""
    word = text_at(cells, row)
    return word not in levels and not as_mask(pc.equal(as_text(cells[:row]), word)).any()


def warn_of_totals(table: Table, targets: Iterable[Vector]) -> None:
    """A caller's own table keeps its rows, since the caller's other arrays are aligned with it."""
    columns = [*table.columns, *targets]
    table = replace(table, names=range(len(columns)), columns=columns)
    window = Window(table.take(slice(-_FIRST_ROWS, None)), ())
    if len(rows := np.flatnonzero(window.totals())):
        warn(
            f"row {window.table.row_numbers[rows[0]]}{and_more(len(rows) - 1)} seems to hold the "
            "totals of other rows, and is learned as data; drop such rows"
        )
