"""`hyperkernels suggest`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

from typer import Option

from hyperkernels.cli import options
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
    from hyperkernels.cli.prediction_columns import number_columns
    from hyperkernels.cli.reading import reading_for
    from hyperkernels.estimators.default.regressor import HyperkernelRegressor
    from hyperkernels.estimators.persistence import load
    from hyperkernels.runtime.remarks import gathering_remarks
    from hyperkernels.tables.table import Table

    output_format = choose_format(output, written_as, model, file)
    estimator = load(model)
    if not isinstance(estimator, HyperkernelRegressor):
        raise InputError(
            f"{model} holds a {type(estimator).__name__}, and suggest seeks a number; "
            "fit with --task regression"
        )
    fitted = estimator.model_
    targets = {str(name): name for name in fitted.target_names}
    copied = [*(ids or fitted.id_names), *(str(column.name) for column in fitted.columns)]
    opened = reading_for(fitted.encoder, file, reading, None, list(dict.fromkeys(copied)))
    with gathering_remarks():
        with opened as (names, chunks):
            if missing := [name for name in ids or () if name not in names]:
                raise InputError(f"{file} has no column {missing[0]!r}; give --id one that it has")
            parts = list(chunks)
        if not parts:
            raise InputError(f"{file} has no rows; give a row for each candidate")
        written = Table.concatenate([cells for _, cells in parts])
        pool = _joined([typed for typed, _ in parts], written, fitted.columns)
        sought = None if target is None else targets.get(target, target)
        chosen = estimator.suggest(pool, count, goal=goal, target=sought)
        batch, written = replace(pool.take(chosen), checked=True), written.take(chosen)
        header, answer = number_columns(fitted, _COVERAGE, [])
        columns = answer(batch)
    with writing_rows(output, output_format, ["row", *header, *names]) as write:
        write([np.asarray(written.row_numbers), *columns], written)


def _joined(parts: Sequence[Any], written: Any, columns: Sequence[Any]) -> Any:
    """The typed chunks as one table. Columns that the model left out come as they are `written`."""
    import numpy as np
    import pyarrow as pa

    from hyperkernels.tables.cells import Distinct
    from hyperkernels.tables.typed import Typed

    def join(column: Any, pieces: Sequence[Typed]) -> Typed:
        if column.left_out and column.name in written.names:
            return Typed("category", Distinct.of(written.columns[written.names.index(column.name)]))
        values = [each.values for each in pieces]
        if not isinstance(values[0], Distinct):
            return replace(pieces[0], values=np.concatenate(values))
        cells = pa.chunked_array([each.texts.take(each.codes) for each in values])
        return replace(pieces[0], values=Distinct.of(cells))

    by_column = zip(*(part.columns for part in parts), strict=True)
    joined = list(map(join, columns, by_column))
    return replace(parts[0], columns=joined, row_numbers=written.row_numbers)
