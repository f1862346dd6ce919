"""A learned kernel as a function of raw rows."""

from dataclasses import dataclass
from typing import Any

from hyperkernels.data.rows import Rows
from hyperkernels.encoding.columns.encoder import Encoder
from hyperkernels.estimators.default.inputs import as_table, with_optional_columns
from hyperkernels.kernels.base import Kernel
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.remarks import gathering_remarks
from hyperkernels.runtime.threads import threads_for
from hyperkernels.storage.registry import storable
from hyperkernels.tables.names import are_text, match_names
from hyperkernels.tables.records import are_records
from hyperkernels.tables.table import in_memory, is_frame


@storable("TableKernel")
@dataclass(frozen=True, eq=False)
class TableKernel:
    """A learned kernel on raw rows, which have the columns that it was learned on.

    It can be passed as `SVC(kernel=...)`, or called to make a "precomputed" matrix.
    """

    encoder: Encoder
    kernel: Kernel
    named: bool  # whether a frame gave the names

    @gathering_remarks()
    def __call__(self, rows: Any, other_rows: Any = None) -> Matrix:
        """The Gram matrix of `rows` against `other_rows`, or against themselves; shape (n, m)."""
        same = other_rows is None or other_rows is rows
        x, y = self._encode(rows), None if same else self._encode(other_rows)
        with threads_for(max(len(x), len(y or x))):
            return self.kernel(x, y)

    @gathering_remarks()
    def diag(self, rows: Any) -> Vector:
        """k(x, x) for each row; shape (n,)."""
        return self.kernel.diag(self._encode(rows))

    def __repr__(self) -> str:
        return f"<{type(self.kernel).__name__} on {len(self.encoder.columns)} columns>"

    def _encode(self, x: Any) -> Rows:
        if are_records(x := in_memory(x)):
            return self.encoder.encode(self.encoder.keys.table(x))
        table = with_optional_columns(as_table(x), self.encoder) if is_frame(x) else as_table(x)
        names = [column.name for column in self.encoder.columns]
        if are_text(names) and are_text(table.names):
            table = table.select(table.positions(names))
        elif self.named and is_frame(x) and (places := match_names(names, table.names)):
            table = table.select(places)
        return self.encoder.encode(table)
