"""What a column of categories becomes in `Rows`."""

import datetime
import re
import unicodedata
import zlib
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hyperkernels.data.rows import UNSEEN_LEVEL
from hyperkernels.encoding.columns.numbers import MAX_DEVIATIONS, NumericEncoder
from hyperkernels.runtime.arrays import Vector
from hyperkernels.storage.registry import storable
from hyperkernels.tables.cells import Distinct
from hyperkernels.tables.notation.codes import code_number

_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?", re.ASCII)
_WHOLE_FLOAT = re.compile(r"-?\d+\.0+", re.ASCII)
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_LARGEST_CODE = 2**31 - 2
_TRUTHS = {"true": "True", "false": "False"}
_TYPOGRAPHY = {  # full-width letters as ASCII, and no invisible characters
    **{code + 0xFEE0: code for code in range(0x21, 0x7F)},
    **dict.fromkeys(map(ord, "\0\u00ad\u200b\u2060\ufeff")),
}


@storable("Levels")
@dataclass(frozen=True, eq=False)
class CategoryEncoder:
    """Encodes categories. A level's code is its index in `names`, and missing is the level "".

    If it `matches_loosely`, an unknown name gets the code of the level with the same `loose_key`,
    provided that there is only one.
    """

    names: list[str]
    matches_loosely: bool = field(default=True, kw_only=True)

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
        codes = map(self.code, distinct.texts.to_pylist())
        return np.fromiter(codes, np.int32, len(distinct.texts))[distinct.codes]

    def code(self, text: str) -> int:
        """The code of one cell."""
        return self._code(level_name(text))

    def _code(self, name: str) -> int:
        code = self._by_name.get(name)
        if code is None and (value := _value(name)) is not None:
            # A long code that was a float at fit has lost its last digits.
            rounded = repr(float(value))
            code = self._by_value.get(
                value, self._by_name.get(rounded) if "e+" in rounded else None
            )
        if code is None and self.matches_loosely and (key := loose_key(name)):
            code = self._by_loose_key.get(key)
            if code is None and key.isdecimal():  # as pandas writes a date to JSON
                code = self._by_loose_key.get(f"{key} ms since 1970")
        return UNSEEN_LEVEL if code is None else code

    @cached_property
    def _by_loose_key(self) -> dict[str, int]:
        keys = list(map(loose_key, self.names))
        counts = Counter(keys)
        return {key: code for code, key in enumerate(keys) if counts[key] == 1}

    @cached_property
    def _by_name(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self.names)}

    @cached_property
    def _by_value(self) -> dict[Decimal | None, int]:
        values = enumerate(map(_value, self.names))
        return {value: code for code, value in values if value is not None}


@storable("OrderedLevels")
@dataclass(frozen=True, eq=False)
class OrdinalEncoder(CategoryEncoder):
    """Categories that also give their place in a declared order, as a number.

    The first `n_seen` of the `names` occurred at fit, and the rest were only declared.
    """

    n_seen: int
    places: Vector
    scale: NumericEncoder

    @classmethod
    def of(
        cls, seen: CategoryEncoder, distinct: Distinct, order: list[str], weights: Vector | None
    ) -> Self:
        place = {level_name(text): float(k) for k, text in enumerate(order)}
        names = [*seen.names, *sorted(place.keys() - set(seen.names))]
        places = np.array([place.get(name, np.nan) for name in names])
        scale = replace(
            NumericEncoder.fit(places[seen.codes(distinct)], weights), marks_missing=False
        )
        return cls(names, len(seen.names), places, scale)

    @property
    def widths(self) -> tuple[int, int, int]:
        """How many numbers, ranks and codes it gives."""
        return *self.scale.widths[:2], 1

    def views(self, codes: NDArray[Any]) -> tuple[list[Vector], list[Vector], list[NDArray[Any]]]:
        """The numbers, the ranks and the codes that the kernel sees."""
        places = np.where(codes == UNSEEN_LEVEL, np.nan, self.places[codes])
        return *self.scale.views(places), [np.where(codes < self.n_seen, codes, UNSEEN_LEVEL)]


