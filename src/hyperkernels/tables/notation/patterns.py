"""What the readers of numbers, durations and dates share: patterns, and their groups."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hyperkernels.runtime.arrays import Mask, Vector
from hyperkernels.tables.cells import as_mask

SPACE = r"[ \x{a0}\x{2009}\x{202f}]"
CLOCK = (
    r"(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
    rf"(?:{SPACE}?(?P<half>[AaPp])[Mm])?"
)


class Fields:
    """The named groups of a pattern in each text; all are empty where it does not match."""

    def __init__(self, texts: pa.Array, pattern: str) -> None:
        self._groups = pc.extract_regex(texts, pattern)
        self.matched = as_mask(self._groups.is_valid())

    def text(self, name: str) -> pa.Array:
        return pc.struct_field(self._groups, name).fill_null("")

    def length(self, name: str) -> Vector:
        return np.asarray(pc.binary_length(self.text(name)))

    def among(self, name: str, *texts: str) -> Mask:
        return among(self.text(name), texts)

    def number(self, name: str, absent: float = np.nan) -> Vector:
        text = self.text(name)
        present = pc.and_(pc.not_equal(text, ""), pc.invert(pc.utf8_is_alpha(text)))
        return np.where(as_mask(present), floats(text, present), absent)


def among(texts: pa.Array, words: tuple[str, ...]) -> Mask:
    return as_mask(pc.is_in(texts, pa.array(words, texts.type)))


def floats(texts: pa.Array, valid: pa.Array) -> Vector:
    return pc.if_else(valid, texts, None).cast(pa.float64()).to_numpy(zero_copy_only=False)


def narrowed(texts: pa.Array) -> pa.Array:
    """Full-width digits and signs, as East Asian keyboards type them, in ASCII."""
    return pc.if_else(
        pc.match_substring_regex(texts, "^[ -~！-～]*[０-９][ -~！-～]*$"),
        pc.utf8_normalize(texts, "NFKD"),
        texts,
    )


def _number_pattern(decimal: str) -> str:
    """Digits with this decimal mark, perhaps grouped in thousands (or in lakhs)."""
    group = "[,'’]" if decimal == "." else "[.'’]"
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if decimal == "." else ""
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:(?:{group}|{SPACE})\d{{3}})+{lakhs})"
    mantissa = rf"(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)"
    return rf"^(?:{mantissa}(?:[eE][-+]?\d+)?|(?i:inf|infinity))$"


def read_digits(digits: pa.Array, decimal: str) -> Vector:
    """Numbers without a sign or a unit, under this decimal mark."""
    valid = pc.match_substring_regex(digits, _number_pattern(decimal))
    plain = pc.replace_substring_regex(digits, rf"[^-+\w{decimal}]", "")
    return floats(pc.replace_substring(plain, ",", "."), valid)


def time_of_day(fields: Fields) -> Vector:
    hour, minute, second = (fields.number(name, 0) for name in ("hour", "minute", "second"))
    halved = fields.length("half") > 0
    valid = (hour <= np.where(halved, 12, 24)) & (minute < 60) & (second < 61)
    hour = np.where(halved, hour % 12 + 12 * fields.among("half", "P", "p"), hour)
    return np.where(valid, 3600 * hour + 60 * minute + second, np.nan)
