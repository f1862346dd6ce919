"""Bringing stored content of any version of the format up to date.

Model files and pickles both pass through here, one object at a time and its parts first. A
migration writes its values out, as they must stay what they were when a constant is retuned.
"""

from hyperkernels.storage.legacy import version_1, version_2
from hyperkernels.storage.legacy.migration import Fields

MIGRATIONS = (version_1.MIGRATION, version_2.MIGRATION)
FORMAT_VERSION = len(MIGRATIONS) + 1


def migrate(name: str, fields: Fields, version: int) -> tuple[str, Fields]:
    """The stored name and the fields of an object of that version, as this release has them."""
    for migration in MIGRATIONS[version - 1 :]:
        name, fields = migration.apply(name, fields)
    return name, fields


def removed_fields(name: str, version: int) -> set[str]:
    """The fields that `migrate` drops, which therefore need not be read."""
    removed: set[str] = set()
    for migration in MIGRATIONS[version - 1 :]:
        name = migration.renamed_classes.get(name, name)
        removed.update(migration.removed_fields.get(name, ()))
    return removed


def current_name(name: str, version: int) -> str:
    """What this release calls the class that had this stored name in that version."""
    for migration in MIGRATIONS[version - 1 :]:
        name = migration.renamed_classes.get(name, name)
    return name


def first_name(name: str) -> str:
    """What version 1 called the class that has this stored name."""
    for migration in reversed(MIGRATIONS):
        name = {new: old for old, new in migration.renamed_classes.items()}.get(name, name)
    return name
