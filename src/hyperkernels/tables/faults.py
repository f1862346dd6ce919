"""Cells that stop the reading of a table. One error names those of every column."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from hyperkernels.runtime.arrays import Mask
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.remarks import COLUMNS_NAMED, gathering_remarks, remark
from hyperkernels.tables.cells import text_at
from hyperkernels.tables.table import Table


@dataclass(frozen=True)
class Faults:
    """Gathers a cell from each faulty column of `table`, by what is wrong."""

    table: Table
    found: dict[str, list[str]] = field(default_factory=dict)

    def cell(self, row: int, column: int) -> str:
        """A cell's place and what it holds."""
        text = text_at(self.table.columns[column], row)
        return f"{self.table.where(row, column)} holds {text[:60]!r}"

    def add(self, cell: str, fault: str) -> None:
        """`fault` ends the sentence that `cell` begins."""
        self.found.setdefault(fault, []).append(cell)

    def remark(self, concern: str, row: int, column: int, count: int = 1) -> None:
        """Warn of `count` cells that do not stop the reading."""
        number, value = int(self.table.row_numbers[row]), text_at(self.table.columns[column], row)
        remark(concern, self.table.names[column], row=number, value=value, count=count)

    def remark_on(self, concern: str, cells: Mask, column: int) -> None:
        """Warn of these cells, if there are any."""
        if cells.any():
            self.remark(concern, int(cells.argmax()), column, int(cells.sum()))


@contextmanager
def gathering_faults(table: Table) -> Iterator[Faults]:
    """Hold faults and remarks back, and raise one error for all the faults at the end."""
    with gathering_remarks():
        yield (faults := Faults(table))
        sentences = []
        for fault, cells in faults.found.items():
            more = len(cells) - COLUMNS_NAMED
            others = [f"so on in {more:,} more columns"] * (more > 0)
            sentences.append(", and ".join(cells[:COLUMNS_NAMED] + others) + fault)
        if sentences:
            raise InputError(". Also, ".join(sentences))
