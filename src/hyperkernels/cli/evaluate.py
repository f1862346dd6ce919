"""`hyperkernels evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hyperkernels.cli import options
from hyperkernels.cli.console import progress_bars
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.remarks import gathering_remarks

_FOLDS = 5


def evaluate(
    file: Annotated[
        Path, Argument(metavar="FILE", help="A table to learn from, or a model that fit wrote.")
    ],
    labelled: Annotated[
        Path | None,
        Argument(metavar="[LABELLED]", help="After a model: the table to score it on."),
    ] = None,
    target: Annotated[
        list[str] | None,
        Option(
            "--target",
            "-t",
            metavar="COLUMN",
            help="The column to predict; repeat it for several numbers. A model knows its own.",
        ),
    ] = None,
    folds: Annotated[
        int | None,
        Option("--folds", min=2, help=f"How many parts to test in turn; {_FOLDS} by default."),
    ] = None,
    time: Annotated[
        str | None,
        Option("--time", metavar="COLUMN", help="Learn from the past, and test on what follows."),
    ] = None,
    test: Annotated[
        Path | None,
        Option("--test", metavar="FILE", help="Learn from the whole table, and test on this one."),
    ] = None,
    positive: Annotated[
        str | None,
        Option("--positive", metavar="LABEL", help="Of two classes, the one to be found."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
    task: options.Task = None,
    *,
    columns: options.ColumnFlags,
    learning: options.ModelFlags,
    reading: options.FileFlags,
) -> None:
    """Score on held-out rows, beside boosting and two plain baselines; or score a saved model."""
    from hyperkernels.cli import scoring, trials
    from hyperkernels.cli.models import estimator_for
    from hyperkernels.cli.reading import read_examples
    from hyperkernels.cli.repeats import check_repeated_ids

    saved = labelled is not None or file.suffix.lower() == ".npz"
    if labelled is not None and test is not None:
        raise InputError("there are two files to test on; name one")
    test = labelled or test
    if test is not None and (folds, time) != (None, None):
        raise InputError("--folds and --time split one table, and a test file needs neither")
    with gathering_remarks(), progress_bars("Evaluating"):
        if saved:
            if test is None:
                raise InputError(f"{file} is a model; name a labelled table after it")
            of_test = options.ModelFlags(event=learning.event, weight=learning.weight)
            if (task, columns, learning) != (None, options.ColumnFlags(), of_test):
                raise InputError("a saved model is scored as it is; leave out the options of a fit")
            trial = trials.of_saved_model(file, test, reading, target, of_test)
        elif not target:
            raise InputError("Missing option '--target' / '-t'; see --help")
        else:
            examples = read_examples(
                file,
                reading,
                columns,
                target,
                task,
                learning=learning,
                time=time,
                with_dropped=True,
            )
            scoring.place_of(positive, sorted(examples.sizes))  # a mistake shows before the work
            check_repeated_ids(examples)
            estimator = estimator_for(examples, learning)
            if test is None:
                trial = trials.by_folds(estimator, examples, folds or _FOLDS, time)
            else:
                trial = trials.on_test_file(estimator, examples, test, reading)
    (scoring.show_json if as_json else scoring.show_scores)(scoring.finding(positive, trial))
