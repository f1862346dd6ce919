"""Compact copies of the models that the arena fits, beside those models and CatBoost."""

import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd

from benchmarks import page
from benchmarks.data import Split, geometric_mean
from benchmarks.measuring import COVERAGE, ranking_error, timed
from hyperkernels.tables.parsing import infer_columns
from hyperkernels.tables.table import Table

MOST_ROWS = 40_000
PREDICTED_ROWS = 100_000
# The time to compact is compared with the fit's from this many rows on.
LONG_ROWS = 5000
# The size of the file is summed up for tables of so many columns, with so many levels in each.
FEW_COLUMNS, FEW_LEVELS = 50, 50

# Each figure's heading and format.
FIGURES = {
    "rows": ("rows", ",.0f"),
    "error": ("error over the full model's", ".3f"),
    "coverage": ("coverage of 90% intervals", ".1%"),
    "megabytes": ("file, MB", ".2f"),
    "microseconds": ("µs a row", ".1f"),
    "speed-up": ("times as fast as the full model", ".1f"),
    "over CatBoost": ("time over CatBoost's", ".2f"),
    "ONNX": ("ONNX Runtime's largest difference", ".0e"),
    "compacting": ("time to compact over the fit's", ".1f"),
}


def answers(model: Any, x: pd.DataFrame) -> np.ndarray:
    return model.predict_proba(x) if hasattr(model, "classes_") else model.predict(x)


def onnx_difference(small: Any, x: pd.DataFrame, path: Path) -> float:
    """The largest, in deviations of the answers. Both get the floats that the graph takes."""
    small.to_onnx(path)
    session, feed, x = onnxruntime.InferenceSession(path), {}, x.copy()
    for each in session.get_inputs():
        column = x[each.name]
        if each.type == "tensor(string)":
            feed[each.name] = column.astype(object).fillna("").astype(str).to_numpy(object)
        else:
            # The graph parses nothing, so it gets a date or a duration such as "2h" in seconds.
            numbers = infer_columns(Table.of(x[[each.name]]))[0].values
            feed[each.name] = numbers.astype(np.float32 if "float" in each.type else np.float64)
            if pd.api.types.is_numeric_dtype(column):
                x[each.name] = feed[each.name] = column.to_numpy(feed[each.name].dtype)
    found = session.run(None, {name: np.asarray(each)[:, None] for name, each in feed.items()})[-1]
    expected = answers(small, x).reshape(found.shape)
    return float(np.abs(found - expected).max() / expected.std())


def speeds(full: Any, small: Any, peer: Any, split: Split) -> dict[str, float]:
    many = split.x_test.sample(PREDICTED_ROWS, replace=True, random_state=0, ignore_index=True)
    ours, theirs = (min(timed(answers, each, many) for _ in range(3)) for each in (small, peer))
    return {
        "microseconds": 1e6 * ours / len(many),
        "speed-up": timed(answers, full, many) / ours,
        "over CatBoost": ours / theirs,
    }


def measure(split: Split, full: Any, fit_seconds: float, peer: Any) -> dict[str, float]:
    x, started = split.x_train, time.perf_counter()
    small = full.compact(x, verbose=False)
    record = {"rows": len(x), "compacting": (time.perf_counter() - started) / fit_seconds}
    record["error"] = ranking_error(small, split) / ranking_error(full, split)
    if not hasattr(small, "classes_"):
        lower, upper = small.predict_interval(split.x_test, COVERAGE).T
        record["coverage"] = np.mean((lower <= split.y_test) & (split.y_test <= upper))
    with tempfile.TemporaryDirectory() as folder:
        small.save(path := Path(folder, "small.npz"))
        record["megabytes"] = path.stat().st_size / 1e6
        record["ONNX"] = onnx_difference(small, split.x_test, path.with_suffix(".onnx"))
    levels = [x[each.name].nunique() for each in small.columns_ if each.kind == "category"]
    record["is plain"] = x.shape[1] <= FEW_COLUMNS and max(levels, default=0) <= FEW_LEVELS
    return record | speeds(full, small, peer, split)


def by_table(figures: pd.DataFrame) -> str:
    def row(name: str, own: pd.Series) -> list[str]:
        cells = ("" if np.isnan(own[key]) else f"{own[key]:{FIGURES[key][1]}}" for key in FIGURES)
        return [name, *cells]

    header = ["table", *(title for title, _ in FIGURES.values())]
    return page.table(header, (row(*each) for each in figures.sort_values("error").iterrows()))


def summary(figures: pd.DataFrame) -> str:
    errors, coverages = figures["error"], figures["coverage"]
    plain, long = figures[figures["is plain"] > 0], figures[figures["rows"] >= LONG_ROWS]
    error, faster, slower = map(
        geometric_mean, (errors, figures["speed-up"], figures["over CatBoost"])
    )
    rows = [
        ["error over the full model's", f"{error:.3f}, and at most {errors.max():.3f}"],
        ["coverage of 90% intervals", f"{coverages.min():.1%} to {coverages.max():.1%}"],
        [
            f"file, for up to {FEW_COLUMNS} columns of few levels",
            f"at most {plain['megabytes'].max():.2f} MB",
        ],
        [
            f"predicting {PREDICTED_ROWS:,} rows",
            f"{faster:.1f} times as fast as the full model, in {slower:.2f} of CatBoost's time",
        ],
        [
            "ONNX Runtime's difference",
            f"at most {figures['ONNX'].max():.0e} of the answers' deviation",
        ],
        [
            f"time to compact, from {LONG_ROWS:,} rows on",
            f"at most {long['compacting'].max():.1f} times the fit's",
        ],
    ]
    return page.table([f"on {len(figures)} tables", "the compact model"], rows)


def texts(records: dict[str, dict[str, float]]) -> dict[str, str]:
    """By their places in the docs, from each table's figures."""
    figures = pd.DataFrame(records).T.reindex(columns=[*FIGURES, "is plain"]).astype(float)
    return {"compact tables": by_table(figures), "compact summary": summary(figures)}
