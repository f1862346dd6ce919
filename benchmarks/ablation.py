"""What each mechanism of the default learners earns: the error and the time without it.

Every fit has one thread, and is timed by its process's clock, so that each core can take a table.
"""

import multiprocessing
import os
import re
import subprocess
import sys
import time
import warnings
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

from benchmarks import page
from benchmarks.data import (
    SEEDS,
    Dataset,
    Split,
    command_line,
    datasets,
    geometric_mean,
    open_suite,
)
from benchmarks.measuring import default_model, ranking_error, warm_up
from benchmarks.mechanisms import MECHANISMS, replaced

# Enough for every task to be solved in parts.
MOST_ROWS = 10_500
LEAST_GAIN, LEAST_SAVING = 0.003, 0.05
HARD_CASES = [
    f"tests/estimators/default/test_{name}.py"
    for name in (
        "hard_tables",
        "awkward_targets",
        "skewed_targets",
        "text",
        "uncertainty",
        "capacity",
    )
]
HARD_CASES.append(
    "tests/estimators/default/test_default.py::"
    "test_three_relevant_columns_are_found_among_two_thousand_and_noise_is_not_fitted"
)
SHIPPED = "nothing"


def _splits(group: str, dataset: Dataset) -> list[Split]:
    if group == "suite":
        return [dataset.split(seed) for seed in SEEDS]
    split = dataset.given_split() if "part" in dataset.x else dataset.split(0, max_train=MOST_ROWS)
    rows = np.sort(np.random.default_rng(0).permutation(len(split.y_train))[:MOST_ROWS])
    return [replace(split, x_train=split.x_train.iloc[rows], y_train=split.y_train[rows])]


def _measure(dataset: Dataset, splits: list[Split]) -> dict[str, float]:
    errors, seconds = [], 0.0
    for split in splits:
        started = time.process_time()
        model = default_model(dataset.task).set_params(n_jobs=1).fit(split.x_train, split.y_train)
        seconds += time.process_time() - started
        errors.append(ranking_error(model, split))
    return {"error": float(np.mean(errors)), "seconds": seconds}


def of_table(names: list[str], job: tuple[str, Dataset]) -> list[dict[str, Any]]:
    """As shipped, and without each of the mechanisms that this table's fits reach."""
    warnings.simplefilter("ignore")
    warm_up()
    (group, dataset), reached = job, set()
    splits = _splits(group, dataset)

    def noting(function: str, original: Any, *arguments: Any, **options: Any) -> Any:
        reached.add(function)
        return original(*arguments, **options)

    with ExitStack() as patches:
        for function in {MECHANISMS[name].function for name in names}:
            patches.enter_context(replaced(function, partial(noting, function)))
        _measure(dataset, splits[:1])  # which also loads the compiled code for this table
    found = {SHIPPED: _measure(dataset, splits)}
    for name in names:
        if MECHANISMS[name].function in reached:
            with MECHANISMS[name].switched_off():
                found[name] = _measure(dataset, splits)
    print(dataset.name, file=sys.stderr, flush=True)
    return [{"group": group, "table": dataset.name, "without": k} | v for k, v in found.items()]


def collect(data: Path, names: list[str], tables: Iterable[str] = ()) -> pd.DataFrame:
    """A row for each table, a column for each figure and mechanism; NaN where it is not reached."""
    long = datasets(data, "arena", "text", names=tables)
    jobs = [("arena", each) for each in long]
    # No long table of the arena has many classes, or classes that are cleanly apart.
    jobs += [("arena", each) for each in datasets(data, "large", names=["letter"]) if not tables]
    jobs += [("suite", each) for each in open_suite(data, tables)]
    with ProcessPoolExecutor(joblib.cpu_count(), multiprocessing.get_context("spawn")) as pool:
        records = [each for found in pool.map(partial(of_table, names), jobs) for each in found]
    return pd.DataFrame(records).set_index(["group", "table", "without"]).unstack("without")


def lost_hard_case(name: str) -> str:
    """The first that fails without the mechanism."""
    command = [sys.executable, "-m", "pytest", "-xq", "-p", "benchmarks.mechanisms", *HARD_CASES]
    done = subprocess.run(
        command, cwd=page.ROOT, env=os.environ | {"WITHOUT": name}, capture_output=True, text=True
    )
    if done.returncode == 0:
        return "none"
    if not (failed := re.search(r"^FAILED \S+::test_(\w+)", done.stdout, re.MULTILINE)):
        raise RuntimeError(done.stdout + done.stderr)
    return failed[1].replace("_", " ")


def summary(figures: pd.DataFrame, name: str, *, hard_cases: bool) -> list[str]:
    """Hard cases are run only for a mechanism that neither lowers the error nor saves time."""
    errors = (figures["error"][name] / figures["error"][SHIPPED]).dropna()
    by_group = errors.groupby("group").agg([geometric_mean, len])
    seconds = figures["seconds"][[name, SHIPPED]].dropna().sum()
    slower = seconds[name] / seconds[SHIPPED]
    earns = by_group["geometric_mean"].max() > 1 + LEAST_GAIN or slower > 1 + LEAST_SAVING
    cells = {
        group: f"{ratio - 1:+.1%} ({count:.0f})" for group, (ratio, count) in by_group.iterrows()
    }
    lost = lost_hard_case(name) if hard_cases and not earns else ""
    return [name, cells.get("suite", ""), cells.get("arena", ""), f"{slower - 1:+.0%}", lost]


def publish(figures: pd.DataFrame, *, hard_cases: bool = True) -> None:
    names = [name for name in MECHANISMS if name in figures["error"]]
    header = ["without", "error, suite", "error, arena", "time", "hard case lost"]
    rows = [summary(figures, name, hard_cases=hard_cases) for name in names]
    page.publish("ablation", page.table(header, rows))


def run(data: Path) -> None:
    publish(collect(data, list(MECHANISMS)))


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--mechanisms", nargs="+", choices=MECHANISMS, default=list(MECHANISMS))
    parser.add_argument("--figures", type=Path, help="a CSV file for the figures of each table")
    options = parser.parse_args()
    figures = collect(options.data, options.mechanisms, options.tables)
    if options.figures:
        figures.to_csv(options.figures)
    if options.tables or options.mechanisms != list(MECHANISMS):
        for name in options.mechanisms:
            if name in figures["error"]:
                print(*summary(figures, name, hard_cases=False), sep="\t")
    else:
        publish(figures)


if __name__ == "__main__":
    main()
