"""Repeated rows of a patient or a school: python -m benchmarks.groups --data DIR"""

from pathlib import Path

import numpy as np
from sklearn.model_selection import GroupKFold, KFold

from benchmarks.data import Dataset, command_line, datasets
from benchmarks.page import publish, table
from benchmarks.peers import Boosting
from hyperkernels import HyperkernelRegressor

FOLDS = 5
COVERAGE = 0.9
GROUPS = {"liver_visits": "id", "school_maths": "School"}


def held_out(dataset: Dataset, *, by_group: bool) -> np.ndarray:
    """For each row, from the folds without it: our mean and interval, and the peer's mean."""
    group, answers = GROUPS[dataset.name], np.empty((4, len(dataset.y)))
    folds = KFold(FOLDS, shuffle=True, random_state=0).split(dataset.x)
    if by_group:
        folds = GroupKFold(FOLDS).split(dataset.x, groups=dataset.x[group])
    for train, test in folds:
        x, y, new = dataset.x.iloc[train], dataset.y[train], dataset.x.iloc[test]
        ours = HyperkernelRegressor(group=group).fit(x, y)
        peer = Boosting("regression").fit(x.drop(columns=group), y)
        lower, upper = ours.predict_interval(new, COVERAGE).T
        answers[:, test] = ours.predict(new), lower, upper, peer.predict(new.drop(columns=group))
    return answers


def run(data: Path) -> None:
    lines = []
    for dataset in datasets(data, "groups"):
        for held, by_group in ("new groups", True), ("new rows of known groups", False):
            y, (ours, lower, upper, peer) = dataset.y, held_out(dataset, by_group=by_group)
            error, covered = dataset.error(y, ours), np.mean((lower <= y) & (y <= upper))
            ratio, width = error / dataset.error(y, peer), np.mean(upper - lower)
            figures = f"{error:.4g}", f"{ratio:.3f}", f"{covered:.1%}", f"{width:.3g}"
            lines.append([dataset.name, held, *figures])
    header = ["table", "held out", "our RMSE", "over boosting's", "within our 90% interval"]
    publish("groups", table([*header, "its mean width"], lines))


if __name__ == "__main__":
    run(command_line(__doc__).parse_args().data)
