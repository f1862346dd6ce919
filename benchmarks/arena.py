"""Whole tables of TabArena, beside the errors that its authors published, and CatBoost's time."""

import sys
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks import compact, page
from benchmarks.data import Dataset, command_line, datasets, geometric_mean
from benchmarks.measuring import CATBOOST, MODELS, OURS, ranking_error, timed, warm_up
from benchmarks.resuming import kept

# Our name at each effort.
EFFORTS = {"fast": f"{OURS}, fast", "default": OURS, "best": f"{OURS}, best"}
# The worst ratio of times is also given for tables of up to this many columns.
NARROW_COLUMNS = 200
MARKED_METHOD = "RealMLP, tuned"


def measure(dataset: Dataset) -> dict[str, Any]:
    split = dataset.given_split()
    models = {name: MODELS[OURS](dataset.task).set_params(effort=e) for e, name in EFFORTS.items()}
    models[CATBOOST] = MODELS[CATBOOST](dataset.task)
    seconds = {name: timed(each.fit, split.x_train, split.y_train) for name, each in models.items()}
    record: dict[str, Any] = {
        "size": dict(zip(("rows", "columns"), split.x_train.shape, strict=True)),
        "seconds": seconds,
        "error": {name: ranking_error(models[name], split) for name in EFFORTS.values()},
    }
    if len(split.y_train) <= compact.MOST_ROWS:
        record["compact"] = compact.measure(split, models[OURS], seconds[OURS], models[CATBOOST])
    print(dataset.name, record, file=sys.stderr, flush=True)
    return record


def ratios(data: Path, ours: pd.DataFrame) -> pd.DataFrame:
    """Each method's error over CatBoost's, on each table."""
    published = pd.read_csv(data / "arena" / "published.csv")
    errors = published.pivot_table("error", "name", "method").loc[ours.index]
    return errors.join(ours).div(errors[CATBOOST], axis=0)


def by_method(found: pd.DataFrame) -> str:
    def row(method: str) -> list[str]:
        cells = method, f"{geometric_mean(found[method]):.3f}", f"{found[method].max():.2f}"
        return [f"**{cell}**" if method in EFFORTS.values() else cell for cell in cells]

    methods = np.log(found).mean().sort_values().index
    return page.table(["method", "error over CatBoost's", "its worst table"], map(row, methods))


def by_table(rows: pd.Series, errors: pd.Series, ours: pd.Series, seconds: pd.DataFrame) -> str:
    """A loss is in bold."""
    lines = [
        [
            name,
            f"{rows[name]:,.0f}",
            f"{errors[name]:.4g}",
            f"**{ratio:.3f}**" if round(ratio, 3) > 1 else f"{ratio:.3f}",
            *(f"{seconds[model][name]:.1f}" for model in (OURS, CATBOOST)),
        ]
        for name, ratio in ours.sort_values().items()
    ]
    totals = (f"{seconds[model].sum():.1f}" for model in (OURS, CATBOOST))
    lines.append(["all", "", "", f"{geometric_mean(ours):.3f}", *totals])
    header = ["table", "rows", "our error", "over CatBoost's", "our s", "CatBoost's s"]
    return page.table(header, lines)


def times(seconds: pd.DataFrame, columns: pd.Series) -> str:
    total, each = seconds[OURS].sum() / seconds[CATBOOST].sum(), seconds[OURS] / seconds[CATBOOST]
    worst, narrow = each.max(), each[columns <= NARROW_COLUMNS].max()
    if_narrow = f", or {narrow:.1f} on up to {NARROW_COLUMNS} columns" if narrow < worst else ""
    return (
        f"All the fits take {total:.2f} of CatBoost's time, largely because CatBoost is slow on "
        f"categories. The geometric mean of\nthe tables' ratios is {geometric_mean(each):.2f}. We "
        f"are slower on {(each > 1).sum()} of {len(each)}, by up to {worst:.1f} times{if_narrow}."
    )


def by_effort(found: pd.DataFrame, seconds: pd.DataFrame) -> str:
    rows = [
        [
            f'`"{effort}"`',
            f"{geometric_mean(found[name]):.3f}",
            f"{found[name].max():.2f}",
            f"{seconds[name].sum():.0f}",
            f"{seconds[name].sum() / seconds[OURS].sum():.2f}",
            f"{geometric_mean(seconds[name] / seconds[CATBOOST]):.2f}",
        ]
        for effort, name in EFFORTS.items()
    ]
    header = ["effort", "error over CatBoost's", "its worst table", "all tables, s"]
    return page.table([*header, "over the default's", "a table's time over CatBoost's"], rows)


def plot(found: pd.DataFrame, seconds: pd.DataFrame) -> Figure:
    """A small dot for each table and a large one for their geometric mean."""
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes, labels = figure.subplots(), {name: f'effort="{e}"' for e, name in EFFORTS.items()}
    for number, name in enumerate([*labels, CATBOOST]):
        slower, colour = seconds[name] / seconds[CATBOOST], f"C{number}"
        centre, label = map(geometric_mean, (slower, found[name])), labels.get(name, name)
        axes.scatter(slower, found[name], s=9, color=colour, alpha=0.4, linewidths=0)
        axes.scatter(*centre, s=110, color=colour, edgecolors="white", label=label, zorder=3)
    marked = geometric_mean(found[MARKED_METHOD])
    axes.axhline(marked, color="0.5", linestyle=":", label=f"{MARKED_METHOD} (not timed)")
    axes.set(xscale="log", xlabel="fit time over CatBoost's", ylabel="test error over CatBoost's")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.25)
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def report(data: Path, names: Iterable[str] = ()) -> tuple[dict[str, str], Figure]:
    """The texts by their places in the docs, and the picture."""
    warm_up()
    records = {
        dataset.name: kept(f"arena {dataset.name}", measure, dataset)
        for dataset in datasets(data, "arena", names=names)
    }
    sizes, seconds, errors = (
        pd.DataFrame({name: record[figure] for name, record in records.items()}).T
        for figure in ("size", "seconds", "error")
    )
    found = ratios(data, errors)
    texts = {
        "arena methods": by_method(found),
        "arena tables": by_table(sizes["rows"], errors[OURS], found[OURS], seconds),
        "arena times": times(seconds, sizes["columns"]),
        "efforts": by_effort(found, seconds),
    }
    copies = {name: record["compact"] for name, record in records.items() if "compact" in record}
    return texts | (compact.texts(copies) if copies else {}), plot(found, seconds)


def run(data: Path) -> None:
    texts, figure = report(data)
    for name, text in texts.items():
        page.publish(name, text)
    page.publish_figure("efforts.png", figure)


def main() -> None:
    options = command_line(f"{__doc__} With --tables, it only prints.").parse_args()
    warnings.simplefilter("ignore")
    if not options.tables:
        return run(options.data)
    return print(*report(options.data, options.tables)[0].values(), sep="\n\n")


if __name__ == "__main__":
    main()
