"""Keeping what a whole run has measured, so that it can go on after being stopped.

A part's figures are kept for one machine, one set of packages, and one source of the library
and of that part. A table's peers are timed in the same piece as we are, so no ratio spans a stop.
"""

import hashlib
import pickle
import platform
import shutil
from collections.abc import Callable
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import joblib
from llvmlite.binding import get_host_cpu_name

from benchmarks.page import ROOT
from hyperkernels.storage.atomic import replacing

_SHARED = ("compact", "data", "measuring", "peers")  # the modules that parts call

_folder: Path | None = None


def machine() -> str:
    return f"{joblib.cpu_count()} cores of {platform.machine()} (`{get_host_cpu_name()}`)"


def begin(part: str, data: Path, *, fresh: bool) -> None:
    """`part` is a module or a package of the benchmarks. Until this is called, nothing is kept."""
    global _folder
    patterns = ["src/**/*.py", f"benchmarks/{part}/*.py"]
    patterns += [f"benchmarks/{name}.py" for name in (part, *_SHARED)]
    files = [*sorted(file for each in patterns for file in ROOT.glob(each)), data / "index.csv"]
    packages = sorted(f"{each.name} {each.version}" for each in distributions())
    content = repr([machine(), packages]).encode() + b"".join(map(Path.read_bytes, files))
    _folder = ROOT / ".bench" / f"{part}-{hashlib.sha256(content).hexdigest()[:12]}"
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
