"""A text file as UTF-8. chardet names its encoding."""

import codecs
import io
import shutil
from pathlib import Path

import chardet
import pyarrow as pa

from hyperkernels.runtime.errors import InputError
from hyperkernels.storage.atomic import naming_if_full
from hyperkernels.tables.files.request import Request

# A few accented letters cannot tell the legacy encodings apart, so only the commonest competes.
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_ADVISED_ENCODINGS = ("cp1252", "cp1250", "cp1251", "shift_jis", "gb18030")


def as_utf8(
    path: Path, compression: str | None, scratch: Path, request: Request, head_bytes: int
) -> tuple[Path, str | None, str]:
    """A file in UTF-8, its compression, and its start. Other text is copied to `scratch` first."""
    with pa.input_stream(path, compression) as stream:
        encoding = request.options.encoding or _encoding(
            stream.read(head_bytes), head_bytes, request
        )
    try:
        if not codecs.lookup(encoding).name.startswith("utf-8"):
            path, compression = _in_utf8(path, compression, encoding, scratch / "utf-8"), None
        with pa.input_stream(path, compression) as stream:
            head = codecs.getincrementaldecoder("utf-8-sig")().decode(stream.read(head_bytes))
    except UnicodeError:
        raise not_in(encoding, request) from None
    except LookupError:
        raise InputError(f"{encoding!r} is no encoding; try utf-8, cp1252 or utf-16") from None
    return path, compression, head


def _encoding(head: bytes, head_bytes: int, request: Request) -> str:
    found = chardet.detect(head, max_bytes=head_bytes, include_encodings=ENCODINGS)["encoding"]
    if found is None:
        raise InputError(
            f"{request.label} does not look like text, Parquet or a spreadsheet; "
            "if it is text, pass its --encoding"
        )
    if found == "ascii":  # so far; UTF-8 reads the same, and whatever letters come later
        return "utf-8"
    if not found.lower().startswith("utf"):
        request.note(f"Read the text as {found}; pass --encoding if letters look wrong.")
    return found


def _in_utf8(path: Path, compression: str | None, encoding: str, copy: Path) -> Path:
    with (
        naming_if_full(copy),
        io.TextIOWrapper(pa.input_stream(path, compression), encoding, newline="") as text,
        copy.open("w", encoding="utf-8", newline="") as file,
    ):
        shutil.copyfileobj(text, file)
    return copy


def not_in(encoding: str, request: Request) -> InputError:
    failed = codecs.lookup(encoding).name
    others = [name for name in _ADVISED_ENCODINGS if codecs.lookup(name).name != failed]
    return InputError(
        f"{request.label} is not all {encoding} text; "
        f"pass its --encoding, such as {', '.join(others[:-1])} or {others[-1]}"
    )
