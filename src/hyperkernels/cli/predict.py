"""`hyperkernels predict`."""

from typing import Annotated

from typer import Option

from hyperkernels.cli import options
from hyperkernels.cli.console import progress_bars
from hyperkernels.runtime.errors import InputError

_CELLS_WRITTEN = 2**19  # at a time; each takes some 100 bytes on its way to text


def predict(
    model: options.ModelFile,
    file: options.DataFile,
    output: options.RowsOutput = None,
    written_as: options.Format = None,
    proba: Annotated[bool, Option("--proba", help="Add each class's probability.")] = False,
    interval: Annotated[
        float | None,
        Option("--interval", metavar="COVERAGE", help="Add an interval, such as 0.9."),
    ] = None,
    quantiles: Annotated[
        list[float] | None,
        Option(
            "--quantile", metavar="SHARE", help="Add a quantile, such as 0.95. May be repeated."
        ),
    ] = None,
    times: Annotated[
        list[float] | None,
        Option(
            "--survival",
            metavar="TIME",
            help="Add the probability that the target exceeds this. May be repeated.",
        ),
    ] = None,
    threshold: Annotated[
        float | None,
        Option(
            "--threshold",
            metavar="P",
            help="Of two classes, predict the positive one where its probability is at least this.",
        ),
    ] = None,
    positive: Annotated[
        str | None,
        Option(
            "--positive",
            metavar="LABEL",
            help="The class that --threshold is for; by default, the second in sorted order.",
        ),
    ] = None,
    reasons: Annotated[
        int,
        Option(
            "--reasons",
            metavar="N",
            min=0,
            help="Add each row's N strongest reasons.",
            show_default=False,
        ),
    ] = 0,
    ids: options.Ids = None,
    *,
    reading: options.FileFlags,
) -> None:
    """Predict each row of a table, as CSV, JSON Lines or Parquet."""
    from hyperkernels.cli.formats import choose_format, writing_rows
    from hyperkernels.cli.prediction_columns import class_columns, number_columns
    from hyperkernels.cli.reading import reading_for
    from hyperkernels.cli.reasons import Reasons
    from hyperkernels.model.compact.model import CompactClassification, CompactRegression
    from hyperkernels.model.model import ClassificationModel, SupervisedModel
    from hyperkernels.runtime.memory import parse_size
    from hyperkernels.runtime.remarks import gathering_remarks
    from hyperkernels.runtime.threads import slices, threads_for
    from hyperkernels.storage.codec import read_fields

    chosen = choose_format(output, written_as, model, file)
    if positive is not None and threshold is None:
        raise InputError("--positive names the class that --threshold is for; pass --threshold too")
    # The estimator itself is not built, as importing scikit-learn would take most of a short run.
    kind, stored = read_fields(model)
    fitted = stored.get("model_")
    if not isinstance(fitted, SupervisedModel | CompactClassification | CompactRegression):
        raise InputError(
            f"{model} holds a {kind}, and predict takes a classifier or regressor "
            "that fit or compact wrote; use this one from Python, through hyperkernels.load"
        )
    why = Reasons(fitted, reasons, parse_size(stored["memory_limit"]))
    if isinstance(fitted, ClassificationModel | CompactClassification):
        if interval is not None or quantiles or times:
            flag = "--quantile" if quantiles else "--survival" if times else "--interval"
            raise InputError(f"{flag} is for regression, and this model classifies; pass --proba")
        names, answer = class_columns(fitted, proba, threshold, positive, why)
    else:
        if proba or threshold is not None:
            flag = "--proba" if proba else "--threshold"
            raise InputError(
                f"{flag} is for classes, and this model predicts numbers; pass --interval"
            )
        names, answer = number_columns(fitted, interval, quantiles or [], why, times or [])
    # An explanation has a value for each column and class of a row.
    width = len(names) + bool(reasons) * len(fitted.columns) * fitted.n_outputs
    with (
        gathering_remarks(),
        progress_bars("Predicting"),
        reading_for(fitted.encoder, file, reading, ids, fitted.id_names) as (id_names, chunks),
        writing_rows(output, chosen, [*names, *id_names]) as write,
    ):
        for table, id_columns in chunks:
            for part in slices(len(table), max(1, _CELLS_WRITTEN // width)):
                with threads_for(part.stop - part.start, stored["n_jobs"]):
                    columns = answer(table.take(part))
                write(columns, id_columns.take(part))
