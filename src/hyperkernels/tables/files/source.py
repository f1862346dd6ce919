"""An open file, whatever its format."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from hyperkernels.runtime.errors import InputError
from hyperkernels.tables.files.request import Request
from hyperkernels.tables.header import Header, Name
from hyperkernels.tables.limits import check_shape
from hyperkernels.tables.table import Table


@dataclass(frozen=True)
class Source:
    """Column names, and a way to read some of those columns once.

    `likely_rows` is how many rows there seem to be before any is read, or 0. Only Parquet and
    JSON have a `schema`.
    """

    request: Request
    header: Header
    reader: Callable[[Sequence[int]], Iterator[Table]]
    likely_rows: int = 0
    schema: Any = None

    @property
    def names(self) -> Sequence[Name]:
        return self.header.names

    def chunks(self, positions: Sequence[int]) -> Iterator[Table]:
        """These columns, a bounded number of rows at a time. No chunk is empty."""
        for chunk in self.reader(positions):
            if len(chunk):
                yield replace(
                    chunk, conventions=self.request.options.conventions, schema=self.schema
                )

    def read(self, positions: Sequence[int]) -> Table:
        """These columns whole. There is at least one row, and no more than can be fitted."""
        check_shape(self.likely_rows, len(positions))
        parts, n_rows = [], 0
        for chunk in self.chunks(positions):
            parts.append(chunk)
            n_rows += len(chunk)
            check_shape(n_rows, len(positions))
        if not parts:
            raise InputError(f"{self.request.label} has a header but no rows; add the data")
        return Table.concatenate(parts)


def counted(count: int, thing: str) -> str:
    """A count with its noun: "1 row", "2,000 rows"."""
    return f"{count:,} {thing}{'' if count == 1 else 's'}"
