"""The arithmetic of totals: how well a row's numbers match the sums or means of other rows.

A match is judged by its chance: roughly, the probability that a row of data would match so well.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hyperkernels.runtime.arrays import Indices, Mask, Matrix, Vector
from hyperkernels.tables.cells import Cells, Distinct, as_neutral_text, matching
from hyperkernels.tables.notation.numbers import is_filled, read_numbers

_SAMPLED_ROWS = 200  # show whether a column holds numbers, and to how many digits
_AMOUNT = r"^[^\pL\d]*(?:[A-Z]{3} ?)?\d[\d.,'’\pZ]*(?:[eE][-+]?\d+)?[^\pL\d]*(?:[A-Z]{3})?$"
_LARGEST = 1e100  # the squares of larger numbers could overflow
_DIGITS = 9  # long sums of floats are exact to about so many
_MEAN_DOUBT = 10  # many rows of data lie near their mean, and hardly any near their sum
_OUTWEIGHING = 0.25  # of a column's sum; a total has half, or less beside subtotals
_ROUNDED = 0.99  # a sum of rounded numbers comes this close to their total


def holds_numbers(cells: Cells) -> bool:
    """Whether most of the filled cells among a column's first are numbers."""
    if isinstance(cells, np.ndarray):
        return cells.dtype.kind in "fiu"
    texts = pc.utf8_trim_whitespace(as_neutral_text(cells[:_SAMPLED_ROWS]).drop_null())
    with suppress(pa.ArrowInvalid):  # much quicker than compiling the pattern
        return bool(np.isfinite(texts.cast(pa.float64()).to_numpy()).any())
    half = is_filled(texts).sum() / 2
    return matching(texts, r"\d").sum() > half and matching(texts, _AMOUNT).sum() > half


def numbers_in(cells: Cells, doubts_points: bool) -> Vector:
    """A column's numbers, under the decimal mark that reads the most cells; NaN for the rest."""
    if isinstance(cells, np.ndarray):
        return cells.astype(float)
    text = as_neutral_text(cells)
    if not doubts_points:
        with suppress(pa.ArrowInvalid):
            return text.cast(pa.float64()).to_numpy()
    distinct = Distinct.of(text)
    versions = read_numbers(distinct.texts)
    marks = ",." if doubts_points else ".,"
    return versions[min(marks, key=lambda mark: np.isnan(versions[mark]).sum())][distinct.codes]


@dataclass(frozen=True)
class Sums:
    """For each of some sets of rows, each column's sum and the number of its terms."""

    totals: Matrix
    counts: Matrix

    def __getitem__(self, sets: Indices) -> "Sums":
        return Sums(self.totals[sets], self.counts[sets])

    def __sub__(self, other: "Sums") -> "Sums":
        return Sums(self.totals - other.totals, self.counts - other.counts)


