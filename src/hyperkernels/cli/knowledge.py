"""The flags by which a user says what is known of a file's columns."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hyperkernels.cli.options import ModelFlags
from hyperkernels.encoding.censoring import read_events, with_sides
from hyperkernels.encoding.targets import Task, targets_in_file
from hyperkernels.runtime.arrays import Mask, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.tables.files.source import Source
from hyperkernels.tables.header import Name
from hyperkernels.tables.parsing import read_targets
from hyperkernels.tables.table import Table


@dataclass(frozen=True, kw_only=True)
class KnownColumns:
    """By their names in the file. The event and the weight go with the targets, and the others
    stay in the table.
    """

    event: Name | None = None
    weight: Name | None = None
    exposure: Name | None = None
    noise_std: Name | None = None
    monotonic_cst: dict[Name, int] = field(default_factory=dict)
    periodic: dict[Name, float] = field(default_factory=dict)

    @classmethod
    def of(cls, source: Source, flags: ModelFlags, set_aside: list[Name]) -> Self:
        """None may be `set_aside`, as targets and dropped columns are, or be named by two flags."""
        flag_of: dict[Name, str] = {}

        def found(flag: str, name: str) -> Name:
            column = source.names[source.header.position(name)]
            if column in set_aside:
                raise InputError(f"{flag} {name} is also a target, an ID or dropped; name another")
            if flag_of.setdefault(column, flag) != flag:
                raise InputError(f"{name!r} is named by {flag_of[column]} and {flag}; choose one")
            return column

        singles: Any = {
            each: found(f"--{each.replace('_', '-')}", name)
            for each in ("event", "weight", "exposure", "noise_std")
            if (name := getattr(flags, each)) is not None
        }
        signs = {found("--increasing", name): 1 for name in flags.increasing or ()}
        signs |= {found("--decreasing", name): -1 for name in flags.decreasing or ()}
        pairs = map(_column_and_period, flags.periodic or ())
        periods = {found("--periodic", name): period for name, period in pairs}
        return cls(**singles, monotonic_cst=signs, periodic=periods)

    @property
    def beside_targets(self) -> list[Name]:
        return [name for name in (self.event, self.weight) if name is not None]

    def task(self, given: Task | None) -> Task | None:
        """An exposure or an event implies regression."""
        if (self.exposure, self.event) == (None, None):
            return given
        if given == "classification":
            raise InputError("--exposure and --event are for regression; leave out --task")
        return "regression"


def read_outcomes(
    table: Table, known: KnownColumns, task: Task | None
) -> tuple[Task, NDArray[Any], Mask]:
    """`targets_in_file`, of a table of the targets and then the columns `beside_targets`."""
    n_targets = table.shape[1] - len(known.beside_targets)
    task, values, given = targets_in_file(table.select(range(n_targets)), task)
    if known.event is None:
        return task, values, given
    if n_targets > 1 or values.dtype.names:
        raise InputError("--event takes one target, of plain times; leave out any other, and any >")
    events = read_events(table.select([n_targets]))
    values, given = values[~np.isnan(events[given])], given & ~np.isnan(events)
    return task, with_sides(values, events[given] == 0), given


def read_weights(table: Table, known: KnownColumns) -> Vector | None:
    """From the last column of `table`, if it is the one of weights."""
    if known.weight is None:
        return None
    weights = read_targets(table.select([table.shape[1] - 1]), strict=True)[:, 0]
    if (wrong := ~(weights >= 0)).any():
        raise InputError(
            f"the weight {known.weight!r} is missing or negative in row "
            f"{table.row_numbers[int(np.argmax(wrong))]}; give 0 for a row that is not to count"
        )
    return weights


def _column_and_period(text: str) -> tuple[str, float]:
    name, _, period = text.rpartition("=")
    try:
        if name and 0 < float(period) < np.inf:
            return name.strip(), float(period)
    except ValueError:
        pass
    raise InputError(f"cannot read {text!r} in --periodic; write COLUMN=PERIOD, such as wind=360")
