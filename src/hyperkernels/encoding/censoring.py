"""Targets that give only a limit: a time at which the event had not yet come, or a cell such as
">20" or "<0.5".

A target's side is 1 if the true value lies above the given one, −1 if it lies below, and else 0.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperkernels.data.sample import Sides
from hyperkernels.runtime.arrays import Matrix
from hyperkernels.runtime.errors import InputError
from hyperkernels.tables.cells import Cells, Distinct, as_numpy, matching
from hyperkernels.tables.notation.numbers import is_filled
from hyperkernels.tables.table import Table

CENSORED = np.dtype([("side", np.int8), ("value", np.float64)])
"""Censored targets as one array, which is cut into folds like any other."""

_EVENTS, _NO_EVENTS = (
    ("1", "1.0", "true", "t", "yes", "y", "event", "dead", "died", "deceased", "failed"),
    ("0", "0.0", "false", "f", "no", "n", "censored", "alive", "living"),
)


def with_sides(values: NDArray[Any], sides: NDArray[Any]) -> NDArray[Any]:
    """An array of the type `CENSORED`."""
    targets = np.empty(values.shape, CENSORED)
    targets["side"], targets["value"] = sides.reshape(values.shape), values
    return targets


def split_structured(y: NDArray[Any]) -> tuple[NDArray[Any], Sides]:
    """The values and the sides of scikit-survival's (event, time), or of `CENSORED` targets."""
    if y.dtype == CENSORED:
        return y["value"], y["side"]
    event, time = field_names(y)
    return y[time], (y[event] == 0).astype(np.int8)


def without_limits(targets: NDArray[Any], sides: Sides | None) -> NDArray[Any]:
    """Those that may be codes for missing. A limit such as ">999" is none, and becomes NaN."""
    return targets if sides is None else np.where((sides != 0) & (targets > 0), np.nan, targets)


def field_names(y: Any) -> tuple[str, ...]:
    """Those of the event and of the time, if `y` is a structured array of the caller's."""
    if not isinstance(y, np.ndarray) or not (names := y.dtype.names) or y.dtype == CENSORED:
        return ()
    events = [name for name in names if y[name].dtype == bool] or [
        name for name in names if y[name].dtype.kind in "iuf" and np.isin(y[name], (0, 1)).all()
    ]
    if len(names) != 2 or not events:
        raise InputError(
            f"a structured y has two fields, the event as True or False and then the time, "
            f"not {y.dtype}; for several targets, give a matrix"
        )
    return names if names[0] == events[0] else names[::-1]


def written_sides(table: Table, values: Matrix) -> Sides | None:
    """Of columns of targets that were read as these `values`; None if no cell gives a limit."""
    sides = np.column_stack(list(map(_sides_of_cells, table.columns, values.T)))
    return sides if sides.any() else None


def _sides_of_cells(cells: Cells, values: NDArray[Any]) -> Sides:
    if as_numpy(cells) is not None:
        return np.zeros(len(values), np.int8)
    distinct = Distinct.of(cells)
    above, below, plus = (
        matching(distinct.texts, pattern)[distinct.codes] & ~np.isnan(values)
        for pattern in (r"^[>≥⩾＞]", r"^[<≤⩽＜]", r"\+(?:$|[^\d])")
    )
    # Where all amounts but 0 have a plus, as in "500+" and "10,000+", it only says they are round.
    if np.any(~plus & (np.nan_to_num(values) != 0)):
        above |= plus
    return above.astype(np.int8) - below


def read_events(column: Table) -> NDArray[np.float64]:
    """1 where a file says that the event was seen, 0 where it was not, and NaN for a gap."""
    cells = Distinct.of(column.columns[0])
    texts = np.char.lower(np.array(cells.texts.to_pylist(), str))
    seen, filled = np.isin(texts, _EVENTS), is_filled(cells.texts)
    if (unclear := (filled & ~seen & ~np.isin(texts, _NO_EVENTS))[cells.codes]).any():
        row = int(np.argmax(unclear))
        cell = cells.texts[cells.codes[row]].as_py()
        raise InputError(
            f"the column of events {column.names[0]!r} has {cell!r:.60} "
            f"in row {column.row_numbers[row]}; write 1 where the event was seen, and 0 where the "
            "time is censored"
        )
    return np.where(filled, seen, np.nan)[cells.codes]
