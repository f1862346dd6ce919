"""From the arguments of `fit` to what a task learns from."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import is_outlier_detector
from sklearn.utils import column_or_1d

from hyperkernels.encoding.censoring import field_names
from hyperkernels.encoding.checks.observations import check_observations
from hyperkernels.encoding.columns.encoder import Column
from hyperkernels.encoding.columns.knowledge import Knowledge
from hyperkernels.encoding.fixed_encoder import remark_on_unused
from hyperkernels.encoding.partitions import Partitions, located
from hyperkernels.encoding.targets import Task
from hyperkernels.encoding.training import Training, prepare, target_names
from hyperkernels.estimators.default.inputs import first_table, new_table
from hyperkernels.estimators.default.tabular import TabularEstimator, budget_of
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.model.model import Model
from hyperkernels.model.reader import TableReader
from hyperkernels.runtime.arrays import Indices
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.memory import parse_size
from hyperkernels.runtime.remarks import warn
from hyperkernels.tables.limits import check_shape
from hyperkernels.tables.records import are_records, whole_frame
from hyperkernels.tables.table import Table, as_array, in_memory, is_frame, is_partitioned
from hyperkernels.tasks.regression.outliers import find_outliers, warn_of
from hyperkernels.tasks.regression.repeats import with_repeats_judged

_NO_ROWS = np.empty(0, np.intp)


@dataclass(frozen=True, eq=False)
class Prepared:
    """The `training` rows, and what a model remembers of the table that they came from.

    outliers: the positions of the rows whose targets were left out as mistyped or as codes.
    """

    training: Training
    reader: TableReader
    target_names: list[Any]
    id_names: list[Any]
    outliers: Indices
    event_name: str | None = None

    def for_kernel(self, kernel: LearnedKernel) -> Self:
        """With the texts that `kernel` does not use left blank, so that no model holds them."""
        training = self.training.keeping_texts(kernel.used_features)
        reader = replace(self.reader, encoder=training.encoder)
        return replace(self, training=training, reader=reader)


def prepare_fit(
    estimator: TabularEstimator,
    X: Any,
    y: Any = None,
    sample_weight: ArrayLike | None = None,
    *,
    task: Task | None = None,
    screen: bool = False,
    fixed: Model | None = None,
) -> Prepared:
    """Validate the arguments, and encode the rows. Of a Dask frame, only a sample comes here.

    With `screen`, mistyped targets are left out, and extreme ones are marked.
    The columns are read as a `fixed` model reads them, if one is given.
    """
    if task is not None and y is None:
        raise InputError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None"
        )
    if not is_partitioned(X):
        prepared = _prepare_in_memory(estimator, X, y, sample_weight, task, fixed)
        training, mistyped = _screened(prepared.training, screen)
        return replace(prepared, training=training, outliers=np.union1d(mistyped, training.coded))
    partitions = Partitions.of(X, y if task else None, sample_weight, task)
    budget, n_rows = budget_of(estimator), partitions.counts.total()
    sample = partitions.sample(budget.room_for(partitions.row_bytes), budget.random)
    weights = None if sample_weight is None else sample.weights
    with located("a random sample of the partitions"):
        prepared = _prepare_in_memory(
            estimator, sample.frame, sample.targets, weights, task, fixed, n_rows, sample.positions
        )
    training, mistyped = _screened(prepared.training, screen, n_rows)
    coded = partitions.coded_rows(training.codes) if len(training.coded) else _NO_ROWS
    outliers = np.union1d(sample.positions[mistyped], coded)
    training = partitions.represented_by(training, sample, outliers)
    return replace(prepared, training=training, outliers=outliers)


def _prepare_in_memory(
    estimator: TabularEstimator,
    X: Any,
    y: Any,
    sample_weight: ArrayLike | None,
    task: Task | None,
    fixed: Model | None,
    whole_rows: int | None = None,
    row_numbers: Indices | None = None,
) -> Prepared:
    X, y = in_memory(X), in_memory(y)
    if fixed is None and are_records(X) and not isinstance(X, Mapping):
        X = whole_frame(X)
    if len(shape := getattr(X, "shape", ())) == 2:
        check_shape(*shape)
    table = first_table(estimator, X) if fixed is None else new_table(estimator, fixed.reader, X)
    if row_numbers is not None:
        table = replace(table, row_numbers=row_numbers)
    if fixed is not None:
        remark_on_unused(fixed.encoder, table)
    training = encode_training(estimator, table, y, sample_weight, task, fixed, whole_rows)
    if fixed is None:
        n_targets = training.targets.shape[1] if task == "regression" else 1
        named, targets, ids = is_frame(X), list(range(n_targets)), []
        if not isinstance(X, Table):  # the commands pass tables, and say this in their words
            _warn_of_identifiers(training.encoder.columns)
    else:
        named, targets, ids = fixed.reader.named, fixed.target_names, fixed.id_names
    if task is not None:
        targets = given_names(y) or targets
    novelty = is_outlier_detector(estimator)
    reader = TableReader(training.encoder, training.expectations, named, novelty)
    return Prepared(training, reader, targets, ids, _NO_ROWS, *field_names(y)[:1])


def encode_training(
    estimator: TabularEstimator,
    table: Table,
    y: Any,
    sample_weight: ArrayLike | None,
    task: Task | None,
    fixed: Model | None,
    whole_rows: int | None = None,
) -> Training:
    """What to learn from a table, with the encoder of a `fixed` model if one is given."""
    y = y.toarray() if sparse.issparse(y) else y
    if task == "classification":
        table = replace(table, target_names=table.target_names or target_names(y, 1))
        y = _labels(y)
    training = prepare(
        table,
        y,
        sample_weight,
        task=task,
        categorical=estimator.categorical,
        text=estimator.text,
        keep=estimator.keep,
        group=getattr(estimator, "group", None),
        knowledge=Knowledge(
            **{each.name: getattr(estimator, each.name, None) for each in fields(Knowledge)}
        ),
        memory_limit=parse_size(estimator.memory_limit),
        novelty=is_outlier_detector(estimator),
        whole_rows=whole_rows,
        encoder=fixed.encoder if fixed else None,
        enrich=estimator._enriches,
        keep_codes=getattr(estimator, "keep_outliers", False),
    )
    if fixed and task == "regression" and training.n_outputs != fixed.n_outputs:
        raise InputError(
            f"the kernel was learned for {fixed.n_outputs} target(s), and y has "
            f"{training.n_outputs}; give the same targets, or fit a new model"
        )
    if task != "regression":
        return training
    check_observations(training)
    return with_repeats_judged(training)


def _screened(
    training: Training, screen: bool, whole_rows: int | None = None
) -> tuple[Training, Indices]:
    """The rows without those whose targets are mistyped, and the caller's positions of these."""
    if not screen or not training.is_plain:
        return training, _NO_ROWS
    outliers = find_outliers(training.ungrouped(), whole_rows)
    warn_of(outliers, training)
    return outliers.applied_to(training), training.given_rows(outliers.false)


def given_names(y: Any) -> list[Any]:
    """Those of a frame's columns, or that of a series; none if the targets have no names."""
    if is_frame(y):
        return list(Table.of(y).names)
    if names := field_names(y):
        return [names[1]]
    name = getattr(y, "name", None)
    return [name] if isinstance(name, str) and name else []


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
    if labels.ndim == 2 and labels.shape[1] > 1:
        raise InputError(
            f"y should be a 1d array, and it has {labels.shape[1]} columns; for several labels a "
            "row, wrap the classifier in scikit-learn's MultiOutputClassifier"
        )
    return labels if labels.ndim == 1 else column_or_1d(labels, warn=True)
