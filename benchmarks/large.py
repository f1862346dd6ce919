"""Long tables beside boosting, a million rows, the largest exact fit, and error against rows."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.linalg import lapack
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor

from benchmarks import page
from benchmarks.data import Dataset, Split, command_line, datasets, geometric_mean
from benchmarks.measuring import (
    BOOSTING,
    CATBOOST,
    OURS,
    default_model,
    in_new_process,
    peak_bytes,
    timed,
    warm_up,
)
from benchmarks.peers import Boosting, CatBoost, NystroemRidge
from benchmarks.resuming import kept
from hyperkernels import HyperkernelRegressor
from hyperkernels.solvers.budget import MAX_EXACT_ROWS

MODELS: dict[str, Callable[[str], Any]] = {
    OURS: default_model,
    BOOSTING: Boosting,
    CATBOOST: CatBoost,
    "Nystroem with ridge": NystroemRidge,
}
SYNTHETIC_COLUMNS, SYNTHETIC_TEST_ROWS = 20, 20_000
# The method changes just past each of these sizes.
CHANGES = {"magic": (1000, 1300, 1500, 5000), "protein": (1000, 1500, 10_000)}
LAST_CURVE_ROWS = 15_000


def whole_split(dataset: Dataset) -> Split:
    return dataset.split(0, share=0.8, max_train=len(dataset.y), max_test=len(dataset.y))


def error_and_seconds(name: str, dataset: Dataset, split: Split) -> tuple[float, float]:
    model = MODELS[name](dataset.task)
    seconds = timed(model.fit, split.x_train, split.y_train)
    return dataset.error(split.y_test, model.predict(split.x_test)), seconds


def of_all(dataset: Dataset, split: Split) -> list[tuple[float, float]]:
    return [error_and_seconds(name, dataset, split) for name in MODELS]


def long_tables(data: Path) -> str:
    rows, ratios = [], []
    for dataset in datasets(data, "large"):
        print(dataset.name, file=sys.stderr, flush=True)
        split = whole_split(dataset)
        errors, seconds = np.transpose(kept(f"large {dataset.name}", of_all, dataset, split))
        ratios.append(errors / errors[1])
        cells = [f"{r:.3f} ({s:.1f} s)" for r, s in zip(ratios[-1], seconds, strict=True)]
        rows.append([dataset.name, f"{len(split.y_train):,}", f"{errors[1]:.5g}", *cells])
    means = [f"**{geometric_mean(column):.3f}**" for column in np.transpose(ratios)]
    header = ["table", "rows", "boosting's error", *MODELS]
    return page.table(header, [*rows, ["geometric mean", "", "", *means]])


def smooth(n_rows: int, seed: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Rows, their noiseless targets, and the deviation of the noise. Landmarks suffice for it."""
    return *make_friedman1(n_rows, SYNTHETIC_COLUMNS, random_state=seed), 1.0


