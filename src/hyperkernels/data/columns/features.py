"""What each kind of column becomes in `Rows`. Every statistic here is weighted."""

import re
import unicodedata
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hyperkernels.data.rows import RANK_RANGE, UNSEEN_LEVEL
from hyperkernels.data.weights import tallied_quantile, tally
from hyperkernels.runtime.arrays import Vector
from hyperkernels.runtime.compiled import compiled
from hyperkernels.storage.registry import storable
from hyperkernels.tables.cells import Distinct

WINSORISED_SHARE = 0.02  # of each tail; a wild value or two cannot set the scale of 100 rows
MAX_DEVIATIONS = 10.0  # nor can one dominate the distance
MAX_KNOTS = 1024  # ranks of more distinct values are interpolated, which bounds a model's size
MIN_MISSING = 3  # fewer missing values say nothing about the target
ROUNDING = 8 * np.finfo(np.float64).eps  # values this close, relatively, are one value
CYCLES = (86_400.0, 7 * 86_400.0, 365.2425 * 86_400.0)  # a day, a week and a year, in seconds

_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?", re.ASCII)
_WHOLE_FLOAT = re.compile(r"-?\d+\.0+", re.ASCII)
_TRUTHS = {"true": "True", "false": "False"}
_TYPOGRAPHY = {  # full-width letters as ASCII, and no invisible characters
    **{code + 0xFEE0: code for code in range(0x21, 0x7F)},
    **dict.fromkeys(map(ord, "\0\u00ad\u200b\u2060\ufeff")),
}


@storable("Scale")
@dataclass(frozen=True, eq=False)
class Scale:
    """Numbers or times. A missing value takes the `median`.

    Gives as numbers: (x − centre) / deviation, clipped, unless `deviation` is 0; a sine and a
    cosine for each of `periods`; 1 where missing and 0 elsewhere, if `marks_missing`.
    Gives as a rank, if there are `knots`: their ranks, evenly spaced from `least_rank` to
    `RANK_RANGE` − `least_rank`, interpolated.
    All of this is of the column times `gain`, which `Encoder.values` applies.
    Unless it `clips`, a number goes on past its `limit` as a logarithm.
    """

    median: float
    centre: float
    deviation: float
    knots: Vector | None
    least_rank: float
    marks_missing: bool
    periods: tuple[float, ...]
    gain: float = 1.0
    limit: float = MAX_DEVIATIONS
    clips: bool = True

    @classmethod
    def fit(cls, values: NDArray[Any], weights: Vector | None, *, cyclic: bool = False) -> Self:
        """Fit to a column that has at least one value."""
        distinct, totals = tally(np.asarray(values, dtype=np.float64), weights)
        n_missing = 0.0
        if np.isnan(distinct[-1]):
            n_missing = max(totals[-1], np.isnan(values).sum())
            distinct, totals = distinct[:-1], totals[:-1]
        marks_missing = bool(n_missing >= MIN_MISSING)
        shares = (WINSORISED_SHARE, 0.5, 1 - WINSORISED_SHARE)
        low, median, high = tallied_quantile(distinct, totals, shares).tolist()
        if _alike(distinct[0], distinct[-1]):
            return cls(median, median, 0.0, None, 0.0, marks_missing, ())
        bulk = distinct if _alike(low, high) else distinct.clip(low, high)
        centre, deviation = _moments(bulk, totals)
        count = len(distinct)
        knots = distinct if count > 2 else None
        if count > MAX_KNOTS:
            knots = np.interp(np.linspace(0, count - 1, MAX_KNOTS), np.arange(count), distinct)
        periods = tuple(p for p in CYCLES if cyclic and _goes_round(distinct, p))
        return cls(
            median, centre, deviation, knots, RANK_RANGE / (2 * count), marks_missing, periods
        )

    @property
    def widths(self) -> tuple[int, int, int]:
        """How many numbers, ranks and codes it gives."""
        numbers = (self.deviation > 0) + 2 * len(self.periods) + self.marks_missing
        return numbers, int(self.knots is not None), 0

    def views(self, values: NDArray[Any]) -> tuple[list[Vector], list[Vector]]:
        """The numbers and the ranks of these values."""
        x = np.array(values, dtype=np.float64)
        missing = np.isnan(x)
        x[missing] = self.median
        numbers = []
        if self.deviation > 0:
            with np.errstate(over="ignore"):
                z = (x - self.centre) / self.deviation
            clipped = z.clip(-self.limit, self.limit)
            if not self.clips:
                clipped += np.sign(z) * np.log1p(np.abs(z - clipped).clip(max=1e308))
            numbers.append(clipped)
        for period in self.periods:
            angle = x % period * (2 * np.pi / period)
            numbers += [np.sin(angle), np.cos(angle)]
        if self.marks_missing:
            numbers.append(missing.astype(np.float64))
        if self.knots is None:
            return numbers, []
        step = (RANK_RANGE - 2 * self.least_rank) / (len(self.knots) - 1)
        return numbers, [self.least_rank + step * _places(x, self.knots)]


