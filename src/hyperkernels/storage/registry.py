"""The classes that may be stored, under names that owe nothing to where their code lies.

A pickle holds such a name, the format's version and the fields, as a model file does. The only
thing that it imports is `hyperkernels._restore`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any, TypeVar

from hyperkernels.runtime.errors import InputError
from hyperkernels.storage.migrations import FORMAT_VERSION, Fields, first_name, migrate

Class = TypeVar("Class", bound=type)

stored_names: dict[type, str] = {}
_classes: dict[str, type] = {}
# Importing these registers every class. The likeliest come first, and only those needed are loaded.
_HOMES = (
    *(f"estimators.default.{task}" for task in ("regressor", "classifier", "detector")),
    *("estimators.learner", "families", "kernels", "quality", "svm", "design"),
    "predictors.axis_tree",
)


def storable(name: str) -> Callable[[Class], Class]:
    """Let a class into model files and pickles. Its attributes become part of the format."""

    def register(kind: Class) -> Class:
        if _classes.setdefault(name, kind).__qualname__ != kind.__qualname__:
            raise TypeError(f"two classes are stored as {name!r}")
        stored_names[kind] = name
        kind.__reduce__, kind.__setstate__ = _reduce, _set_old_state  # type: ignore[assignment, attr-defined, method-assign]
        return kind

    return register


def class_named(name: str) -> type:
    for home in _HOMES:
        if name not in _classes:
            import_module(f"hyperkernels.{home}")
    if name not in _classes:
        raise InputError(f"the model holds a {name!r}, which this release lacks; upgrade it")
    return _classes[name]


def without_caches(kind: type, attributes: Fields) -> Fields:
    """The attributes that cannot be computed again."""
    return {
        key: value
        for key, value in attributes.items()
        if not isinstance(getattr(kind, key, None), cached_property)
    }


def _nearest_name(kind: type) -> str:
    return next(stored_names[base] for base in kind.__mro__ if base in stored_names)


@dataclass
class _ClassItself:
    """A class that is given as an option, as in `quality=Evidence`."""

    name: str

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.name, FORMAT_VERSION, None)


def _reduce(self: object) -> tuple[Any, ...]:
    kind, fields = type(self), without_caches(type(self), vars(self))
    for key, value in fields.items():
        if isinstance(value, type) and value in stored_names:
            fields[key] = _ClassItself(stored_names[value])
    users_own = None if kind in stored_names else kind
    return _restore, (_nearest_name(kind), FORMAT_VERSION, fields, users_own)


def _restore(name: str, version: int, fields: Fields | None, subclass: type | None = None) -> Any:
    if version > FORMAT_VERSION:
        raise InputError(f"the pickle is in a later format ({version}); upgrade hyperkernels")
    name, current = migrate(name, fields or {}, version)
    kind: Any = subclass or class_named(name)
    if fields is None:
        return kind
    restored = object.__new__(kind)
    for key, value in current.items():  # `copy` hands back what `_reduce` gave it
        vars(restored)[key] = class_named(value.name) if isinstance(value, _ClassItself) else value
    return restored


_restore.__module__ = "hyperkernels"


def _set_old_state(self: object, state: Fields) -> None:
    """Only a pickle of version 1 comes this way; `old_pickles` finds its classes."""
    _, fields = migrate(first_name(_nearest_name(type(self))), state, 1)
    fields.pop("_sklearn_version", None)
    vars(self).update(without_caches(type(self), fields))
