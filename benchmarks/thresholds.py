"""The answers of fresh fits on each side of every size at which the default learners change path.

Record them before a change of the code, and compare after it: a refactoring should move no answer
by more than rounding does. Each line also gives the test error, so that a jump at a size shows.
"""

import argparse
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from hyperkernels import HyperkernelClassifier, HyperkernelRegressor

TEST_ROWS = 1000
# By task, the numbers of rows after which something changes; see docs/method.md.
ROW_LIMITS = {
    "regression": (99, 360, 1000, 1500, 1800, 2000, 10_000, 40_000, 199_999),
    "classification": (360, 525, 1000, 1300, 1500, 1800, 2500, 5000, 40_000),
}
CLASS_LIMITS = (12, 26)
LOW_MEMORY = "60MB"  # under which 3,000 rows are fitted in parts, and still get n-grams


@dataclass(frozen=True)
class Case:
    task: str
    n_rows: int
    n_classes: int = 3
    extra: str = ""  # "groups" or "text"
    memory_limit: str = "2GB"

    def __str__(self) -> str:
        classes = f"{self.n_classes} classes" * (self.task == "classification")
        parts = [self.task, f"{self.n_rows:,} rows", classes, self.extra, self.memory_limit]
        return ", ".join(filter(None, parts))

    def table(self) -> tuple[pd.DataFrame, np.ndarray]:
        """The test rows come first, so the two sides of a limit differ by one training row."""
        n, draw = TEST_ROWS + self.n_rows, np.random.default_rng
        x, levels = draw(0).normal(size=(n, 5)), draw(1).integers(4, size=n)
        table = pd.DataFrame(x).add_prefix("x").assign(kind=np.array(list("abcd"))[levels])
        signal = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] / 2 + levels / 3
        if self.extra == "groups":
            table["subject"] = subjects = draw(2).integers(max(self.n_rows // 6, 2), size=n)
            signal += draw(3).normal(size=n)[subjects] / 2
        if self.extra == "text":
            words = draw(4).integers(200, size=(n, 4))
            table["note"] = [" ".join(f"word{each}" for each in row) for row in words]
            signal += draw(5).normal(size=200)[words].sum(axis=1) / 3
        if self.task == "regression":
            return table, signal + draw(6).normal(size=n) / 4
        centres = np.linspace(-1, 2, self.n_classes)
        chances = softmax(-self.n_classes * (signal[:, None] - centres) ** 2, axis=1)
        return table, (chances.cumsum(axis=1) < draw(7).random((n, 1))).sum(axis=1)

    def answers(self) -> tuple[np.ndarray, float]:
        """For the test rows, and their RMSE or log loss."""
        (table, y), new = self.table(), slice(TEST_ROWS)
        kind: Any = HyperkernelRegressor if self.task == "regression" else HyperkernelClassifier
        model = kind(
            memory_limit=self.memory_limit, group="subject" if self.extra == "groups" else None
        )
        model.fit(table[TEST_ROWS:], y[TEST_ROWS:])
        if self.task == "regression":
            found = np.column_stack([model.predict(table[new]), model.predict_interval(table[new])])
            return found, float(np.sqrt(np.mean((found[:, 0] - y[new]) ** 2)))
        found = model.predict_proba(table[new])
        return found, float(-np.log(found[np.arange(TEST_ROWS), y[new]]).mean())


def cases(most_rows: int) -> Iterator[Case]:
    for task, limits in ROW_LIMITS.items():
        yield from (Case(task, n + k) for n in limits if n < most_rows for k in (0, 1))
        for extra in ("groups", "text"):
            yield from (Case(task, n, extra=extra) for n in (49, 50, 600, 1600))
            yield Case(task, 3000, extra=extra, memory_limit=LOW_MEMORY)
    yield from (Case("classification", 900, q + k) for q in CLASS_LIMITS for k in (0, 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "record", type=Path, help="written if it does not exist, else compared with"
    )
    parser.add_argument("--most-rows", type=int, default=10**6)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    before = dict(np.load(options.record)) if options.record.exists() else {}
    found: dict[str, Any] = {}
    for case in cases(options.most_rows):
        name = str(case)
        found[name], found[f"{name}: error"] = answers, error = case.answers()
        line = f"{name:<58} error {error:.4f}"
        if name in before:
            moved = np.abs(answers - before[name]).max() / before[name].std()
            line += f"  × {error / before[f'{name}: error']:.4f}  answers moved by {moved:.0e}"
        print(line, flush=True)
    if not before:
        np.savez(options.record, **found)


if __name__ == "__main__":
    main()
