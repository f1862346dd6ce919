"""What the hand-written numerics earn: whole fits and answers without them, over the shipped time.

Each variant runs in a process of its own, since one of them changes the compiled code.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any, Self
from unittest.mock import patch

import numba
import numpy as np
from sklearn.datasets import make_friedman1

from benchmarks import page
from benchmarks.measuring import timed
from hyperkernels import HyperkernelClassifier, HyperkernelDetector, HyperkernelRegressor
from hyperkernels.linalg import cholesky, lapack
from hyperkernels.runtime.arrays import Indices, Matrix, Vector

SIZES, COLUMNS, REPEATS = (200, 700, 2000), 20, 3
SINGLE_ANSWERS = 50


class LapackFactor:
    """`linalg.factor.Factor`, by the LAPACK calls that large matrices use."""

    def __init__(self, lower: Matrix) -> None:
        self._lower = lower

    @classmethod
    def of(cls, gram: Matrix, ridges: Vector, chosen: Indices | None = None, **_: bool) -> Self:
        whole = chosen is None or len(chosen) == len(gram)
        matrix = gram.copy() if whole else gram[chosen][:, chosen].copy(order="C")
        matrix[np.diag_indices_from(matrix)] += ridges
        return cls(cholesky.factorise(matrix))

    def solve(self, b: Vector) -> Vector:
        return cholesky.solve(self._lower, b)

    def log_determinant(self) -> float:
        return float(2 * np.log(self._lower.diagonal()).sum())

    def inverse_diagonal(self, first: int = 0) -> Vector:
        return cholesky.inverse_diagonal(self._lower[first:, first:].copy())

    def inverse(self, out: Matrix) -> Matrix:
        out[:] = self._lower
        cholesky.invert_factor(out)
        lapack._call("lapack", "dlauum", b"U", len(out), out, 0)
        cholesky.mirror(out)
        return out


VARIANTS: dict[str, dict[str, Any]] = {
    "shipped": {},
    "LAPACK for the Cholesky in blocks": {
        "linalg.factor.Factor": LapackFactor,
        "learning.qualities.laplace.Factor": LapackFactor,
        "solvers.exact.Factor": LapackFactor,
        "solvers.exact.MOST_UNSHARED": 0,
    },
    "plain loops for the SIMD strips": {
        "kernels.tiles.loops.holds_a_strip": numba.njit(lambda rows, columns: False)
    },
    "BLAS for the loops on few rows": {
        "model.variance.FEW_ROWS": 0,
        "model.novelty.reconstruction.times_symmetric": np.matmul,
    },
}


def _least(work: Callable[[], Any]) -> float:
    return min(timed(work) for _ in range(REPEATS))


def measure() -> dict[str, float]:
    """Seconds, by the name of the work."""
    seconds = {}
    for n in SIZES:
        x, y = make_friedman1(n, COLUMNS, noise=1, random_state=0)
        regressor, classifier = HyperkernelRegressor(), HyperkernelClassifier()
        fits = partial(regressor.fit, x, y), partial(classifier.fit, x, y > np.median(y))
        seconds[f"fits, {n:,} rows"] = sum(map(_least, fits))
    detector, rows = HyperkernelDetector().fit(x[:700]), x[:SINGLE_ANSWERS, None]
    for name, answer in ("interval", regressor.predict_interval), ("score", detector.score_samples):
        seconds[f"one {name}"] = _least(partial(lambda ask: list(map(ask, rows)), answer))
    return seconds


def _in_own_process(variant: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as cache:
        # Changed machine code must not be taken from the usual cache, nor end up in it.
        own = {"NUMBA_CACHE_DIR": cache} if "strips" in variant else {}
        command = [sys.executable, "-m", "benchmarks.numerics", variant]
        return json.loads(subprocess.check_output(command, cwd=page.ROOT, env=os.environ | own))


def run() -> None:
    shipped, *others = map(_in_own_process, VARIANTS)
    rows = [
        [name, *(f"{found[work] / shipped[work]:.2f}" for work in shipped)]
        for name, found in zip(list(VARIANTS)[1:], others, strict=True)
    ]
    page.publish("numerics", page.table(["time with", *shipped], rows))


def main() -> None:
    if len(sys.argv) == 1:
        run()
        return
    with ExitStack() as patches:
        for path, value in VARIANTS[sys.argv[1]].items():
            patches.enter_context(patch(f"hyperkernels.{path}", value))
        print(json.dumps(measure()))


if __name__ == "__main__":
    main()
