"""From whatever a caller passes as rows to a `Table`, under scikit-learn's rules for columns."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from hyperkernels.data.rows import Layout, Rows
from hyperkernels.data.vectors import Vectors
from hyperkernels.encoding.columns.encoder import Encoder
from hyperkernels.encoding.partitions import check_notation, map_partitions
from hyperkernels.estimators.default.tabular import TabularEstimator
from hyperkernels.model.reader import RowFunction, TableReader
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.memory import DEFAULT_MEMORY_LIMIT, parse_size
from hyperkernels.runtime.remarks import gathering_remarks
from hyperkernels.runtime.threads import FEW_ROWS, threads_for, using_threads
from hyperkernels.tables.cells import no_cells
from hyperkernels.tables.limits import check_dense_size
from hyperkernels.tables.names import are_text, match_names, plain_name
from hyperkernels.tables.records import are_records, short_table
from hyperkernels.tables.table import Table, as_array, in_memory, is_frame, is_partitioned


def first_table(estimator: TabularEstimator, X: Any) -> Table:
    """The rows of a fit. The estimator records their number of columns, and any names."""
    table = as_table(X, estimator.memory_limit)
    header = _frame_header(X) if is_frame(X) else _table_header(table, named=True)
    validate_data(estimator, header, reset=True, skip_check_array=True)
    return table


def new_table(estimator: TabularEstimator, reader: TableReader, X: Any) -> Table:
    """Further rows, which must have the columns of the fit."""
    if are_records(X := in_memory(X)):
        return reader.encoder.keys.table(X)
    if type(X) is pd.DataFrame and X.size and len(X) <= FEW_ROWS:
        table = short_table(X)
    else:
        table = as_table(X, estimator.memory_limit)
    if not is_frame(X):
        header = _table_header(table, named=hasattr(estimator, "feature_names_in_"))
        validate_data(estimator, header, reset=False, skip_check_array=True)
        return table
    whole = with_optional_columns(table, reader.encoder)
    _check_frame(estimator, reader, X if whole is table else pd.DataFrame(columns=whole.names))
    return whole


def answer_rows(
    estimator: TabularEstimator, reader: TableReader, X: Any, function: RowFunction, width: int
) -> Any:
    """`function` of every row of `X`, with `width` values each; for a Dask frame, a lazy array."""
    if not is_partitioned(X):
        with gathering_remarks():
            table = new_table(estimator, reader, X)
            with threads_for(len(table), estimator.n_jobs):
                return reader.answer(table, function, width)
    encoder = reader.encoder
    for j in encoder.lacking(list(X.columns)):
        column, names = encoder.columns[j], list(X.columns)
        empty = "" if column.kind == "group" else np.nan
        X = X.assign(**{str(column.name): empty})[[*names[:j], column.name, *names[j:]]]
    _check_frame(estimator, reader, pd.DataFrame(columns=X.columns))
    with using_threads(estimator.n_jobs):
        example = function(_zero_row(encoder.layout))
    check_notation(encoder, X)
    return map_partitions(
        X, lambda part: answer_rows(estimator, reader, part, function, width), example[:0]
    )


def as_table(x: Any, memory_limit: int | str = DEFAULT_MEMORY_LIMIT) -> Table:
    """Whatever a caller may pass as rows, as a table that is not empty."""
    if isinstance(x, Table) or is_frame(x):
        table = Table.of(x)
        if 0 in table.shape:
            raise InputError(f"the table has shape {table.shape}; give at least a row and a column")
        return table
    if sparse.issparse(x) and x.ndim == 2:
        check_dense_size(x.shape[0], x.shape[1], parse_size(memory_limit))
        x = x.toarray()
    elif isinstance(x, np.ma.MaskedArray):
        x = np.ma.filled(x.astype(float if x.dtype.kind in "fiu" else object), np.nan)
    elif isinstance(x, list | tuple):
        if not x:
            raise InputError("the list of rows is empty; give at least one row")
        x = as_array(x, text_as_objects=True)
    return Table.of(check_array(x, dtype=None, ensure_all_finite=False))


def with_optional_columns(table: Table, encoder: Encoder) -> Table:
    """New rows need not have the column of groups, exposures or errors; they get an empty one."""
    if not (lacking := encoder.lacking(table.names)):
        return table
    names, columns = list(table.names), list(table.columns)
    for j in lacking:
        names.insert(j, encoder.columns[j].name)
        columns.insert(j, no_cells(len(table)))
    return replace(table, names=names, columns=columns)


def _check_frame(estimator: TabularEstimator, reader: TableReader, frame: Any) -> None:
    """scikit-learn's rule for names, also for those that it ignores as they are not text."""
    header = _frame_header(frame)
    if reader.named and not (header is frame and hasattr(estimator, "feature_names_in_")):
        names = [column.name for column in reader.encoder.columns]
        places = match_names(names, list(map(plain_name, _labels(frame)))) or []
        if moved := [names[j] for j, place in enumerate(places) if place != j]:
            raise InputError(
                f"the column {moved[0]!r} is not where it was at fit; "
                "give the columns of the fit, in the same order"
            )
    validate_data(estimator, header, reset=False, skip_check_array=True)


def _labels(frame: Any) -> list[Any]:
    return frame.column_names if isinstance(frame, pa.Table) else list(frame.columns)


def _frame_header(frame: Any) -> Any:
    """The frame if its names are all text, and otherwise an array of as many columns."""
    labels = _labels(frame)
    return frame if are_text(labels) else np.empty((1, len(labels)))


def _table_header(table: Table, *, named: bool) -> Any:
    """A stand-in from which scikit-learn reads the number of columns and their names."""
    if named and are_text(table.names):
        return pa.table({name: pa.nulls(1) for name in table.names})
    return np.empty((1, len(table.names)))


def _zero_row(layout: Layout) -> Rows:
    numbers, ranks = np.zeros((1, len(layout.numbers))), np.zeros((1, len(layout.ranks)))
    texts = (Vectors.zeros(1),) * len(layout.texts)
    return Rows(numbers, ranks, np.zeros((1, len(layout.codes)), np.int32), texts)
