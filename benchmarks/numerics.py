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
from typing import Any
from unittest.mock import patch

import numba
import numpy as np
from sklearn.datasets import make_friedman1

from benchmarks import page
from hyperkernels.kernels.tiles.strips import STRIP_WIDTH
from hyperkernels.runtime.arrays import Matrix, Vector

SIZES, COLUMNS, REPEATS = (200, 700, 2000), 20, 6
SINGLE_ANSWERS = 50


@numba.njit(fastmath={"reassoc", "contract", "nsz"}, error_model="numpy")
def sum_in_loops(
    terms: Matrix,
    lefts: Matrix,
    rights: Matrix,
    weights: Matrix,
    counts: tuple[int, int, int],
    rows: tuple[int, int],
    columns: tuple[int, int],
) -> None:
    """`sum_in_strips`, in loops that the compiler vectorises by itself."""
    (first, last), (left, right), (depth, _, n_steps) = rows, columns, counts
    width, n_axes = right - left, len(terms) * depth
    features = np.empty((rights.shape[1], width))
    for j in range(width):
        features[:, j] = rights[(left + j) // STRIP_WIDTH, :, j % STRIP_WIDTH]
    for t in range(len(terms)):
        for i in range(last - first):
            own, sums = lefts[first + i], terms[t, i * width :]
            for j in range(width):
                sums[j] = 0.0
            for f in range(t * depth, (t + 1) * depth):
                value, others = own[f], features[f]
                for j in range(width):
                    sums[j] += value * others[j]
            for f in range(n_steps):
                weight, value, others = weights[t, f], own[n_axes + f], features[n_axes + f]
                for j in range(width):
                    sums[j] += weight * min(abs(value - others[j]), 1.0)


VARIANTS: dict[str, dict[str, Any]] = {
    "shipped": {},
    "LAPACK for the Cholesky in blocks": {"linalg.factor.MOST_BY_LAPACK": np.inf},
    "plain loops for the SIMD strips": {"kernels.tiles.loops.sum_in_strips": sum_in_loops},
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
