"""The cache of compiled code never stops a call, and never goes stale."""

import errno
import os
import sys
from importlib import import_module

import numba
import numpy as np
import pytest
from numba.core.event import install_recorder

SOURCE = """
from hyperkernels.runtime.compiled import compiled

@compiled
def double(value):
    return 2 * value

@compiled
def double_first(values):
    values[0] = double(values[0])
    if values[0] < 0:
        raise ValueError("negative")
"""


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Imports the source anew, as another process would."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "loops.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)

    def imported():
        sys.modules.pop("loops", None)
        return vars(import_module("loops"))

    yield imported
    del sys.modules["loops"]


def compiles(module):
    """Checks the answers, and tells whether they took any compiling."""
    values = np.ones(1)
    with install_recorder("numba:compile") as recorder:
        module["double_first"](values)
        assert (values[0], module["double"](value=1.5)) == (2, 3)
    return bool(recorder.buffer)


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:200].ljust(len(data) // 4 + 300, b"\0") + data[len(data) // 4 + 300 :],
    ],
    ids=["empty", "cut short", "zeros inside"],
)
def test_a_damaged_cache_is_passed_by_and_then_renewed(fresh, tmp_path, pattern, damage):
    assert compiles(fresh())
    for path in tmp_path.rglob(pattern):
        path.write_bytes(damage(path.read_bytes()))
    first, _, third = (compiles(fresh()) for _ in range(3))
    assert (first, third) == (True, False)


def test_a_full_disk_is_passed_by(fresh, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "replace", refuse)
    module = fresh()
    assert [compiles(module), compiles(module), compiles(fresh())] == [True, False, True]


def test_a_function_that_raises_is_not_run_again(fresh):
    values = -np.ones(1)
    with pytest.raises(ValueError, match="negative"):
        fresh()["double_first"](values)
    assert values[0] == -2


def test_a_change_in_the_file_of_a_function_that_it_calls_renews_a_function(fresh, tmp_path):
    callee, caller = SOURCE.split("@compiled\ndef double_first")
    imports = "from callee import compiled, double\n"
    (tmp_path / "loops.py").write_text(f"{imports}@compiled\ndef double_first{caller}")
    for factor in 2, 30:
        (tmp_path / "callee.py").write_text(callee.replace("2 *", f"{factor} *"))
        values = np.ones(1)
        fresh()["double_first"](values)
        del sys.modules["callee"]
        assert values[0] == factor
