"""Merged cells of a spreadsheet. Only the first cell of a merge holds its value."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hyperkernels.runtime.arrays import Indices
from hyperkernels.tables.files.unit_rows import is_unit
from hyperkernels.tables.header import Header, Name, is_value

Rows = Sequence[Sequence[str]]


class Merge(NamedTuple):
    """The rows and the columns that one cell covers, counted from 0."""

    rows: range
    columns: range


def header_rows(head: Rows, place: int, merges: Sequence[Merge]) -> range:
    """The rows of a header that includes the row at `place`, and that merges tie to others."""
    merges = [merge for merge in merges if merge.rows.stop <= len(head)]

    def tied(row: int) -> bool:
        """Whether this row and the next belong to one header."""
        if any(row in merge.rows and row + 1 in merge.rows for merge in merges):
            return True
        headed = {j for merge in merges if merge.rows[-1] == row for j in _headed(merge, head)}
        return bool(headed) and (row < place or _holds_names(head[row + 1 :], headed))

    first, last = place, place
    while first > 0 and tied(first - 1):
        first -= 1
    while last + 1 < len(head) and tied(last):
        last += 1
    return range(first, last + 1)


def _headed(merge: Merge, head: Rows) -> range:
    """The columns that a merged cell heads, each of which is filled in the row under it.

    A title that spans the whole table heads none.
    """
    under = head[merge.rows.stop] if merge.rows.stop < len(head) else ()
    filled = {j for j, cell in enumerate(under) if cell.strip()}
    beside = any(map(str.strip, head[merge.rows.start][merge.columns.stop :]))
    heads = len(merge.columns) > 1 and filled.issuperset(merge.columns)
    is_title = not beside and merge.columns.start <= min(filled, default=0)
    return merge.columns if heads and not is_title else range(0)


def _holds_names(rows: Rows, headed: set[int]) -> bool:
    """Whether the first of the rows under a merged name holds names, and is not yet data."""
    first, *later = rows

    def others(row: Sequence[str]) -> list[str]:
        return [cell for j, cell in enumerate(row) if j not in headed and cell.strip()]

    if not others(first) and later and all(map(others, filter(any, later))):
        return True
    return not any(map(is_value, first)) and any(is_value(x) for row in later[:2] for x in row)


def column_names(
    head: Rows, rows: range, merges: Sequence[Merge], expected: Collection[Name]
) -> list[str]:
    """A column's lowest label; or if others share that, all its labels, as in price_max.

    An `expected` name is preferred, so that new rows are named as the table of the fit was.
    Columns that share all their labels are numbered: address, address_2.
    """
    labels = np.array([[cell.strip() for cell in head[row]] for row in rows], object)
    spread(labels, np.array(rows), [merge for merge in merges if merge.rows.start in rows])
    stacks = [list(dict.fromkeys(filter(None, column))) for column in labels.T]
    n_under = Counter(stack[0] for stack in stacks if stack)
    choices = [_possible_names(stack, bool(stack) and n_under[stack[0]] > 1) for stack in stacks]
    n_users = Counter(name for each in choices for name in each)
    widened = widened_columns(rows, merges)
    wanted, n_seen, names = Header(list(expected)), Counter[str](), []
    for j, (stack, each) in enumerate(zip(stacks, choices, strict=True)):
        own = [name for name in each if n_users[name] == 1]
        name = next((name for name in own if name in wanted), own[0] if own else "_".join(stack))
        n_seen[name] += 1
        names.append(f"{name}_{n_seen[name]}" if name and j in widened else name)
    return names


def widened_columns(header: range, merges: Sequence[Merge]) -> set[int]:
    """The columns whose lowest label is that of the column before them."""
    return {j for merge in merges if header[-1] in merge.rows for j in merge.columns[1:]}


def _possible_names(labels: list[str], in_group: bool) -> list[str]:
    """A column's names, the best first. Its unit, under a label of its own, is a poor one."""
    has_unit = len(labels) > 1 and not in_group and is_unit(labels[-1])
    lowest = labels[-2:-1] if has_unit else labels[-1:]
    return list(dict.fromkeys([*lowest, "_".join(labels), *labels]))


def spread(cells: NDArray[Any], rows: Indices, merges: Sequence[Merge]) -> None:
    """Copy each merge's value to all its `cells`, which are those of the sheet's sorted `rows`."""
    firsts = np.searchsorted(rows, [merge.rows.start for merge in merges])
    stops = np.searchsorted(rows, [merge.rows.stop for merge in merges])
    for merge, first, stop in zip(merges, firsts, stops, strict=True):
        columns = slice(merge.columns.start, merge.columns.stop)
        if first < stop and rows[first] == merge.rows.start and columns.start < cells.shape[1]:
            cells[first:stop, columns] = cells[first, columns.start]
