"""The time of a fit: beside the SDP, beside a grid search, and as the rows grow."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import page
from benchmarks.data import datasets
from benchmarks.paper.accuracy import EXPANSIONS
from benchmarks.paper.runs import Run
from benchmarks.paper.tables import split
from benchmarks.peers import TunedSVM
from benchmarks.resuming import machine
from hyperkernels.svm import HyperSVC

ORACLE_ROWS = 100
WARM_UP_ROWS = 20
REPEATS = 5
SDP_ROWS = (20, 30, 40, 60, 80)
DESCENT_ROWS = (200, 400, 800, 1600, 3200)


def speed(run: Run) -> None:
    """`HyperSVC` on pima."""
    pima = split(run.data, "pima", seed=0)
    x, y = pima.x_train[:ORACLE_ROWS], pima.y_train[:ORACLE_ROWS]
    descent, oracle = HyperSVC(), HyperSVC(solver="sdp")
    fast, slow = _seconds(descent, x, y), _sdp_seconds(oracle, x, y)
    rows = [[f"pivots, {len(y)} rows", _time(fast), "the SDP", _time(slow), f"{slow / fast:,.0f}"]]
    x, y = pima.x_train, pima.y_train
    search = _seconds(TunedSVM("classification"), pd.DataFrame(x), y)
    for expansion in EXPANSIONS:
        ours = _seconds(HyperSVC(expansion=expansion), x, y)
        title, ratio = f"{expansion}, {len(y)} rows", f"{search / ours:.1f}"
        rows.append([title, _time(ours), "the tuned SVM's search", _time(search), ratio])
    header = ["fit", "time", "peer", "peer's time", "times as fast"]
    difference = abs(descent.objective_ / oracle.objective_ - 1)
    note = f"The objectives of the descent and the SDP differ by {difference:.0e}, relative."
    note += f"\nThe times are on {machine()}."
    page.publish("paper speed", f"{page.table(header, rows)}\n\n{note}")


def growth(run: Run) -> None:
    """`HyperSVC` on more and more rows of phoneme."""
    table = next(datasets(run.data, "tabular", names=["phoneme"]))
    order = np.random.default_rng(0).permutation(len(table.y))
    x, y = table.x.to_numpy(dtype=np.float64)[order], table.y[order]
    times = [_sdp_seconds(HyperSVC(solver="sdp"), x[:m], y[:m]) for m in SDP_ROWS]
    rows = [_growth_row("SDP, pivots", SDP_ROWS, times)]
    for expansion in EXPANSIONS:
        model = HyperSVC(expansion=expansion)
        times = [_seconds(model, x[:m], y[:m], repeats=1 if m > 1000 else 3) for m in DESCENT_ROWS]
        rows.append(_growth_row(f"descent, {expansion}", DESCENT_ROWS, times))
    page.publish("paper growth", page.table(["solver", "rows: time", "grows as"], rows))


def _seconds(model: Any, x: Any, y: np.ndarray, repeats: int = REPEATS) -> float:
    """The median time of a fit, after one that is not timed."""
    model.fit(x, y)
    return float(np.median([_once(model, x, y) for _ in range(repeats)]))


def _sdp_seconds(model: Any, x: np.ndarray, y: np.ndarray) -> float:
    model.fit(x[:WARM_UP_ROWS], y[:WARM_UP_ROWS])
    return _once(model, x, y)


def _once(model: Any, x: Any, y: np.ndarray) -> float:
    start = time.perf_counter()
    model.fit(x, y)
    return time.perf_counter() - start


def _growth_row(solver: str, sizes: Sequence[int], times: Sequence[float]) -> list[str]:
    points = "; ".join(f"{m:,}: {_time(t)}" for m, t in zip(sizes, times, strict=True))
    return [solver, points, f"m^{np.polyfit(np.log(sizes), np.log(times), 1)[0]:.1f}"]


def _time(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"
