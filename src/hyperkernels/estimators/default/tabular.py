"""What the estimators that take raw tables share."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from hyperkernels.data.rows import Rows
from hyperkernels.encoding.columns.encoder import Column, Encoder
from hyperkernels.encoding.fixed_encoder import remark_on_unused
from hyperkernels.encoding.targets import Task
from hyperkernels.encoding.training import Training, prepare, target_names
from hyperkernels.estimators.default.fitted import FittedModel
from hyperkernels.estimators.persistence import SaveMixin
from hyperkernels.kernels.base import Kernel
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.memory import DEFAULT_MEMORY_LIMIT, parse_size
from hyperkernels.runtime.remarks import gathering_remarks, warn
from hyperkernels.runtime.threads import FEW_ROWS, threads_for
from hyperkernels.storage.registry import storable
from hyperkernels.tables.cells import no_cells
from hyperkernels.tables.header import Selection
from hyperkernels.tables.limits import check_dense_size, check_shape
from hyperkernels.tables.names import are_text, match_names, plain_name
from hyperkernels.tables.records import are_records, short_table, whole_frame
from hyperkernels.tables.table import Table, as_array, in_memory, is_frame


class TabularEstimator(FittedModel, SaveMixin, BaseEstimator):
    """Turns raw tables into `Rows`. A subclass has the options that are declared here."""

    categorical: Selection
    text: Selection
    keep: Selection
    memory_limit: int | str
    _named: bool  # whether a frame gave the names, which are otherwise text or mere positions

    @property
    def columns_(self) -> tuple[Column, ...]:
        """Each input column's `name`, its `kind`, and why it was `left_out`, if it was."""
        check_is_fitted(self)
        return self.encoder_.columns

    def _prepare(
        self,
        X: Any,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        *,
        task: Task | None = None,
        whole_rows: int | None = None,
        row_numbers: Indices | None = None,
    ) -> Training:
        """Validate the arguments of `fit`, fix the column types, and return what to learn from."""
        if task is not None and y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        X, y, kept = in_memory(X), in_memory(y), self._kept_encoder()
        if kept is None and are_records(X) and not isinstance(X, Mapping):
            X = whole_frame(X)
        if len(shape := getattr(X, "shape", ())) == 2:
            check_shape(*shape)
        table = self._table(X, reset=kept is None)
        if row_numbers is not None:
            table = replace(table, row_numbers=row_numbers)
        if kept is not None:
            remark_on_unused(kept, table)
        training = self._prepare_table(table, y, sample_weight, task, kept, whole_rows)
        self.encoder_, self._expectations = training.encoder, training.expectations
        if kept is None:
            n_targets = training.targets.shape[1] if task == "regression" else 1
            self._named, self._id_names = is_frame(X), []
            self._target_names = list(range(n_targets))
            if not isinstance(X, Table):  # the commands pass tables, and say this in their words
                _warn_of_identifiers(self.columns_)
        if task is not None:
            self._target_names = given_names(y) or self._target_names
        return training

    def _kept_encoder(self) -> Encoder | None:
        """That of the last fit, if the next one is to keep it."""
        return None

    def _prepare_table(
        self,
        table: Table,
        y: Any,
        sample_weight: ArrayLike | None,
        task: Task | None,
        kept: Encoder | None,
        whole_rows: int | None = None,
    ) -> Training:
        """What to learn from, in the terms of the fit if its encoder is `kept`. Changes nothing."""
        y = y.toarray() if sparse.issparse(y) else y
        if task == "classification":
            table = replace(table, target_names=table.target_names or target_names(y, 1))
            y = _labels(y)
        training = prepare(
            table,
            y,
            sample_weight,
            task=task,
            categorical=self.categorical,
            text=self.text,
            keep=self.keep,
            group=getattr(self, "group", None),
            memory_limit=parse_size(self.memory_limit),
            novelty=self._seeks_novelty,
            whole_rows=whole_rows,
            encoder=kept,
            keep_codes=getattr(self, "keep_outliers", False),
        )
        if kept is not None and task == "regression" and training.n_outputs != self._n_outputs:
            raise InputError(
                f"the kernel was learned for {self._n_outputs} target(s), and y has "
                f"{training.n_outputs}; give the same targets, or fit a new model"
            )
        return training

    def _table(self, X: Any, *, reset: bool) -> Table:
        X = in_memory(X)
        if not reset and are_records(X):
            return self.encoder_.keys.table(X)
        if not reset and type(X) is pd.DataFrame and X.size and len(X) <= FEW_ROWS:
            table = short_table(X)
        else:
            table = as_table(X, self.memory_limit)
        if not reset and is_frame(X) and (whole := _with_group(table, self.encoder_)) is not table:
            self._check_frame(pd.DataFrame(columns=whole.names), reset=False)
            return whole
        if is_frame(X):
            self._check_frame(X, reset=reset)
        else:
            named = reset or hasattr(self, "feature_names_in_")
            validate_data(self, _header(table, named), reset=reset, skip_check_array=True)
        return table

    def _check_frame(self, frame: Any, *, reset: bool) -> None:
        """scikit-learn's rule for names, also for those that it ignores as they are not text."""
        labels = frame.column_names if isinstance(frame, pa.Table) else list(frame.columns)
        text = are_text(labels)
        if not reset and self._named and not (text and hasattr(self, "feature_names_in_")):
            names = [column.name for column in self.encoder_.columns]
            places = match_names(names, list(map(plain_name, labels))) or []
            if moved := [names[j] for j, place in enumerate(places) if place != j]:
                raise InputError(
                    f"the column {moved[0]!r} is not where it was at fit; "
                    "give the columns of the fit, in the same order"
                )
        stand_in = frame if text else np.empty((1, len(labels)))
        validate_data(self, stand_in, reset=reset, skip_check_array=True)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags


