"""How a text file quotes its cells, and rewriting the dialects that Arrow cannot split.

Arrow knows no space before a quote, and would take every backslash for an escape, as in C:\\data.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa

from hyperkernels.storage.atomic import naming_if_full
from hyperkernels.tables.limits import MAX_ROW_BYTES

_LONGEST_CELL = 16 * MAX_ROW_BYTES  # more than Arrow takes, so that its error is the one given
_SEARCHED_BYTES = 2**18  # at once, so that they stay in the cache
_BACKSLASH = re.compile(r"(\\[\\\"',;|])|\\")


@dataclass(frozen=True)
class Dialect:
    """`escaped` says that a quote within a cell follows a backslash."""

    sep: str
    quote: str = '"'
    escaped: bool = False

    @contextmanager
    def reader(self, text: TextIO, *, strict: bool) -> Iterator[Any]:
        """Python's reader of the rows."""
        lines: Iterator[str] = iter(partial(text.readline, 2 * _LONGEST_CELL), "")
        if self.escaped:  # a backslash that escapes nothing is doubled, and so stays in its cell
            lines = map(partial(_BACKSLASH.sub, lambda found: found[1] or r"\\"), lines)
        usual = csv.field_size_limit(_LONGEST_CELL)
        try:
            yield csv.reader(
                lines,
                delimiter=self.sep,
                quotechar=self.quote,
                escapechar="\\" if self.escaped else None,
                skipinitialspace=self.sep != " ",
                strict=strict,
            )
        finally:
            csv.field_size_limit(usual)


@dataclass(frozen=True)
class TextFile:
    """A file in UTF-8. A byte that is not passes through here, to be refused when it is read."""

    path: Path
    compression: str | None

    def open(self) -> TextIO:
        stream = pa.input_stream(self.path, self.compression)
        return io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape", newline="")

    def unusual_dialect(self, guess: Dialect) -> Dialect | None:
        """The dialect that splits the file best, or None if Arrow can split it as it is.

        The whole file is searched, since its first escaped quote may come on any line.
        """
        usual = Dialect(guess.sep)
        escaped, spaced = self._oddities(guess)
        rivals = list(dict.fromkeys([guess, usual]))
        if escaped:  # listed last, as "C:\data\" is no reason to take a backslash for an escape
            rivals.append(replace(guess, escaped=True))
        best = min(rivals, key=self._count_faults) if len(rivals) > 1 else usual
        return best if spaced or best != usual else None

    def _oddities(self, dialect: Dialect) -> tuple[bool, bool]:
        """Whether some quote follows a backslash, and whether a quoted cell follows a space."""
        sep, quote = re.escape(dialect.sep).encode(), dialect.quote.encode()
        opening = re.compile(rb'%b +"(?!"[^%b\r\n])' % (sep, sep))
        escaped = spaced = False
        with pa.input_stream(self.path, self.compression) as stream:
            tail = b""  # a match may start in the block before
            while more := stream.read(_SEARCHED_BYTES):
                block, tail = tail + more, more[-100:]
                if quote in block:
                    escaped = escaped or b"\\" + quote in block
                    spaced = spaced or (b' "' in block and opening.search(block) is not None)
        return escaped, spaced and dialect.sep != " "

    def _count_faults(self, dialect: Dialect) -> int:
        """How many rows have a misplaced quote, or another width than most."""
        widths, n_errors = Counter[int](), 0
        with self.open() as text, dialect.reader(text, strict=True) as rows:
            while True:
                try:
                    widths.update(filter(None, map(len, rows)))
                    return n_errors + widths.total() - max(widths.values(), default=0)
                except csv.Error:
                    n_errors += 1

    def rewritten(self, dialect: Dialect, copy: Path) -> "TextFile":
        """A copy in the usual dialect, row for row."""
        with (
            naming_if_full(copy),
            self.open() as text,
            dialect.reader(text, strict=False) as rows,
            copy.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file,
        ):
            csv.writer(file, delimiter=dialect.sep).writerows(rows)
        return TextFile(copy, None)
