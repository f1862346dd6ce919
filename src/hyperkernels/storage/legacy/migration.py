"""One step from a version of the format to the next."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

Fields: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Migration:
    """Its parts apply in this order. All but the first list a class under its new name.

    A function takes an object's fields and returns the new ones. The objects that those fields
    hold are already of today's classes, and `registry.class_named` gives the classes to build more.
    """

    renamed_classes: Mapping[str, str] = field(default_factory=dict)
    removed_fields: Mapping[str, Collection[str]] = field(default_factory=dict)
    renamed_fields: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    added_fields: Mapping[str, Fields] = field(default_factory=dict)
    functions: Mapping[str, Callable[[Fields], Fields]] = field(default_factory=dict)

    def apply(self, name: str, fields: Fields) -> tuple[str, Fields]:
        name = self.renamed_classes.get(name, name)
        removed, renamed = self.removed_fields.get(name, ()), self.renamed_fields.get(name, {})
        fields = self.added_fields.get(name, {}) | {
            renamed.get(key, key): value for key, value in fields.items() if key not in removed
        }
        return name, self.functions.get(name, dict)(fields)
