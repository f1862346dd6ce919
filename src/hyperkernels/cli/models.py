"""The estimator that a command's options ask for, and what it understood."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hyperkernels.cli.console import listed, show
from hyperkernels.cli.labelled import find_class
from hyperkernels.cli.options import ModelFlags
from hyperkernels.cli.reading import Examples
from hyperkernels.cli.repeats import check_repeated_ids
from hyperkernels.encoding.columns.encoder import Column
from hyperkernels.estimators.default.base import DefaultEstimator
from hyperkernels.estimators.default.classifier import HyperkernelClassifier
from hyperkernels.estimators.default.regressor import HyperkernelRegressor
from hyperkernels.inspection.runs import unfinished_runs
from hyperkernels.model.model import Model, RegressionModel, SupervisedModel
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.remarks import gathering_remarks
from hyperkernels.tables.files.source import counted
from hyperkernels.tasks.regression.transform_choice import POWER_NAMES

SupervisedEstimator = HyperkernelRegressor | HyperkernelClassifier

_KINDS = {
    "number": "Numbers",
    "date": "Dates",
    "category": "Categories",
    "vector": "Vectors",
    "text": "Text",
    "group": "Groups",
    "exposure": "Exposure",
    "error": "Errors of measurement",
}
_REASONS = {
    "identifier": "Left out as IDs: {} (--keep COLUMN uses one)",
    "constant": "Left out as constant: {}",
    "empty": "Left out as empty: {}",
}


def estimator_for(examples: Examples, flags: ModelFlags) -> SupervisedEstimator:
    """An unfitted regressor or classifier."""
    options = examples.roles.column_options()
    options.update(group=examples.roles.group, effort=flags.effort, memory_limit=flags.memory_limit)
    known = examples.roles.known
    options.update(monotonic_cst=known.monotonic_cst or None, periodic=known.periodic or None)
    if examples.task == "classification":
        if known.noise_std is not None:
            raise InputError("--noise-std is for numbers; leave it out, or pass --task regression")
        if (flags.target_transform, flags.bounds) != ("auto", "auto"):
            raise InputError(
                "--target-transform and --bounds are for numbers; leave them out, or pass "
                "--task regression"
            )
        weights = _class_weights(flags.class_weight, list(examples.sizes))
        return HyperkernelClassifier(class_weight=weights, **options)
    if flags.class_weight:
        raise InputError(
            "--class-weight is for classes; leave it out, or pass --task classification"
        )
    return HyperkernelRegressor(
        exposure=known.exposure,
        noise_std=known.noise_std,
        keep_outliers=flags.keep_outliers,
        target_transform=flags.target_transform,
        bounds=_bounds(flags.bounds),
        **options,
    )


def fit_examples(estimator: DefaultEstimator, examples: Examples) -> SupervisedModel:
    """Fit the estimator, and add to its model what only the file and the options tell."""
    with gathering_remarks():  # so that the model records the remark on IDs with its own
        repeats_ids = check_repeated_ids(examples)
        model = estimator.fit(examples.features, examples.targets, examples.weights).model_
        if isinstance(model, RegressionModel) and examples.unfinished:
            runs = unfinished_runs(model.encoder, model.constants, *examples.unfinished)
            model = replace(model, unfinished=runs)
    estimator.model_ = replace(
        model,
        target_names=examples.roles.targets,
        id_names=examples.roles.ids,
        event_name=examples.roles.known.event,
        weight_name=examples.roles.known.weight,
        repeats_subjects=model.repeats_subjects or repeats_ids,
    )
    return estimator.model_


def _bounds(text: str) -> str | tuple[float | None, float | None] | None:
    if text in ("auto", "none"):
        return None if text == "none" else text
    try:
        low, high = (
            None if side.strip() in ("", "none") else float(side) for side in text.split(",")
        )
    except ValueError:
        raise InputError(
            f"cannot read {text!r} in --bounds; write 'auto', 'none', or LOW,HIGH, such as "
            "'0,100', or '0,' for no upper bound"
        ) from None
    return low, high


def _class_weights(given: list[str] | None, labels: list[Any]) -> str | dict[Any, float] | None:
    if not given:
        return None
    if (text := ",".join(dict.fromkeys(given))) == "balanced":
        return text
    classes, weights = sorted(labels), {}
    by_place: dict[int | None, Any] = dict(enumerate(classes))
    for pair in text.split(","):
        name, _, weight = (part.strip() for part in pair.rpartition("="))
        try:
            weights[by_place[find_class(name, classes)]] = float(weight)
        except (KeyError, ValueError):
            raise InputError(
                f"cannot read {pair!r} in --class-weight; write just 'balanced', or LABEL=WEIGHT "
                f"for some of the labels {listed(classes)}"
            ) from None
    return weights


def show_task(examples: Examples) -> None:
    """Say what is predicted, and from how many rows."""
    names, rows = listed(examples.roles.targets), counted(examples.sizes.total(), "row")
    if examples.task == "regression":
        show(f"Task: regression of {names}, from {rows}")
        if isinstance(y := examples.targets, np.ndarray) and y.dtype.names:
            count = int(np.count_nonzero(y["side"]))
            show(f"Censored: {counted(count, 'target')}, of which only a limit is known")
        return
    sizes = examples.sizes.most_common()
    other = " (--task regression treats them as numbers)" * (type(sizes[0][0]) is int)
    show(f"Task: classification of {names}, from {rows}")
    show(f"Classes: {listed(f'{label} ({size:,})' for label, size in sizes)}{other}")


def show_targets(model: RegressionModel) -> None:
    """Say which targets are modelled on another scale, and which have bounds."""
    for name, each in zip(model.target_names, model.task.transforms, strict=True):
        transform, low, high = POWER_NAMES[each.power], each.low, each.high
        facts = [f"modelled on the {transform} scale"] if transform != "none" else []
        facts += [f"at least {low:.10g}"] if low > -np.inf else []
        facts += [f"at most {high:.10g}"] if high < np.inf else []
        if facts:
            show(f"Target {name}: {', '.join(facts)}")


def show_columns(columns: Sequence[Column], say: Callable[[str], None] = show) -> None:
    """Say how each column was read, and which were left out."""
    for kind, title in _KINDS.items():
        if names := [c.name for c in columns if c.kind == kind and c.left_out is None]:
            say(f"{title}: {listed(names)}")
    for reason, line in _REASONS.items():
        if names := [c.name for c in columns if c.left_out == reason]:
            say(line.format(listed(names)))


def show_importances(model: Model) -> None:
    """Name the columns that matter most."""
    columns, importances = model.columns, model.importances
    order = [j for j in np.argsort(-importances, kind="stable") if importances[j] >= 0.005]
    if shares := [
        f"{columns[j].name} {importances[j]:.0%}" for j in order if columns[j].is_feature
    ]:
        show(f"Matter most: {listed(shares)}")
