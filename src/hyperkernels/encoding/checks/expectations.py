"""Statistics of the training columns, and warnings about new rows that do not fit them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from hyperkernels.data.rows import UNSEEN_LEVEL
from hyperkernels.encoding.checks.suspicions import CODES, cell_value, missing_cells
from hyperkernels.encoding.columns.encoder import Encoder
from hyperkernels.runtime.arrays import Mask, Vector
from hyperkernels.runtime.remarks import Example, and_more, remark, warn
from hyperkernels.storage.registry import storable
from hyperkernels.tables.cells import Distinct
from hyperkernels.tables.missing_codes import fences, looks_like_code, sampled_values
from hyperkernels.tables.table import Table
from hyperkernels.tables.typed import Typed

MIN_SINGLETONS = 5  # a column with this many levels that occur once is expected to show new ones
SELDOM_MISSING = 0.05  # where more is missing at fit, the model has learned what that means
_CHANCE = 1e-4  # the significance level of each column's test
_SMALL_SHARE, _TINY = 0.05, 0.1  # tiny is under a tenth of the 5% quantile of |x|
_FAR_SHARE = 0.01  # of the rows may be far out by chance, where a column has a heavy tail
_MOST_FAR_VALUES = 100  # only the commonest far values are tested as codes for missing

_UNSEEN = (
    "levels that the model never saw count as unlike all others: {}; "
    "spell them as at fit, or fit on rows that have them"
)
_FAR = (
    "values lie far outside those that the model learned from, so the answers are guesses: {}; "
    "check that they are in the unit of the fit"
)
_BLANK = "rows that lack an exposure get the rate, and not a count: {}; fill it in"
_EMPTY = (
    "a column that was filled at fit is wholly or mostly empty: {}; the answers are less "
    "sure for it, so fill it in or fit without it"
)


@storable("Expectations")
@dataclass(frozen=True, eq=False)
class Expectations:
    """Each array has an entry for each used column.

    missing: the share of rows that had no value.
    unseen: the share of new rows in which to expect a new level; 0 if the levels seem complete.
    low, high: the bounds beyond which a number is far from the training values.
    tiny: a nonzero number below this size suggests a change to a much larger unit.
    tiny_share: the share of tiny values to allow; 0 if no training value came near that size.
    empty_rows: whether some row had no value at all.
    """

    missing: Vector
    unseen: Vector
    low: Vector
    high: Vector
    tiny: Vector
    tiny_share: Vector
    empty_rows: bool

    @classmethod
    def fit(cls, used: Sequence[Typed], periodic: Collection[int] = ()) -> Self:
        """Fit to the used columns of the training table. No value of a `periodic` one is far."""
        missing, unseen, tiny, tiny_share = np.zeros((4, len(used)))
        low, high = np.full(len(used), -np.inf), np.full(len(used), np.inf)
        empty: Any = True
        for k, column in enumerate(used):
            absent = missing_cells(column.values)
            missing[k], empty = np.count_nonzero(absent) / len(absent), empty & absent
            if isinstance(column.values, Distinct):
                # The share of levels seen once is the Good–Turing estimate of the unseen share.
                singletons = np.count_nonzero(column.values.counts == 1)
                unseen[k] = singletons / len(absent) * (singletons >= MIN_SINGLETONS)
            elif column.kind == "number" and k not in periodic:
                low[k], high[k] = fences(distinct := sampled_values(column.values))
                if len(sizes := np.sort(np.abs(distinct[distinct != 0]))):
                    tiny[k] = _TINY * sizes[int(_SMALL_SHARE * len(sizes))]
                    tiny_share[k] = _SMALL_SHARE * (sizes[0] < 3 * tiny[k] or distinct[0] <= 0)
        return cls(missing, unseen, low, high, tiny, tiny_share, bool(np.any(empty)))


class UnexpectedCells:
    """Counts what is unexpected in new rows, chunk by chunk, and judges all the rows together."""

    def __init__(self, encoder: Encoder, expected: Expectations, *, novelty: bool) -> None:
        """For `novelty` detection, new levels and far values are expected and draw no warning."""
        self._encoder, self._expected, self._novelty = encoder, expected, novelty
        self._found: dict[tuple[str, int], Example] = {}
        self._n_rows = 0

    def count(
        self,
        table: Table,
        typed: Mapping[int, Typed],
        values: Sequence[NDArray[Any]],
        empty: Mask | bool = True,
    ) -> None:
        """Add a table, whose used columns are `typed` and were encoded as `values`.

        `typed` may lack columns that hold nothing unexpected. Then `empty` says in which rows all
        of those are missing.
        """
        self._n_rows += len(table)
        empty = empty & (not self._expected.empty_rows)
        for k, column in typed.items():
            read, low, high = values[k], self._expected.low[k], self._expected.high[k]
            cells = column.values
            if self._encoder.used[k] == self._encoder.auxiliary:
                self._add("blank", k, table, missing_cells(cells))
                continue
            if self._encoder.used[k] == self._encoder.group:  # new groups are expected
                empty = empty & missing_cells(cells)
                continue
            if isinstance(cells, Distinct):
                is_text = isinstance(read, Distinct)  # new texts are expected
                unseen = np.zeros(len(cells), bool) if is_text else read == UNSEEN_LEVEL
                if not (is_text or unseen.any() or self._expected.missing[k]):
                    empty = False
                    continue
                missing = missing_cells(cells)
                self._add("unseen", k, table, unseen & ~missing, cells)
            else:
                missing = missing_cells(cells)
                if column.kind == "number":
                    far = (cells < np.float64(low)) | (cells > np.float64(high))
                    self._add_codes(k, table, cells, far)
                    tiny = (np.abs(cells) < self._expected.tiny[k]) & (cells != 0)
                    self._add("tiny", k, table, tiny, cells)
            self._add("missing", k, table, missing)
            empty = empty & missing
        if values and empty is not False:
            self._add("empty", 0, table, np.asarray(empty))

    def _add_codes(self, k: int, table: Table, cells: NDArray[Any], far: Mask) -> None:
        if far.any():
            self._add("far", k, table, far, cells)
            distinct, counts = np.unique(cells[far].astype(np.float64), return_counts=True)
            commonest = distinct[np.argsort(-counts)[:_MOST_FAR_VALUES]].tolist()
            codes = list(filter(looks_like_code, commonest))
            self._add("code", k, table, np.isin(cells, codes), cells)

    def _add(self, problem: str, k: int, table: Table, which: Mask, cells: Any = None) -> None:
        if count := int(np.count_nonzero(which)):
            row = int(np.argmax(which))
            value = None if cells is None else cell_value(cells, row)
            example = Example(table.row_numbers[row], value)
            self._found.setdefault((problem, k), example).count += count

    def tell(self) -> None:
        """Warn about each count that is improbable for rows like the training rows."""
        concerns = {"unseen": _UNSEEN, "missing": _EMPTY, "code": CODES, "far": _FAR, "tiny": _FAR}
        concerns["blank"] = _BLANK
        for (problem, k), cells in self._found.items():
            if problem == "empty":
                others = and_more(cells.count - 1)
                warn(f"every column that the model uses is empty in row {cells.row}{others}")
            elif problem in concerns and self._is_unexpected(problem, k, cells.count):
                name = self._encoder.columns[self._encoder.used[k]].name
                remark(concerns[problem], name, row=cells.row, value=cells.value, count=cells.count)

    def _is_unexpected(self, problem: str, k: int, count: int) -> bool:
        if problem == "code":  # only if such codes make up most of the far values
            return 2 * count > self._found["far", k].count
        if problem == "blank":  # a column that is wholly empty asks for rates
            return self._encoder.auxiliary_kind == "exposure" and count < self._n_rows
        most = 2 * count > self._n_rows
        if problem == "missing":
            share = self._expected.missing[k]
            if share > SELDOM_MISSING or not most:
                return False
        elif self._novelty:
            return False
        elif problem == "far":
            if ("code", k) in self._found and self._is_unexpected(
                "code", k, self._found["code", k].count
            ):
                return False
            share = 0.0 if most else _FAR_SHARE
        elif problem == "tiny":
            share = self._expected.tiny_share[k] if most else _SMALL_SHARE
        else:
            share = self._expected.unseen[k]
            share = min(2 * share, (1 + share) / 2)  # the estimate is itself uncertain
        return bool(bdtrc(count - 1, self._n_rows, share) < _CHANCE)
