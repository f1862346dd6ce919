"""The columns that the commands write for a model's predictions."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hyperkernels.cli.console import note
from hyperkernels.cli.labelled import positive_class
from hyperkernels.cli.reasons import Reasons, target_suffixes
from hyperkernels.model.compact.model import CompactClassification, CompactRegression
from hyperkernels.model.model import ClassificationModel, RegressionModel
from hyperkernels.runtime.arrays import Indices, Matrix
from hyperkernels.runtime.errors import InputError
from hyperkernels.tables.table import Table

Columns = tuple[list[str], Callable[[Table], list[Any]]]
"""The columns' names, and a function that gives their values for some rows."""


def class_columns(
    model: ClassificationModel | CompactClassification,
    proba: bool,
    threshold: float | None,
    positive: str | None,
    reasons: Reasons,
) -> Columns:
    """The predicted class, the probabilities if `proba`, and the reasons."""
    decide = _decision(model, threshold, positive)

    def answer(table: Table) -> list[Any]:
        probabilities = model.answer(table, model.outputs)
        places, shown = decide(probabilities), probabilities.T if proba else ()
        return [model.classes[places], *shown, *reasons(replace(table, checked=True), places)]

    labels = model.classes if proba else ()
    return ["prediction", *(f"proba_{label}" for label in labels), *reasons.names], answer


def number_columns(
    model: RegressionModel | CompactRegression,
    interval: float | None,
    quantiles: list[float],
    reasons: Reasons | None = None,
    times: Sequence[float] = (),
) -> Columns:
    """For each target: mean, `interval`, `quantiles`, survival at `times`, and reasons."""
    for flag, share in [("--interval", interval), *(("--quantile", each) for each in quantiles)]:
        if share is not None and not 0 < share < 1:
            raise InputError(f"{flag} is a share between 0 and 1, not {share:g}; try 0.9")
    if np.isnan(times).any():
        raise InputError("--survival is a value of the target, not nan; try 365")
    survivals = {f"survival_{time:.15g}": time for time in times}
    levels = {} if interval is None else {"lower": (1 - interval) / 2, "upper": (1 + interval) / 2}
    levels |= {f"quantile_{share}": share for share in quantiles}
    shares = np.minimum(list(levels.values()), np.nextafter(1, 0))  # 1 + interval may round to 2
    names = [
        part + suffix
        for part in ["prediction", *levels, *survivals]
        for suffix in target_suffixes(model)
    ]

    def answer(table: Table) -> list[Any]:
        means, found = model.means_and_quantiles(table, shares)
        columns = [*means.T, *found.T.reshape(-1, len(table))]
        if survivals:
            each = np.tile(list(survivals.values()), (model.n_outputs, 1))
            columns += [
                *model.survival(replace(table, checked=True), each).T.reshape(-1, len(table))
            ]
        return columns + (reasons(replace(table, checked=True)) if reasons else [])

    return names + (reasons.names if reasons else []), answer


def _decision(
    model: ClassificationModel | CompactClassification,
    threshold: float | None,
    positive: str | None,
) -> Callable[[Matrix], Indices]:
    """From probabilities to the place of each row's class."""
    if threshold is None:
        return lambda probabilities: probabilities.argmax(axis=1)
    labels = list(map(str, model.classes))
    if len(labels) != 2:
        raise InputError(
            f"--threshold is for two classes, and this model has {len(labels)}; pass --proba"
        )
    if not 0 <= threshold <= 1:
        raise InputError(f"--threshold is a probability from 0 to 1, not {threshold:g}; try 0.3")
    place = 1 if positive is None else positive_class(positive, labels)
    note(f"Predicting {labels[place]!r} where its probability is at least {threshold:g}.")
    return lambda probabilities: (probabilities[:, place] < threshold) ^ place
