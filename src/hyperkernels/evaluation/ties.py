"""Which rows must stay in one fold: those of a group or a subject, and copies of a record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hyperkernels.encoding.checks.subjects import may_name_subjects, names_subjects, subject_columns
from hyperkernels.encoding.columns.categories import CategoryEncoder
from hyperkernels.encoding.columns.encoder import Column
from hyperkernels.encoding.columns.identifiers import IDENTIFIED_SHARE
from hyperkernels.evaluation.copies import components, equal_rows, find_copies, first_rows
from hyperkernels.runtime.arrays import Indices
from hyperkernels.tables.cells import Distinct
from hyperkernels.tables.header import Name
from hyperkernels.tables.typed import Typed

# A fold with more than this share of the rows would leave too few to learn from.
_MOST_SHARE = 0.75
_SEARCHED_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Ties:
    """Rows with equal `codes` stay together. `kept` names the ties that hold, in words, and
    `broken` those that were given up because they would join most of the table.
    """

    codes: Indices
    kept: tuple[str, ...]
    broken: tuple[str, ...]

    @classmethod
    def of(cls, ties: Mapping[str, Indices], *, first_is_binding: bool) -> Self:
        """The connected components of the `ties`, of which an earlier one has precedence."""
        n_rows = len(next(iter(ties.values())))
        codes, kept, broken = np.arange(n_rows), list[str](), list[str]()
        for place, (words, tie) in enumerate(ties.items()):
            joined, binding = components([codes, tie]), first_is_binding and place == 0
            most = max(_MOST_SHARE * n_rows, np.bincount(codes).max())
            if not binding and np.bincount(joined).max() > most:
                broken.append(words)
            elif binding or joined.max() < codes.max():
                codes = joined
                kept.append(words)
        return cls(codes, tuple(kept), tuple(broken))

    @property
    def count(self) -> int:
        """How many sets of rows there are."""
        return int(self.codes.max()) + 1


def subject_codes(
    columns: Sequence[Column],
    typed: Sequence[Typed],
    ids: Mapping[Name, Typed],
    y: NDArray[Any],
) -> dict[Name, Indices]:
    """Each row's group or subject, by every column that names one; the surest column first.

    `columns` describe the `typed` columns, which may include some that are dropped. Where they have
    a group, no other subject is looked for among them.
    """
    by_name = {column.name: each for column, each in zip(columns, typed, strict=True)}
    groups = {c.name: group_codes(by_name[c.name]) for c in columns if c.kind == "group"}
    found = [] if groups else _detected(columns, typed, y)
    keys = {
        name: _without_placeholder(group_codes(column))
        for name, column in {**ids, **{name: by_name[name] for name in found}}.items()
        if name not in groups
    }
    # Of "patient" and "visit", which together name a row, only one can be kept whole.
    order = sorted(
        keys, key=lambda k: (not names_subjects(k, keys[k]), k not in ids, -keys[k].max())
    )
    return groups | {name: keys[name] for name in order}


def copy_codes(columns: Sequence[Column], typed: Sequence[Typed], y: NDArray[Any]) -> Indices:
    """`find_copies`, on the columns that are used. `y` holds floats, or the codes of labels."""
    texts = (each.values for c, each in zip(columns, typed, strict=True) if c.kind == "text")
    repeats_text = any(len(each.texts) < IDENTIFIED_SHARE * len(y) for each in texts)
    return find_copies(_features(columns, typed), _split(y), text=repeats_text)


def group_codes(column: Typed) -> Indices:
    """0, 1, ... for a column's groups. Each empty cell is a group of its own."""
    if column.kind == "category":
        levels = CategoryEncoder.fit(column.values)
        values = levels.codes(column.values).astype(np.float64)
        values[(values == 0) & (levels.names[0] == "")] = np.nan
    else:
        values = column.values
    codes, empty = np.unique(values, return_inverse=True)[1], np.isnan(values)
    codes[empty] += np.arange(empty.sum())
    return codes


def _detected(columns: Sequence[Column], typed: Sequence[Typed], y: NDArray[Any]) -> list[Name]:
    """The columns that are named for subjects, or else one whose rows show that it names them."""
    named = [
        column.name
        for column, each in zip(columns, typed, strict=True)
        if may_name_subjects(column.name)
        and names_subjects(column.name, np.unique(_split(_values(each))[0], return_inverse=True)[1])
    ]
    if named:
        return named
    # Copies of a row would look like a subject whose every column is a trait.
    distinct = first_rows(equal_rows([*_features(columns, typed), *_split(y)], len(y)))
    rows = np.random.default_rng(0).permutation(distinct)[:_SEARCHED_ROWS]
    found = subject_columns(
        columns, [_split(_values(each))[0] for each in typed], rows, _split(y)[0][rows]
    )
    return [columns[k].name for k in found[:1]]


def _features(columns: Sequence[Column], typed: Sequence[Typed]) -> list[NDArray[Any]]:
    used = (each for column, each in zip(columns, typed, strict=True) if not column.left_out)
    return [values for each in used for values in _split(_values(each))]


def _split(values: NDArray[Any]) -> list[NDArray[Any]]:
    """The columns of a matrix, or just this one."""
    return list(values.reshape(len(values), -1).T)


def _values(column: Typed) -> NDArray[Any]:
    if isinstance(column.values, Distinct):
        return column.values.codes
    return np.asarray(column.values, np.float64)


def _without_placeholder(codes: Indices) -> Indices:
    """A value that most rows share, such as "unknown" or the name of a study, is no subject."""
    common = np.bincount(codes)[codes] > _MOST_SHARE * len(codes)
    return np.asarray(pd.factorize(np.where(common, -1 - np.arange(len(codes)), codes))[0])
