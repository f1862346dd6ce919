"""`hyperkernels predict`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

from typer import Option

import hyperkernels
from hyperkernels.cli import options
from hyperkernels.cli.console import listed, note, progress_bars
from hyperkernels.runtime.errors import InputError

Columns = tuple[list[str], Callable[[Any], list[Any]]]  # names, and their values for some rows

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
    from hyperkernels.cli.output import is_piped
    from hyperkernels.cli.reading import reading_for
    from hyperkernels.estimators.default.fitted import (
        FittedClassifier,
        FittedRegressor,
        load_fitted,
    )
    from hyperkernels.runtime.progress import stage
    from hyperkernels.runtime.remarks import gathering_remarks
    from hyperkernels.runtime.threads import slices

    chosen = choose_format(output, written_as, model, file)
    if positive is not None and threshold is None:
        raise InputError("--positive names the class that --threshold is for; pass --threshold too")
    fitted = hyperkernels.load(model) if reasons else load_fitted(model)
    if isinstance(fitted, FittedClassifier):
        if interval is not None or quantiles:
            flag = "--quantile" if quantiles else "--interval"
            raise InputError(f"{flag} is for regression, and this model classifies; pass --proba")
        names, answer = _classes(fitted, proba, _decision(fitted, threshold, positive), reasons)
    elif isinstance(fitted, FittedRegressor):
        if proba or threshold is not None:
            flag = "--proba" if proba else "--threshold"
            raise InputError(
                f"{flag} is for classes, and this model predicts numbers; pass --interval"
            )
        names, answer = _numbers(fitted, interval, quantiles or [], reasons)
    else:
        raise InputError(
            f"{model} holds a {type(fitted).__name__}, and predict takes a classifier or regressor "
            "that fit wrote; use this one from Python, through hyperkernels.load"
        )
    # An explanation has a value for each column and class of a row.
    width = len(names) + bool(reasons) * fitted.n_features_in_ * fitted._n_outputs
    with (
        gathering_remarks(),
        progress_bars(beside_rows=is_piped(output)),
        stage("Predicting"),
        reading_for(fitted.encoder_, file, reading, ids, fitted._id_names) as (id_names, chunks),
        writing_rows(output, chosen, [*names, *id_names]) as write,
    ):
        for table, id_columns in chunks:
            for part in slices(len(table), max(1, _CELLS_WRITTEN // width)):
                write(answer(table.take(part)), id_columns.take(part))


def _decision(model: Any, threshold: float | None, positive: str | None) -> Callable[[Any], Any]:
    """From probabilities to the place of each row's class."""
    if threshold is None:
        return lambda probabilities: probabilities.argmax(axis=1)
    labels = list(map(str, model.classes_))
    if len(labels) != 2:
        raise InputError(
            f"--threshold is for two classes, and this model has {len(labels)}; pass --proba"
        )
    if not 0 <= threshold <= 1:
        raise InputError(f"--threshold is a probability from 0 to 1, not {threshold:g}; try 0.3")
    from hyperkernels.cli.labelled import find_class

    if (place := 1 if positive is None else find_class(positive, labels)) is None:
        raise InputError(f"there is no class {positive!r}; pass --positive one of {listed(labels)}")
    note(f"Predicting {labels[place]!r} where its probability is at least {threshold:g}.")
    return lambda probabilities: (probabilities[:, place] < threshold) ^ place


def _classes(model: Any, proba: bool, decide: Callable[[Any], Any], n_reasons: int) -> Columns:
    from hyperkernels.cli.reasons import Reasons

    reasons = Reasons(model, n_reasons, [""])

    def answer(table: Any) -> list[Any]:
        probabilities = model._answer_table(table, model._probabilities)
        places, shown = decide(probabilities), probabilities.T if proba else ()
        return [model.classes_[places], *shown, *reasons(replace(table, checked=True), places)]

    labels = model.classes_ if proba else ()
    return ["prediction", *(f"proba_{label}" for label in labels), *reasons.names], answer


def _numbers(model: Any, interval: float | None, quantiles: list[float], n_reasons: int) -> Columns:
    import numpy as np

    from hyperkernels.cli.reasons import Reasons
    from hyperkernels.model.regression.predictive import Predictive

    for flag, share in [("--interval", interval), *(("--quantile", each) for each in quantiles)]:
        if share is not None and not 0 < share < 1:
            raise InputError(f"{flag} is a share between 0 and 1, not {share:g}; try 0.9")
    targets = model._target_names
    suffixes = [f"_{name}" for name in targets] if len(targets) > 1 else [""]
    levels = {} if interval is None else {"lower": (1 - interval) / 2, "upper": (1 + interval) / 2}
    levels |= {f"quantile_{share}": share for share in quantiles}
    shares = np.minimum(list(levels.values()), np.nextafter(1, 0))  # 1 + interval may round to 2
    parts, reasons = ["prediction", *levels], Reasons(model, n_reasons, suffixes)

    def answer(table: Any) -> list[Any]:
        values = [model._answer_table(table, model._explained)]
        checked = replace(table, checked=True)
        if levels:
            found = model._answer_table(
                checked, lambda rows: Predictive(model._model, rows).quantiles(shares)
            )
            values += [found[..., k] for k in range(len(levels))]
        columns = [column for value in values for column in value.reshape(len(table), -1).T]
        return columns + reasons(checked)

    return [part + suffix for part in parts for suffix in suffixes] + reasons.names, answer
