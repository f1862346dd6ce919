"""Counts and costs beside Poisson boosting: python -m benchmarks.counts --data DIR"""

from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import KFold

from benchmarks.data import Dataset, command_line, datasets, geometric_mean
from benchmarks.page import publish, table
from benchmarks.peers import Boosting
from hyperkernels import HyperkernelRegressor

FOLDS = 3
LEVEL = 0.9


class PoissonBoosting(Boosting):
    """On the target as it is, since a standardised one has no Poisson deviance."""

    def fit(self, x: pd.DataFrame, y: np.ndarray) -> Self:
        self.encoder, self.centre, self.scale = self.make_encoder(x), 0.0, 1.0
        encoded = self.encoder.fit_transform(x)
        self.model = self.make_model(x, encoded).fit(encoded, y)
        return self


def held_out(dataset: Dataset) -> np.ndarray:
    """For each row, from the folds without it: our mean, our quantile, and the peer's mean."""
    answers = np.empty((3, len(dataset.y)))
    for train, test in KFold(FOLDS, shuffle=True, random_state=0).split(dataset.x):
        x, y, new = dataset.x.iloc[train], dataset.y[train], dataset.x.iloc[test]
        ours = HyperkernelRegressor().fit(x, y)
        peer = PoissonBoosting("regression", loss="poisson", early_stopping=True).fit(x, y)
        answers[:, test] = ours.predict(new), ours.predict_quantiles(new, LEVEL), peer.predict(new)
    return answers


def run(data: Path) -> None:
    lines, ratios = [], []
    for dataset in datasets(data, "counts"):
        y, (ours, quantile, peer) = dataset.y, held_out(dataset)
        ratios.append(mean_poisson_deviance(y, ours) / mean_poisson_deviance(y, peer))
        totals = (f"{each.sum() / y.sum():.3f}" for each in (ours, peer))
        zeros, below = f"{np.mean(y == 0):.0%}", f"{np.mean(y <= quantile):.1%}"
        lines.append([dataset.name, f"{len(y):,}", zeros, *totals, f"{ratios[-1]:.3f}", below])
    lines.append(["geometric mean", "", "", "", "", f"{geometric_mean(ratios):.3f}", ""])
    header = ["table", "rows", "zeros", "our total", "boosting's total", "deviance over boosting's"]
    publish("counts", table([*header, f"within our {LEVEL:.0%} quantile"], lines))


if __name__ == "__main__":
    run(command_line(__doc__).parse_args().data)
