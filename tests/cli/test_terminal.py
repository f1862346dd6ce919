"""At a terminal, a command says what it is working on, and its rows stay whole."""

import os
import re
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

from hyperkernels.cli import main

pty = pytest.importorskip("pty")

ERASED_LINE = "\x1b[2K"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, x = tmp_path_factory.mktemp("terminal"), np.random.default_rng(0).normal(size=(40, 3))
    table = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": x.sum(axis=1)})
    table.to_csv(folder / "rows.csv", index=False)
    assert main(["fit", str(folder / "rows.csv"), "-t", "y", "-o", str(folder / "m.npz")]) == 0
    return folder


def on_a_terminal(arguments, folder):
    screen, terminal = pty.openpty()
    command, shown = [sys.executable, "-m", "hyperkernels", *arguments.split()], b""
    streams = {"stdout": terminal, "stderr": terminal}
    with subprocess.Popen(
        command, cwd=folder, env=os.environ | {"TERM": "xterm"}, **streams
    ) as run:
        os.close(terminal)
        with suppress(OSError):  # which is how Linux says that the other end has closed
            while more := os.read(screen, 4096):
                shown += more
    os.close(screen)
    assert run.returncode == 0
    return shown.decode()


@pytest.mark.parametrize(
    ("arguments", "title"),
    [
        ("suggest m.npz rows.csv", "Choosing rows"),
        ("evaluate m.npz rows.csv", "Evaluating"),
        ("explain m.npz -o report.html", "Writing the report"),
    ],
)
def test_the_work_is_named(arguments, title, folder):
    assert title in on_a_terminal(arguments, folder)


def test_the_bars_are_erased_before_rows_are_printed(folder, capsys):
    assert main(["predict", str(folder / "m.npz"), str(folder / "rows.csv")]) == 0
    rows = capsys.readouterr().out.replace("\n", "\r\n")
    shown = on_a_terminal("predict m.npz rows.csv", folder)
    assert re.search(f"Predicting.*{re.escape(ERASED_LINE + rows)}", shown, re.DOTALL)
