"""What the default regressor, classifier and detector share: each holds one `Model`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, Generic, TypeVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from hyperkernels.compaction.teaching import compact_model
from hyperkernels.data.rows import Rows
from hyperkernels.encoding.columns.encoder import Column
from hyperkernels.encoding.training import Training
from hyperkernels.estimators.default.compact import (
    CompactClassifier,
    CompactRegressor,
    compact_estimator,
)
from hyperkernels.estimators.default.inputs import answer_rows, new_table
from hyperkernels.estimators.default.preparation import Prepared
from hyperkernels.estimators.default.summary import summary_html
from hyperkernels.estimators.default.table_kernel import TableKernel
from hyperkernels.estimators.default.tabular import TabularEstimator, budget_of
from hyperkernels.inspection.explanation import Explanation, explain
from hyperkernels.inspection.importances import swap_importances
from hyperkernels.learning.warm_start import EarlierFit
from hyperkernels.model.model import FittedTask, Model, SupervisedModel
from hyperkernels.model.neighbours import Neighbours
from hyperkernels.model.novelty.fitted import Novelty
from hyperkernels.model.reader import RowFunction
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.memory import parse_size
from hyperkernels.runtime.progress import showing_progress, stage
from hyperkernels.runtime.remarks import gathering_remarks, recording_warnings
from hyperkernels.runtime.threads import using_threads
from hyperkernels.solvers.budget import Budget
from hyperkernels.tables.table import is_partitioned
from hyperkernels.tasks.regression.bounds import given_bounds

SomeModel = TypeVar("SomeModel", bound=Model)

# Enough rows, of a table in random order, to measure mean distances on.
_IMPORTANCE_ROWS = 5000
# The neighbours stay in the model and its file, so they get only this share of the memory limit.
_SHARE_OF_MEMORY = 0.1
_LEAST_NEIGHBOURS = 1000


class DefaultEstimator(TabularEstimator, Generic[SomeModel]):
    """scikit-learn's interface to the `Model` that `fit` leaves in `model_`."""

    model_: SomeModel

    @property
    def columns_(self) -> tuple[Column, ...]:
        """Each input column's `name`, its `kind`, and why it was `left_out`, if it was."""
        return self._fitted_model().columns

    @property
    def kernel_(self) -> TableKernel:
        """The learned kernel, as a function of raw rows."""
        model = self._fitted_model()
        return TableKernel(model.encoder, model.kernel, model.reader.named)

    @property
    def feature_importances_(self) -> Vector:
        """Each input column's share; they sum to 1."""
        return self._fitted_model().importances

    def explain(self, X: Any) -> Explanation:
        """Share each answer among the columns, by Shapley values against the training rows.

        The answer is that of `predict` for a regressor, of `predict_proba` for a classifier, and
        of `score_samples` for a detector. The values are estimates, which are the same in every
        call, whatever other rows are given. Their sum is exact.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_samples, n_features)
            Raw rows, or dicts, with the columns of `fit`.

        Returns
        -------
        explanation : Explanation
            Its `values` have shape (n_samples, n_features), and a last axis for classes or for
            several targets. Summed over the columns, and with `base_values`, they give the answer.
            `display_data` has the rows' cells, `data` the same as numbers, and `feature_names`
            the columns' names.
        """
        check_is_fitted(self)
        if is_partitioned(X):
            raise InputError("explain takes rows in memory; give it some, such as frame.head(100)")
        table = new_table(self, self.model_.reader, X)
        with using_threads(self.n_jobs), showing_progress(self.verbose), stage("Explaining"):
            return explain(self.model_, table, parse_size(self.memory_limit))

    def similar_rows(self, X: Any, *, count: int = 5) -> tuple[Indices, Matrix]:
        """The training rows nearest to each row of `X` under `kernel_`, nearest first.

        A row that was repeated is named once. The search is exact over the rows that the model
        keeps: all of them, or a random sample that fills a tenth of `memory_limit`.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_samples, n_features)
            Raw rows, or dicts, with the columns of `fit`. A Dask frame gives lazy arrays.
        count : int, default=5
            How many neighbours to find for each row.

        Returns
        -------
        positions : ndarray of shape (n_samples, count)
            Their positions in the table that `fit` was given, counted from 0.
        distances : ndarray of shape (n_samples, count)
            Their distances, √(k(x, x) + k(y, y) − 2 k(x, y)).
        """
        check_is_fitted(self)
        neighbours, kernel = self.model_.neighbours, self.model_.kernel
        if not isinstance(count, Integral) or not 1 <= count <= len(neighbours.rows):
            raise InputError(
                f"count is a whole number from 1 to {len(neighbours.rows):,}, the distinct "
                f"training rows that the model keeps, not {count!r}"
            )

        def search(rows: Rows) -> Matrix:
            return np.hstack(neighbours.nearest(kernel, rows, count))

        found = self._answer(X, search, width=2 * count)
        return found[:, :count].astype(np.intp), found[:, count:]

    def compact(self, X: Any, *, verbose: bool = True) -> CompactRegressor | CompactClassifier:
        """Copy a classifier or regressor into a small, fast model that holds no training rows.

        A small network learns this model's answers for blends of `X` and the training rows. The
        copy treats every group as new. It is no guarantee of differential privacy.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_samples, n_features)
            Raw rows, or dicts, like those that the copy will answer, such as the training rows.
            A few are held out, to measure how closely the copy agrees.
        verbose : bool, default=True
            Show progress, and then the agreement, on standard error.

        Returns
        -------
        small : estimator
            It has the methods that predict, `save`, `to_onnx` and `agreement_`.
        """
        teacher = self._fitted_model()
        if not isinstance(teacher, SupervisedModel):
            raise InputError(
                "only a classifier or a regressor can be compacted; save a detector whole"
            )
        if is_partitioned(X):
            raise InputError(
                "compact takes rows in memory; give it some, such as frame.head(10_000)"
            )
        found_bounds = given_bounds(getattr(self, "bounds", None)) is None
        with gathering_remarks(), using_threads(self.n_jobs), showing_progress(verbose):
            table = new_table(self, teacher.reader, X)
            model = compact_model(teacher, table, budget_of(self), found_bounds=found_bounds)
        if verbose:
            print(model.agreement_in_words(), file=sys.stderr)
        return compact_estimator(model, self)

    def _fitted_model(self) -> SomeModel:
        if not hasattr(self, "model_"):  # scikit-learn's check takes a tenth of a row's time
            check_is_fitted(self)
        return self.model_

    def _answer(self, X: Any, function: RowFunction, *, width: int = 1) -> Any:
        """As `Model.answer`, for whatever a caller may pass as rows."""
        model = self._fitted_model()
        return answer_rows(self, model.reader, X, function, max(width, model.n_outputs))

    @contextmanager
    def _fitting(self) -> Iterator[Budget]:
        """The scope must set `model_`, which then records the warnings that were given in it."""
        with recording_warnings() as said, super()._fitting() as budget:
            yield budget
        self.model_ = replace(self.model_, warnings=tuple(said))

    @property
    def _repr_html_(self) -> Callable[[], str]:
        """For a notebook. As with scikit-learn's own, `display="text"` turns it off."""
        diagram = super()._repr_html_
        if not hasattr(self, "model_"):
            return diagram
        return partial(summary_html, self.model_, repr(self))

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        html = {"text/html": self._repr_html_()} if hasattr(self, "_repr_html_") else {}
        return {"text/plain": repr(self), **html}


