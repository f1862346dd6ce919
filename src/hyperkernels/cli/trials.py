"""The ways in which `evaluate` tests a model: by folds, on a second file, or as it was saved."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from hyperkernels.cli.labelled import read_labelled
from hyperkernels.cli.reading import Examples, Names
from hyperkernels.data.columns.encoder import Column
from hyperkernels.data.targets import class_targets
from hyperkernels.estimators.default.classifier import HyperkernelClassifier
from hyperkernels.estimators.default.regressor import HyperkernelRegressor
from hyperkernels.estimators.persistence import load
from hyperkernels.evaluation import folds
from hyperkernels.evaluation.comparison import Comparison
from hyperkernels.evaluation.examination import beside_constant, examine
from hyperkernels.evaluation.validation import contend, cross_validate
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.threads import using_threads
from hyperkernels.tables.files.request import STANDARD_STREAM, FileOptions
from hyperkernels.tables.files.source import counted


@dataclass(frozen=True)
class Trial:
    """A comparison, and how it was made. A saved model has no `examples` or `columns`."""

    comparison: Comparison
    targets: Sequence[object]
    method: str
    examples: Examples | None = None
    columns: Sequence[Column] = ()


def by_folds(model: Any, examples: Examples, count: int, time: str | None) -> Trial:
    table, y, group = examples.features, examples.targets, examples.roles.group
    classifies = examples.task == "classification"
    labels = class_targets(y)[1] if classifies else np.zeros(len(y), np.intp)
    method = f"Scores on held-out rows, by {count}-fold cross-validation"
    if time is not None:
        chosen = folds.time_folds(examples.times, count)
        method = f"Scores on {count} periods of {time}, each predicted from the rows before it"
    elif group is not None:
        groups = folds.group_codes(table.columns[table.names.index(group)])
        chosen = folds.group_folds(groups, labels, count)
        method += f" that keeps the rows of each {group} together"
    else:
        chosen = folds.random_folds(labels, count)
    with using_threads():
        checked = clone(model)  # the whole table is checked, once
        checked._prepare(table, y, task=examples.task)
        comparison = cross_validate(model, table, y, chosen)
    return Trial(comparison, examples.roles.targets, method, examples, checked.columns_)


def on_test_file(model: Any, examples: Examples, path: Path, options: FileOptions) -> Trial:
    table, y, targets = examples.features, examples.targets, examples.roles.targets
    if not path.exists() and path != STANDARD_STREAM:  # said before the fit
        raise InputError(f"there is no file {path}; pass another --test")
    with using_threads():
        model.fit(table, y)
        new, y_new, _ = read_labelled(model, path, options, list(map(str, targets)))
        comparison = examine(model, new, contend(model, table, y, new, y_new))
    method = f"Scores on the {counted(len(new), 'row')} of {path}"
    return Trial(comparison, targets, method, examples, model.columns_)


def of_saved_model(file: Path, path: Path, options: FileOptions, names: Names) -> Trial:
    model = load(file)
    if not isinstance(model, HyperkernelClassifier | HyperkernelRegressor):
        raise InputError(
            f"{file} holds a {type(model).__name__}; give a classifier or regressor that fit wrote"
        )
    new, y, targets = read_labelled(model, path, options, names)
    method = f"Scores of {file} on the {counted(len(new), 'row')} of {path}"
    return Trial(examine(model, new, beside_constant(model, new, y)), targets, method)
