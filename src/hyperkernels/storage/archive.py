"""The model file: an `.npz` of plain arrays and a versioned JSON header."""

import hashlib
import json
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.memory import format_size
from hyperkernels.storage.atomic import replacing
from hyperkernels.storage.migrations import FORMAT_VERSION

FORMAT = "hyperkernels"
MAX_MODEL_BYTES = 16 * 10**9
_ZIP_MAGIC = b"PK\x03\x04"

Arrays = Mapping[str, np.ndarray]


def write_archive(path: str | os.PathLike[str], content: Any, arrays: Arrays) -> None:
    """Write JSON-ready `content` and the arrays that it names."""
    _check_size(path, sum(array.nbytes for array in arrays.values()))
    header = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "sha256": _digest(content, arrays),
        "content": content,
    }
    members: dict[str, Any] = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
    members |= arrays
    with replacing(path) as file:
        np.savez(file, **members)


def read_archive(path: str | os.PathLike[str]) -> tuple[Any, Arrays, int]:
    """The content and arrays that `write_archive` was given, and the version of their format."""
    with Path(path).open("rb") as file:
        if file.read(len(_ZIP_MAGIC)) != _ZIP_MAGIC:
            raise _another_kind(path)
        file.seek(0)
        try:
            return _read_members(file, path)
        except InputError:
            raise
        except Exception as error:  # zipfile, zlib, NumPy and json each fail in ways of their own
            raise _damaged(path) from error


def _read_members(file: BinaryIO, path: object) -> tuple[Any, Arrays, int]:
    # NumPy leaves the file open, and `ZipFile` does not close one that it was handed.
    with zipfile.ZipFile(file) as archive:
        _check_size(path, sum(member.file_size for member in archive.infolist()))
    file.seek(0)
    with np.load(file, allow_pickle=False) as members:
        if "header" not in members:
            raise _another_kind(path)
        header = json.loads(members["header"].tobytes())
        if header["format"] != FORMAT:
            raise _another_kind(path)
        if header["version"] > FORMAT_VERSION:
            raise InputError(
                f"{path} is in a later format (version {header['version']}) than this release "
                f"reads (up to {FORMAT_VERSION}); upgrade hyperkernels"
            )
        arrays = {name: members[name] for name in members if name != "header"}
    # Compiled code trusts the shapes that it is given, so nothing edited gets that far.
    if header["sha256"] != _digest(header["content"], arrays):
        raise _damaged(path)
    return header["content"], arrays, header["version"]


def _digest(content: Any, arrays: Arrays) -> str:
    digest = hashlib.sha256(json.dumps(content).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype.str}{array.shape}".encode())
        digest.update(np.ravel(array).view(np.uint8).data)
    return digest.hexdigest()


def _check_size(path: object, size: int) -> None:
    if size > MAX_MODEL_BYTES:
        raise InputError(
            f"{path} would need {format_size(size)}, and a model file holds at most "
            f"{format_size(MAX_MODEL_BYTES)}; fit with a lower memory limit"
        )


def _another_kind(path: object) -> InputError:
    return InputError(f"{path} is not a hyperkernels model; name a file that `fit` or `save` wrote")


def _damaged(path: object) -> InputError:
    return InputError(f"{path} is cut short or damaged; copy it again, or fit the model again")
