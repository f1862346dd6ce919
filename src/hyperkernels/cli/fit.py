"""`hyperkernels fit`."""

import time
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Option

from hyperkernels.cli import options
from hyperkernels.cli.console import note, progress_bars, show
from hyperkernels.runtime.errors import InputError


def fit(
    file: options.DataFile,
    target: options.Targets,
    output: Annotated[Path, Option("--output", "-o", help="Where to save the model.")] = Path(
        "model.npz"
    ),
    task: options.Task = None,
    *,
    columns: options.ColumnFlags,
    learning: options.ModelFlags,
    scheduler: Annotated[
        str | None,
        Option("--scheduler", metavar="ADDRESS", help="Fit Parquet partitions on a Dask cluster."),
    ] = None,
    reading: options.FileFlags,
) -> None:
    """Learn a model from a table, and save it."""
    from hyperkernels.cli.models import (
        estimator_for,
        fit_examples,
        show_columns,
        show_importances,
        show_targets,
        show_task,
    )
    from hyperkernels.cli.output import check_output
    from hyperkernels.cli.reading import read_examples
    from hyperkernels.evaluation import facts
    from hyperkernels.model.model import RegressionModel

    check_output(output, file)
    with progress_bars("Making the model"), ExitStack() as connection:
        if scheduler is None:
            examples = read_examples(
                file,
                reading,
                columns,
                target,
                task,
                learning=learning,
            )
        elif reading != options.FileFlags():
            raise InputError(
                "--scheduler takes no options for text; store numbers and dates in their own types"
            )
        else:
            from hyperkernels.cli.cluster import examples_on_cluster

            examples = connection.enter_context(
                examples_on_cluster(scheduler, file, columns, target, task, learning)
            )
        estimator = estimator_for(examples, learning)
        started = time.perf_counter()
        model = fit_examples(estimator, examples)
    seconds = time.perf_counter() - started
    estimator.save(output)
    show_task(examples)
    if isinstance(model, RegressionModel):
        show_targets(model)
    show_columns(model.columns)
    show_importances(model)
    if said := facts.for_known_groups(model):
        show(said)
    note(f"Fitted in {seconds:.1f} s, and saved to {output}.")
