"""What a caller knows of single columns: that one is an exposure or an error of measurement, that
the answer rises or falls with one, or that one repeats with a period.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal, Self

import numpy as np

from hyperkernels.encoding.columns.assembly import ColumnEncoder, direction_of
from hyperkernels.encoding.columns.components import ComponentEncoder
from hyperkernels.encoding.columns.encoder import AUXILIARY_KINDS, Column
from hyperkernels.encoding.columns.numbers import NumericEncoder
from hyperkernels.runtime.errors import InputError
from hyperkernels.tables.header import Name
from hyperkernels.tables.notation.column import Notation
from hyperkernels.tables.notation.numbers import DURATIONS
from hyperkernels.tables.table import Table
from hyperkernels.tables.typed import Typed

_NO_FEATURES = NumericEncoder(0.0, 0.0, 0.0, None, np.empty(0), False, ())
_HOUR = 3600  # a shorter period of a clock time, such as 24 or 1440, is meant in another unit
_TRUTHS = {"true": 1.0, "false": 0.0, "": np.nan}
_PURPOSES = {
    "exposure": "an exposure",
    "error": "an error of measurement",
    "monotone": "monotone",
    "periodic": "periodic",
}


@dataclass(frozen=True)
class Role:
    """What is known of one column. The `value` is a direction, ±1, or a period."""

    kind: Literal["exposure", "error", "monotone", "periodic"]
    value: float = 0.0

    @classmethod
    def of(cls, column: Column, feature: ColumnEncoder) -> Self | None:
        """The role that a used column was fitted in."""
        if column.kind == "exposure" or column.kind == "error":
            return cls(column.kind)
        if direction := direction_of(feature):
            return cls("monotone", direction)
        if isinstance(feature, NumericEncoder) and feature.periods and column.kind == "number":
            return cls("periodic", feature.periods[0] / feature.gain)
        return None

    @property
    def is_auxiliary(self) -> bool:
        """Whether the column is no feature."""
        return self.kind in AUXILIARY_KINDS

    def check(self, name: Name, column: Typed) -> None:
        """Refuse a column that cannot have this role."""
        if column.kind != "number" and (self.kind, column.kind) != ("monotone", "date"):
            raise InputError(
                f"the column {name!r} is read as a {column.kind}, so it cannot be "
                f"{_PURPOSES[self.kind]}; give it as numbers, or name another column"
            )
        if self.kind == "periodic" and column.notation.unit == DURATIONS and self.value < _HOUR:
            raise InputError(
                f"the times in the column {name!r} are read in seconds, so give its period in "
                "those, such as 86400 for a day; for one of under an hour, give plain numbers"
            )

    def encoder(self, usual: Any) -> Any:
        """From the column's `usual` encoder, or the reason why it would be left out."""
        if self.is_auxiliary:
            return _NO_FEATURES
        if isinstance(usual, ComponentEncoder):  # times in a zone, whose clock only gives cycles
            instant, clock = usual.scales
            return ComponentEncoder((self.encoder(instant), replace(clock, periods=())))
        if not isinstance(usual, NumericEncoder) or not usual.deviation:
            return usual
        if self.kind == "periodic":
            return replace(usual.without_trend(), periods=(self.value * usual.gain,))
        return replace(usual, direction=int(self.value), periods=())

    def notation(self, usual: Notation) -> Notation:
        """A far value such as 9999 is no code for missing: the answer would jump back there."""
        return usual if self.kind == "periodic" else replace(usual, fences=(-np.inf, np.inf))


@dataclass(frozen=True, kw_only=True)
class Knowledge:
    """The estimators' options of the same names."""

    exposure: Name | None = None
    noise_std: Name | None = None
    monotonic_cst: Any = None
    periodic: Any = None

    def roles(self, table: Table) -> dict[int, Role]:
        """By the positions of the columns."""
        if self.exposure is not None and self.noise_std is not None:
            raise InputError("counts have a noise of their own; give exposure or noise_std alone")
        given = [
            *_named_once(self.exposure, "exposure", Role("exposure")),
            *_named_once(self.noise_std, "noise_std", Role("error")),
            *_directions(self.monotonic_cst, len(table.names)),
            *_periods(self.periodic),
        ]
        roles: dict[int, Role] = {}
        for name, role in given:
            (j,) = table.positions([name])
            if roles.setdefault(j, role) != role:
                raise InputError(
                    f"the column {table.names[j]!r} is named as {_PURPOSES[roles[j].kind]} and as "
                    f"{_PURPOSES[role.kind]}; choose one"
                )
        return roles


def with_truths_as_numbers(typed: Sequence[Typed], monotone: Collection[int]) -> list[Typed]:
    """True and False are levels, but in a `monotone` column they are 1 and 0."""
    columns = list(typed)
    for j in (j for j in monotone if typed[j].kind == "category"):
        cells = typed[j].values
        numbers = [_TRUTHS.get(text.lower()) for text in cells.texts.to_pylist()]
        if None not in numbers:
            columns[j] = Typed("number", np.array(numbers)[cells.codes])
    return columns


def _named_once(name: Any, option: str, role: Role) -> list[tuple[Name, Role]]:
    if np.ndim(name):
        raise InputError(f"{option} is the name of one column of X; put the values in a column")
    return [] if name is None else [(name, role)]


def _directions(option: Any, n_columns: int) -> list[tuple[Name, Role]]:
    if option is None:
        return []
    if not isinstance(option, Mapping) and np.shape(option) != (n_columns,):
        raise InputError(
            f"monotonic_cst is a dict such as {{'debt': 1}}, or has an entry for each of the "
            f"{n_columns} columns, not {option!r:.60}"
        )
    pairs = list(option.items() if isinstance(option, Mapping) else enumerate(option))
    for name, sign in pairs:
        if not isinstance(sign, Real) or sign not in (-1, 0, 1):
            raise InputError(f"monotonic_cst has {sign!r} for the column {name!r}; give 1, -1 or 0")
    return [(name, Role("monotone", int(sign))) for name, sign in pairs if sign]


def _periods(option: Any) -> list[tuple[Name, Role]]:
    pairs: Any = (
        option.items() if isinstance(option, Mapping) else [] if option is None else [(0, None)]
    )
    if not all(isinstance(period, Real) and 0 < float(period) < np.inf for _, period in pairs):
        raise InputError(
            f"periodic is a dict of periods above 0, such as {{'wind': 360}}, not {option!r:.60}"
        )
    return [(name, Role("periodic", float(period))) for name, period in pairs]
