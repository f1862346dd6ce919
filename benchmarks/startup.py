"""How long a small job takes: the commands, and a first fit that has nothing compiled."""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.datasets import make_friedman1

from benchmarks import page

REPEATS = 3
HYPERKERNELS = str(Path(sys.executable).with_name("hyperkernels"))


SMALL_JOB = """
from sklearn.datasets import make_friedman1
from hyperkernels import {estimator}
x, y = make_friedman1(200, noise=1, random_state=0)
{estimator}().fit(x, {target}).predict(x)
"""
SMALL_JOBS = {
    "regression": SMALL_JOB.format(estimator="HyperkernelRegressor", target="y"),
    "classification": SMALL_JOB.format(estimator="HyperkernelClassifier", target="y > y.mean()"),
}


def seconds(command: list[str], folder: str, **variables: str) -> float:
    started = time.perf_counter()
    subprocess.run(command, cwd=folder, env=os.environ | variables, check=True, capture_output=True)
    return time.perf_counter() - started


def first_and_later(program: str) -> list[float]:
    """The seconds of a process that finds Numba's cache empty, and of the next one."""
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-c", program]
        return [seconds(command, folder, NUMBA_CACHE_DIR=folder) for _ in range(2)]


def first_fits() -> str:
    lines = []
    for name, program in SMALL_JOBS.items():
        first, later = np.median([first_and_later(program) for _ in range(REPEATS)], axis=0)
        lines.append([name, f"{first:.2f}", f"{later:.2f}", f"{first / later:.2f}"])
    return page.table(["on 200 rows", "nothing compiled, s", "later, s", "ratio"], lines)


def run() -> None:
    x, y = make_friedman1(200, noise=1, random_state=0)
    header = ",".join([*(f"x{j}" for j in range(x.shape[1])), "y", "label"])
    fit = [HYPERKERNELS, "fit", "rows.csv"]
    commands = {
        '`python -c "import sklearn.svm"`': [sys.executable, "-c", "import sklearn.svm"],
        "`--help`": [HYPERKERNELS, "--help"],
        "`fit`, regression": [*fit, "--target", "y", "--drop", "label", "-o", "y.npz"],
        "`fit`, classification": [*fit, "--target", "label", "--drop", "y", "-o", "label.npz"],
        "`predict`, regression": [HYPERKERNELS, "predict", "y.npz", "rows.csv"],
        "`predict`, classification": [HYPERKERNELS, "predict", "label.npz", "rows.csv"],
    }
    with TemporaryDirectory() as folder:
        rows = np.column_stack([x, y, y > np.median(y)])
        np.savetxt(Path(folder) / "rows.csv", rows, "%.6g", ",", header=header, comments="")
        rounds = [[seconds(each, folder) for each in commands.values()] for _ in range(1 + REPEATS)]
    times = [median(each) for each in zip(*rounds[1:], strict=True)]  # the first round compiles
    lines = [
        [name, f"{each:.2f}", f"{each / times[0]:.2f}"]
        for name, each in zip(commands, times, strict=True)
    ]
    page.publish("startup", page.table(["on 200 rows", "seconds", "ratio"], lines))
    page.publish("first fit", first_fits())


if __name__ == "__main__":
    run()
