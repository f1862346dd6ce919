"""What the reader of a file is told."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from hyperkernels.tables.header import Name

STANDARD_STREAM = Path("-")

Note: TypeAlias = Callable[[str], None]


@dataclass(frozen=True)
class FileOptions:
    """What the user says of a file; None leaves it to be found out."""

    encoding: str | None = None
    sep: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    sheet: str | None = None

    @property
    def conventions(self) -> Mapping[str, str]:
        given = {"number": self.decimal, "date": self.date_order}
        return {kind: value for kind, value in given.items() if value is not None}


@dataclass(frozen=True)
class Request:
    """What a format's reader is told.

    label: what messages call the file.
    expected: names that mark the header row.
    note: takes a line about anything that was guessed or passed over.
    levels: a model's categories, which mark a row as data even if one is "Total".
    """

    label: str
    options: FileOptions = field(default_factory=FileOptions)
    expected: Collection[Name] = ()
    note: Note = lambda line: None
    levels: Collection[str] = ()
