"""The errors and warnings that a user can act on."""

from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """A mistake in the data, an option or a file. The message is one line: cause, then cure.

    Examples
    --------
    >>> from hyperkernels import HyperkernelDetector, InputError
    >>> try:
    ...     HyperkernelDetector(contamination=5).fit([[0.1], [0.2], [0.4]])
    ... except InputError as error:
    ...     print(error)
    contamination is a share above 0 and up to 0.5, such as 0.05, not 5
    """


class InputWarning(UserWarning):
    """The data were used, but perhaps not as they were meant. The message says where, and why.

    Examples
    --------
    >>> import warnings
    >>> import pandas as pd
    >>> from hyperkernels import HyperkernelDetector, InputWarning
    >>> X = pd.DataFrame({"ref": [f"H-{k}" for k in range(30)], "rooms": [2, 3, 4] * 10})
    >>> with warnings.catch_warnings(action="error", category=InputWarning):
    ...     try:
    ...         HyperkernelDetector().fit(X)
    ...     except InputWarning as warning:
    ...         print(warning)
    left out the columns that look like IDs; to use them, pass keep=['ref']
    """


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
