"""Predicting each training row of a regressor from the others, given the table of its fit again."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from hyperkernels.data.rows import Rows
from hyperkernels.data.weights import check_weights
from hyperkernels.encoding.targets import numeric_targets
from hyperkernels.encoding.training import Training
from hyperkernels.estimators.default.preparation import encode_training, given_names
from hyperkernels.estimators.default.tabular import TabularEstimator, budget_of
from hyperkernels.model.model import RegressionModel
from hyperkernels.model.regression.fitted import Regression
from hyperkernels.model.regression.several import parts_of
from hyperkernels.runtime.arrays import Matrix
from hyperkernels.runtime.errors import InputError
from hyperkernels.tables.table import Table, as_array
from hyperkernels.tasks.regression.extremes import ordinary_rows
from hyperkernels.tasks.regression.leave_one_out import leave_one_out_means
from hyperkernels.tasks.regression.outliers import find_outliers
from hyperkernels.tasks.regression.same_rows import difference


def predict_leave_one_out(
    estimator: TabularEstimator,
    model: RegressionModel,
    table: Table,
    y: Any,
    sample_weight: ArrayLike | None,
) -> Matrix:
    """The means in the order and the shape of `y`. Rows other than those of the fit are refused."""
    task = model.task
    if not isinstance(parts_of(task)[0][0], Regression) or getattr(task, "learned_apart", False):
        raise InputError(
            "predict_leave_one_out is for exact targets without gaps or an exposure; "
            "use scikit-learn's cross_val_predict"
        )
    table = replace(table, checked=True)
    names, order = given_names(y), np.arange(model.n_outputs)
    given = as_array(y.toarray() if sparse.issparse(y) else y)
    weights = check_weights(sample_weight, len(table))
    targets = numeric_targets(given, weights if len(given) == len(table) else None)
    if len(names) > 1 and set(names) == set(model.target_names):
        order = np.array(list(map(names.index, model.target_names)))
        y = targets = targets[:, order]
    training = encode_training(estimator, table, y, sample_weight, "regression", model)
    rows = training.encoder.encode(table)
    labelled = np.flatnonzero(~np.isnan(targets).any(axis=1))
    _check_same_rows(model, training, rows[labelled], targets[labelled])
    if not model.keep_outliers:
        training = ordinary_rows(find_outliers(training.ungrouped()).applied_to(training))
    left_out = np.flatnonzero(training.merged_into < 0)
    unused = rows[left_out] if len(left_out) else None
    budget = budget_of(estimator).for_table(training)
    means = leave_one_out_means(model.task, training, unused, budget)
    return means[:, 0] if training.flat_target else means[:, np.argsort(order)]


def _check_same_rows(
    model: RegressionModel, training: Training, rows: Rows, targets: Matrix
) -> None:
    n_outliers = len(model.outliers)
    if cause := difference(model.task, model.neighbours, n_outliers, training, rows, targets):
        raise InputError(
            f"{cause}; give predict_leave_one_out the X, y and sample_weight of the fit, "
            "or use predict for other rows"
        )
