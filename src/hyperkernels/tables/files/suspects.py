"""Telling which of some consecutive rows are totals.

A label only makes a row a suspect, since a firm may be called Total. The row's numbers decide.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hyperkernels.runtime.arrays import Indices, Mask, Matrix, Vector
from hyperkernels.tables.cells import TEXT, as_mask, is_blank, matching
from hyperkernels.tables.files.sums import Numbers, holds_numbers, numbers_in
from hyperkernels.tables.files.total_labels import (
    HAS_TOTAL,
    as_labels,
    label_groups,
    mention_total,
)
from hyperkernels.tables.table import Table

# A row is a total if the chance of its match is below one of these. Which one depends on what else
# speaks for it: its label and its place or its fellows; its label alone; or nothing.
_LIKELY, _VERY_LIKELY, _CERTAIN = 0.03, 3e-4, 1e-5
_MANY_TOTALS = 3
_FEWEST_ROWS = 8  # for a total in unknown words: the fourth of even steps from 0 is a sum too
_END_COLUMNS, _FIRST_ROWS, _LAST_ROWS = 20, 1000, 20
_COMMON = 100  # a label that so many rows of data bear is a level
_MAX_DEPTH = 4  # of subtotals within totals
_FIRST_SUMS = 3  # so many rows are tried as the first total; the first may match by chance
_ROUNDING = 0.01  # of a column's range


@dataclass
class Window:
    """Consecutive rows of a file.

    levels: a model's categories. A row that is labelled by one is data.
    patterns: by column, the labels of this file's totals, if they are not the usual ones.
    """

    table: Table
    levels: Collection[str]
    patterns: dict[int, str] = field(default_factory=dict)

    @cached_property
    def _searched(self) -> list[int]:
        """Of a wide table, the columns at either end, where labels and totals are."""
        columns = range(self.table.shape[1])
        return sorted({*columns[:_END_COLUMNS], *columns[-_END_COLUMNS:]})

    @cached_property
    def numeric(self) -> list[int]:
        """The columns of numbers."""
        return [j for j in self._searched if holds_numbers(self.table.columns[j])]

    @cached_property
    def _labels(self) -> dict[int, pa.ChunkedArray]:
        """The first column, whatever it holds, and the columns of text."""
        chosen = [j for j in self._searched if j == 0 or j not in self.numeric]
        return {j: as_labels(self.table.columns[j]) for j in chosen}

    @cached_property
    def _values(self) -> Matrix:
        values = [numbers_in(self.table.columns[j], self.table.doubts_points) for j in self.numeric]
        return np.reshape(values, (len(values), len(self.table))).T

    @cached_property
    def _marks(self) -> dict[int, Mask]:
        """By column, the rows that are labelled as totals are; empty if there are none."""
        if not (self.patterns or mention_total([self.table.columns[j] for j in self._searched])):
            return {}
        return {
            j: self._labelled(j, self.patterns.get(j, HAS_TOTAL))
            for j, labels in self._labels.items()
            if j in self.patterns or mention_total([labels])
        }

    @cached_property
    def suspects(self) -> Mask:
        return np.any([np.zeros(len(self.table), bool), *self._marks.values()], axis=0)

    def _labelled(self, column: int, pattern: str) -> Mask:
        """The rows whose label matches, and is no level."""
        labels = self._labels[column]
        distinct = labels.unique()
        found = distinct.filter(matching(distinct, pattern)).to_pylist()
        if not (wanted := set(found).difference(self.levels)):
            return np.zeros(len(labels), bool)
        return as_mask(pc.is_in(labels, pa.array(wanted, TEXT)))

    def totals(self) -> Mask:
        """The suspects whose numbers are sums or means, or that hold only their label."""
        if not self.suspects.any():
            return self.suspects
        return (self._confirmed(self._marks) < 1) | self._hollow()

    def totals_in_unknown_words(self) -> Mask:
        """Totals such as "All shops", which only their numbers give away.

        Parsing all numbers would take as long as reading the file, so its ends are tried first.
        """
        if (n_rows := len(self.table)) < _FEWEST_ROWS:
            return np.zeros(n_rows, bool)
        if n_rows > _FIRST_ROWS + _LAST_ROWS:
            ends = Window(self.table.take(np.r_[:_FIRST_ROWS, n_rows - _LAST_ROWS : n_rows]), ())
            if not Numbers(ends._values, np.ones(len(ends.table), bool)).may_hold_sums():
                return np.zeros(n_rows, bool)
        numbers = Numbers(self._values, ~self.suspects & (np.arange(n_rows) > 0))
        if numbers.chance_of_first_as_total(~self.suspects) < _CERTAIN and not self._is_known(0):
            return np.arange(n_rows) == 0
        return self._totals_under_their_rows()

    def _is_known(self, row: int) -> bool:
        """Whether a row's first text is one of a model's levels."""
        texts = (labels[row].as_py() for j, labels in self._labels.items() if j not in self.numeric)
        return next(texts, None) in self.levels

    def _totals_under_their_rows(self) -> Mask:
        """The first row that sums all those above it shows how this file labels its totals.

        As no word vouches for them, they must sum most of the table, and match beyond all doubt.
        """
        nothing = np.zeros(len(self.table), bool)
        numbers = Numbers(self._values, ~self.suspects)
        sums = numbers.sums_of_all_above(~self.suspects)
        for row in sums[:_FIRST_SUMS]:
            if self.suspects[row]:
                break
            patterns = dict(self._own_labels(row))
            marks = {j: self._labelled(j, each) for j, each in patterns.items()}
            if not patterns:
                if len(sums) > _FIRST_SUMS:  # a series that doubles
                    break
                marks = {0: np.arange(len(self.table)) == row}
            if not any(marked[row] for marked in marks.values()):
                continue
            marked = np.any(list(marks.values()), axis=0)
            chances = self._confirmed(self._marks | marks)
            if chances[marked].prod() < _CERTAIN and (chances[len(chances) // 2 :] < 1).any():
                self.patterns.update(patterns)
                found = chances < 1
                grand = numbers.sums_of_all_above(~found & ~self.suspects)
                found[grand[2 * grand > len(found)]] = True
                return found
        return nothing

    def _own_labels(self, row: int) -> Iterator[tuple[int, str]]:
        """By column, a pattern for the words of a row that none above has, or for its gap."""
        for j, labels in self._labels.items():
            label, above = labels[row].as_py(), labels[:row]
            words = [rf"(?:^|\PL){word}(?:\PL|$)" for word in re.findall(r"[^\W\d_]+", label)]
            patterns = [p for p in (words if label else ["^$"]) if not matching(above, p).any()]
            if patterns:
                commonest = max(patterns, key=lambda each: self._labelled(j, each).sum())
                yield j, f"{HAS_TOTAL}|{commonest}"

    def _confirmed(self, marks: dict[int, Mask]) -> Vector:
        """The chance of each total's match, and 1 for other rows.

        Where a suspect is data, the totals that include it are found in the later rounds.
        """
        suspects = np.any(list(marks.values()), axis=0)
        numbers, chances = Numbers(self._values, ~suspects), np.ones(len(suspects))
        for _ in range(_MAX_DEPTH):
            found, new = chances < 1, chances.copy()
            rows = np.flatnonzero(suspects & ~found)
            new[rows] = self._best_matches(numbers, rows, suspects, found)
            for marked in marks.values():
                accepted = marked & (new < _thresholds(new, marked))
                chances[accepted] = new[accepted]
            if np.array_equal(chances < 1, found):
                break
        return chances

    def _best_matches(self, numbers: Numbers, rows: Indices, suspects: Mask, found: Mask) -> Vector:
        """The least chance of each row's match with a block above or below it, or its group."""
        best = np.ones(len(rows))
        if not (len(rows) and numbers.width):
            return best
        chances_of = numbers.matcher(rows)
        ordinary, with_suspects = numbers.running(~suspects), numbers.running(~found)
        for start, stop in _blocks(rows, suspects):
            sums, wider = (each[stop] - each[start] for each in (ordinary, with_suspects))
            chances = np.minimum(chances_of(sums), chances_of(wider))
            best = np.where(sums.counts.any(axis=1), np.minimum(best, chances), best)
        for labels in self._labels.values():
            groups = label_groups(labels, rows, suspects)
            sums = numbers.by_group(~suspects, groups)[groups[rows]]
            best = np.minimum(best, chances_of(sums))
        return best

    def common_labels(self, is_total: Mask) -> set[str]:
        """The labels of many suspects that are data. Knowing them spares the search of the rest."""
        common = set()
        for j, marked in self._marks.items():
            counts = self._labels[j].filter(marked & ~is_total).value_counts()
            frequent = pc.greater_equal(counts.field("counts"), _COMMON)
            common.update(counts.field("values").filter(frequent).to_pylist())
        return common

    def _hollow(self) -> Mask:
        """The rows that hold nothing but "Total", or "Total north" in a column with "north"."""
        rows, hollow = np.flatnonzero(self.suspects), np.zeros(len(self.table), bool)
        n_filled = np.sum([~is_blank(cells.take(rows)) for cells in self.table.columns], axis=0)
        if self.table.shape[1] > 1 and len(rows := rows[n_filled == 1]):
            for j, labels in self._labels.items():
                groups = label_groups(labels, rows, self.suspects)
                is_named = np.isin(groups[rows], groups[~self.suspects])
                hollow[rows] |= is_named & self._labelled(j, HAS_TOTAL)[rows]
        return hollow

    def is_extreme(self, row: int, sign: int, included: Mask) -> bool:
        """Whether a row mostly holds the maxima of the `included` rows, or for −1 their minima."""
        values, others = sign * self._values[row], sign * self._values[included]
        most, least = (each.reduce(others, initial=np.nan) for each in (np.fmax, np.fmin))
        is_beyond = values >= most - _ROUNDING * (most - least)
        return bool(2 * is_beyond.sum() > (~np.isnan(values)).sum())

    def exceed_all_above(self, rows: Indices, is_total: Mask) -> Mask:
        """Whether each row is larger than all the data above it together."""
        if not len(rows):
            return np.zeros(0, bool)
        return Numbers(self._values, ~self.suspects).exceed_all_above(rows, ~is_total)


