"""Uncertainty and error with many columns for few rows: python -m benchmarks.wide --data DIR"""

import warnings
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold

from benchmarks import page
from benchmarks.data import Dataset, Split, command_line, datasets, geometric_mean
from benchmarks.measuring import COVERAGE, default_model
from benchmarks.peers import Forest, Linear
from benchmarks.resuming import kept

ROWS, COLUMNS = (30, 100, 300), (5, 30, 300, 3000)
# A mean over seeds is as noisy as the root of all their training rows allows. The widest tables
# are slow, and get half as many.
ROWS_OVER_SEEDS = 900
TEST_ROWS, RELEVANT_COLUMNS = 400, 3
FOLDS = 3


def generated(n_rows: int, n_columns: int, signal: bool, seed: int, task: str) -> Split:
    """Gaussian columns. With a `signal`, the target is the sum of three, plus noise of 1."""
    random = np.random.default_rng([seed, n_rows, n_columns])
    x = pd.DataFrame(random.normal(size=(n_rows + TEST_ROWS, n_columns)))
    y = signal * x.to_numpy()[:, :RELEVANT_COLUMNS].sum(axis=1) + random.normal(size=len(x))
    y = y if task == "regression" else y > 0
    return Split(x[:n_rows], x[n_rows:], y[:n_rows], y[n_rows:])


def error_of(model: Any, split: Split, task: str) -> float:
    """RMSE or log loss."""
    if task == "regression":
        return root_mean_squared_error(split.y_test, model.predict(split.x_test))
    return log_loss(
        split.y_test, model.predict_proba(split.x_test), labels=np.unique(split.y_train)
    )


def measure(split: Split, task: str) -> dict[str, float]:
    """Our test error, the model's own estimate of it, and the coverage or the base rate's loss."""
    model = default_model(task).fit(split.x_train, split.y_train)
    held, found = model.model_.task.leave_one_out, {"error": error_of(model, split, task)}
    if task == "regression":
        lower, upper = model.predict_interval(split.x_test, COVERAGE).T
        covered = np.mean((lower <= split.y_test) & (split.y_test <= upper))
        own = root_mean_squared_error(held.truth, held.predicted, sample_weight=held.weights)
        return found | {"own": own, "coverage": covered}
    classes, counts = np.unique(split.y_train, return_counts=True)
    rates = np.tile(counts / counts.sum(), (len(split.y_test), 1))
    own = log_loss(held.truth, held.predicted, sample_weight=held.weights)
    return found | {"own": own, "base": log_loss(split.y_test, rates, labels=classes)}


def of_shape(n_rows: int, n_columns: int, signal: bool) -> dict[str, float]:
    numbers, labels = (
        pd.DataFrame(
            measure(generated(n_rows, n_columns, signal, seed, task), task)
            for seed in range(max(ROWS_OVER_SEEDS // n_rows // (1 + (n_columns > 1000)), 2))
        ).mean()
        for task in ("regression", "classification")
    )
    return {
        "rows": n_rows,
        "columns": n_columns,
        "signal": signal,
        "coverage": numbers["coverage"],
        "own RMSE": numbers["own"] / numbers["error"],
        "own log loss": labels["own"] / labels["error"],
        "log loss": labels["error"] / labels["base"],
    }


def of_table(dataset: Dataset) -> dict[str, float]:
    """Means over the folds: ours as `measure` has them, and the error of each peer."""
    x, y, task, folds = dataset.x, dataset.y, dataset.task, []
    kind = KFold if task == "regression" else StratifiedKFold
    for train, test in kind(FOLDS, shuffle=True, random_state=0).split(x, y):
        split = Split(x.iloc[train], x.iloc[test], y[train], y[test])
        peers = {
            peer.__name__: error_of(peer(task).fit(split.x_train, split.y_train), split, task)
            for peer in (Linear, Forest)
        }
        folds.append(measure(split, task) | peers)
    return dict(pd.DataFrame(folds).mean())


def shapes_table(shapes: pd.DataFrame) -> str:
    header = ["rows", "columns", "within the 90% interval", "own RMSE over the true one"]
    header += ["own log loss over the true one", "log loss over the base rate's"]
    formats = {"coverage": ".1%", "own RMSE": ".2f", "own log loss": ".2f", "log loss": ".2f"}
    lines = [
        [f"{size:,}" for size in shape]
        + ["; ".join(format(each, how) for each in both[name]) for name, how in formats.items()]
        for shape, both in shapes.groupby(["rows", "columns"])
    ]
    return page.table(header, lines)


def tables_table(tables: pd.DataFrame) -> str:
    ratios = tables["error"] / tables[["Linear", "Forest"]].min(axis=1)
    lines = [
        [
            name,
            *(f"{row[each]:.4g}" for each in ("error", "Linear", "Forest")),
            f"{ratios[name]:.3f}",
            f"{row['own'] / row['error']:.2f}",
            "" if np.isnan(row["coverage"]) else f"{row['coverage']:.1%}",
        ]
        for name, row in tables.iterrows()
    ]
    lines.append(["all", "", "", "", f"{geometric_mean(ratios):.3f}", "", ""])
    header = ["table", "our error", "linear", "forest", "ours over the better"]
    return page.table([*header, "own estimate over the true error", "within 90%"], lines)


def plot(shapes: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.axhline(100 * COVERAGE, color="black", linewidth=0.8)
    for (n_rows, signal), own in shapes.groupby(["rows", "signal"]):
        style = f"C{ROWS.index(n_rows)}" + ("o-" if signal else "x:")
        label = f"{n_rows} rows, {'a signal' if signal else 'pure noise'}"
        axes.plot(own["columns"] / n_rows, 100 * own["coverage"], style, label=label)
    axes.set(xscale="log", ylim=(75, 100), xlabel="columns per row")
    axes.set_ylabel("% of new rows within the 90% interval")
    axes.legend(ncols=3, fontsize="small", loc="lower center")
    return figure


def run(data: Path) -> None:
    tables = {
        each.name: kept(f"wide {each.name}", of_table, each) for each in datasets(data, "wide")
    }
    page.publish("wide tables", tables_table(pd.DataFrame(tables).T))
    shapes = pd.DataFrame(
        kept(f"wide {shape}", of_shape, *shape) for shape in product(ROWS, COLUMNS, (False, True))
    )
    page.publish("wide shapes", shapes_table(shapes))
    page.publish_figure("coverage-against-width.png", plot(shapes))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run(command_line(__doc__).parse_args().data)