def rough(n_rows: int, seed: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Fast waves, a kink and a step, which take local experts too."""
    x = np.random.default_rng(seed).normal(size=(n_rows, SYNTHETIC_COLUMNS))
    waves, kink = np.sin(2 * x[:, 0] * x[:, 1]), np.abs(x[:, 2]) * np.tanh(x[:, 3] + x[:, 4])
    return x, waves + kink + (x[:, 5] > 0.5), 0.3


def fit_synthetic(
    target: Callable[..., Any], ours: bool, n_rows: int
) -> tuple[float, float, float]:
    """Seconds, peak GB of this process, and RMSE against the noiseless function."""
    x, y, noise = target(n_rows, 0)
    y += np.random.default_rng(2).normal(0, noise, n_rows)
    new, truth, _ = target(SYNTHETIC_TEST_ROWS, 1)
    boosting = HistGradientBoostingRegressor(max_iter=1000, random_state=0)
    model = (HyperkernelRegressor() if ours else boosting).fit(x[:200], y[:200])
    seconds = timed(model.fit, x, y)
    error = float(np.sqrt(np.mean((model.predict(new) - truth) ** 2)))
    return seconds, peak_bytes() / 1e9, error


def cholesky_seconds(n_rows: int) -> float:
    matrix = np.full((n_rows, n_rows), 0.5, order="F")
    matrix.flat[:: n_rows + 1] = 1
    return timed(lambda: lapack.dpotrf(matrix, overwrite_a=True, clean=False))


def million() -> str:
    runs = [(OURS, 10**5), (OURS, 10**6), (f"{BOOSTING}, `max_iter=1000`", 10**6)]

    def measure(target: Callable[..., Any]) -> list[tuple[float, float, float]]:
        return [in_new_process(fit_synthetic, target, name == OURS, n) for name, n in runs]

    rows = []
    for target in (smooth, rough):
        figures = kept(f"million {target.__name__}", measure, target)
        for (name, n), (seconds, peak, error) in zip(runs, figures, strict=True):
            times = f"{seconds:.1f}", f"{seconds / figures[-1][0]:.1f}"
            rows.append([target.__name__, name, f"{n:,}", *times, f"{peak:.2f}", f"{error:.3f}"])
    return page.table(["target", "model", "rows", "s", "over boosting's", "peak GB", "RMSE"], rows)


def exact() -> str:
    seconds, peak, _ = in_new_process(fit_synthetic, smooth, True, MAX_EXACT_ROWS)
    floor = in_new_process(cholesky_seconds, MAX_EXACT_ROWS)
    cells = [f"{value:.2f}" for value in (seconds, floor, seconds / floor, peak)]
    header = ["rows", "whole fit, s", "one Cholesky, s", "ratio", "peak GB"]
    return page.table(header, [[f"{MAX_EXACT_ROWS:,}", *cells]])


def curve(data: Path) -> str:
    """Both sides of a change have the same rows, but for 2% more."""
    figure, rows = Figure(figsize=(9, 3.4), layout="constrained"), []
    tables = datasets(data, "large", names=CHANGES)
    for axes, dataset in zip(figure.subplots(1, len(CHANGES)), tables, strict=True):
        whole, changes = whole_split(dataset), CHANGES[dataset.name]
        sizes = [500, *(m for n in changes for m in (n, n * 102 // 100)), LAST_CURVE_ROWS]
        splits = [
            Split(whole.x_train[:n], whole.x_test, whole.y_train[:n], whole.y_test) for n in sizes
        ]
        errors = pd.DataFrame(
            {m: [error_and_seconds(m, dataset, s)[0] for s in splits] for m in (OURS, BOOSTING)},
            index=sizes,
        )
        errors.plot(ax=axes, marker=".", logx=True, title=dataset.name)
        for n in changes:
            axes.axvline(n, color="0.6", linestyle=":")
            sides = (f"{errors[OURS][m]:.4g}" for m in (n, n * 102 // 100))
            rows.append([dataset.name, f"{n:,}", *sides])
        ticks = [500, 1000, 2000, 5000, 10_000]
        axes.set_xticks(ticks, [f"{n:,}" for n in ticks])
        axes.minorticks_off()
        axes.set(xlabel="training rows; the method changes at dotted lines", ylabel="test error")
    page.publish_figure("error-against-rows.png", figure)
    return page.table(["table", "rows", "our error", "with 2% more rows"], rows)


PARTS: dict[str, Callable[[Path], str]] = {
    "million": lambda data: million(),
    "exact": lambda data: exact(),
    "large tables": long_tables,
    "curve": curve,
}


def run(data: Path, parts: tuple[str, ...] = tuple(PARTS)) -> None:
    warm_up()
    for name in parts:
        page.publish(name, kept(name, PARTS[name], data))


if __name__ == "__main__":
    parser = command_line(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    run(options.data, tuple(options.parts))