def _thresholds(chances: Vector, marked: Mask) -> Vector | float:
    """The chance below which each of the rows that one column has `marked` is a total."""
    n_likely, n_marked = int((chances[marked] < _LIKELY).sum()), int(marked.sum())
    if 2 * n_likely < n_marked:  # the label is a category, such as a rating of Average
        return _CERTAIN / n_marked
    if n_likely >= _MANY_TOTALS:  # they vouch for one that sums few and small numbers
        return 0.5
    is_last = np.arange(len(chances)) == len(chances) - 1
    return np.where(is_last | (n_likely > 1), _LIKELY, _VERY_LIKELY)


def _blocks(rows: Indices, suspects: Mask) -> Iterator[tuple[Indices, Indices]]:
    """The starts and stops of the blocks, above and below, that each of `rows` may sum.

    A block reaches to the next run of suspects; or to the one after, as a suspect may be data; or
    to the next longer run, where totals of several levels meet; or to the table's end.
    """
    n_rows = len(suspects)
    firsts, stops = np.flatnonzero(np.diff(suspects, prepend=False, append=False)).reshape(-1, 2).T
    own = firsts[np.searchsorted(firsts, rows, "right") - 1]
    yield np.zeros_like(rows), rows
    yield rows + 1, np.full_like(rows, n_rows)
    for length, n_skipped in [(1, 1), *((length, 0) for length in range(1, _MAX_DEPTH))]:
        long = stops - firsts >= length
        if long.sum() > n_skipped:
            before = np.searchsorted(firsts[long], own) - n_skipped
            after = np.searchsorted(firsts[long], own, "right") + n_skipped
            yield np.append(0, firsts[long] + 1).take(before, mode="clip"), rows
            yield rows + 1, np.append(stops[long] - 1, n_rows).take(after, mode="clip")
