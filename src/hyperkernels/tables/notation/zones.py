"""Time zones. A time has an instant, which orders it, and a local clock, which gives its hour."""

from dataclasses import replace

import numpy as np
import pandas as pd

from hyperkernels.runtime.arrays import Mask, Matrix, Vector
from hyperkernels.tables.notation.column import Notation

UTC = "UTC"
_KNOWN_TIMES = 8e9  # seconds either side of 1970, within which every library knows a zone's rules


def zone_offsets(zone: str, instants: Vector) -> Vector:
    """How many seconds the zone's clock is ahead of UTC at each instant."""
    # Clocks change on a quarter of an hour, and a look-up is slow.
    codes, quarters = pd.factorize(np.nan_to_num(instants).clip(-_KNOWN_TIMES, _KNOWN_TIMES) // 900)
    times = pd.DatetimeIndex((900 * quarters).astype(np.int64).astype("M8[s]"))
    local = times.tz_localize(UTC).tz_convert(zone).tz_localize(None)
    return np.asarray((local - times).total_seconds())[codes]


def with_zone(notation: Notation, offsets: Vector) -> Notation:
    """With the zone of a column's times, whose `offsets` are NaN where they have none.

    A zone that came with a name, in the column's type, is in the `notation` already.
    """
    given = offsets[~np.isnan(offsets)]
    if 2 * len(given) <= len(offsets):
        return replace(notation, zoned=False, zone=None)
    if notation.zone is not None and (given.any() or "/" in notation.zone.removeprefix("Etc/")):
        return replace(notation, zoned=True)
    if not given.any():
        return replace(notation, zoned=True, zone=UTC)
    distinct, counts = np.unique(given, return_counts=True)
    usual = int(distinct[counts.argmax()]) // 60
    zone = f"{'-' if usual < 0 else '+'}{abs(usual) // 60:02}:{abs(usual) % 60:02}"
    return replace(notation, zoned=True, zone=zone, offsets=tuple(distinct.tolist()))


def in_zone(local: Vector, offsets: Vector, notation: Notation) -> tuple[Vector | Matrix, Mask]:
    """Times as their column has them, and which of them took a zone that may not be theirs.

    A column without a zone has local clocks, and one in UTC has instants. Any other has both:
    shape (n, 2). There a time keeps its own clock, unless it has no zone or comes in UTC, which
    is how programs pass on a time of any zone. It then takes the zone of the column.
    """
    unzoned = np.isnan(offsets)
    if notation.zone is None:
        return local, ~unzoned
    if notation.zone == UTC:
        return local - np.nan_to_num(offsets), unzoned != (notation.zoned is False)
    instants, local = local - offsets, local.copy()
    if unzoned.any():
        roughly = local[unzoned] - zone_offsets(notation.zone, local[unzoned])
        instants[unzoned] = local[unzoned] - zone_offsets(notation.zone, roughly)
    passed_on = (offsets == 0) & (0 not in notation.offsets)
    if passed_on.any():
        local[passed_on] += zone_offsets(notation.zone, instants[passed_on])
    return np.column_stack([instants, local]), (unzoned | passed_on) & (len(notation.offsets) > 1)
