"""The errors and warnings that a user can mend."""

from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """A mistake in the data, an option or a file. The message is one line: cause, then cure."""


class InputWarning(UserWarning):
    """The data were used, but perhaps not as they were meant. The message says where, and why."""


class MissingExtraError(ImportError):
    """An optional dependency is not installed. The message gives the line that installs it."""


def import_extra(module: str, *, extra: str) -> ModuleType:
    """Import a module that comes with one of the package's extras."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"this needs {module}; in a clone of hyperkernels, run: pip install '.[{extra}]'"
        ) from error
