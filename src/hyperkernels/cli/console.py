"""Talking to a person. Results go to standard output, everything else to standard error."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TextIO

from hyperkernels.runtime.progress import showing_progress, stage
from hyperkernels.runtime.remarks import first_few
from hyperkernels.storage.atomic import naming_if_full


def show(text: str) -> None:
    """Print a result."""
    with naming_if_full("standard output"):
        _write(text, sys.stdout)


def note(text: str) -> None:
    """Print a remark or an error. If that fails, there is nowhere left to say so."""
    with suppress(OSError):
        _write(text, sys.stderr)


def drop_unwritable() -> None:
    """Close a standard stream that cannot take what waits in its buffer.

    Python would try it again at exit, print that error too, and change the status to 120.
    """
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            with suppress(OSError):
                stream.close()


def _write(text: str, stream: TextIO) -> None:
    plain = "\n".join(map(printable, text.split("\n")))
    encoding = stream.encoding or "utf-8"  # which may lack a file's letters
    print(plain.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def printable(text: str) -> str:
    """`text` with its control characters spelt out, so that it cannot steer a terminal."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    )


def show_table(rows: Sequence[Sequence[str]]) -> None:
    """Print rows in columns: the first aligned left, the others right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *others in rows:
        cells = [first.ljust(widths[0]), *map(str.rjust, others, widths[1:])]
        show("  ".join(cells).rstrip())


def listed(things: Iterable[object]) -> str:
    """The first few things, and how many more there are."""
    return first_few([" ".join(str(thing).split()) for thing in things])


@contextmanager
def progress_bars(title: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """On a terminal, show the `title` of a command's work, and beneath it the library's stages."""
    with showing_progress(sys.stderr.isatty()), stage(title, total) as advance:
        yield advance
