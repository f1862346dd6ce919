"""Fitting and predicting beside the tuned SVM."""

from pathlib import Path

import numpy as np

from benchmarks import page
from benchmarks.data import SEEDS, Dataset, command_line, open_suite
from benchmarks.measuring import default_model, timed, warm_up
from benchmarks.peers import TunedSVM
from benchmarks.resuming import kept

TABLES = ("churn", "kin8nm")
# The seeds for each number of rows. A blend, and so its time, varies much between small samples.
TRAINING_ROWS = {700: SEEDS, 3000: SEEDS[:1]}
PREDICTED_ROWS = 100_000


def seconds_of(dataset: Dataset, n_rows: int, seed: int) -> np.ndarray:
    """To fit and to predict, in the rows; ours and the SVM's, in the columns."""
    rows, seconds = (
        np.random.default_rng(seed).permutation(len(dataset.y))[:n_rows],
        np.zeros((2, 2)),
    )
    assert len(rows) == n_rows
    x, y = dataset.x.iloc[rows], dataset.y[rows]
    new = dataset.x.sample(PREDICTED_ROWS, replace=True, random_state=0)
    for column, model in enumerate([default_model(dataset.task), TunedSVM(dataset.task)]):
        model.fit(x[:200], y[:200]).predict(new[:200])
        seconds[0, column] = timed(model.fit, x, y)
        seconds[1, column] = timed(model.predict, new)
    return seconds


def mean_seconds(dataset: Dataset, n_rows: int) -> np.ndarray:
    return np.mean([seconds_of(dataset, n_rows, seed) for seed in TRAINING_ROWS[n_rows]], axis=0)


def run(data: Path) -> None:
    warm_up()
    rows = []
    for n in TRAINING_ROWS:
        found = {
            d.name: kept(f"speed {d.name} {n}", mean_seconds, d, n)
            for d in open_suite(data, TABLES)
        }
        rows += [[f"{name}, {n:,} rows", *_cells(seconds)] for name, seconds in found.items()]
        rows.append([f"**both, {n:,} rows**", *_cells(sum(found.values()))])
    beside = ["the SVM's, s", "ours over the SVM's"]
    header = [
        "trained on",
        "our fit, s",
        *beside,
        f"our {PREDICTED_ROWS:,} predictions, s",
        *beside,
    ]
    page.publish("fit and predict", page.table(header, rows))


def _cells(seconds: np.ndarray) -> list[str]:
    return [
        cell
        for ours, theirs in seconds
        for cell in (f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.3f}")
    ]


if __name__ == "__main__":
    run(command_line(__doc__).parse_args().data)
