"""Shapley values beside shap's KernelExplainer: python -m benchmarks.reasons --data DIR"""

import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import shap

from benchmarks.data import Dataset, command_line, open_suite
from benchmarks.measuring import default_model, timed
from benchmarks.page import publish, table

TABLES = {"concrete": 8, "kin8nm": 8, "pima": 8, "ames": 15}  # and how many columns of each
TRAINING_ROWS, EXPLAINED_ROWS, PREDICTED_ROWS = 700, 4, 20_000
FEWEST_SETS, REFERENCE_SETS = 32, 4096


def with_time(work: Callable[[], Any]) -> tuple[Any, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def compare(dataset: Dataset) -> list[str]:
    x = dataset.x.select_dtypes("number").dropna(axis=1).to_numpy(float)[:, : TABLES[dataset.name]]
    order = np.random.default_rng(0).permutation(len(x))
    train, new = order[:TRAINING_ROWS], x[order[-EXPLAINED_ROWS:]]
    model = default_model(dataset.task).fit(x[train], dataset.y[train])
    answer = model.predict if dataset.task == "regression" else model.predict_proba
    peer = shap.KernelExplainer(answer, x[train])

    def by_peer(sets: int) -> np.ndarray:
        np.random.seed(0)  # noqa: NPY002 - shap draws from the global generator
        return peer.shap_values(new, nsamples=sets, l1_reg=False, silent=True)

    truth = by_peer(REFERENCE_SETS)  # given room for all sets, it enumerates them

    def error(values: np.ndarray) -> float:
        return float(np.linalg.norm(values - truth) / np.linalg.norm(truth))

    model.explain(new[:1])
    ours, seconds = with_time(lambda: model.explain(new).values)
    sets = FEWEST_SETS
    while error((found := with_time(lambda sets=sets: by_peer(sets)))[0]) > error(ours):
        sets *= 2
    many = x[np.arange(PREDICTED_ROWS) % len(x)]
    cost = seconds / EXPLAINED_ROWS / min(timed(answer, many) for _ in range(3))
    worst = max(np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in zip(ours, truth, strict=True))
    return [
        *(dataset.name, str(x.shape[1]), f"{error(ours):.1%}", f"{worst:.1%}"),
        *(f"{1000 * seconds / EXPLAINED_ROWS:.0f}", f"{cost * PREDICTED_ROWS:,.0f}"),
        *(f"{min(sets, 2 ** x.shape[1] - 2):,}", f"{found[1] / seconds:.0f}"),
    ]


def run(data: Path) -> None:
    logging.getLogger("shap").setLevel(logging.ERROR)
    header = ["table", "columns", "our error", "in the worst row", "ms a row", "in predictions"]
    lines = list(map(compare, open_suite(data, TABLES)))
    publish("reasons", table([*header, "the peer's sets", "its time over ours"], lines))


if __name__ == "__main__":
    run(command_line(__doc__).parse_args().data)
