"""One row at a time, beside scikit-learn's SVR: python -m benchmarks.serving"""

import gc
import mmap
import time
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import scale
from sklearn.svm import SVR

from benchmarks.measuring import in_new_process
from benchmarks.page import publish, table
from hyperkernels import HyperkernelClassifier, HyperkernelDetector, HyperkernelRegressor

ROWS, COLUMNS = 700, 10
WIDE_COLUMNS, LONG_ROWS = 500, 30_000
NEW_ROWS, ROUNDS = 200, 7
CALLS, THREADS = 100_000, 4

Method = Callable[[Any], Any]


def mixed_table(n_rows: int, n_columns: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Numbers, of which some are whole or missing; categories; a truth; and a date, as text."""
    random, n_categories = np.random.default_rng(seed), n_columns // 5
    numbers = random.normal(size=(n_rows, n_columns - n_categories - 2))
    levels = random.choice(["north", "south", "east", "west"], (n_rows, n_categories))
    x = pd.DataFrame(numbers).add_prefix("x").join(pd.DataFrame(levels).add_prefix("level"))
    x = x.assign(
        x3=random.integers(0, 50, n_rows),
        x4=x["x4"].mask(random.random(n_rows) < 0.1),
        urgent=random.random(n_rows) < 0.3,
        day=(np.datetime64("2024-01-01") + random.integers(0, 700, n_rows)).astype(str),
    )
    y = np.sin(2 * x["x0"]) * x["x1"] + x["x2"] + (x["level0"] == "north") + x["urgent"]
    return x, y.to_numpy(float) + random.normal(0, 0.3, n_rows)


def prepared(x: pd.DataFrame) -> np.ndarray:
    days = (pd.to_datetime(x["day"]) - pd.Timestamp("2024-01-01")).dt.days
    return np.ascontiguousarray(scale(pd.get_dummies(x.assign(day=days)).fillna(0).to_numpy(float)))


def latencies(calls: Sequence[tuple[Method, Sequence[Any]]]) -> np.ndarray:
    """Each method's median seconds for one of its rows. They take turns, after one warm round."""
    seconds = np.empty((len(calls), ROUNDS + 1, NEW_ROWS))
    for turn in range(ROUNDS + 1):
        for k, (method, rows) in enumerate(calls):
            for i, row in enumerate(rows):
                started = time.perf_counter()
                method(row)
                seconds[k, turn, i] = time.perf_counter() - started
    return np.median(seconds[:, 1:], axis=(1, 2))


def under_load(method: Method, rows: Sequence[Any], n_calls: int) -> tuple[float, bool]:
    """By how many MB the process grows while threads share a method; and if all answers held."""
    alone = list(map(method, rows))

    def work(count: int) -> bool:
        pairs = islice(cycle(zip(rows, alone, strict=True)), count)
        return all(np.array_equal(method(row), answer) for row, answer in pairs)

    def resident() -> float:
        gc.collect()
        return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE / 1e6

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(work, [len(rows)] * THREADS))
        before = resident()
        same = all(list(pool.map(work, [n_calls // THREADS] * THREADS)))
        return resident() - before, same


def lines_for(n_rows: int, n_columns: int, n_calls: int = 0) -> list[list[str]]:
    (x, y), (new, _) = mixed_table(n_rows, n_columns, 0), mixed_table(NEW_ROWS, n_columns, 1)
    array, rows = prepared(pd.concat([x, new])), new.to_dict("records")
    regressor = HyperkernelRegressor().fit(x, y)
    methods = {
        "regressor, `predict`": regressor.predict,
        "regressor, `predict_interval`": regressor.predict_interval,
        "classifier, `predict_proba`": HyperkernelClassifier().fit(x, y > 0.5).predict_proba,
        "detector, `score_samples`": HyperkernelDetector().fit(x).score_samples,
    }
    svr = SVR().fit(array[:n_rows], y)
    peer, *ours = latencies(
        [(svr.predict, array[n_rows:, None]), *((method, rows) for method in methods.values())]
    )
    lines = []
    for (name, method), seconds in zip(methods.items(), ours, strict=True):
        load = ["", ""]
        if n_calls:
            grown, same = under_load(method, rows, n_calls)
            load = [f"{grown:.1f} MB", "yes" if same else "NO"]
        times = [f"{1e6 * seconds:,.0f} µs", f"{1e6 * peer:,.0f} µs", f"{seconds / peer:.1f}"]
        lines.append([f"{n_rows:,} × {n_columns}", name, *times, *load])
    return lines


def run() -> None:
    # A heap that earlier benchmarks have used grows and shrinks by tens of MB on its own.
    lines = in_new_process(lines_for, ROWS, COLUMNS, CALLS)
    lines += lines_for(ROWS, WIDE_COLUMNS) + lines_for(LONG_ROWS, COLUMNS)
    header = ["fitted on", "method", "a dict", "`SVR`, on a prepared array", "ratio"]
    load = [f"growth over {CALLS:,} calls", f"same answers on {THREADS} threads"]
    publish("serving", table([*header, *load], lines))


if __name__ == "__main__":
    ArgumentParser(description=__doc__).parse_args()
    run()