class Numbers:
    """A table's columns of numbers. Its `ordinary` rows show what data is like."""

    def __init__(self, values: Matrix, ordinary: Mask) -> None:
        values = np.where(np.abs(values) < _LARGEST, values, np.nan)
        self.values = values[:, ~np.isnan(values[ordinary]).all(axis=0)]
        self.data, self.width = self.values[ordinary], self.values.shape[1]

    def running(self, included: Mask) -> Sums:
        """Of the `included` rows above each row, and last of all of them."""
        return Sums(*(np.pad(x.cumsum(axis=0), [(1, 0), (0, 0)]) for x in self._terms(included)))

    def by_group(self, included: Mask, groups: Indices) -> Sums:
        """Of the `included` rows in each of the `groups`, which are numbered from 0."""
        totals, counts = (
            np.array([np.bincount(groups, column) for column in terms.T], float).T
            for terms in self._terms(included)
        )
        return Sums(totals, counts)

    def _terms(self, included: Mask) -> tuple[Matrix, Mask]:
        present = included[:, None] & ~np.isnan(self.values)
        return np.where(present, self.values, 0), present

    def sums_of_all_above(self, included: Mask) -> Indices:
        """The rows that match the sums of all the `included` rows above them."""
        rows = np.flatnonzero((np.abs(self.values) > self._largest_above(included)).any(axis=1))
        rows = rows[rows > 1]
        return rows[self.matcher(rows, means=False)(self.running(included)[rows]) < 1]

    def chance_of_first_as_total(self, included: Mask) -> float:
        """The chance of the first row's match with the sums of the `included` rows below it."""
        totals, counts = (each[1:].sum(axis=0, keepdims=True) for each in self._terms(included))
        if counts.max(initial=0) < 2:
            return 1.0
        return float(self.matcher(np.array([0]), means=False)(Sums(totals, counts))[0])

    def may_hold_sums(self) -> bool:
        """Whether some row sums all those above it, or outweighs all the others."""
        sizes = np.nan_to_num(np.abs(self.values))
        if (sizes.max(axis=0) > _OUTWEIGHING * sizes.sum(axis=0)).any():
            return True
        return len(self.sums_of_all_above(np.ones(len(sizes), bool))) > 0

    def exceed_all_above(self, rows: Indices, included: Mask) -> Mask:
        """Whether most numbers of each row pass the sum, and each, of the `included` above it."""
        sizes, sums = np.abs(self.values[rows]), np.abs(self.running(included).totals[rows])
        beyond = (sizes > _ROUNDED * sums) & (sizes > self._largest_above(included)[rows])
        return 2 * beyond.sum(axis=1) > (~np.isnan(sizes)).sum(axis=1)

    def _largest_above(self, included: Mask) -> Matrix:
        sizes = np.abs(self._terms(included)[0])
        return np.pad(np.maximum.accumulate(sizes)[:-1], [(1, 0), (0, 0)])

    def matcher(self, rows: Indices, *, means: bool = True) -> Callable[[Sums], Vector]:
        """Gives the chance of each row's match with its sums; 1 unless half its numbers match."""
        values = self.values[rows]
        if not values.size:
            return lambda sums: np.ones(len(rows))
        step = np.fmin(_last_digits(values), np.maximum(self._step, 1))
        return partial(self._chances, values, np.where(values == 0, self._step, step), means)

    def _chances(self, values: Matrix, step: Matrix, means: bool, sums: Sums) -> Vector:
        n_filled, chances = (~np.isnan(values)).sum(axis=1), np.ones(len(values))
        counts = np.where(sums.counts > 0, sums.counts, np.nan)
        off_sum, off_mean = np.abs(values - sums.totals), np.abs(values - sums.totals / counts)
        # Each term may have been rounded after the total was worked out.
        is_sum = off_sum <= step / 2 + self._step * np.sqrt(counts - 1)
        is_mean = ~is_sum & means & (off_mean <= (step + self._step / np.sqrt(counts)) / 2)
        n_matched = (is_sum | is_mean).sum(axis=1)
        if len(found := np.flatnonzero(2 * n_matched >= np.maximum(n_filled, 1))):
            widths = step + 2 * np.where(is_sum, off_sum, off_mean)
            each = self._share_near(values[found], widths[found])
            each *= n_filled[found, None]  # any of the columns might have matched
            of_sums = np.where(is_sum[found], np.minimum(each, 1), 1).prod(axis=1)
            # Columns that move together meet their means together, so only the best one counts.
            of_means = np.where(is_mean[found], _MEAN_DOUBT * each, 1).min(axis=1, initial=1)
            chances[found] = of_sums * of_means
        return chances

    @cached_property
    def _step(self) -> Vector:
        """Each column's precision, which is that of most of its numbers. Zeros show none."""
        steps = np.ma.masked_invalid(_last_digits(self.data[:_SAMPLED_ROWS]))
        return np.ma.median(steps, axis=0).filled(1.0)

    @cached_property
    def _sorted(self) -> list[Vector]:
        return [np.sort(column[~np.isnan(column)]) for column in self.data.T]

    def _share_near(self, values: Matrix, widths: Matrix) -> Matrix:
        """The share of each column's data that would lie in these intervals round the values.

        It is that of a density whose tails fall as a cube, unless more of the rows do lie there.
        """
        shares = np.empty_like(values)
        for j, column in enumerate(self._sorted):
            value, width = values[:, j], widths[:, j]
            spread = max(column.std(), self._step[j])
            tail = np.maximum(np.abs(value - column.mean()) / spread, 1) ** -3.0
            n_near = column.searchsorted(value + width / 2, "right")
            n_near -= column.searchsorted(value - width / 2)
            shares[:, j] = np.maximum(width / spread * tail, n_near / len(column))
        return shares


def _last_digits(values: Matrix) -> Matrix:
    """The place of each number's last digit that is not 0: 0.01 for 1.25, and 100 for 1200."""
    sizes = np.where(np.abs(values) > 1 / _LARGEST, np.abs(values), np.nan)
    finest = 10 ** (np.floor(np.log10(sizes)) + 1 - _DIGITS)
    digits = np.nan_to_num(np.round(sizes / finest)).astype(np.int64)
    return finest * 10.0 ** sum(digits % 10**power == 0 for power in range(1, _DIGITS + 1))
