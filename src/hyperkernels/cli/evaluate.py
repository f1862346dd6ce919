"""`hyperkernels evaluate`."""

from typing import Annotated

from typer import Option

from hyperkernels.cli import options
from hyperkernels.cli.console import progress_bars, show, show_table
from hyperkernels.runtime.memory import DEFAULT_MEMORY_LIMIT
from hyperkernels.runtime.remarks import gathering_remarks


def evaluate(
    file: options.DataFile,
    target: options.Targets,
    folds: Annotated[int, Option("--folds", min=2, help="How many parts to hold out in turn.")] = 5,
    task: options.Task = None,
    drop: options.Drop = None,
    categorical: options.Categorical = None,
    keep: options.Keep = None,
    ids: options.Ids = None,
    class_weight: options.ClassWeight = None,
    keep_outliers: options.KeepOutliers = False,
    memory_limit: options.MemoryLimit = DEFAULT_MEMORY_LIMIT,
    encoding: options.Encoding = None,
    sep: options.Sep = None,
    decimal: options.Decimal = None,
    date_order: options.DateOrder = None,
    sheet: options.Sheet = None,
) -> None:
    """Cross-validate on a table, beside two plain baselines."""
    from hyperkernels.cli.models import estimator_for, show_columns, show_task
    from hyperkernels.cli.reading import read_examples
    from hyperkernels.cli.scoring import cross_validate, score_tables
    from hyperkernels.tables.files.source import FileOptions

    with gathering_remarks(), progress_bars():
        examples = read_examples(
            file,
            FileOptions(encoding, sep, decimal, date_order, sheet),
            targets=target,
            task=task,
            drop=drop,
            categorical=categorical,
            keep=keep,
            ids=ids,
        )
        held_out, columns = cross_validate(
            estimator_for(examples, class_weight, keep_outliers, memory_limit), examples, folds
        )
    show_task(examples)
    show_columns(columns)
    show(f"Scores on held-out rows, by {folds}-fold cross-validation:")
    for table in score_tables(examples, held_out):
        show("")
        show_table(table)
