"""The classes that may be stored, under names that owe nothing to where their code lies.

A pickle holds such a name, the format's version and the fields, as a model file does. All that it
imports of the library is `hyperkernels._restore` and `hyperkernels._restore_state`.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, is_dataclass
from functools import cached_property
from importlib import import_module
from pkgutil import walk_packages
from typing import Any, TypeVar

from hyperkernels.runtime.errors import InputError
from hyperkernels.storage.legacy.migration import Fields
from hyperkernels.storage.migrations import FORMAT_VERSION, current_name, first_name, migrate

Class = TypeVar("Class", bound=type)

stored_names: dict[type, str] = {}
_classes: dict[str, type] = {}
_IS_CURRENT = "_is_of_current_format"  # a key of every state that has been migrated
# Importing these registers every class. Only as many are imported as it takes to find one, so a
# `Model` loads without scikit-learn.
_PACKAGES_OF_NODES = ("model", "legacy")
_OTHER_MODULES = (
    *(f"estimators.default.{task}" for task in ("regressor", "classifier", "detector")),
    *("estimators.learner", "families", "kernels", "quality", "svm", "design"),
)


def storable(name: str) -> Callable[[Class], Class]:
    """Let a class into model files and pickles. Its attributes become part of the format."""

    def register(kind: Class) -> Class:
        if _classes.setdefault(name, kind).__qualname__ != kind.__qualname__:
            raise TypeError(f"two classes are stored as {name!r}")
        stored_names[kind] = name
        kind.__reduce__, kind.__setstate__ = _reduce, _set_state  # type: ignore[assignment, attr-defined, method-assign]
        return kind

    return register


def class_named(name: str) -> type:
    modules = _modules_with_stored_classes()
    while name not in _classes:
        if (module := next(modules, None)) is None:
            raise InputError(f"the model holds a {name!r}, which this release lacks; upgrade it")
        import_module(module)
    return _classes[name]


def _modules_with_stored_classes() -> Iterator[str]:
    for name in _PACKAGES_OF_NODES:
        package = import_module(f"hyperkernels.{name}")
        yield from (each.name for each in walk_packages(package.__path__, f"{package.__name__}."))
    yield from (f"hyperkernels.{name}" for name in _OTHER_MODULES)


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


class _State(dict[str, Any]):
    """An object's attributes, which are migrated before any `__setstate__` sees them."""

    def __init__(self, name: str, fields: Fields) -> None:
        super().__init__(fields | {_IS_CURRENT: True})
        self.name = name

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore_state, (self.name, FORMAT_VERSION, _with_classes_by_name(self))


def _with_classes_by_name(fields: Fields) -> Fields:
    return {
        key: _ClassItself(stored_names[value])
        if isinstance(value, type) and value in stored_names
        else value
        for key, value in fields.items()
    }


def _reduce(self: object) -> tuple[Any, ...]:
    """An immutable object of ours is built from its fields. Any other is made empty and then
    given its state, which may refer to the object itself, and which a subclass may change.
    """
    kind, name = type(self), _nearest_name(type(self))
    subclass = None if kind in stored_names else kind
    if subclass is None and is_dataclass(kind):
        fields = _with_classes_by_name(without_caches(kind, vars(self)))
        return _restore, (name, FORMAT_VERSION, fields)
    state = self.__getstate__()
    if isinstance(state, dict):
        state = _State(name, without_caches(kind, state))
    return _restore, (name, FORMAT_VERSION, (), subclass), state


def _restore(
    name: str, version: int, fields: Fields | tuple[()] | None, subclass: type | None = None
) -> Any:
    """The object with these `fields`; an empty one for (); or for None, the class itself."""
    if version > FORMAT_VERSION:
        raise InputError(f"the pickle is in a later format ({version}); upgrade hyperkernels")
    kind: Any = subclass or class_named(current_name(name, version))
    if fields is None:
        return kind
    restored = object.__new__(kind)
    if isinstance(fields, dict):
        vars(restored).update(_restore_state(name, version, fields))
    return restored


def _restore_state(name: str, version: int, fields: Fields) -> Fields:
    return {  # `copy` hands back what `_reduce` gave it
        key: class_named(value.name) if isinstance(value, _ClassItself) else value
        for key, value in migrate(name, fields, version)[1].items()
    }


_restore.__module__ = _restore_state.__module__ = "hyperkernels"


def _set_state(self: object, state: Fields) -> None:
    fields = dict(state)
    if not fields.pop(_IS_CURRENT, False):  # version 1 pickled the attributes as they were
        fields.pop("_sklearn_version", None)
        _, fields = migrate(first_name(_nearest_name(type(self))), fields, 1)
    vars(self).update(without_caches(type(self), fields))
