"""The ways in which `evaluate` tests a model: by folds, on a second file, or as it was saved."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sklearn.base import clone

from hyperkernels.cli import splitting
from hyperkernels.cli.labelled import read_labelled
from hyperkernels.cli.reading import Examples, Names
from hyperkernels.encoding.columns.encoder import Column
from hyperkernels.estimators.default.classifier import HyperkernelClassifier
from hyperkernels.estimators.default.regressor import HyperkernelRegressor
from hyperkernels.estimators.persistence import load
from hyperkernels.evaluation import facts
from hyperkernels.evaluation.comparison import Comparison
from hyperkernels.evaluation.examination import beside_constant, examine
from hyperkernels.evaluation.validation import contend, cross_validate
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.threads import using_threads
from hyperkernels.tables.files.request import STANDARD_STREAM, FileOptions
from hyperkernels.tables.files.source import counted


@dataclass(frozen=True)
class Trial:
    """A comparison, and how it was made. A saved model has no `examples` or `columns`.

    `inferred` is whether the table decided the `method`, and not the options alone.
    """

    comparison: Comparison
    targets: Sequence[object]
    method: str
    examples: Examples | None = None
    columns: Sequence[Column] = ()
    inferred: bool = False


def by_folds(model: Any, examples: Examples, count: int, time: str | None) -> Trial:
    table, y = examples.features, examples.targets
    with using_threads():
        checked = clone(model)  # the whole table is checked, once
        checked._prepare(table, y, task=examples.task)
        split = (
            splitting.by_ties(examples, checked.columns_, count)
            if time is None
            else splitting.by_time(examples, count, time)
        )
        comparison = cross_validate(model, table, y, split.folds)
    comparison = comparison.doubting(split.doubts)
    targets, columns = examples.roles.targets, checked.columns_
    return Trial(comparison, targets, split.method, examples, columns, split.inferred)


def on_test_file(model: Any, examples: Examples, path: Path, options: FileOptions) -> Trial:
    table, y, targets = examples.features, examples.targets, examples.roles.targets
    if not path.exists() and path != STANDARD_STREAM:  # said before the fit
        raise InputError(f"there is no file {path}; pass another --test")
    with using_threads():
        model.fit(table, y)
        subjects = splitting.subjects_of(examples, model.columns_)
        test = read_labelled(
            model, path, options, list(map(str, targets)), list(map(str, subjects))
        )
        comparison = examine(model, test.rows, contend(model, table, y, test.rows, test.y))
    comparison = comparison.doubting(splitting.of_known_subjects(examples, subjects, test.keys))
    method = f"Scores on the {counted(len(test.y), 'row')} of {path}"
    return Trial(comparison, targets, method, examples, model.columns_)


def of_saved_model(file: Path, path: Path, options: FileOptions, names: Names) -> Trial:
    model = load(file)
    if not isinstance(model, HyperkernelClassifier | HyperkernelRegressor):
        raise InputError(
            f"{file} holds a {type(model).__name__}; give a classifier or regressor that fit wrote"
        )
    new, y, targets, _ = read_labelled(model, path, options, names)
    method = f"Scores of {file} on the {counted(len(new), 'row')} of {path}"
    comparison = examine(model, new, beside_constant(model, new, y))
    return Trial(comparison.doubting(facts.doubts_of_subjects(model)), targets, method)