@storable("TableKernel")
@dataclass(frozen=True, eq=False)
class TableKernel:
    """A learned kernel on raw rows, which have the columns that it was learned on.

    It can be passed as `SVC(kernel=...)`, or called to make a "precomputed" matrix.
    """

    encoder: Encoder
    kernel: Kernel
    named: bool  # whether a frame gave the names

    @gathering_remarks()
    def __call__(self, rows: Any, other_rows: Any = None) -> Matrix:
        """The Gram matrix of `rows` against `other_rows`, or against themselves; shape (n, m)."""
        same = other_rows is None or other_rows is rows
        x, y = self._encode(rows), None if same else self._encode(other_rows)
        with threads_for(max(len(x), len(y or x))):
            return self.kernel(x, y)

    @gathering_remarks()
    def diag(self, rows: Any) -> Vector:
        """k(x, x) for each row; shape (n,)."""
        return self.kernel.diag(self._encode(rows))

    def __repr__(self) -> str:
        return f"<{type(self.kernel).__name__} on {len(self.encoder.columns)} columns>"

    def _encode(self, x: Any) -> Rows:
        if are_records(x := in_memory(x)):
            return self.encoder.encode(self.encoder.keys.table(x))
        table = _with_group(as_table(x), self.encoder) if is_frame(x) else as_table(x)
        names = [column.name for column in self.encoder.columns]
        if are_text(names) and are_text(table.names):
            table = table.select(table.positions(names))
        elif self.named and is_frame(x) and (places := match_names(names, table.names)):
            table = table.select(places)
        return self.encoder.encode(table)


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


def given_names(y: Any) -> list[Any]:
    """Those of a frame's columns, or that of a series; none if the targets have no names."""
    if is_frame(y):
        return list(Table.of(y).names)
    name = getattr(y, "name", None)
    return [name] if isinstance(name, str) and name else []


def _with_group(table: Table, encoder: Encoder) -> Table:
    """New rows need not have the column of groups; they then get an empty one."""
    if (j := encoder.lacking_group(table.names)) is None:
        return table
    names, columns = list(table.names), list(table.columns)
    names.insert(j, encoder.columns[j].name)
    columns.insert(j, no_cells(len(table)))
    return replace(table, names=names, columns=columns)


def _warn_of_identifiers(columns: tuple[Column, ...]) -> None:
    names = [  # `keep` would take a small number for a position
        str(name) if isinstance(name := column.name, int) and j != name < len(columns) else name
        for j, column in enumerate(columns)
        if column.left_out == "identifier"
    ]
    if names:
        warn(f"left out the columns that look like IDs; to use them, pass keep={names}")


def _labels(y: Any) -> Any:
    labels = as_array(y)
    return labels if labels.ndim == 1 else column_or_1d(labels, warn=True)


def _header(table: Table, named: bool) -> Any:
    """A stand-in from which scikit-learn reads the number of columns and their names."""
    if named and are_text(table.names):
        return pa.table({name: pa.nulls(1) for name in table.names})
    return np.empty((1, len(table.names)))
