"""What the hand-written numerics earn: whole fits and answers without them, over the shipped time.

Each variant runs in a process of its own, since one of them changes the compiled code.
"""

import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from typing import Any, Self
from unittest.mock import patch

import numba
import numpy as np
from sklearn.datasets import make_friedman1

from benchmarks import page
from hyperkernels.linalg import cholesky, lapack
from hyperkernels.runtime.arrays import Indices, Matrix, Vector

SIZES, COLUMNS, REPEATS = (200, 700, 2000), 20, 6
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


def _start(variant: str, folder: str) -> None:
    # Changed machine code must not be taken from the usual cache, nor end up in it.
    if "strips" in variant:
        os.environ["NUMBA_CACHE_DIR"] = folder
        numba.config.reload_config()
    for path, value in VARIANTS[variant].items():
        patch(f"hyperkernels.{path}", value).start()


@cache
def _works() -> dict[str, Callable[[], Any]]:
    from hyperkernels import HyperkernelClassifier, HyperkernelDetector, HyperkernelRegressor

    def fit_both(x: Matrix, y: Vector) -> None:
        HyperkernelRegressor().fit(x, y)
        HyperkernelClassifier().fit(x, y > np.median(y))

    tables = {n: make_friedman1(n, COLUMNS, noise=1, random_state=0) for n in SIZES}
    x, y = tables[2000]
    regressor, detector = HyperkernelRegressor().fit(x, y), HyperkernelDetector().fit(x[:700])
    rows = x[:SINGLE_ANSWERS, None]
    return {f"fits, {n:,} rows": partial(fit_both, *table) for n, table in tables.items()} | {
        "one interval": lambda: list(map(regressor.predict_interval, rows)),
        "one score": lambda: list(map(detector.score_samples, rows)),
    }


def _names() -> list[str]:
    return list(_works())


def _seconds(name: str) -> float:
    started = time.perf_counter()
    _works()[name]()
    return time.perf_counter() - started


def run() -> None:
    """The variants take turns, so that a slow spell of the machine hits them alike."""
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        spawn = multiprocessing.get_context("spawn")
        workers = [
            stack.enter_context(ProcessPoolExecutor(1, spawn, _start, (variant, folder)))
            for variant in VARIANTS
        ]
        names, *_ = (each.result() for each in [worker.submit(_names) for worker in workers])
        seconds = [
            [[worker.submit(_seconds, name).result() for worker in workers] for name in names]
            for _ in range(REPEATS)
        ]
    shipped, *others = np.min(seconds, axis=0).T
    rows = [
        [variant, *(f"{ratio:.2f}" for ratio in found / shipped)]
        for variant, found in zip(list(VARIANTS)[1:], others, strict=True)
    ]
    page.publish("numerics", page.table(["time with", *names], rows))


if __name__ == "__main__":
    run()
