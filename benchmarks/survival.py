"""Censored times, beside Cox's model and a forest: python -m benchmarks.survival --data DIR"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

from benchmarks import resuming
from benchmarks.data import Dataset, command_line, datasets, geometric_mean
from benchmarks.page import publish, table
from benchmarks.peers import one_hot_encoder
from hyperkernels import HyperkernelRegressor

FOLDS, TIMES = 3, 20
COX_PENALTY = 0.01  # one-hot columns are collinear


def ours(x: pd.DataFrame, y: np.ndarray, new: pd.DataFrame, times: np.ndarray) -> tuple[Any, Any]:
    """Each new row's risk, and its survival curve."""
    model = HyperkernelRegressor().fit(x, y)
    return -model.predict(new), model.predict_survival(new, times)


def of_peer(
    name: str, x: pd.DataFrame, y: np.ndarray, new: pd.DataFrame, times: np.ndarray
) -> tuple[Any, Any]:
    from sksurv.ensemble import RandomSurvivalForest
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    model, encoder = CoxPHSurvivalAnalysis(alpha=COX_PENALTY), one_hot_encoder(x)
    if name == "forest":
        model = RandomSurvivalForest(200, min_samples_leaf=15, n_jobs=-1, random_state=0)
    model.fit(encoder.fit_transform(x), y)
    rows = encoder.transform(new)
    curves = model.predict_survival_function(rows, return_array=True)
    return model.predict(rows), curves[:, np.searchsorted(model.unique_times_, times, "right") - 1]


def errors(dataset: Dataset, name: str, seed: int = 0) -> np.ndarray:
    """1 − concordance and the integrated Brier score, as means over the folds."""
    from sksurv.metrics import concordance_index_censored, integrated_brier_score
    from sksurv.util import Surv

    x, y = dataset.x.drop(columns="event"), Surv.from_arrays(dataset.x["event"] == 1, dataset.y)
    found = []
    for train, test in KFold(FOLDS, shuffle=True, random_state=seed).split(x):
        times = np.linspace(*np.quantile(y["time"][test], [0.1, 0.9]), TIMES)
        given = x.iloc[train], y[train], x.iloc[test], times
        risks, curves = ours(*given) if name == "ours" else of_peer(name, *given)
        concordance = concordance_index_censored(y["event"][test], y["time"][test], risks)[0]
        found.append([1 - concordance, integrated_brier_score(y, y[test], curves, times)])
    return np.mean(found, axis=0)


def run(data: Path) -> None:
    lines, ratios = [], []
    for dataset in datasets(data, "survival"):
        own, *peers = (
            resuming.kept(f"{dataset.name} {name}", errors, dataset, name)
            for name in ("ours", "Cox", "forest")
        )
        ratios.append(own / np.min(peers, axis=0))
        figures = (f"{each:.3f}" for each in np.array([own, *peers, ratios[-1]]).T.ravel())
        lines.append([dataset.name, f"{len(dataset.y):,}", *figures])
    means = (f"{geometric_mean(each):.3f}" for each in np.transpose(ratios))
    lines.append(["geometric mean", "", *(cell for each in means for cell in ("", "", "", each))])
    others = ["Cox", "forest", "ours over the better"]
    header = ["table", "rows", "our 1 − concordance", *others, "our Brier score", *others]
    publish("survival", table(header, lines))


if __name__ == "__main__":
    run(command_line(__doc__).parse_args().data)
