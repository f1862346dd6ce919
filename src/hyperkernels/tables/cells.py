"""One column's cells, from whatever library they come, in one of a few plain forms."""

import datetime
import decimal
import uuid
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, Self, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hyperkernels.runtime.arrays import Indices, Mask
from hyperkernels.runtime.errors import InputError

# Numbers (NaN where missing) and datetime64 (NaT) are NumPy arrays. Text is an Arrow array,
# dictionary-encoded if its source declared it to be categories. What NumPy would spoil stays in
# Arrow too: long integers with nulls, decimals, durations, times with a zone, vectors, and
# `_MIXED`.
Cells: TypeAlias = NDArray[Any] | pa.ChunkedArray

TEXT = pa.large_string()
VECTOR = pa.large_list(pa.float64())
# Typed numbers among text. `neutral` spells them so that no decimal mark can change them.
_MIXED = pa.struct({"text": TEXT, "neutral": TEXT})
EXACT_INTEGERS = 2**53  # floats hold every whole number up to this
_SHORT_TEXT = 2**30  # bytes
_ARROW_REFUSALS = (pa.ArrowException, OverflowError, TypeError, ValueError)
_SEQUENCES = (list, tuple, np.ndarray)
_SCALARS = (
    str,
    Real,
    decimal.Decimal,
    np.generic,
    datetime.date,
    datetime.time,
    datetime.timedelta,
)
_MISSING_TYPES = {"NoneType", "NAType", "NaTType", "MaskedConstant"}


class CellTypeError(InputError, TypeError):
    """A cell holds a list or the like. scikit-learn expects a `TypeError` for that."""


def from_numpy(values: NDArray[Any], name: object) -> Cells:
    """The cells of a one-dimensional array. Numbers are not copied."""
    if values.dtype.kind in "fiuM":
        return values
    if values.dtype.kind == "m":
        fine = np.datetime_data(values.dtype)[0] in ("s", "ms", "us", "ns")
        return pa.chunked_array([pa.array(values if fine else values.astype("m8[s]"))])
    kinds = _filled_types(values) if values.dtype == object else set()
    if kinds and all(issubclass(kind, _SEQUENCES) for kind in kinds):
        return _vectors(values, name)
    if _is_uniform(values, kinds):
        with suppress(*_ARROW_REFUSALS):
            return from_arrow(pa.array(values, from_pandas=True), name)
    mixed = mixed_cells(values, name)
    return as_text(mixed) if as_text(mixed).equals(as_neutral_text(mixed)) else mixed


def mixed_cells(values: Sequence[Any] | NDArray[Any], name: object) -> pa.ChunkedArray:
    """Objects of several types, as text in which typed numbers keep their meaning."""
    text = [cell_text(cell, name) for cell in values]
    neutral = list(map(_neutral_text, values, text))
    with encodable(f"column {name!r}"):
        fields = [pa.array(text, TEXT), pa.array(neutral, TEXT)]
    return pa.chunked_array([pa.StructArray.from_arrays(fields, fields=list(_MIXED))])


@contextmanager
def encodable(what: str) -> Iterator[None]:
    """Python's text may hold a lone surrogate, and Arrow's may not."""
    try:
        yield
    except UnicodeEncodeError:
        raise InputError(
            rf"{what} holds half of a character, such as \ud83d alone; mend the text"
        ) from None


def _neutral_text(cell: Any, text: str | None) -> str | None:
    if isinstance(cell, datetime.timedelta) and text is not None:
        return str(cell)
    if text is None or "." not in text or not isinstance(cell, Real | decimal.Decimal):
        return text
    sign, digits, exponent = decimal.Decimal(text).as_tuple()
    return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"


def _filled_types(objects: NDArray[Any]) -> set[type]:
    """The types of the cells that are not missing."""
    kinds = {kind for kind in set(map(type, objects)) if kind.__name__ not in _MISSING_TYPES}
    only_nan = float in kinds and all(cell != cell for cell in objects if type(cell) is float)
    return kinds - {float} if only_nan else kinds


