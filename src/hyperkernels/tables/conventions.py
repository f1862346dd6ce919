"""Choosing a column's decimal mark, or its order of day and month.

It matters only for a doubtful cell, such as 5,250 or 03/10/2024. In new rows such a cell is read
as at fit, and is refused if the rows beside it show that this may be wrong.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from hyperkernels.tables.faults import Faults
from hyperkernels.tables.readings import PlainReading, Reading, TextReading
from hyperkernels.tables.typed import Kind

_DISSENT = 0.1  # at fit, this share of the cells that show a convention may show the other

_QUESTIONS = {
    "number": "whose mark could be for decimals or thousands",
    "date": "whose day or month could come first",
}
_OPTIONS = {
    "number": "pass --decimal , or --decimal . (in Python, convert the column first)",
    "date": "pass --date-order dmy or --date-order mdy (in Python, convert the column first)",
}
_MEANINGS = {
    ".": "a decimal point",
    ",": "a decimal comma",
    "dmy": "the day first",
    "mdy": "the month first",
}


@dataclass
class ColumnHistory:
    """What one column of new rows has held so far. Cells are kept as a message names them."""

    showing: dict[str, str] = field(default_factory=dict)
    doubts: dict[str, str] = field(default_factory=dict)
    borrowed: str | None = None
    n_filled: int = 0
    n_strays: int = 0

    def note_showing(self, reading: Reading, column: int, faults: Faults) -> None:
        for convention in reading.votes.keys() - self.showing.keys():
            self.showing[convention] = faults.cell(reading.first_showing(convention), column)

    def note_doubts(self, reading: Reading, column: int, faults: Faults) -> None:
        for mark in reading.doubts.keys() - self.doubts.keys():
            self.doubts[mark] = faults.cell(reading.doubts[mark], column)


class History(defaultdict[int, ColumnHistory]):
    """By column, what the chunks of one file have held so far."""

    def __init__(self) -> None:
        super().__init__(ColumnHistory)


def agreed(readings: Sequence[Reading]) -> dict[str, str]:
    """For each kind, the convention that its columns show, if they show just one."""
    shown: dict[str, set[str]] = {}
    for reading in readings:
        if (convention := _prevailing(reading)) is not None:
            shown.setdefault(reading.kind, set()).add(convention)
    return {kind: seen.pop() for kind, seen in shown.items() if len(seen) == 1}


def choose_at_fit(readings: Sequence[Reading], faults: Faults) -> list[str | None]:
    """Each column's own convention; or else the user's word, or that of the other columns."""
    table, others = faults.table, agreed(readings) | dict(faults.table.shown)
    chosen = []
    for j, reading in enumerate(readings):
        convention = _prevailing(reading) or table.conventions.get(reading.kind)
        convention = convention or reading.grouping
        if not reading.votes:
            convention = convention or others.get(reading.kind)
        if convention is None and (doubts := reading.doubts):
            if not (reading.votes or reading.may_be_grouped) and _points_are_decimal(
                reading.kind, faults
            ):
                convention, doubts = ".", {",": doubts[","]} if "," in doubts else {}
            if doubts:
                _refuse(faults, reading.kind, faults.cell(min(doubts.values()), j))
        if len(votes := reading.votes) > 1:
            convention = convention or max(votes, key=votes.__getitem__)
            _remark_on_dissent(reading, convention, j, faults)
        chosen.append(convention)
    return chosen


def choose_for_new_rows(
    readings: Sequence[Reading],
    learned: Sequence[str | None],
    faults: Faults,
    history: History,
    *,
    streamed: bool,
) -> list[str | None]:
    """The user's word, or else each column's `learned` convention, or else what the rows show."""
    table = faults.table
    news: dict[Kind, dict[str, str]] = defaultdict(dict)
    for j, reading in enumerate(readings):
        history[j].note_showing(reading, j, faults)
        showing = history[j].showing
        news[reading.kind] |= {key: cell for key, cell in showing.items() if key != learned[j]}

    def choose(j: int, reading: Reading) -> str | None:
        kind, seen = reading.kind, history[j]
        word, shown = table.conventions.get(kind), seen.showing or news[kind]
        if not (word or learned[j] or seen.showing) and reading.grouping:
            return reading.grouping
        expected = word or learned[j] or ("." if _points_are_decimal(kind, faults) else None)
        against = [cell for key, cell in shown.items() if key != expected]
        if isinstance(reading, PlainReading) and not (streamed or against):
            return expected  # without the cost of looking for a doubtful cell
        seen.note_doubts(reading, j, faults)
        if not seen.doubts:
            return expected
        if word is not None:
            _remark_on_dissent(reading, word, j, faults)
            return word
        # Where nothing was learned, 1.234 alone is read with a point, and 1,234 is refused.
        settled = learned[j] is not None or (expected is not None and "." in seen.doubts)
        if not against and (learned[j] or (expected and (shown or "," not in seen.doubts))):
            return expected
        if not settled and len(shown) == 1 and seen.borrowed in (None, *shown):
            (seen.borrowed,) = shown
            if reading.doubts and not (table.doubts_points and seen.borrowed == ","):
                concern = (
                    f"{{}} could be read two ways, and took {_MEANINGS[seen.borrowed]} from "
                    f"other cells; to settle it, {_OPTIONS[kind]}"
                )
                faults.remark(concern, min(reading.doubts.values()), j)
            return seen.borrowed
        contrary = f" (while {against[-1]})" if against else ""
        _refuse(faults, kind, next(iter(seen.doubts.values())) + contrary)
        return expected

    return [choose(j, reading) for j, reading in enumerate(readings)]


def _prevailing(reading: Reading) -> str | None:
    """The convention that nearly all the cells show, of those that show one."""
    votes = reading.votes
    for convention, count in votes.items():
        dissent = sum(votes.values()) - count
        if count > dissent and dissent <= max(1, _DISSENT * (count + dissent)):
            return convention
    return None


def _points_are_decimal(kind: Kind, faults: Faults) -> bool:
    return kind == "number" and not faults.table.doubts_points


def _refuse(faults: Faults, kind: Kind, cell: str) -> None:
    faults.add(cell, f", {_QUESTIONS[kind]}; {_OPTIONS[kind]}")


def _remark_on_dissent(reading: Reading, convention: str, column: int, faults: Faults) -> None:
    for other in reading.votes.keys() - {convention}:
        concern = (
            f"read with {_MEANINGS[other]}, though their column is read with "
            f"{_MEANINGS[convention]}: {{}}; write each column one way"
        )
        count = reading.votes[other] if isinstance(reading, TextReading) else 1
        faults.remark(concern, reading.first_showing(other), column, count)
