"""Novelty detection beside four peers: python -m benchmarks.novelty --data DIR"""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM

from benchmarks.data import SEEDS, Dataset, Split, command_line, datasets
from benchmarks.measuring import warm_up
from benchmarks.page import publish, table
from benchmarks.peers import one_hot_encoder, text_columns
from hyperkernels import HyperkernelDetector

TABLES = ("annthyroid", "cardio", "mammography", "pendigits", "satellite", "vowels")
TRAINING_ROWS = 800
TRAINING_SHARE = 0.6  # of the normal rows, at most
MAX_TEST_ROWS = 5000
ANOMALY_SHARE = 0.05
CONTAMINATIONS = (0.01, 0.05, 0.1)


class Neighbours(NearestNeighbors):
    """Minus the mean distance to the five nearest training rows."""

    def score_samples(self, x: np.ndarray) -> np.ndarray:
        return -self.kneighbors(x)[0].mean(axis=1)


PEERS: dict[str, Callable[[], Any]] = {
    "nearest neighbours": Neighbours,
    "LOF": lambda: LocalOutlierFactor(novelty=True),
    "isolation forest": lambda: IsolationForest(random_state=0),
    "one-class SVM": OneClassSVM,
}
DETECTORS = ("ours", *PEERS)


def detector(name: str, x: pd.DataFrame) -> Any:
    """A peer gets the encoding that it needs, and none that would only cost it time."""
    if name == "ours":
        return HyperkernelDetector()
    peer = PEERS[name]()
    if text_columns(x) or x.isna().any(axis=None):
        return make_pipeline(one_hot_encoder(x), peer)
    return peer if isinstance(peer, IsolationForest) else make_pipeline(StandardScaler(), peer)


def split(dataset: Dataset, seed: int, anomaly_share: float = 0.0) -> Split:
    """Training rows with this share of anomalies; fewer, if that would take over half of them."""
    random = np.random.default_rng(seed)
    normal, anomalous = (random.permutation(np.flatnonzero(dataset.y == y)) for y in (0, 1))
    n_anomalous = min(round(anomaly_share * TRAINING_ROWS), len(anomalous) // 2)
    n_clean = min(TRAINING_ROWS, int(TRAINING_SHARE * len(normal)))
    n_normal = round(n_anomalous / anomaly_share) - n_anomalous if n_anomalous else n_clean
    train = np.append(normal[:n_normal], anomalous[:n_anomalous])
    test = random.permutation(np.append(normal[n_normal:], anomalous[n_anomalous:]))[:MAX_TEST_ROWS]
    return Split(dataset.x.iloc[train], dataset.x.iloc[test], dataset.y[train], dataset.y[test])


def other_classes(dataset: Dataset) -> Dataset:
    """A classification table in which all but the commonest class are anomalies."""
    classes, counts = np.unique(dataset.y, return_counts=True)
    return replace(dataset, task="novelty", y=(dataset.y != classes[counts.argmax()]).astype(int))


def rankings(dataset: Dataset, anomaly_share: float) -> Iterator[dict[str, Any]]:
    for seed in SEEDS:
        rows = split(dataset, seed, anomaly_share)
        for name in DETECTORS:
            model = detector(name, dataset.x)
            started = time.perf_counter()
            scores = model.fit(rows.x_train).score_samples(rows.x_test)
            seconds = time.perf_counter() - started
            auc = roc_auc_score(rows.y_test, -scores)
            yield {"table": dataset.name, "detector": name, "auc": auc, "seconds": seconds}


def auc_table(suite: list[Dataset], anomaly_share: float, title: str) -> str:
    results = pd.DataFrame([row for dataset in suite for row in rankings(dataset, anomaly_share)])
    aucs = results.pivot_table("auc", "table", "detector")[list(DETECTORS)]
    aucs.loc["mean"] = aucs.mean()
    lines = [
        [str(name), *(f"**{auc:.3f}**" if auc == row.max() else f"{auc:.3f}" for auc in row)]
        for name, row in aucs.iterrows()
    ]
    seconds = results.groupby("detector")["seconds"].mean()[list(DETECTORS)]
    lines.append(["seconds to fit and score", *(f"{each:.2f}" for each in seconds)])
    return table([title, *DETECTORS], lines)


def flagged_share(dataset: Dataset, contamination: float, seed: int) -> float:
    rows = split(dataset, seed)
    model = HyperkernelDetector(contamination=contamination).fit(rows.x_train)
    return float(np.mean(model.predict(rows.x_test[rows.y_test == 0]) == -1))


def flagged_table(suite: list[Dataset]) -> str:
    lines = [
        [f"{contamination:.0%}"]
        + [
            f"{np.mean([flagged_share(dataset, contamination, seed) for seed in SEEDS]):.1%}"
            for dataset in suite
        ]
        for contamination in CONTAMINATIONS
    ]
    return table(["new normal rows flagged, at `contamination`", *(d.name for d in suite)], lines)


def run(data: Path) -> None:
    suite = list(datasets(data, "novelty", names=TABLES))
    labelled = [each for each in datasets(data, "tabular") if each.task == "classification"]
    warm_up()
    tables = [
        auc_table(suite, 0.0, "ROC AUC, clean training rows"),
        auc_table(suite, ANOMALY_SHARE, f"ROC AUC, {ANOMALY_SHARE:.0%} anomalies in training"),
        auc_table(list(map(other_classes, labelled)), 0.0, "ROC AUC, other classes"),
        flagged_table(suite),
    ]
    publish("novelty", "\n\n".join(tables))


if __name__ == "__main__":
    run(command_line(__doc__).parse_args().data)
