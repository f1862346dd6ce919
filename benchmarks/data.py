"""The benchmark tables, their splits, and the error that is measured on them."""

import argparse
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.model_selection import train_test_split

SEEDS = (0, 1, 2)
ERROR_OFFSET = 0.5  # percent; keeps a ratio finite when a peer makes no mistake


@dataclass(frozen=True)
class Split:
    x_train: pd.DataFrame
    x_test: pd.DataFrame
    y_train: np.ndarray
    y_test: np.ndarray


@dataclass(frozen=True)
class Dataset:
    name: str
    task: str
    x: pd.DataFrame
    y: np.ndarray

    def split(
        self, seed: int, *, share: float = 0.6, max_train: int = 700, max_test: int = 2000
    ) -> Split:
        """Random disjoint training and test rows, stratified for classification."""
        n_train = min(int(share * len(self.y)), max_train)
        parts = train_test_split(
            self.x,
            self.y,
            train_size=n_train,
            test_size=min(len(self.y) - n_train, max_test),
            stratify=self.y if self.task == "classification" else None,
            random_state=seed,
        )
        return Split(*parts)

    def given_split(self) -> Split:
        """The split that came with the table, in its column `part`."""
        x, train = self.x.drop(columns="part"), (self.x["part"] == "train").to_numpy()
        return Split(x[train], x[~train], self.y[train], self.y[~train])

    def error(self, truth: np.ndarray, predicted: np.ndarray) -> float:
        """RMSE, or the error in percent plus `ERROR_OFFSET`."""
        if self.task == "classification":
            return float(100 * np.mean(truth != np.ravel(predicted)) + ERROR_OFFSET)
        return float(np.sqrt(np.mean((truth - predicted) ** 2)))


def datasets(data: Path, *groups: str, names: Iterable[str] = ()) -> Iterator[Dataset]:
    """The tables of these groups in `data/index.csv`; only those named, if any are."""
    wanted = set(names)
    for entry in pd.read_csv(data / "index.csv").itertuples():
        if entry.group in groups and (not wanted or entry.name in wanted):
            path = data / entry.group / f"{entry.name}.csv.gz"
            table = pd.read_csv(path, keep_default_na=False, na_values=[""])
            target = table.pop("target").to_numpy()
            yield Dataset(entry.name, entry.task, table, target)


def open_suite(data: Path, names: Iterable[str] = ()) -> Iterator[Dataset]:
    return datasets(data, "paper", "tabular", names=names)


def geometric_mean(values: ArrayLike) -> float:
    return float(np.exp(np.mean(np.log(values))))


def command_line(description: str | None) -> argparse.ArgumentParser:
    """The options that every benchmark takes."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="folder with index.csv")
    parser.add_argument("--tables", nargs="*", default=[], help="only these tables")
    return parser
