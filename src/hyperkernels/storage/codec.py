"""Objects as JSON and plain arrays. Only classes marked `storable` pass, so loading runs no code.

A value is JSON's own if it is None, a boolean, a number, text or a list. Anything else is an
object with a single key that names its kind.
"""

import dataclasses
import datetime
import decimal
import os
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from typing import Any

import numpy as np

from hyperkernels.runtime.errors import InputError
from hyperkernels.storage.archive import Arrays, read_archive
from hyperkernels.storage.legacy.migration import Fields
from hyperkernels.storage.migrations import FORMAT_VERSION, migrate, removed_fields
from hyperkernels.storage.registry import class_named, stored_names, without_caches

# Values that turn up as labels or levels, and the parser of each one's `str`.
_WRITTEN_AS_TEXT: dict[type, Callable[[str], Any]] = {
    datetime.datetime: datetime.datetime.fromisoformat,
    datetime.date: datetime.date.fromisoformat,
    decimal.Decimal: decimal.Decimal,
}


def encode(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """`value` as JSON-ready content. Its arrays are added to `arrays`, a shared one once."""
    match value:
        case np.ndarray() if value.dtype == object and value.shape[1:] == (1,):
            return {"column": encode(value[:, 0], arrays)}
        case np.ndarray() if value.dtype == object:
            return {"objects": [encode(each, arrays) for each in value]}
        case np.ndarray():
            known = (name for name, array in arrays.items() if array is value)
            name = next(known, f"array{len(arrays)}")
            arrays[name] = value
            return {"array": name}
        case np.bool_() | np.integer() | np.floating() | np.str_():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [encode(each, arrays) for each in value]
        case tuple() | range():
            return {"tuple": [encode(each, arrays) for each in value]}
        case Set():
            return encode(list(value), arrays)
        case dict():
            return {"dict": [encode(list(pair), arrays) for pair in value.items()]}
        case np.random.RandomState():
            return None  # a generator that `fit` has used says nothing of the fit
    for kind in _WRITTEN_AS_TEXT:
        if isinstance(value, kind):
            return {kind.__name__: str(value)}
    if type(value) not in stored_names and hasattr(value, "to_list"):  # a series, or an index
        return encode(value.to_list(), arrays)
    if type(value) not in stored_names:
        what = f"class, {value.__name__}" if isinstance(value, type) else type(value).__name__
        raise InputError(
            f"a model file holds no code, and this model holds a {what}; "
            "save it with pickle instead"
        )
    fields = without_caches(type(value), vars(value))
    return {stored_names[type(value)]: {key: encode(each, arrays) for key, each in fields.items()}}


def decode(content: Any, arrays: Arrays, version: int = FORMAT_VERSION) -> Any:
    """The inverse of `encode`, for content of this `version` of the format."""
    if isinstance(content, list):
        return [decode(each, arrays, version) for each in content]
    if not isinstance(content, dict):
        return content
    ((name, body),) = content.items()
    match name:
        case "array":
            return arrays[body]
        case "objects":
            return np.fromiter(decode(body, arrays, version), dtype=object, count=len(body))
        case "column":
            return decode(body, arrays, version)[:, None]
        case "tuple":
            return tuple(decode(body, arrays, version))
        case "dict":
            return dict(decode(body, arrays, version))
    for kind, parse in _WRITTEN_AS_TEXT.items():
        if name == kind.__name__:
            return parse(body)
    name, fields = _decode_fields(name, body, arrays, version)
    return _instance(class_named(name), fields)


def read_object(path: str | os.PathLike[str]) -> Any:
    """What a model file holds."""
    content, arrays, version = read_archive(path)
    with _refusing_malformed(path):
        return decode(content, arrays, version)


def read_fields(path: str | os.PathLike[str]) -> tuple[str, Fields]:
    """The stored name and the fields of what a model file holds, without importing its class."""
    content, arrays, version = read_archive(path)
    with _refusing_malformed(path):
        ((name, body),) = content.items()
        return _decode_fields(name, body, arrays, version)


@contextmanager
def _refusing_malformed(path: object) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # each stored class fails on wrong fields in a way of its own
        raise InputError(f"{path} holds a malformed model; fit the model again") from error


def _decode_fields(name: str, body: Fields, arrays: Arrays, version: int) -> tuple[str, Fields]:
    removed = removed_fields(name, version)
    stored = {
        key: decode(each, arrays, version) for key, each in body.items() if key not in removed
    }
    return migrate(name, stored, version)


def _instance(kind: type, fields: Fields) -> Any:
    if dataclasses.is_dataclass(kind):
        return kind(**fields)  # which checks them
    restored = kind()
    vars(restored).update(fields)
    return restored