def _is_uniform(objects: NDArray[Any], kinds: set[type]) -> bool:
    """Whether Arrow can be trusted with these.

    It would read a number among dates as a date, give all times the zone of the first, and follow
    nested lists to any depth.
    """
    if not all(issubclass(kind, (*_SCALARS, bytes)) for kind in kinds):
        return False
    if any(issubclass(kind, datetime.datetime) for kind in kinds):
        moments = (cell for cell in objects if not is_missing(cell))
        return len(kinds) == 1 and len({str(each.tzinfo) for each in moments}) == 1
    return len(kinds) <= 1 or kinds <= {str, float} or kinds <= {int, float}


def _vectors(objects: NDArray[Any], name: object) -> pa.ChunkedArray:
    """Lists or arrays of numbers. A missing one is empty."""

    def numbers(cell: Any) -> NDArray[np.float64]:
        if not isinstance(cell, _SEQUENCES):
            return np.empty(0)
        with suppress(TypeError, ValueError, OverflowError):
            vector = np.asarray(cell)
            if vector.ndim == 1 and vector.dtype.kind in "biufO":
                return vector.astype(np.float64, copy=False)
        raise wrong_cell(name, type(cell))

    vectors = list(map(numbers, objects))
    starts = np.cumsum([0, *map(len, vectors)])
    lists = pa.LargeListArray.from_arrays(
        starts, np.concatenate(vectors), mask=pa.array(np.diff(starts) == 0)
    )
    return pa.chunked_array([lists])


def from_series(series: Any, name: object) -> Cells:
    """The cells of a narwhals series."""
    if series.dtype != nw.Object:
        with suppress(*_ARROW_REFUSALS):
            return from_arrow(series.to_arrow(), name)
    return from_numpy(np.fromiter(series.to_native(), object, len(series)), name)


def from_arrow(array: pa.Array | pa.ChunkedArray, name: object) -> Cells:
    """The cells of an Arrow array."""
    if isinstance(array, pa.Array):
        array = pa.chunked_array([array])
    kind, types = array.type, pa.types
    if types.is_dictionary(kind):
        pieces = [
            pa.DictionaryArray.from_arrays(
                chunk.indices.cast(pa.int32()),
                as_text(from_arrow(chunk.dictionary, name)).combine_chunks(),
                ordered=kind.ordered,
            )
            for chunk in array.chunks or [array.combine_chunks()]
        ]
        return _join_levels(pieces)
    if types.is_boolean(kind):
        return pc.if_else(array, "True", "False").cast(TEXT).dictionary_encode()
    if types.is_decimal(kind) or types.is_duration(kind) or has_zone(array):
        return array
    if types.is_integer(kind) and array.null_count:
        rounded = array.to_numpy()
        return array if (np.abs(rounded) >= EXACT_INTEGERS).any() else rounded
    if types.is_time(kind):
        return array.cast(pa.time64("ns")).cast(pa.int64()).cast(pa.duration("ns"))
    if types.is_primitive(kind) and not types.is_null(kind) and not types.is_interval(kind):
        return from_numpy(array.to_numpy(), name)
    if _is_list_of_numbers(kind):
        return array.cast(VECTOR)
    if isinstance(kind, pa.BaseExtensionType) and _is_list_of_numbers(kind.storage_type):
        return from_arrow(array.combine_chunks().storage, name)  # such as a tensor
    if types.is_binary(kind) or types.is_large_binary(kind) or types.is_fixed_size_binary(kind):
        with suppress(pa.ArrowInvalid):
            return array.cast(pa.large_binary()).cast(TEXT)
    elif not (types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType)):
        return array.cast(TEXT)
    return pa.chunked_array([[cell_text(cell, name) for cell in _objects(array)]], TEXT)


def _is_list_of_numbers(kind: pa.DataType) -> bool:
    types = pa.types
    listed = types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)
    return listed and (types.is_floating(kind.value_type) or types.is_integer(kind.value_type))


def _join_levels(pieces: Sequence[pa.DictionaryArray]) -> pa.ChunkedArray:
    """Under one dictionary, which is ordered if some piece declares the order of all levels."""
    levels = max((piece.dictionary for piece in pieces), key=len).unique()

    def follows(piece: pa.DictionaryArray) -> bool:
        places = pc.index_in(piece.dictionary, levels)
        return piece.type.ordered and not places.null_count and (np.diff(places) > 0).all()

    ordered = all(map(follows, pieces))
    if not ordered:
        levels = pa.chunked_array([piece.dictionary for piece in pieces]).unique()
    codes = [pc.index_in(piece.dictionary, levels).take(piece.indices) for piece in pieces]
    joined = pa.DictionaryArray.from_arrays(pa.concat_arrays(codes), levels, ordered=bool(ordered))
    return pa.chunked_array([joined])


