"""Keeping what a whole run has measured, so that it can go on after being stopped.

Figures are kept for one source of the library on one kind of machine. A table's peers are timed
in the same piece as we are, so no ratio spans a stop.
"""

import hashlib
import pickle
import platform
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import joblib
from llvmlite.binding import get_host_cpu_name

from benchmarks.page import ROOT
from hyperkernels.storage.atomic import replacing

_folder: Path | None = None


def machine() -> str:
    return f"{joblib.cpu_count()} cores of {platform.machine()} (`{get_host_cpu_name()}`)"


def begin(data: Path, *, fresh: bool) -> None:
    """Until this is called, nothing is kept."""
    global _folder
    sources = sorted((ROOT / "src").rglob("*.py"))
    content = b"".join(path.read_bytes() for path in [*sources, data / "index.csv"])
    _folder = ROOT / ".bench" / hashlib.sha256(machine().encode() + content).hexdigest()[:12]
    if fresh:
        shutil.rmtree(_folder, ignore_errors=True)
    _folder.mkdir(parents=True, exist_ok=True)


def folder() -> Path:
    assert _folder is not None
    return _folder


def kept(name: str, measure: Callable[..., Any], *arguments: Any) -> Any:
    """`measure(*arguments)`, unless this run has it already."""
    if _folder is None:
        return measure(*arguments)
    if not (path := _folder / f"{name}.pickle").exists():
        found = measure(*arguments)
        with replacing(path) as file:
            pickle.dump(found, file)
    return pickle.loads(path.read_bytes())
