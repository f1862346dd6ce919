"""Every table of the open suite, for ours and each peer: error, time and uncertainty."""

import sys
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from benchmarks import page
from benchmarks.data import SEEDS, Dataset, command_line, geometric_mean, open_suite
from benchmarks.measuring import (
    BOOSTING,
    CATBOOST,
    MODELS,
    OURS,
    SVM,
    applies,
    measure,
    warm_up,
)
from benchmarks.resuming import kept

TASKS = ("classification", "regression")


def collect(data: Path, names: Iterable[str] = (), models: Iterable[str] = MODELS) -> pd.DataFrame:
    """Means over the seeds: a row for each table, a column for each figure and model."""
    warm = set()

    def of_table(dataset: Dataset) -> list[dict[str, Any]]:
        print(dataset.name, file=sys.stderr, flush=True)
        found = []
        for model in (each for each in models if applies(each, dataset)):
            if (model, dataset.task) not in warm:
                measure(model, dataset, dataset.split(0))
                warm.add((model, dataset.task))
            place = {"task": dataset.task, "table": dataset.name, "model": model}
            found += [place | measure(model, dataset, dataset.split(seed)) for seed in SEEDS]
        return found

    warm_up()
    tables = open_suite(data, names)
    records = [each for table in tables for each in kept(f"suite {table.name}", of_table, table)]
    return pd.DataFrame(records).groupby(["task", "table", "model"]).mean().unstack("model")


def peers_of(figures: pd.DataFrame) -> list[str]:
    measured = figures["error"].dropna(axis=1, how="all")
    return [model for model in MODELS if model != OURS and model in measured]


def ratios(figures: pd.DataFrame, figure: str, peer: str) -> pd.Series:
    """Ours over the peer's, on the tables where both were measured."""
    return (figures[figure][OURS] / figures[figure][peer]).dropna()


def time_ratio(figures: pd.DataFrame, peer: str) -> float:
    """Our total time over the peer's, on the tables where both were measured."""
    totals = figures["seconds"][[OURS, peer]].dropna().sum()
    return totals[OURS] / totals[peer]


def headline(figures: pd.DataFrame) -> str:
    def against(peer: str, task: str) -> str:
        if task not in figures.index or peer not in peers_of(figures.loc[task]):
            return ""
        found = ratios(figures.loc[task], "error", peer)
        return f"**{geometric_mean(found):.3f}**, ahead on {(found < 1).sum()} of {len(found)}"

    header = ["our ratio to", *(f"{task} error" for task in TASKS)]
    rows = [
        [peer, *(against(peer, task) for task in TASKS), f"{time_ratio(figures, peer):#.3g}"]
        for peer in peers_of(figures)
    ]
    return page.table([*header, "fit time"], rows)


def by_table(figures: pd.DataFrame) -> str:
    """Our error, and its ratio to each peer's; a loss is in bold."""
    peers = peers_of(figures)
    found = pd.DataFrame({peer: ratios(figures, "error", peer) for peer in peers})

    def cell(ratio: float) -> str:
        return "" if pd.isna(ratio) else f"**{ratio:.2f}**" if ratio >= 1.005 else f"{ratio:.2f}"

    rows = [
        [
            table,
            f"{figures['error'][OURS][table]:.5g}",
            *map(cell, found.loc[table]),
            *(f"{figures['seconds'][model][table]:.2f}" for model in (OURS, SVM)),
        ]
        for table in found.sort_values(SVM).index
    ]
    header = ["table", "our error", *(f"over {peer}" for peer in peers), "our s", f"{SVM}'s s"]
    return page.table(header, rows)


def log_losses(figures: pd.DataFrame) -> str:
    rows = [[OURS, f"{figures['log loss'][OURS].mean():.3f}", "", ""]]
    for peer in peers_of(figures):
        found = ratios(figures, "log loss", peer)
        mean, ahead = figures["log loss"][peer].mean(), f"{(found < 1).sum()} of {len(found)}"
        rows.append([peer, f"{mean:.3f}", f"{geometric_mean(found):.2f}", ahead])
    return page.table(["model", "mean log loss", "ours over it", "we are ahead on"], rows)


def intervals(figures: pd.DataFrame) -> str:
    rows = []
    for model, name in {OURS: OURS, BOOSTING: f"split-conformal {BOOSTING}"}.items():
        coverage = figures["coverage"][model]
        width = geometric_mean(figures["width"][model] / figures["width"][BOOSTING])
        lowest = f"{coverage.min():.1%} ({coverage.idxmin()})"
        rows.append([name, f"{coverage.mean():.1%}", lowest, f"{width:.2f}"])
    return page.table(["90% intervals of", "mean coverage", "lowest", "relative width"], rows)


def plot(figures: pd.DataFrame) -> Figure:
    """A small dot for each table and a large one for their geometric mean, relative to the SVM."""
    figure = Figure(figsize=(9, 4), layout="constrained")
    for axes, task in zip(figure.subplots(1, 2), TASKS, strict=True):
        of_task = figures.loc[task]
        for number, model in enumerate([OURS, SVM, BOOSTING, CATBOOST]):
            seconds = of_task["seconds"][model] / of_task["seconds"][SVM]
            errors = of_task["error"][model] / of_task["error"][SVM]
            centre, colour = (geometric_mean(seconds), geometric_mean(errors)), f"C{number}"
            axes.scatter(seconds, errors, s=9, color=colour, alpha=0.4, linewidths=0)
            axes.scatter(*centre, s=110, color=colour, edgecolors="white", label=model, zorder=3)
        axes.set(title=task, xscale="log", yscale="log", xlabel=f"fit time over the {SVM}'s")
        axes.set_ylabel(f"test error over the {SVM}'s")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set_yticks([0.25, 0.5, 0.7, 1, 1.5, 2, 4], minor=False)
        axes.yaxis.set_major_formatter("{x:g}")
        axes.tick_params(axis="y", which="minor", left=False, labelleft=False)
        axes.grid(alpha=0.25)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def report(figures: pd.DataFrame) -> None:
    page.publish("headline", headline(figures))
    for task in TASKS:
        page.publish(task, by_table(figures.loc[task]))
    page.publish("log loss", log_losses(figures.loc["classification"]))
    page.publish("intervals", intervals(figures.loc["regression"]))
    page.publish_figure("error-against-time.png", plot(figures))


def run(data: Path) -> None:
    report(collect(data))


def main() -> None:
    parser = command_line(f"{__doc__} With --tables or --peers, it only prints.")
    parser.add_argument("--peers", nargs="*", choices=list(MODELS), help=f"beside the {SVM}")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if not options.tables and options.peers is None:
        return run(options.data)
    models = MODELS if options.peers is None else dict.fromkeys([OURS, SVM, *options.peers])
    figures = collect(options.data, options.tables, models)
    print(headline(figures))
    for task in figures.index.unique("task"):
        print(f"\n{by_table(figures.loc[task])}")
    return None


if __name__ == "__main__":
    main()