def no_cells(n_rows: int) -> pa.ChunkedArray:
    """Stands for a column that a table lacks."""
    return pa.chunked_array([pa.nulls(n_rows, TEXT)])


def has_zone(cells: Cells) -> bool:
    """Whether these are typed times with a time zone."""
    return not isinstance(cells, np.ndarray) and getattr(cells.type, "tz", None) is not None


def holds_vectors(cells: Cells) -> bool:
    return not isinstance(cells, np.ndarray) and cells.type == VECTOR


def as_numpy(cells: Cells) -> NDArray[Any] | None:
    """Typed cells as numbers or as datetime64, with durations in seconds; None for text."""
    if isinstance(cells, np.ndarray):
        return cells
    if pa.types.is_duration(cells.type):
        return cells.to_numpy() / np.timedelta64(1, "s")
    if pa.types.is_decimal(cells.type):  # by way of text, which rounds correctly
        return cells.cast(TEXT).cast(pa.float64()).to_numpy()
    return cells.to_numpy() if pa.types.is_integer(cells.type) or has_zone(cells) else None


def _objects(array: pa.ChunkedArray) -> Any:
    # Only pandas can turn its own extension types, such as periods, back into what they were.
    ours = getattr(array.type, "extension_name", "").startswith("pandas.")
    return array.to_pandas().astype("string") if ours else array.to_pylist()


def cell_text(cell: Any, name: object) -> str | None:
    """A cell as a file would spell it; None if it is missing."""
    if isinstance(cell, str):
        return cell
    if is_missing(cell):
        return None
    if isinstance(cell, float):
        return repr(float(cell)).removesuffix(".0")
    if isinstance(cell, datetime.timedelta):
        return repr(cell.total_seconds())
    if isinstance(cell, bytes):  # such as a UUID, which Parquet stores as 16 bytes
        return str(uuid.UUID(bytes=cell)) if len(cell) == 16 else cell.hex()
    times = datetime.date | datetime.time | np.datetime64
    if isinstance(cell, Real | decimal.Decimal | np.bool_ | times | uuid.UUID):
        return str(cell)
    raise wrong_cell(name, type(cell))


def wrong_cell(name: object, kind: type) -> CellTypeError:
    return CellTypeError(
        f"column {name!r} holds a {kind.__name__}, but each cell of the argument must be a string, "
        "a date or a number, unless the whole column is of vectors of numbers"
    )


def is_missing(cell: Any) -> bool:
    """Whether a single value is None, NaN, NaT or pandas' NA."""
    if isinstance(cell, Real | decimal.Decimal | np.datetime64):
        return bool(cell != cell)
    return type(cell).__name__ in _MISSING_TYPES


def as_text(cells: Cells) -> pa.ChunkedArray:
    """Any cells as text, with nulls where they are missing."""
    if not isinstance(cells, np.ndarray):
        if cells.type == _MIXED:
            return pc.struct_field(cells, "text")
        if holds_vectors(cells):
            numbers = pc.binary_join(cells.cast(pa.large_list(TEXT)), pa.scalar(", ", TEXT))
            ends = [pa.scalar(each, TEXT) for each in ("[", "]", "")]
            return pc.binary_join_element_wise(ends[0], numbers, *ends[1:])
        if has_zone(cells) or pa.types.is_duration(cells.type):
            return as_text(as_numpy(cells))
        return cells if pa.types.is_string(cells.type) else cells.cast(TEXT)
    if cells.dtype.kind == "M":
        text = pa.array(np.datetime_as_string(cells, unit="auto"), mask=np.isnat(cells))
    else:
        text = pa.array(cells, from_pandas=True).cast(TEXT)
    if cells.dtype == np.float64:  # Arrow writes a long whole number with an exponent
        whole = (cells == np.floor(cells)) & (np.abs(cells) < EXACT_INTEGERS) & (cells != 0)
        digits = pa.array(np.where(whole, cells, 0).astype(np.int64)).cast(TEXT)
        text = pc.if_else(whole, digits, text)
    return pa.chunked_array([text.cast(TEXT)])


