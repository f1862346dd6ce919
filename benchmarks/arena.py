"""Whole tables of TabArena, beside the errors that its authors published, and CatBoost's time."""

import sys
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import page
from benchmarks.data import Dataset, command_line, datasets, geometric_mean
from benchmarks.measuring import CATBOOST, MODELS, OURS, ranking_error, timed, warm_up
from benchmarks.resuming import kept


def measure(dataset: Dataset, peer: bool) -> dict[str, float]:
    split, model = dataset.given_split(), MODELS[OURS](dataset.task)
    seconds = timed(model.fit, split.x_train, split.y_train)
    record = {"rows": len(split.y_train), "error": ranking_error(model, split), OURS: seconds}
    if peer:
        record[CATBOOST] = timed(MODELS[CATBOOST](dataset.task).fit, split.x_train, split.y_train)
    print(dataset.name, record, file=sys.stderr, flush=True)
    return record


def collect(data: Path, names: Iterable[str] = (), *, peer: bool = True) -> pd.DataFrame:
    """A row for each table: its training rows, our error and seconds, and CatBoost's seconds."""
    warm_up()
    records = {
        dataset.name: kept(f"arena {dataset.name}", measure, dataset, peer)
        for dataset in datasets(data, "arena", names=names)
    }
    return pd.DataFrame(records).T.reindex(columns=["rows", "error", OURS, CATBOOST])


def ratios(data: Path, figures: pd.DataFrame) -> pd.DataFrame:
    """Each method's error over CatBoost's, on each table."""
    published = pd.read_csv(data / "arena" / "published.csv")
    errors = published.pivot_table("error", "name", "method").loc[figures.index]
    return errors.assign(**{OURS: figures["error"]}).div(errors[CATBOOST], axis=0)


def by_method(found: pd.DataFrame) -> str:
    def row(method: str) -> list[str]:
        cells = method, f"{geometric_mean(found[method]):.3f}", f"{found[method].max():.2f}"
        return [f"**{cell}**" if method == OURS else cell for cell in cells]

    methods = np.log(found).mean().sort_values().index
    return page.table(["method", "error over CatBoost's", "its worst table"], map(row, methods))


def by_table(figures: pd.DataFrame, ours: pd.Series) -> str:
    """A loss is in bold."""
    rows = [
        [
            name,
            f"{figures['rows'][name]:,.0f}",
            f"{figures['error'][name]:.4g}",
            f"**{ratio:.3f}**" if ratio > 1 else f"{ratio:.3f}",
            *(f"{figures[model][name]:.1f}" for model in (OURS, CATBOOST)),
        ]
        for name, ratio in ours.sort_values().items()
    ]
    totals = (f"{figures[model].sum():.1f}" for model in (OURS, CATBOOST))
    rows.append(["all", "", "", f"{geometric_mean(ours):.3f}", *totals])
    header = ["table", "rows", "our error", "over CatBoost's", "our s", "CatBoost's s"]
    return page.table(header, rows)


def times(figures: pd.DataFrame) -> str:
    total, each = figures[OURS].sum() / figures[CATBOOST].sum(), figures[OURS] / figures[CATBOOST]
    return (
        f"Our total fit time is {total:.2f} of CatBoost's, which is slow on categories. Table by "
        f"table the geometric\nmean is {geometric_mean(each):.2f}, and we are slower on "
        f"{(each > 1).sum()} of {len(each)}, by up to {each.max():.1f} times."
    )


def run(data: Path) -> None:
    figures = collect(data)
    found = ratios(data, figures)
    page.publish("arena methods", by_method(found))
    page.publish("arena tables", by_table(figures, found[OURS]))
    page.publish("arena times", times(figures))


def main() -> None:
    parser = command_line(f"{__doc__} With --tables or --alone, it only prints.")
    parser.add_argument("--alone", action="store_true", help="do not time CatBoost")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if not options.tables and not options.alone:
        return run(options.data)
    figures = collect(options.data, options.tables, peer=not options.alone)
    return print(by_table(figures, ratios(options.data, figures)[OURS]))


if __name__ == "__main__":
    main()
