"""Column names that need not be text: years, dates, and the tuples of a MultiIndex."""

import datetime
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.remarks import remark, warn
from hyperkernels.tables.header import Header


def plain_name(label: Any) -> Any:
    """A frame's label as a value that a model file can hold, or else as text."""
    if isinstance(label, tuple):
        return tuple(map(plain_name, label))
    if isinstance(label, np.number | np.bool_ | np.str_):
        label = label.item()
    storable = isinstance(label, str | int | float | datetime.date) and label == label
    return label if storable else str(label)


def spelled(name: Any) -> str:
    """A name as the header of a file would have it: 2021, 2024-03-01, price_max."""
    if isinstance(name, tuple):
        return "_".join(filter(None, map(spelled, name)))
    if isinstance(name, str):
        return name
    return str(name).removesuffix(".0" if isinstance(name, Real) else " 00:00:00")


def are_text(names: Iterable[Any]) -> bool:
    """Whether scikit-learn takes these for names, and checks them itself."""
    return all(type(name) is str for name in names)


def are_positions(names: Sequence[Any]) -> bool:
    """Whether these are 0, 1, 2 and so on, as for an array."""
    return list(names) == list(range(len(names)))


def select_positions(names: Sequence[Any], selection: Any) -> list[int]:
    """The columns that a user gave. Whole numbers are positions, unless one can only be a name."""
    if selection is None:
        return []
    header = Header(names)
    places = {name: j for j, name in enumerate(names)}
    single = isinstance(selection, str) or not isinstance(selection, Iterable)
    single |= isinstance(selection, tuple) and plain_name(selection) in places
    given = [selection] if single else list(selection)
    numbers = [each for each in given if isinstance(each, Integral) and not isinstance(each, bool)]
    counted = all(-len(names) <= int(number) < len(names) for number in numbers)
    by_name = not counted and all(number in places for number in numbers)
    spellings = {spelled(name): j for name, j in places.items()} | places

    def position(each: Any) -> int:
        if isinstance(each, bool) or not isinstance(each, Integral) or by_name:
            found = spellings.get(plain_name(each))
            return header.position(each) if found is None else found
        if places.get(each, j := header.position(each)) != j:
            remark(
                "a whole number that selects a column is its position, counted from 0, so these "
                "were selected: {}; to select by name, give the name as text",
                names[j],
            )
        return j

    return list(map(position, given))


def match_names(fitted: Sequence[Any], given: Sequence[Any]) -> list[int] | None:
    """Where a frame has each column of the fit; None if its columns go by position."""
    if list(fitted) == list(given):
        return None
    for key in (lambda name: name, str, spelled):
        places = {key(name): j for j, name in enumerate(given)}
        if len(places) == len(given) and all(key(name) in places for name in fitted):
            return [places[key(name)] for name in fitted]
    if are_positions(fitted) or are_positions(given):
        return None
    absent = next(name for name in fitted if name not in given)
    if len(fitted) != len(given):
        raise InputError(f"the table lacks the column {absent!r}; give the columns of the fit")
    warn_of_other_names(absent)
    return None


def warn_of_other_names(absent: object) -> None:
    warn(
        f"the table has no column {absent!r}, so its columns are taken in their order; "
        "name them as they were at fit"
    )
