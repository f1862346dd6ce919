"""`hyperkernels predict`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

from typer import Option

from hyperkernels.cli import options
from hyperkernels.cli.console import progress_bars
from hyperkernels.runtime.errors import InputError

Columns = tuple[list[str], Callable[[Any], list[Any]]]  # names, and their values for some rows

_CELLS_WRITTEN = 2**19  # at a time; each takes some 100 bytes on its way to text


def predict(
    model: options.ModelFile,
    file: options.DataFile,
    output: options.CsvOutput = None,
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
    ids: options.Ids = None,
    *,
    reading: options.FileFlags,
) -> None:
    """Predict each row of a table, as CSV."""
    from hyperkernels.cli.output import check_output, is_piped, writing_csv
    from hyperkernels.cli.reading import reading_for
    from hyperkernels.estimators.default.classifier import HyperkernelClassifier
    from hyperkernels.estimators.default.regressor import HyperkernelRegressor
    from hyperkernels.estimators.persistence import load
    from hyperkernels.runtime.progress import stage
    from hyperkernels.runtime.remarks import gathering_remarks
    from hyperkernels.runtime.threads import slices

    check_output(output, model, file, written_as="CSV")
    fitted = load(model)
    if isinstance(fitted, HyperkernelClassifier):
        names, answer = _classes(fitted, proba, interval, quantiles or [])
    elif isinstance(fitted, HyperkernelRegressor):
        names, answer = _numbers(fitted, proba, interval, quantiles or [])
    else:
        raise InputError(
            f"{model} holds a {type(fitted).__name__}, and predict takes a classifier or regressor "
            "that fit wrote; use this one from Python, through hyperkernels.load"
        )
    with (
        gathering_remarks(),
        progress_bars(beside_rows=is_piped(output)),
        stage("Predicting"),
        reading_for(fitted.encoder_, file, reading, ids, fitted._id_names) as (id_names, chunks),
        writing_csv(output, [*names, *id_names]) as write,
    ):
        for table, id_columns in chunks:
            for part in slices(len(table), max(1, _CELLS_WRITTEN // len(names))):
                write(*answer(table.take(part)), *id_columns.take(part).texts())


def _classes(model: Any, proba: bool, interval: float | None, quantiles: list[float]) -> Columns:
    if interval is not None or quantiles:
        flag = "--quantile" if quantiles else "--interval"
        raise InputError(f"{flag} is for regression, and this model classifies; pass --proba")
    if not proba:
        return ["prediction"], lambda table: [model.predict(table)]

    def answer(table: Any) -> list[Any]:
        probabilities = model.predict_proba(table)
        return [model.classes_[probabilities.argmax(axis=1)], *probabilities.T]

    return ["prediction", *(f"proba_{label}" for label in model.classes_)], answer


def _numbers(model: Any, proba: bool, interval: float | None, quantiles: list[float]) -> Columns:
    if proba:
        raise InputError("--proba is for classes, and this model predicts numbers; pass --interval")
    for flag, share in [("--interval", interval), *(("--quantile", each) for each in quantiles)]:
        if share is not None and not 0 < share < 1:
            raise InputError(f"{flag} is a share between 0 and 1, not {share:g}; try 0.9")
    targets = model._target_names
    suffixes = [f"_{name}" for name in targets] if len(targets) > 1 else [""]
    levels = {} if interval is None else {"lower": (1 - interval) / 2, "upper": (1 + interval) / 2}
    levels |= {f"quantile_{share}": share for share in quantiles}
    parts = ["prediction", *levels]

    def answer(table: Any) -> list[Any]:
        values = [model.predict(table)]
        if levels:
            found = model.predict_quantiles(replace(table, checked=True), list(levels.values()))
            values += [found[..., k] for k in range(len(levels))]
        return [column for value in values for column in value.reshape(len(table), -1).T]

    return [part + suffix for part in parts for suffix in suffixes], answer
