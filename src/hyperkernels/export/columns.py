"""The inputs of a graph, and the features that a compact model's encoder makes of them.

Features are computed in double precision, as the encoder does, since dates need it.
"""

from dataclasses import dataclass, field

import numpy as np

from hyperkernels.data.rows import UNSEEN_LEVEL
from hyperkernels.encoding.columns.assembly import ColumnEncoder
from hyperkernels.encoding.columns.categories import CategoryEncoder, DigitCodeEncoder
from hyperkernels.encoding.columns.components import ComponentEncoder
from hyperkernels.encoding.columns.encoder import Column, Encoder
from hyperkernels.encoding.columns.numbers import MONTH, NumericEncoder
from hyperkernels.encoding.columns.text import TextEncoder
from hyperkernels.export.graph import Graph, Tensor
from hyperkernels.tables.missing_codes import is_unmistakable
from hyperkernels.tables.notation.column import Notation

_INPUT_TYPES = {"number": np.float32, "vector": np.float32, "date": np.float64, "category": object}
_COARSEST_SPACING = 0.01  # of neighbouring floats, in standard deviations of their column
_NO_WORD = "\x03"  # stands for the words after a cell's last
# A graph cannot match the digits of a number, so it lists the usual codes for a missing value.
_USUAL_CODES = [
    sign * size
    for sign in (1, -1)
    for size in [
        *(float("9" * count + last) for count in range(2, 8) for last in [*"6789", "9.9", "9.25"]),
        *(float(digit * count) for digit in "78" for count in range(3, 8)),
        *(2.0**bits - less for bits in (15, 16, 31, 32) for less in (0, 1)),
        *(1e20, 1e30, 1e35, 1e36, 9.96921e36, 1e38, float(np.finfo(np.float32).max)),
    ]
]


@dataclass
class Features:
    """The columns of `Rows`, and the graph's `first` input.

    A rank is given as its ramps, which rise from 0 to 1 between each knot and the next.
    The `auxiliary` values are NaN where they are missing.
    """

    first: Tensor
    numbers: list[Tensor] = field(default_factory=list)
    ranks: list[Tensor] = field(default_factory=list)
    codes: list[Tensor] = field(default_factory=list)
    auxiliary: Tensor | None = None


def read_columns(graph: Graph, encoder: Encoder) -> Features:
    """Give the graph an input for each column, even one that the model leaves out."""
    used = dict(
        zip(encoder.used, zip(encoder.features, encoder.notations, strict=True), strict=True)
    )
    found = None
    for j, column in enumerate(encoder.columns):
        feature, notation = used.get(j, (None, Notation()))
        dtype = np.float64 if _needs_doubles(feature, notation) else _INPUT_TYPES[column.read_as]
        cells = graph.input(str(column.name), dtype, notation.width or 1)
        found = found or Features(cells)
        if j == encoder.auxiliary:
            found.auxiliary = _without_codes(cells, notation).cast(np.float64)
        elif feature is not None:
            _add_column(found, column, feature, notation, cells)
    assert found is not None
    return found


def _needs_doubles(feature: ColumnEncoder | None, notation: Notation) -> bool:
    """Whether a column's numbers are so close, for their size, that floats would merge them."""
    if not isinstance(feature, NumericEncoder):
        return bool(notation.origin)
    spacing = abs(feature.centre) * float(np.finfo(np.float32).eps)
    return bool(notation.origin or spacing > _COARSEST_SPACING * feature.deviation > 0)


def _add_column(
    found: Features, column: Column, feature: ColumnEncoder, notation: Notation, cells: Tensor
) -> None:
    graph = cells.graph
    assert not isinstance(feature, TextEncoder)
    if isinstance(feature, CategoryEncoder):
        found.codes.append(codes := _level_code(feature, cells))
        if isinstance(feature, DigitCodeEncoder):
            _add_number(found, feature.scale, _code_number(cells, codes))
        return
    scales = feature.scales if isinstance(feature, ComponentEncoder) else (feature,)
    if column.kind == "vector":
        values = [cells.take([k]).cast(np.float64) for k in range(len(scales))]
    elif column.kind == "number":
        values = [_without_codes(cells, notation).cast(np.float64) - float(notation.origin)]
    elif notation.zone is None:
        values = [cells]
    else:  # the instant, and the local clock, which a column in UTC does not use
        offsets = graph.input(graph.free_name(f"{column.name}_utc_offset"), np.float64)
        values = [cells, cells + offsets][: len(scales)]
    for scale, value in zip(scales, values, strict=True):
        _add_number(found, scale, value)


