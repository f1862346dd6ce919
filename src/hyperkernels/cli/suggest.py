"""`hyperkernels suggest`."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from typer import Option

from hyperkernels.cli import options
from hyperkernels.cli.console import progress_bars
from hyperkernels.runtime.errors import InputError

_COVERAGE = 0.9


def suggest(
    model: options.ModelFile,
    file: options.DataFile,
    count: Annotated[int, Option("--count", min=1, help="How many rows to choose.")] = 1,
    goal: Annotated[
        Literal["max", "min", "learn"],
        Option("--goal", help="Seek the largest target or the smallest, or learn the most."),
    ] = "max",
    target: Annotated[
        str | None,
        Option("--target", "-t", metavar="COLUMN", help="Which to seek, of several targets."),
    ] = None,
    output: options.RowsOutput = None,
    written_as: options.Format = None,
    ids: options.Ids = None,
    *,
    reading: options.FileFlags,
) -> None:
    """Choose the rows of a table that are most worth trying next."""
    import numpy as np

    from hyperkernels.cli.formats import choose_format, writing_rows
    from hyperkernels.cli.loading import load_with_rows
    from hyperkernels.cli.prediction_columns import number_columns
    from hyperkernels.cli.reading import reading_for
    from hyperkernels.estimators.default.regressor import HyperkernelRegressor
    from hyperkernels.runtime.remarks import gathering_remarks
    from hyperkernels.tables.cells import Distinct
    from hyperkernels.tables.typed import Typed

    output_format = choose_format(output, written_as, model, file)
    estimator = load_with_rows(model, "suggest")
    if not isinstance(estimator, HyperkernelRegressor):
        raise InputError(
            f"{model} holds a {type(estimator).__name__}, and suggest seeks a number; "
            "fit with --task regression"
        )
    fitted = estimator.model_
    targets = {str(name): name for name in fitted.target_names}
    copied = [*(ids or fitted.id_names), *(str(column.name) for column in fitted.columns)]
    copied = list(dict.fromkeys(copied))
    opened = reading_for(fitted.encoder, file, reading, None, copied, whole=True)
    with gathering_remarks(), progress_bars("Choosing rows"):
        with opened as (names, chunks):
            if missing := [name for name in ids or () if name not in names]:
                raise InputError(f"{file} has no column {missing[0]!r}; give --id one that it has")
            ((typed, written),) = chunks
        # The model did not read the columns that it left out, but they may hold new settings.
        cells = dict(zip(written.names, written.columns, strict=True))
        pool: list[Any] = list(typed.columns)
        for j, column in enumerate(fitted.columns):
            if column.left_out and column.name in cells:
                pool[j] = Typed("category", Distinct.of(cells[column.name]))
        candidates = replace(typed, columns=pool)
        sought = None if target is None else targets.get(target, target)
        chosen = estimator.suggest(candidates, count, goal=goal, target=sought)
        batch, written = replace(candidates.take(chosen), checked=True), written.take(chosen)
        header, answer = number_columns(fitted, _COVERAGE, [])
        columns = answer(batch)
    with writing_rows(output, output_format, ["row", *header, *names]) as write:
        write([np.asarray(written.row_numbers), *columns], written)
