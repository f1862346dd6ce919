"""Test errors over many splits, computed on all cores and kept so that a run can be resumed."""

import itertools
import json
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import clone

from benchmarks.paper import published
from benchmarks.paper.tables import split
from hyperkernels.storage.atomic import replacing

CACHE = Path(__file__).parents[2] / ".bench" / "paper"
_SPLITS_PER_JOB = 5


class OutOfTimeError(Exception):
    """The time for this run is spent; what was finished is kept."""


@dataclass(frozen=True)
class Run:
    """What the command line asked for."""

    data: Path
    splits: int = 100
    deadline: float = math.inf
    cache: Path = CACHE


@dataclass(frozen=True)
class Column:
    """One model on some tables. A `raw` model takes a table as it comes, text and gaps included."""

    name: str
    model: Any
    tables: Sequence[str]
    raw: bool = False


def measure(
    run: Run, part: str, columns: Sequence[Column], splits: int
) -> dict[tuple[str, str], np.ndarray]:
    """The error on each split, by the names of the column and the table."""
    known = {column.name: _read(run.cache / part, column) for column in columns}
    jobs = [
        (column, table, seeds)
        for first in range(0, splits, _SPLITS_PER_JOB)
        for column in columns
        for table in column.tables
        if (seeds := _missing(known[column.name], table, first, splits))
    ]
    in_time = itertools.takewhile(lambda _: time.monotonic() < run.deadline, jobs)
    pool = Parallel(n_jobs=-1, batch_size=1, return_as="generator")
    finished = 0
    for errors in pool(delayed(_errors)(run.data, *job) for job in in_time):
        column = jobs[finished][0]
        known[column.name] |= errors
        with replacing(_path(run.cache / part, column)) as file:
            file.write(json.dumps(known[column.name]).encode())
        finished += 1
    if finished < len(jobs):
        raise OutOfTimeError(f"{part}: {len(jobs) - finished} of {len(jobs)} jobs are left")
    return {
        (column.name, table): np.array([known[column.name][f"{table} {s}"] for s in range(splits)])
        for column in columns
        for table in column.tables
    }


def _errors(data: Path, column: Column, table: str, seeds: list[int]) -> dict[str, float]:
    """Percent misclassified, or the mean squared error in the published unit."""
    errors = {}
    for seed in seeds:
        rows = split(data, table, seed, raw=column.raw)
        model = clone(column.model).set_params(n_jobs=1)  # the splits share the cores
        predicted = model.fit(rows.x_train, rows.y_train).predict(rows.x_test)
        if table in published.CLASSIFICATION:
            error = 100 * np.mean(predicted != rows.y_test)
        else:
            unit = 10 ** published.POWERS_OF_TEN.get(table, 0)
            error = np.mean((predicted - rows.y_test) ** 2) / unit
        errors[f"{table} {seed}"] = float(error)
    return errors


def _missing(known: dict[str, float], table: str, first: int, splits: int) -> list[int]:
    seeds = range(first, min(first + _SPLITS_PER_JOB, splits))
    return [seed for seed in seeds if f"{table} {seed}" not in known]


def _path(folder: Path, column: Column) -> Path:
    return folder / f"{column.name}.json"


def _read(folder: Path, column: Column) -> dict[str, float]:
    path = _path(folder, column)
    path.parent.mkdir(parents=True, exist_ok=True)
    return json.loads(path.read_text()) if path.exists() else {}
