"""What the training rows lead one to expect of new rows, and the warnings when they differ."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from hyperkernels.data.checks.suspicions import CODES, cell_value, missing_cells
from hyperkernels.data.columns.categories import Levels
from hyperkernels.data.columns.encoder import Encoder
from hyperkernels.data.rows import UNSEEN_LEVEL
from hyperkernels.runtime.arrays import Mask, Vector
from hyperkernels.runtime.remarks import Example, and_more, remark, warn
from hyperkernels.storage.registry import storable
from hyperkernels.tables.cells import Distinct
from hyperkernels.tables.missing_codes import fences, looks_like_code, sampled_values
from hyperkernels.tables.table import Table
from hyperkernels.tables.typed import Typed

MIN_SINGLETONS = 5  # a column with this many levels that occur once has more levels to come
SELDOM_MISSING = 0.05  # where more is missing at fit, the model has learned what that means
_CHANCE = 1e-4  # that rows like the training rows draw a warning on a column
_FEW_LEVELS = 20
_MOST_FAR_VALUES = 100  # more distinct ones show a shift, and no code

_UNSEEN = (
    "levels that the model never saw count as unlike all others: {}; "
    "spell them as at fit, or fit on rows that have them"
)
_EMPTY = (
    "a column that was filled at fit is wholly or mostly empty: {}; the answers do not allow "
    "for that, so fill it in or fit without it"
)


@storable("Expectations")
@dataclass(frozen=True, eq=False)
class Expectations:
    """Each array has an entry for each used column.

    missing: the share of rows that had no value.
    unseen: the share of new rows in which to expect a new level; 0 if the levels seem complete.
    low, high: the bounds past which a number is cut off from the training values.
    empty_rows: whether some row had no value at all.
    """

    missing: Vector
    unseen: Vector
    low: Vector
    high: Vector
    empty_rows: bool

    @classmethod
    def fit(cls, used: Sequence[Typed]) -> Self:
        """From the used columns of the training table."""
        missing, unseen = np.zeros((2, len(used)))
        low, high = np.full(len(used), -np.inf), np.full(len(used), np.inf)
        empty: Any = True
        for k, column in enumerate(used):
            absent = missing_cells(column.values)
            missing[k], empty = np.count_nonzero(absent) / len(absent), empty & absent
            if isinstance(column.values, Distinct):
                # The share of levels seen once is Good and Turing's estimate of the unseen share.
                singletons = np.count_nonzero(column.values.counts == 1)
                unseen[k] = singletons / len(absent) * (singletons >= MIN_SINGLETONS)
            elif column.kind == "number":
                low[k], high[k] = fences(sampled_values(column.values))
        return cls(missing, unseen, low, high, bool(np.any(empty)))

    @classmethod
    def guess(cls, encoder: Encoder) -> Self:
        """For a model that was saved without any: only a new level among a few is a surprise."""
        few = [isinstance(f, Levels) and len(f.names) <= _FEW_LEVELS for f in encoder.features]
        ones = np.ones(len(few))
        return cls(ones, ones - few, -np.inf * ones, np.inf * ones, empty_rows=len(few) < 2)


class UnexpectedCells:
    """Counts what is unexpected in new rows, chunk by chunk, and judges all the rows together."""

    def __init__(self, encoder: Encoder, expected: Expectations | None, *, levels: bool) -> None:
        self._encoder, self._levels = encoder, levels
        self._expected = expected or Expectations.guess(encoder)
        self._found: dict[tuple[str, int], Example] = {}
        self._n_rows = 0

    def count(
        self,
        table: Table,
        typed: Mapping[int, Typed],
        values: Sequence[NDArray[Any]],
        empty: Mask | bool = True,
    ) -> None:
        """Add a table, given what the encoder made of its used columns, and those as `typed`.

        `typed` may lack columns that hold nothing unexpected. Then `empty` says in which rows all
        of those are missing.
        """
        self._n_rows += len(table)
        empty = empty & (not self._expected.empty_rows)
        for k, column in typed.items():
            read, low, high = values[k], self._expected.low[k], self._expected.high[k]
            cells = column.values
            if self._encoder.used[k] == self._encoder.group:  # new groups are what it is for
                empty = empty & missing_cells(cells)
                continue
            if isinstance(cells, Distinct):
                is_text = isinstance(read, Distinct)  # which is expected to be new
                unseen = np.zeros(len(cells), bool) if is_text else read == UNSEEN_LEVEL
                if not (is_text or unseen.any() or self._expected.missing[k]):
                    empty = False
                    continue
                missing = missing_cells(cells)
                self._add("unseen", k, table, unseen & ~missing, cells)
            elif low <= float(cells.min()) and float(cells.max()) <= high:  # so none is NaN
                empty = False
                continue
            else:
                missing = np.isnan(cells)
                far = (cells < np.float64(low)) | (cells > np.float64(high))
                self._add_codes(k, table, cells, far)
            self._add("missing", k, table, missing)
            empty = empty & missing
        if values and empty is not False:
            self._add("empty", 0, table, np.asarray(empty))

    def _add_codes(self, k: int, table: Table, cells: NDArray[Any], far: Mask) -> None:
        if far.any():
            self._add("far", k, table, far)
            distinct, counts = np.unique(cells[far].astype(np.float64), return_counts=True)
            commonest = distinct[np.argsort(-counts)[:_MOST_FAR_VALUES]].tolist()
            codes = list(filter(looks_like_code, commonest))
            self._add("code", k, table, np.isin(cells, codes), cells)

    def _add(self, sort: str, k: int, table: Table, which: Mask, cells: Any = None) -> None:
        if count := int(np.count_nonzero(which)):
            row = int(np.argmax(which))
            value = None if cells is None else cell_value(cells, row)
            self._found.setdefault((sort, k), Example(table.row_numbers[row], value)).count += count

    def tell(self) -> None:
        """Remark on whatever rows like the training rows would not have shown."""
        concerns = {"unseen": _UNSEEN, "missing": _EMPTY, "code": CODES}
        for (sort, k), cells in self._found.items():
            if sort == "empty":
                others = and_more(cells.count - 1)
                warn(f"every column that the model uses is empty in row {cells.row}{others}")
            elif sort in concerns and self._is_unexpected(sort, k, cells.count):
                name = self._encoder.columns[self._encoder.used[k]].name
                remark(concerns[sort], name, row=cells.row, value=cells.value, count=cells.count)

    def _is_unexpected(self, sort: str, k: int, count: int) -> bool:
        if sort == "code":  # among many other far values, it is just one of them
            return 2 * count > self._found["far", k].count
        if sort == "missing":
            share = self._expected.missing[k]
            if share > SELDOM_MISSING or 2 * count <= self._n_rows:
                return False
        elif self._levels:
            share = self._expected.unseen[k]
            share = min(2 * share, (1 + share) / 2)  # the estimate is itself uncertain
        else:
            return False
        return bool(bdtrc(count - 1, self._n_rows, share) < _CHANCE)
