"""Reading new rows as those of the fit were read, and answering them a chunk at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperkernels.data.rows import Rows
from hyperkernels.encoding.checks.expectations import Expectations, UnexpectedCells
from hyperkernels.encoding.columns.encoder import Encoder
from hyperkernels.encoding.columns.text import MAX_CHARACTERS
from hyperkernels.encoding.records import MAX_PLAIN_ROWS, read_records
from hyperkernels.runtime.remarks import tallying
from hyperkernels.runtime.threads import slices
from hyperkernels.storage.registry import storable
from hyperkernels.tables.cells import Distinct
from hyperkernels.tables.records import RecordColumns
from hyperkernels.tables.table import Table

RowFunction = Callable[[Rows], NDArray[Any]]
"""From m rows to an array whose first axis has length m."""

# New rows are answered in chunks of this many values, 32 MB once they are encoded.
_CHUNK_CELLS = 2**21
_MIN_CHUNK_ROWS = 256
# A chunk's answers, which are copied a few times on their way, have at most this many values.
_CHUNK_ANSWERS = 2**20


@storable("TableReader")
@dataclass(frozen=True, eq=False)
class TableReader:
    """Turns a table with the columns of the fit into `Rows`, and remarks on unexpected cells.

    named: whether a frame gave the columns' names, which are otherwise text or mere positions.
    seeks_novelty: whether the rows are for a detector, to which unusual cells are no mistake.
    """

    encoder: Encoder
    expectations: Expectations
    named: bool
    seeks_novelty: bool

    def values(self, table: Table) -> list[NDArray[Any]]:
        """The values of the used columns, from which the encoder assembles rows."""
        encoder = self.encoder
        if isinstance(table.columns, RecordColumns) and len(table) <= MAX_PLAIN_ROWS:
            typed, values, empty = read_records(encoder, self.expectations, table, table.columns)
        else:
            typed, empty = dict(enumerate(encoder.typed(table.select(encoder.used)))), True
            values = encoder.values(list(typed.values()))

        def start() -> UnexpectedCells:
            return UnexpectedCells(encoder, self.expectations, novelty=self.seeks_novelty)

        if not table.checked:
            with tallying(encoder, start) as unexpected:
                unexpected.count(table, typed, values, empty)
        return values

    def answer(self, table: Table, function: RowFunction, width: int) -> NDArray[Any]:
        """`function` of every row, where it computes about `width` values for each."""
        values, every = self.values(table), range(len(table))
        most_rows = max(_CHUNK_ANSWERS // width, 1)
        if len(table) <= min(_MIN_CHUNK_ROWS, most_rows):
            return function(self.encoder.assemble(values, every, new=True))
        n_cells = len(table.names) + _values_of_text(values)
        size, answers = min(max(_MIN_CHUNK_ROWS, _CHUNK_CELLS // n_cells), most_rows), None
        for chunk in slices(len(table), size):
            found = function(self.encoder.assemble(values, every[chunk], new=True))
            if len(found) == len(table):
                return found
            if answers is None:
                answers = np.empty((len(table), *found.shape[1:]), found.dtype)
            answers[chunk] = found
        return np.asarray(answers)


def _values_of_text(columns: list[Any]) -> int:
    """About one for each character that a row adds."""
    texts = (each for each in columns if isinstance(each, Distinct))
    return sum(min(each.texts.nbytes // len(each), MAX_CHARACTERS) for each in texts)
