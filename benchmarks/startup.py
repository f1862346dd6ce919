"""How long the commands take on a small job, beside importing scikit-learn's SVM."""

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


def seconds(command: list[str], folder: str) -> float:
    started = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - started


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


if __name__ == "__main__":
    run()
