"""Fitting again, from the kernel of the last fit or with it."""

from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import column_or_1d

from hyperkernels.data.kept_encoder import remark_on_unused
from hyperkernels.data.targets import Task
from hyperkernels.data.training import Training, prepare
from hyperkernels.default.warm_start import Earlier
from hyperkernels.estimators.default.explanation import ExplainedEstimator
from hyperkernels.estimators.default.tabular import given_names
from hyperkernels.runtime.arrays import Indices
from hyperkernels.runtime.errors import InputError
from hyperkernels.tables.header import Name
from hyperkernels.tables.table import Table


class RefittedEstimator(ExplainedEstimator):
    """A subclass has the options `group`, `warm_start` and `fixed_kernel`."""

    group: Name | None
    warm_start: bool
    fixed_kernel: bool
    _model: Any

    def _earlier(self) -> Earlier | None:
        """What the next fit goes on from, if anything."""
        if not (self.warm_start or self.fixed_kernel) or not hasattr(self, "_model"):
            return None
        n_rows = self._neighbours.n_distinct
        return Earlier(self._model, self.encoder_, n_rows, bool(self.fixed_kernel))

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
        if not (self.fixed_kernel and hasattr(self, "_model")) or y is None:
            return super()._prepare(
                X, y, sample_weight, task=task, whole_rows=whole_rows, row_numbers=row_numbers
            )
        table = self._table(X, reset=False)
        if row_numbers is not None:
            table = replace(table, row_numbers=row_numbers)
        remark_on_unused(self.encoder_, table)
        training = self._prepare_as_before(table, y, sample_weight, task)
        self.encoder_, self._expectations = training.encoder, training.expectations
        self._target_names = given_names(y) or self._target_names
        return training

    def _prepare_as_before(
        self, table: Table, y: Any, sample_weight: ArrayLike | None, task: Task | None
    ) -> Training:
        """What to learn from, in the terms of the fitted kernel. The estimator stays as it is."""
        y = y.toarray() if sparse.issparse(y) else y
        if task == "classification" and len(getattr(y, "shape", ())) > 1:
            y = column_or_1d(y, warn=True)
        training = prepare(
            table,
            y,
            sample_weight,
            task=task,
            categorical=self.categorical,
            text=self.text,
            group=self.group,
            encoder=self.encoder_,
        )
        if task == "regression" and training.n_outputs != self._n_outputs:
            raise InputError(
                f"the kernel was learned for {self._n_outputs} target(s), and y has "
                f"{training.n_outputs}; give the same targets, or fit a new model"
            )
        return training
