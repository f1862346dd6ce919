"""The ways in which `evaluate` tests a model: by folds, on a second file, or as it was saved."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sklearn.base import clone

from hyperkernels.cli import splitting
from hyperkernels.cli.labelled import read_labelled
from hyperkernels.cli.loading import load_supervised
from hyperkernels.cli.models import SupervisedEstimator
from hyperkernels.cli.options import ModelFlags
from hyperkernels.cli.reading import Examples, Names
from hyperkernels.encoding.columns.encoder import Column
from hyperkernels.estimators.default.preparation import prepare_fit
from hyperkernels.evaluation import facts
from hyperkernels.evaluation.answers import LabelledRows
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


def by_folds(
    estimator: SupervisedEstimator, examples: Examples, count: int, time: str | None
) -> Trial:
    table, y = examples.features, examples.targets
    with using_threads():
        # The whole table is checked once, and the folds are not.
        columns = prepare_fit(
            clone(estimator), table, y, examples.weights, task=examples.task
        ).reader.encoder.columns
        split = (
            splitting.by_ties(examples, columns, count)
            if time is None
            else splitting.by_time(examples, count, time)
        )
        comparison = cross_validate(estimator, table, y, split.folds, examples.weights)
    comparison = comparison.doubting(split.doubts)
    return Trial(
        comparison, examples.roles.targets, split.method, examples, columns, split.inferred
    )


def on_test_file(
    estimator: SupervisedEstimator, examples: Examples, path: Path, options: FileOptions
) -> Trial:
    known = LabelledRows(examples.features, examples.targets, examples.weights)
    targets, beside = examples.roles.targets, examples.roles.known
    if not path.exists() and path != STANDARD_STREAM:  # said before the fit
        raise InputError(f"there is no file {path}; pass another --test")
    with using_threads():
        model = estimator.fit(*known).model_
        model = replace(model, event_name=beside.event, weight_name=beside.weight)
        subjects = splitting.subjects_of(examples, model.columns)
        test = read_labelled(
            model, path, options, list(map(str, targets)), list(map(str, subjects))
        )
        comparison = examine(model, test.rows.table, contend(model, known, test.rows))
    comparison = comparison.doubting(splitting.of_known_subjects(examples, subjects, test.keys))
    method = f"Scores on the {counted(len(test.rows.y), 'row')} of {path}"
    return Trial(comparison, targets, method, examples, model.columns)


def of_saved_model(
    file: Path, path: Path, options: FileOptions, names: Names, flags: ModelFlags
) -> Trial:
    estimator = load_supervised(file, "evaluate")
    model = estimator.model_
    (new, y, weights), targets, _ = read_labelled(model, path, options, names, flags=flags)
    method = f"Scores of {file} on the {counted(len(new), 'row')} of {path}"
    comparison = examine(model, new, beside_constant(model, new, y, weights))
    return Trial(comparison.doubting(facts.doubts_of_subjects(model)), targets, method)