@compiled
def _places(x: Vector, knots: Vector) -> Vector:
    """`np.interp(x, knots, arange(len(knots)))`, whose branches cost it several times as long."""
    below = np.zeros(len(x), np.uint32)
    width = len(knots) - 1
    while width > 1:  # all values bisect in step, so that no load waits for the one before
        half = np.uint32(width // 2)
        for i in range(len(x)):
            below[i] += half * (knots[below[i] + half] <= x[i])
        width -= width // 2
    places = np.empty(len(x))
    for i in range(len(x)):
        low, high = knots[below[i]] / 2, knots[below[i] + 1] / 2  # halves cannot overflow
        share = (x[i] / 2 - low) / (high - low) if high > low else 0.0
        places[i] = below[i] + min(max(share, 0.0), 1.0)
    return places


def _alike(low: float, high: float) -> bool:
    return bool(high / 2 - low / 2 <= ROUNDING / 2 * max(abs(low), abs(high), 1e-290))


def _moments(ascending: Vector, totals: Vector) -> tuple[float, float]:
    """Mean and deviation, in units in which no square overflows or vanishes."""
    unit = 2.0 ** (np.frexp(max(-ascending[0], ascending[-1]))[1] - 1)
    x, shares = ascending / unit, totals / totals.sum()
    mean = (shares * x).sum()
    return float(unit * mean), float(unit * np.sqrt((shares * (x - mean) ** 2).sum()))


def _goes_round(times: Vector, period: float) -> bool:
    """Whether the times cover a whole period, and fall at different points of it."""
    return bool(times[-1] - times[0] >= period and np.ptp(times % period) > 0)


@storable("Levels")
@dataclass(frozen=True, eq=False)
class Levels:
    """Categories. A level's code is its place in `names`; missing is the level ""."""

    names: list[str]

    @classmethod
    def fit(cls, distinct: Distinct) -> Self:
        return cls(sorted(set(map(level_name, distinct.texts.to_pylist()))))

    @property
    def widths(self) -> tuple[int, int, int]:
        """How many numbers, ranks and codes it gives."""
        return 0, 0, int(len(self.names) > 1)

    def views(self, codes: NDArray[Any]) -> tuple[list[Vector], list[Vector], list[NDArray[Any]]]:
        """The numbers, the ranks and the codes that the kernel sees."""
        return [], [], [codes]

    def codes(self, distinct: Distinct) -> NDArray[np.int32]:
        """Each cell's code: that of its name, or of an equal number, or `UNSEEN_LEVEL`."""
        codes = map(self._code, map(level_name, distinct.texts.to_pylist()))
        return np.fromiter(codes, np.int32, len(distinct.texts))[distinct.codes]

    def _code(self, name: str) -> int:
        code = self._by_name.get(name)
        if code is None and (value := _value(name)) is not None:
            # A long code that was a float at fit has lost its last digits.
            rounded = repr(float(value))
            code = self._by_value.get(
                value, self._by_name.get(rounded) if "e+" in rounded else None
            )
        return UNSEEN_LEVEL if code is None else code

    @cached_property
    def _by_name(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self.names)}

    @cached_property
    def _by_value(self) -> dict[Decimal | None, int]:
        values = enumerate(map(_value, self.names))
        return {value: code for code, value in values if value is not None}


@storable("OrderedLevels")
@dataclass(frozen=True, eq=False)
class OrderedLevels(Levels):
    """Categories that also give their place in a declared order, as a number.

    The first `n_seen` of the `names` occurred at fit, and the rest were only declared.
    """

    n_seen: int
    places: Vector
    scale: Scale

    @classmethod
    def of(cls, seen: Levels, distinct: Distinct, order: list[str], weights: Vector | None) -> Self:
        place = {level_name(text): float(k) for k, text in enumerate(order)}
        names = [*seen.names, *sorted(place.keys() - set(seen.names))]
        places = np.array([place.get(name, np.nan) for name in names])
        scale = replace(Scale.fit(places[seen.codes(distinct)], weights), marks_missing=False)
        return cls(names, len(seen.names), places, scale)

    @property
    def widths(self) -> tuple[int, int, int]:
        """How many numbers, ranks and codes it gives."""
        return *self.scale.widths[:2], 1

    def views(self, codes: NDArray[Any]) -> tuple[list[Vector], list[Vector], list[NDArray[Any]]]:
        """The numbers, the ranks and the codes that the kernel sees."""
        places = np.where(codes == UNSEEN_LEVEL, np.nan, self.places[codes])
        return *self.scale.views(places), [np.where(codes < self.n_seen, codes, UNSEEN_LEVEL)]


@storable("OneLevel")
@dataclass(frozen=True, eq=False)
class OneLevel(Levels):
    """A category that was constant. It gives a number: 0, or a wild one for any other level."""

    wild: float = 2 * MAX_DEVIATIONS

    @property
    def widths(self) -> tuple[int, int, int]:
        return 1, 0, 0

    def views(self, codes: NDArray[Any]) -> tuple[list[Vector], list[Vector], list[NDArray[Any]]]:
        return [self.wild * (codes == UNSEEN_LEVEL)], [], []


def level_name(text: str) -> str:
    """One spelling for what programs write in several ways: 2 and 2.0, TRUE and true, é.

    Case is kept, as it can matter: AA, Aa and aa are three genotypes.
    """
    text = " ".join(text.translate(_TYPOGRAPHY).split())
    if text.endswith("0") and _WHOLE_FLOAT.fullmatch(text):
        return text.partition(".")[0]
    return _TRUTHS.get(text.lower()) or unicodedata.normalize("NFC", text)


def likeness(text: str) -> str:
    """What two levels share if they differ only in case, or by a full stop."""
    return level_name(text).casefold().rstrip(".")


def _value(name: str) -> Decimal | None:
    if name in _TRUTHS.values():
        return Decimal(name == "True")
    return Decimal(name) if _PLAIN_NUMBER.fullmatch(name) else None