def _without_codes(cells: Tensor, notation: Notation) -> Tensor:
    """With NaN for a number such as −999, where it stands for a missing value."""
    codes = [*notation.codes, *(x for x in _USUAL_CODES if is_unmistakable(x, *notation.fences))]
    if not codes:
        return cells
    with np.errstate(over="ignore"):
        keys = np.unique(np.array(codes, np.float32)).tolist()
    is_code = _look_up(cells.cast(np.float32), [1] * len(keys), 0, keys_floats=keys)
    return cells.replaced(is_code.cast(bool), np.nan)


def _add_number(found: Features, encoder: NumericEncoder, x: Tensor) -> None:
    """As `NumericEncoder` does, for one that clips and has no normal scores."""
    missing = x.test("IsNaN")
    x = x if encoder.gain == 1 else x.clip(-1, 1) * encoder.gain
    x = x.replaced(missing, encoder.median)
    if encoder.deviation:
        scores = (x - encoder.centre) / encoder.deviation
        found.numbers.append(scores.clip(-encoder.limit, encoder.limit).cast(np.float32))
    for period in encoder.periods:
        share = _share_of_month(x) if period == MONTH else x % period / period
        angle = (share * (2 * np.pi)).cast(np.float32)
        found.numbers += [angle.apply("Sin"), angle.apply("Cos")]
    if encoder.marks_missing:
        found.numbers.append(missing.cast(np.float32))
    if (knots := encoder.knots) is not None:
        ramps = ((x - knots[:-1]) / np.diff(knots)).clip(0, 1)
        found.ranks.append(ramps.cast(np.float32))


def _share_of_month(seconds: Tensor) -> Tensor:
    """How much of its month has passed. The calendar repeats after 400 years, which are listed."""
    starts = np.arange("1970-01", "2370-02", dtype="M8[M]").astype("M8[D]").astype(np.float64)
    days = seconds / 86_400 % starts[-1]
    table = seconds.graph.constant(starts, np.int32).cast(np.float64)

    def start_of(month: Tensor) -> Tensor:
        return table.apply("Gather", month.clip(0, len(starts) - 1).cast(np.int64))

    # No month starts half a month from where equal months would, so it is this one or the last.
    month = (days / (MONTH / 86_400) + 0.5).floor()
    month = month - days.test("Less", start_of(month)).cast(np.float64)
    return (days - start_of(month)) / (start_of(month + 1) - start_of(month))


def _level_code(encoder: CategoryEncoder, cells: Tensor) -> Tensor:
    """The graph knows each level in the spellings that programs commonly give it.

    It compares words, since a level is the same however many spaces stand round them.
    """
    spellings = [
        each
        for name in ["", "0", "1", *encoder.names]
        for each in (name, name.lower(), name.upper(), name.title(), f"{name}.0")
    ]
    count = max(len(each.split()) for each in spellings) + 1
    keys = (" ".join([*each.split(), *[_NO_WORD] * count][:count]) for each in spellings)
    known = (max(encoder.code(each), UNSEEN_LEVEL) for each in spellings)
    codes = dict(zip(keys, known, strict=True))
    key, *others = _first_words(cells, count)
    for word in others:
        key = key.apply("StringConcat", " ").apply("StringConcat", word)
    return _look_up(key, list(codes.values()), UNSEEN_LEVEL, keys_strings=list(codes))


def _first_words(cells: Tensor, count: int) -> list[Tensor]:
    words = cells.apply("StringConcat", f" {_NO_WORD}" * count).apply("StringSplit", maxsplit=count)
    return [words.apply("Gather", cells.graph.constant(k, np.int64), axis=2) for k in range(count)]


def _look_up(cells: Tensor, values: list[int], default: int, **keys: object) -> Tensor:
    return cells.graph.node(
        "LabelEncoder",
        [cells],
        np.int64,
        domain="ai.onnx.ml",
        values_int64s=values,
        default_int64=default,
        **keys,
    )


def _code_number(cells: Tensor, codes: Tensor) -> Tensor:
    """As `DigitCodeEncoder` has it: 1.10 is 10,010. Other texts, and long new codes, are NaN."""

    def matches(pattern: str) -> Tensor:
        return cells.test("RegexFullMatch", pattern=f" *{pattern} *")

    is_other = matches(r"\d{1,18}(\.\d{1,4})?").apply("Not")
    value = _first_words(cells, 1)[0].replaced(is_other, "0").cast(np.float64)
    whole = value.floor()
    for digits in range(1, 5):
        fraction = ((value - whole) * 10**digits).apply("Round")
        is_version = matches(rf"\d+\.\d{{{digits}}}").apply("And", fraction.test("Greater", 0))
        value = value.replaced(is_version, whole * 10_000 + fraction)
    is_long = value.test("GreaterOrEqual", 2**31 - 2).apply("And", codes.test("Less", 0))
    return value.replaced(is_other.apply("Or", is_long), np.nan)
