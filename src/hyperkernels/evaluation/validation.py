"""Fitting a model and its baselines on some rows, and testing them on others."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone, is_classifier

from hyperkernels.encoding.targets import class_targets
from hyperkernels.evaluation.answers import Answers
from hyperkernels.evaluation.baselines import Problem, boosting, linear
from hyperkernels.evaluation.comparison import Comparison
from hyperkernels.evaluation.examination import of_rare_classes
from hyperkernels.evaluation.folds import Fold
from hyperkernels.model.model import ClassificationModel, SupervisedModel
from hyperkernels.runtime.progress import stage
from hyperkernels.tables.files.source import counted
from hyperkernels.tables.table import Table


def cross_validate(
    estimator: BaseEstimator, table: Table, y: NDArray[Any], folds: list[Fold]
) -> Comparison:
    """Test an unfitted default estimator and the baselines on each fold of a typed table."""
    # A level that only one fold has is nobody's mistake.
    table, each, n_new = replace(table, checked=True), [], 0
    classes = class_targets(y)[0].tolist() if is_classifier(estimator) else None
    with stage("Cross-validating", len(folds)) as advance:
        for train, test in folds:
            known = table.take(train)
            model: SupervisedModel = clone(estimator).fit(known, y[train]).model_
            found = contend(model, known, y[train], table.take(test), y[test])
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
    model: SupervisedModel, known: Table, y: NDArray[Any], new: Table, y_new: NDArray[Any]
) -> dict[str, Answers]:
    """The answers for `new` rows of a model that was fitted to `known`, and of its baselines."""
    ours, truth = Answers.of(model, new, y_new), y.reshape(len(y), -1)
    if isinstance(model, ClassificationModel):
        truth = (truth == model.classes).astype(np.float64)
    problem = Problem.of(model.columns, known, new, truth, ours.classes is not None)
    constant, answers = ours.instead(truth.mean(axis=0)), {"model": ours}
    for name, baseline in {"boosting": boosting, "linear": linear}.items():
        if problem is None:
            answers[name] = constant
            continue
        predicted = baseline(problem)
        if isinstance(model, ClassificationModel):
            predicted = model.with_class_weights(predicted)
        answers[name] = ours.instead(predicted)
    return answers | {"constant": constant}