def text_at(cells: Cells, row: int) -> str:
    """One cell, trimmed; "" if it is missing."""
    return (as_text(cells[row : row + 1])[0].as_py() or "").strip()


def as_neutral_text(cells: Cells) -> pa.ChunkedArray:
    """`as_text`, for reading numbers: those that are typed do not depend on a decimal mark."""
    mixed = not isinstance(cells, np.ndarray) and cells.type == _MIXED
    return pc.struct_field(cells, "neutral") if mixed else as_text(cells)


def join_cells(pieces: Sequence[Any]) -> Cells:
    """Consecutive pieces of one column."""
    kinds = [piece.type for piece in pieces if not isinstance(piece, np.ndarray)]
    if not kinds and len({piece.dtype for piece in pieces}) == 1:
        return np.concatenate(pieces)
    chunks = [
        chunk
        for piece in pieces
        for chunk in (
            [pa.array(piece, from_pandas=True)] if isinstance(piece, np.ndarray) else piece.chunks
        )
    ]
    if not kinds:  # integers, of which the pieces with nulls became floats
        integers = [chunk.type for chunk in chunks if pa.types.is_integer(chunk.type)]
        with suppress(*_ARROW_REFUSALS, IndexError):
            return from_arrow(pa.chunked_array([c.cast(integers[0]) for c in chunks]), "")
        return np.concatenate(pieces)
    if pa.types.is_dictionary(kinds[0]) and chunks:
        return _join_levels(chunks)
    # Taking rows joins the chunks, whose 32-bit offsets could then overflow.
    long = pa.types.is_string(kinds[0]) and sum(chunk.nbytes for chunk in chunks) > _SHORT_TEXT
    kind = TEXT if long else kinds[0]
    return pa.chunked_array([chunk.cast(kind) for chunk in chunks], kind)


def digests(texts: pa.Array) -> NDArray[np.uint64]:
    """Numbers by which a model can know texts again, without holding them."""
    return np.array([zlib.crc32(each.encode()) for each in texts.to_pylist()], np.uint64)


def text_bytes(cells: pa.Array) -> bytes:
    """All the text at once, which is far quicker to search than each cell. A slice's has more."""
    return bytes(cells.buffers()[2] or b"") if len(cells) else b""


def is_blank(cells: Cells) -> Mask:
    """Which cells are missing, or hold only spaces."""
    if isinstance(cells, np.ndarray):
        return np.isnan(cells)
    return ~as_mask(pc.invert(pc.utf8_is_space(as_text(cells))))


def as_mask(booleans: pa.Array | pa.ChunkedArray) -> Mask:
    """Arrow's booleans as NumPy's; a null is False."""
    return np.asarray(booleans.fill_null(False))


def matching(texts: pa.Array | pa.ChunkedArray, pattern: str) -> Mask:
    """Which texts hold a match of a regular expression; a null does not."""
    return as_mask(pc.match_substring_regex(texts, pattern))


@dataclass(frozen=True, eq=False)
class Distinct:
    """Cell i reads `texts[codes[i]]`. Texts are trimmed, so two may be equal; a missing
    cell reads "".

    `order` has all the levels of ordered categories, from least to greatest.
    """

    texts: pa.Array
    codes: NDArray[np.int32]
    order: pa.Array | None = None

    @classmethod
    def each_once(cls, texts: pa.Array) -> "Distinct":
        """A column with one row for each of these texts, as they are."""
        return cls(texts, np.arange(len(texts), dtype=np.int32))

    @classmethod
    def of(cls, cells: Cells) -> Self:
        text = as_text(cells).cast(TEXT)  # the distinct texts alone may pass 2 GiB
        coded = text.dictionary_encode(null_encoding="encode").combine_chunks()
        texts = pc.utf8_trim_whitespace(coded.dictionary.fill_null(""))
        return cls(texts, coded.indices.to_numpy())

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | Indices) -> Self:
        """These cells, with only the texts that they hold, each once."""
        return replace(
            self.of(pa.chunked_array([self.texts.take(self.codes[rows])])), order=self.order
        )

    @cached_property
    def counts(self) -> Indices:
        """How many cells hold each text."""
        return np.bincount(self.codes, minlength=len(self.texts))