def earlier_fit(model: Model | None, *, warm_start: bool, fixed_kernel: bool) -> EarlierFit | None:
    """What the next fit goes on from, if anything."""
    if model is None or not (warm_start or fixed_kernel):
        return None
    if not model.can_resume(fixed_kernel=fixed_kernel):
        return None
    task, n_rows = model.task, model.neighbours.n_distinct
    cross_fitted = not isinstance(task, Novelty) and task.cross_fitted
    return EarlierFit(task, model.encoder, n_rows, bool(fixed_kernel), cross_fitted)


def assemble_model(
    kind: type[SomeModel],
    prepared: Prepared,
    budget: Budget,
    *,
    task: FittedTask,
    **own_fields: Any,
) -> SomeModel:
    """A model around a fitted `task`, with the fields that all kinds have."""
    prepared = prepared.for_kernel(task.kernel)
    training, layout = prepared.training, prepared.reader.encoder.layout
    distance_shares = task.kernel.importances(training.rows[:_IMPORTANCE_ROWS], layout)
    model = kind(
        reader=prepared.reader,
        task=task,
        neighbours=_neighbours(training, budget.memory_limit),
        importances=distance_shares,
        target_names=prepared.target_names,
        id_names=prepared.id_names,
        repeats_subjects=training.repeats_subjects,
        **own_fields,
    )
    if training.targets is None:
        return model
    importances = swap_importances(
        model.unit_outputs, training.as_sample(), layout, distance_shares
    )
    return replace(model, importances=importances)


def _neighbours(training: Training, memory_limit: int) -> Neighbours:
    """The first rows, which are in random order, as many as there is room for."""
    rows, n = training.rows, len(training.rows)
    room = max(int(_SHARE_OF_MEMORY * memory_limit / (rows.row_bytes + 24)), _LEAST_NEIGHBOURS)
    first = np.arange(min(room, n))
    targets = None if training.targets is None else training.targets.reshape(n, -1)[first, 0]
    if n <= room:  # the machines hold these same arrays, which a model file then stores once
        return Neighbours(rows, training.origin, targets, n, training.weights)
    return Neighbours(rows[first], training.origin[first], targets, n, training.weights[first])
