"""A person at a terminal is told why the first run is slow."""

import os
import subprocess
import sys

import pytest

from hyperkernels.runtime.compiler_notice import NOTICE

pty = pytest.importorskip("pty")

OURS = """
import numpy as np
from hyperkernels.kernels.tiles.loops import decay_in_place, fourth_power
decay_in_place(np.ones(3)), fourth_power(2.0)
"""
THEIRS = "import numba, hyperkernels.runtime.compiled; numba.njit(lambda: 1)()"


def run(program, cache, stderr):
    variables = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    return subprocess.run([sys.executable, "-c", program], env=variables, stderr=stderr, check=True)


def on_a_terminal(program, cache):
    screen, terminal = pty.openpty()
    run(program, cache, terminal)
    os.write(terminal, b"$")  # so that there is something to read
    shown = b""
    while not shown.endswith(b"$"):
        shown += os.read(screen, 4096)
    os.close(screen), os.close(terminal)
    return shown.decode()[:-1].strip()


def test_it_is_said_once_and_not_for_cached_code(tmp_path):
    assert on_a_terminal(OURS, tmp_path) == NOTICE
    assert on_a_terminal(OURS, tmp_path) == ""


def test_nothing_is_said_into_a_pipe_or_of_other_code(tmp_path):
    assert run(OURS, tmp_path, subprocess.PIPE).stderr == b""
    assert on_a_terminal(THEIRS, tmp_path) == ""
