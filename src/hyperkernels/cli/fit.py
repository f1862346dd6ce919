"""`hyperkernels fit`."""

import time
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from hyperkernels.cli import options
from hyperkernels.cli.console import note, progress_bars
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.memory import DEFAULT_MEMORY_LIMIT


def fit(
    file: options.DataFile,
    target: options.Targets,
    output: Annotated[Path, Option("--output", "-o", help="Where to save the model.")] = Path(
        "model.npz"
    ),
    task: options.Task = None,
    drop: options.Drop = None,
    categorical: options.Categorical = None,
    keep: options.Keep = None,
    ids: options.Ids = None,
    class_weight: options.ClassWeight = None,
    keep_outliers: options.KeepOutliers = False,
    memory_limit: options.MemoryLimit = DEFAULT_MEMORY_LIMIT,
    scheduler: Annotated[
        str | None,
        Option("--scheduler", metavar="ADDRESS", help="Fit Parquet partitions on a Dask cluster."),
    ] = None,
    encoding: options.Encoding = None,
    sep: options.Sep = None,
    decimal: options.Decimal = None,
    date_order: options.DateOrder = None,
    sheet: options.Sheet = None,
) -> None:
    """Learn a model from a table, and save it."""
    from hyperkernels.cli.models import estimator_for, show_columns, show_importances, show_task
    from hyperkernels.cli.output import check_output
    from hyperkernels.cli.reading import read_examples
    from hyperkernels.tables.files.source import FileOptions

    check_output(output, file)
    reading = FileOptions(encoding, sep, decimal, date_order, sheet)
    roles: dict[str, Any] = {"drop": drop, "categorical": categorical, "keep": keep, "ids": ids}
    with progress_bars(), ExitStack() as connection:
        if scheduler is None:
            examples = read_examples(file, reading, targets=target, task=task, **roles)
        elif reading != FileOptions():
            raise InputError(
                "--scheduler takes no options for text; store numbers and dates in their own types"
            )
        else:
            from hyperkernels.cli.cluster import examples_on_cluster

            examples = connection.enter_context(
                examples_on_cluster(scheduler, file, targets=target, task=task, **roles)
            )
        model = estimator_for(examples, class_weight, keep_outliers, memory_limit)
        started = time.perf_counter()
        model.fit(examples.features, examples.targets)
    seconds = time.perf_counter() - started
    model._target_names, model._id_names = examples.target_names, list(examples.ids.names)
    model.save(output)
    show_task(examples)
    show_columns(model.columns_)
    show_importances(model.columns_, model.feature_importances_)
    note(f"Fitted in {seconds:.1f} s, and saved to {output}.")
