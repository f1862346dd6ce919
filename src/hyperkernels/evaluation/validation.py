"""Fitting a model and its baselines on some rows, and testing them on others."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone, is_classifier

from hyperkernels.encoding.targets import class_targets, numeric_targets
from hyperkernels.evaluation.answers import Answers, LabelledRows
from hyperkernels.evaluation.baselines import Problem, boosting, linear
from hyperkernels.evaluation.comparison import Comparison
from hyperkernels.evaluation.examination import of_rare_classes
from hyperkernels.evaluation.folds import Fold
from hyperkernels.evaluation.survival import judged_times
from hyperkernels.model.model import ClassificationModel, SupervisedModel
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.progress import stage
from hyperkernels.tables.files.source import counted
from hyperkernels.tables.table import Table


def cross_validate(
    estimator: BaseEstimator,
    table: Table,
    y: NDArray[Any],
    folds: list[Fold],
    weights: Vector | None = None,
) -> Comparison:
    """Test an unfitted default estimator and the baselines on each fold of a typed table."""
    # A level that only one fold has is nobody's mistake.
    whole, each, n_new = LabelledRows(replace(table, checked=True), y, weights), [], 0
    times = judged_times(numeric_targets(y)) if y.dtype.names else None
    classes = class_targets(y)[0].tolist() if is_classifier(estimator) else None
    with stage("Cross-validating", len(folds)) as advance:
        for train, test in folds:
            known = whole.take(train)
            model: SupervisedModel = clone(estimator).fit(*known).model_
            found = contend(model, known, whole.take(test), times)
            each.append({k: one.among(classes) if classes else one for k, one in found.items()})
            n_new += found["model"].count_unknown(model)
            advance()
    unknown = (
        f"The training rows lacked the class of {counted(n_new, 'tested row')}, which every "
        "contender gets wrong, at a great cost in log loss."
    )
    answers = {name: Answers.concatenate([fold[name] for fold in each]) for name in each[0]}
    doubts = [unknown if n_new else None, of_rare_classes(answers["model"], len(classes or ()))]
    return Comparison(
        answers=answers,
        parts=np.repeat(np.arange(len(folds)), [len(test) for _, test in folds]),
        folded=True,
        positive=1 if classes and len(classes) == 2 else None,
        weighted=isinstance(model, ClassificationModel) and model.log_class_weights is not None,
        doubts=tuple(filter(None, doubts)),
    )


def contend(
    model: SupervisedModel, known: LabelledRows, new: LabelledRows, times: Matrix | None = None
) -> dict[str, Answers]:
    """The answers for `new` rows of a model that was fitted to `known`, and of its baselines.

    Boosting and the linear model cannot learn from censored targets.
    """
    ours, seen = Answers.of(model, *new, times), Answers.observed(model, *known)
    answers = {"model": ours}
    if ours.sides is None:
        problems = list(_problems(model, known.table, seen, new.table))
        for name, baseline in {"boosting": boosting, "linear": linear}.items():
            predicted = np.tile(seen.mean_truth(), (len(ours), 1))
            for outputs, problem in problems:
                predicted[:, outputs] = baseline(problem)
            if isinstance(model, ClassificationModel) and problems:
                predicted = model.with_class_weights(predicted[:, : model.n_outputs])
            answers[name] = ours.instead(predicted)
    return answers | {"constant": ours.constant(seen)}


def _problems(
    model: SupervisedModel, known: Table, seen: Answers, new: Table
) -> Iterator[tuple[Indices, Problem]]:
    """One for all outputs, or for each target if there are gaps; with the outputs' places."""
    truth, weights, is_count = seen.truth, seen.weights, seen.exposures is not None
    if seen.classes is not None:
        truth = (truth[:, None] == np.arange(model.n_outputs)).astype(np.float64)
    if seen.exposures is not None:
        weights = weights * seen.exposures
        truth = truth / np.where(weights > 0, seen.exposures, 1)[:, None]
    every = np.arange(truth.shape[1])
    for outputs in every[:, None] if np.isnan(truth).any() or is_count else [every]:
        rows = np.flatnonzero((weights > 0) & ~np.isnan(truth[:, outputs[0]]))
        if seen.classes is not None:  # a class may have no weight
            outputs = np.flatnonzero(truth[rows].any(axis=0))
        own, classifies = truth[np.ix_(rows, outputs)], seen.classes is not None
        if problem := Problem.of(model.columns, known.take(rows), new, own, classifies):
            is_even = not np.ptp(weights[rows])
            shares = None if is_even else weights[rows] / weights[rows].mean()
            yield outputs, replace(problem, weights=shares, counts=is_count)
