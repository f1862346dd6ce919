"""Printing the scores of `evaluate`, for a person or a script."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from hyperkernels.cli.console import note, show, show_table
from hyperkernels.cli.labelled import positive_class
from hyperkernels.cli.models import show_columns, show_task
from hyperkernels.cli.trials import Trial
from hyperkernels.evaluation import wording
from hyperkernels.evaluation.comparison import Comparison
from hyperkernels.evaluation.records import as_records
from hyperkernels.runtime.errors import InputError


def place_of(positive: str | None, classes: Sequence[Any]) -> int | None:
    """The place among two classes of the one that --positive names."""
    if positive is None:
        return None
    if len(classes) != 2:
        raise InputError("--positive is for a target of two classes; leave it out")
    return positive_class(positive, classes)


def finding(positive: str | None, trial: Trial) -> Trial:
    """The trial, with `positive` as the class to be found."""
    comparison = trial.comparison
    classes = (comparison.model.classes or [])[:2] if comparison.positive is not None else []
    if (place := place_of(positive, classes)) is None:
        return trial
    return replace(trial, comparison=replace(comparison, positive=place))


def show_json(trial: Trial) -> None:
    show(json.dumps(as_records(trial.comparison, trial.targets), allow_nan=False))
    if trial.inferred:
        note(f"{trial.method}.")
    for doubt in trial.comparison.doubts:
        note(doubt)


def show_scores(trial: Trial) -> None:
    whole = trial.comparison
    if trial.examples is not None:
        show_task(trial.examples)
        show_columns(trial.columns)
    spread = "the standard deviation over folds" if whole.folded else "the standard error"
    show(f"{trial.method} (± is {spread}):")
    for target, comparison in zip(trial.targets, whole.by_target(), strict=True):
        show("")
        show_table(wording.score_lines(comparison, wording.plain(target)))
        show("")
        show(wording.verdict(comparison))
    if whole.model.classes is not None:
        _show_decisions(whole, whole.model.classes)
    for doubt in whole.doubts:
        note(doubt)


def _show_decisions(comparison: Comparison, classes: list[Any]) -> None:
    answers, positive = comparison.model, comparison.positive
    few = len(classes) <= wording.MOST_CLASSES
    show("\nThe confusion matrix of hyperkernels:" if few else "\nIts commonest mistakes:")
    show_table((wording.confusion_lines if few else wording.mistake_lines)(answers))
    if positive is None:
        return
    sought, other = (wording.plain(classes[k]) for k in (positive, 1 - positive))
    show(f"\nAverage precision is for {sought}. Flagging rows by their probability of it:")
    show_table(wording.threshold_lines(answers, positive))
    if positive == 1 and answers.mean_truth()[0] < answers.mean_truth()[1]:
        show(f"The rarer class is {other}; --positive gives these figures for it.")
