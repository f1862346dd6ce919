"""Column names: looking them up, and finding the row of a file that holds them."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches
from functools import cached_property
from numbers import Integral
from typing import Any, TypeAlias

from hyperkernels.runtime.errors import InputError

Name: TypeAlias = str | int
Selection: TypeAlias = Name | Iterable[Name] | None

HEADER_ROWS = 100  # the header is looked for among this many first rows
_NAMES_SHOWN = 8
_VALUE = re.compile(r"(?!\s*(19|20)\d\d\s*$)\W*+\d[\W\d]*+$")


class Header:
    """Finds a column by position, by name, or by a name that differs only in case and spaces."""

    def __init__(self, names: Sequence[Name]) -> None:
        self.names = names

    def __contains__(self, name: Name) -> bool:
        return _loosely(name) in self._alike

    def positions(self, names: Iterable[Name] | None) -> list[int]:
        return list(map(self.position, names or ()))

    def position(self, name: object) -> int:
        width = len(self.names)
        if isinstance(name, Integral) and not isinstance(name, bool):
            if not -width <= int(name) < width:
                raise InputError(f"there is no column {name} among {width}; count from 0")
            return int(name) % width
        if not isinstance(name, str):
            raise InputError(f"{name!r} is not a column; give a name or a position")
        alike = self._alike.get(_loosely(name))
        if alike is None:
            raise self._no_such_column(str(name))
        found = [j for j in alike if self.names[j] == name] or alike
        if len(found) > 1:
            first, second = (self.names[j] for j in found[:2])
            raise InputError(f"{name!r} could be {first!r} or {second!r}; spell it exactly")
        return found[0]

    @cached_property
    def _alike(self) -> dict[str, list[int]]:
        alike = defaultdict(list)
        for j, name in enumerate(self.names):
            alike[_loosely(name)].append(j)
        return dict(alike)

    def nearest(self, name: Name) -> Name | None:
        """The name that is most like this one, if any is close."""
        close = get_close_matches(_loosely(name), self._alike, n=1)
        return self.names[self._alike[close[0]][0]] if close else None

    def _no_such_column(self, name: str) -> InputError:
        if (nearest := self.nearest(name)) is not None:
            cure = f"did you mean {nearest!r}?"
        else:
            shown = [f"{other!r:.60}" for other in self.names[:_NAMES_SHOWN]]
            cure = "the columns are " + ", ".join(shown + ["..."] * (len(self.names) > len(shown)))
        return InputError(f"there is no column {name!r}; {cure}")


def _loosely(name: Name) -> str:
    return "".join(unicodedata.normalize("NFKC", str(name)).split()).casefold()


def check_unique(names: Iterable[Any]) -> None:
    """Refuse two columns of one name."""
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{count} columns are named {name!r}; give each a name of its own")


def count_matches(row: Sequence[str], expected: Collection[Name]) -> int:
    """How many of the `expected` names are in this row."""
    return len(set(map(_loosely, expected)).intersection(map(_loosely, row)))


def find_header(rows: Sequence[Sequence[str]], expected: Collection[Name]) -> int | None:
    """The place of the header among the first rows of a file; None if they are all empty.

    It is the first of the rows with the most `expected` names that is, unlike a title, more than
    half as full as the fullest row, and is not a note above a later one of them.
    """
    filled = [_n_filled(row) for row in rows]
    fullest = max(filled, default=0)
    if fullest == 0:
        return None
    wanted = set(map(_loosely, expected))
    best, best_rank = 0, (-1, False)
    for place, row in enumerate(rows):
        rank = len(wanted.intersection(map(_loosely, row))), 2 * filled[place] > fullest
        if rank > best_rank or (
            rank == best_rank and _are_notes(rows[best:place], rows[place:], named=rank[0] > 0)
        ):
            best, best_rank = place, rank
        if best_rank == (len(wanted), True) and filled[best] == fullest and not _is_key(rows[best]):
            break
    return best


def _are_notes(above: Sequence[Sequence[str]], table: Sequence[Sequence[str]], named: bool) -> bool:
    """Whether the rows `above` are notes, and the first row of `table` is the header.

    One sign is not enough: a header may lack a name, end in a colon, or have an empty row under it.
    """
    header = table[0]
    if _is_key(header) or any(map(is_value, header)):
        return False
    width = _n_filled(header[1:])  # an index has no name
    if not all(_is_key(row) or _n_filled(row[1:]) < max(width, 1) for row in above):
        return False
    keyed, narrower = _is_key(above[0]), _n_filled(above[0][1:]) < width
    set_apart = _n_filled(above[-1]) == 0
    over_values = (named or keyed) and any(is_value(x) for row in table[1:2] for x in row)
    return keyed + narrower + set_apart + over_values >= 2


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a date, and so no name. A year may be a name."""
    return _VALUE.match(cell) is not None


def _is_key(row: Sequence[str]) -> bool:
    """Whether the row reads as "Site:", "North" does."""
    cells = [cell.strip() for cell in row if cell.strip()]
    return bool(cells) and cells[0].endswith(":") and not (len(cells) > 1 and cells[1][-1] == ":")


def _n_filled(row: Sequence[str]) -> int:
    return sum(1 for cell in row if cell.strip())
