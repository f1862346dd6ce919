"""`hyperkernels evaluate`."""

from typing import Annotated

from typer import Option

from hyperkernels.cli import options
from hyperkernels.cli.console import progress_bars, show, show_table
from hyperkernels.runtime.remarks import gathering_remarks


def evaluate(
    file: options.DataFile,
    target: options.Targets,
    folds: Annotated[int, Option("--folds", min=2, help="How many parts to hold out in turn.")] = 5,
    task: options.Task = None,
    *,
    columns: options.ColumnFlags,
    learning: options.ModelFlags,
    reading: options.FileFlags,
) -> None:
    """Cross-validate on a table, beside two plain baselines."""
    from hyperkernels.cli.models import estimator_for, show_columns, show_task
    from hyperkernels.cli.reading import read_examples
    from hyperkernels.cli.scoring import cross_validate, score_tables

    with gathering_remarks(), progress_bars():
        examples = read_examples(file, reading, columns, target, task, group=learning.group)
        held_out, understood = cross_validate(estimator_for(examples, learning), examples, folds)
    show_task(examples)
    show_columns(understood)
    show(f"Scores on held-out rows, by {folds}-fold cross-validation:")
    for table in score_tables(examples, held_out):
        show("")
        show_table(table)
