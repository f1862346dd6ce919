"""The record of how one column was written, by which its new cells are read."""

from dataclasses import dataclass, field
from math import inf

from hyperkernels.storage.registry import storable


@storable("Notation")
@dataclass(frozen=True)
class Notation:
    """How a column was written.

    Of any column
        convention: its decimal mark or its order of dates, if known.
        strays: the digests of the commonest texts that did not follow the rest.
        span: where its values lay, which decides between the readings of an unclear cell. Of
            numbers, these are the sizes of a small one and of the largest.
    Of numbers
        unit: what follows them; or `DURATIONS` or `STOPWATCH`, in seconds; or `MAGNITUDES`.
        conversions: for other units, the factor and then the shift that lead to `unit`.
        symbol: its currency, "%", `TIME` or "", if known.
        origin: what is taken off them, if they are too long for floats to tell apart.
        accounting: whether a dash that is padded or has a currency is 0.
        codes: the numbers that stood for a missing value.
        fences: beyond these, any other unmistakable code is a missing value too.
    Of dates
        zoned: whether its times have a zone, if known.
        zone: the name of that zone, or the commonest offset; None if it has only a local clock.
        offsets: the offsets from UTC that occurred, in seconds, if the zone has no name.
        first_year: the first of the hundred years that a year of two digits may stand for.
        year_first: whether 23-01-31 starts with its year.
    Of vectors
        width: how many numbers each has.
    """

    convention: str | None = None
    unit: str = ""
    zoned: bool | None = None
    strays: tuple[int, ...] = ()
    symbol: str | None = None
    origin: int = 0
    span: tuple[float, float] | None = None
    conversions: dict[str, tuple[float, float]] = field(default_factory=dict)
    accounting: bool = True
    codes: tuple[float, ...] = ()
    fences: tuple[float, float] = (-inf, inf)
    zone: str | None = None
    offsets: tuple[float, ...] = ()
    first_year: int = 1969
    year_first: bool = False
    width: int = 0
