"""Claims with an exposure, beside a GLM and boosting: python -m benchmarks.exposure --data DIR"""

from pathlib import Path

import numpy as np
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import KFold

from benchmarks.counts import FOLDS, LEVEL
from benchmarks.data import Dataset, command_line, datasets
from benchmarks.page import publish, table
from benchmarks.peers import Boosting, one_hot_encoder
from hyperkernels import HyperkernelRegressor

GLM_PENALTY = 1e-4  # at scikit-learn's default of 1, rare claims would give little but their mean


def held_out(dataset: Dataset, seed: int = 0) -> np.ndarray:
    """For each row, from the folds without it: our mean and quantile, and each peer's mean."""
    answers, boosting = np.empty((4, len(dataset.y))), Boosting("regression", loss="poisson")
    features, exposure = dataset.x.drop(columns="exposure"), dataset.x["exposure"].to_numpy()
    for train, test in KFold(FOLDS, shuffle=True, random_state=seed).split(features):
        ours = HyperkernelRegressor(exposure="exposure").fit(
            dataset.x.iloc[train], dataset.y[train]
        )
        new, rates = dataset.x.iloc[test], dataset.y[train] / exposure[train]
        answers[:2, test] = ours.predict(new), ours.predict_quantiles(new, LEVEL)
        for k, encoder in enumerate([one_hot_encoder(features), boosting.make_encoder(features)]):
            x = encoder.fit_transform(features.iloc[train])
            glm = PoissonRegressor(alpha=GLM_PENALTY, solver="newton-cholesky")
            peer = boosting.make_model(features, x) if k else glm
            peer.fit(x, rates, sample_weight=exposure[train])
            answers[2 + k, test] = exposure[test] * peer.predict(
                encoder.transform(features.iloc[test])
            )
    return answers


def run(data: Path) -> None:
    lines = []
    for dataset in datasets(data, "exposure"):
        y, (ours, quantile, *peers) = dataset.y, held_out(dataset)
        ratios = (mean_poisson_deviance(y, ours) / mean_poisson_deviance(y, each) for each in peers)
        total, below = f"{ours.sum() / y.sum():.3f}", f"{np.mean(y <= quantile):.1%}"
        lines.append([dataset.name, f"{len(y):,}", total, *(f"{r:.4f}" for r in ratios), below])
    header = ["table", "rows", "our total", "deviance over the GLM's", "over boosting's"]
    publish("exposure", table([*header, f"within our {LEVEL:.0%} quantile"], lines))


if __name__ == "__main__":
    run(command_line(__doc__).parse_args().data)