@storable("NumberedLevels")
@dataclass(frozen=True, eq=False)
class DigitCodeEncoder(OrdinalEncoder):
    """Codes made of digits, such as postcodes, whose `places` are their numbers.

    An unseen code keeps its number too. To carry that to `views`, it is encoded as `UNSEEN_LEVEL` −
    1 − the number.
    """

    @classmethod
    def fit_codes(cls, distinct: Distinct, weights: Vector | None) -> Self:
        seen = CategoryEncoder.fit(distinct)
        places = np.array(list(map(code_number, seen.names)), np.float64)
        scale = NumericEncoder.fit(places[seen.codes(distinct)], weights)
        return cls(seen.names, len(seen.names), places, replace(scale, marks_missing=False))

    def views(self, codes: NDArray[Any]) -> tuple[list[Vector], list[Vector], list[NDArray[Any]]]:
        known = np.maximum(codes, UNSEEN_LEVEL)
        places = np.append(self.places, np.nan)[known]
        places = np.where(codes < UNSEEN_LEVEL, UNSEEN_LEVEL - 1 - codes, places)
        return *self.scale.views(places), [known]

    def _code(self, name: str) -> int:
        if (code := super()._code(name)) != UNSEEN_LEVEL or (number := code_number(name)) is None:
            return code
        return UNSEEN_LEVEL - 1 - number if number < _LARGEST_CODE else code


@storable("OneLevel")
@dataclass(frozen=True, eq=False)
class ConstantEncoder(CategoryEncoder):
    """A category that was constant at fit. It gives a number: 0, or `wild` for any other level."""

    wild: float = 2 * MAX_DEVIATIONS

    @property
    def widths(self) -> tuple[int, int, int]:
        return 1, 0, 0

    def views(self, codes: NDArray[Any]) -> tuple[list[Vector], list[Vector], list[NDArray[Any]]]:
        return [self.wild * (codes == UNSEEN_LEVEL)], [], []


@storable("Groups")
@dataclass(frozen=True, eq=False)
class GroupEncoder(CategoryEncoder):
    """Encodes groups, such as subjects that have several rows.

    An unseen group gets a negative code from a hash of its name, so that its rows stay together. A
    row that names no group gets `UNSEEN_LEVEL`.
    """

    @classmethod
    def fit(cls, distinct: Distinct) -> Self:
        return cls([name for name in CategoryEncoder.fit(distinct).names if name])

    def training_codes(self, codes: NDArray[np.int32]) -> NDArray[np.int32]:
        """`codes`, with a new group of its own for each row that names none."""
        ungrouped = codes < 0
        return np.where(ungrouped, len(self.names) + np.cumsum(ungrouped) - 1, codes).astype(
            np.int32
        )

    def _code(self, name: str) -> int:
        code = super()._code(name)
        if code != UNSEEN_LEVEL or not name:
            return code
        return UNSEEN_LEVEL - 1 - zlib.crc32(name.encode(errors="replace")) // 4


def level_name(text: str) -> str:
    """One spelling for what programs write in several ways: 2 and 2.0, TRUE and true, é.

    Case is kept, as it can matter: AA, Aa and aa are three genotypes.
    """
    text = " ".join(text.translate(_TYPOGRAPHY).split())
    if text.endswith("0") and _WHOLE_FLOAT.fullmatch(text):
        return text.partition(".")[0]
    return _TRUTHS.get(text.lower()) or unicodedata.normalize("NFC", text)


def loose_key(text: str) -> str:
    """A key that is equal for levels that differ only in case, a full stop or a time's format."""
    if _ISO_DAY.match(name := level_name(text)):
        with suppress(ValueError, OverflowError):
            time = datetime.datetime.fromisoformat(name)
            seconds = time.replace(tzinfo=time.tzinfo or datetime.UTC).timestamp()
            return f"{1000 * seconds:.0f} ms since 1970"
    return name.casefold().rstrip(".")


def _value(name: str) -> Decimal | None:
    if name in _TRUTHS.values():
        return Decimal(name == "True")
    return Decimal(name) if _PLAIN_NUMBER.fullmatch(name) else None
