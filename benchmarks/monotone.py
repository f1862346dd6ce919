"""Monotone models beside monotone boosting: python -m benchmarks.monotone --data DIR"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.data import SEEDS, Dataset, Split, command_line, datasets, geometric_mean
from benchmarks.page import publish, table
from benchmarks.peers import Boosting, text_columns
from hyperkernels import HyperkernelClassifier, HyperkernelRegressor

# Plain directions, which were fixed before any was measured. For labels they are of the second.
SHORT = {
    "ames": {"Gr_Liv_Area": 1, "Year_Built": 1, "Total_Bsmt_SF": 1},
    "auto_mpg": {"weight": -1, "horsepower": -1, "model": 1},
    "concrete": {"cement": 1, "water": -1, "age": 1},
    "pima": {"plas": 1, "mass": 1, "pedi": 1},
    "credit_g": {"duration": -1, "installment_commitment": -1, "age": 1},
}
LONG = {"diamonds": {"carat": 1}, "houses": {"medianIncome": 1}}


class MonotoneBoosting(Boosting):
    def make_model(self, x: pd.DataFrame, encoded: Any) -> Any:
        names = [*text_columns(x), *x.columns.drop(text_columns(x))]
        signs = [self.options["monotonic_cst"].get(name, 0) for name in names]
        return super().make_model(x, encoded).set_params(monotonic_cst=signs)


def errors(dataset: Dataset, splits: list[Split], signs: dict[str, int]) -> np.ndarray:
    """Ours with the constraints, boosting's with them, and ours without."""
    kind = HyperkernelClassifier if dataset.task == "classification" else HyperkernelRegressor
    models = kind(monotonic_cst=signs), MonotoneBoosting(dataset.task, monotonic_cst=signs), kind()

    def error(model: Any, split: Split) -> float:
        predicted = model.fit(split.x_train, split.y_train).predict(split.x_test)
        return dataset.error(split.y_test, predicted)

    return np.array([np.mean([error(model, each) for each in splits]) for model in models])


def run(data: Path) -> None:
    lines = []
    for signs, groups in (SHORT, ("paper", "tabular")), (LONG, ("arena",)):
        ratios = []
        for dataset in datasets(data, *groups, names=signs):
            splits = [dataset.given_split()] if signs is LONG else list(map(dataset.split, SEEDS))
            own, *others = errors(dataset, splits, signs[dataset.name])
            ratios.append(own / np.array(others))
            rows = f"{len(splits[0].y_train):,}"
            lines.append([dataset.name, rows, *(f"{each:.3f}" for each in ratios[-1])])
        means = (f"{geometric_mean(each):.3f}" for each in np.transpose(ratios))
        lines.append(["geometric mean", "", *means])
    header = ["table", "training rows", "error over monotone boosting's", "over ours unconstrained"]
    publish("monotone", table(header, lines))


if __name__ == "__main__":
    run(command_line(__doc__).parse_args().data)
