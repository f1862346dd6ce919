"""Writing a file so that it is either whole or untouched."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from hyperkernels.runtime.signals import unwinding_on_termination

_NO_ROOM = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only if the block ends without an error."""
    named = Path(path)
    if named.exists() and not named.is_file():  # a pipe or a device is written, never replaced
        with naming_if_full(named), named.open("wb") as stream:
            yield stream
        return
    target = named.resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    with unwinding_on_termination(), naming_if_full(named):
        try:
            file = draft.open("xb")
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(named)) from None
        try:
            with file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def naming_if_full(name: object) -> Iterator[None]:
    """Say what was being written when room ran out, as the system's error does not."""
    try:
        yield
    except OSError as error:
        if error.errno in _NO_ROOM and error.filename is None:
            error.filename = str(name)
        raise
