"""Testing one fitted model on given rows, and what casts doubt on the result."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import binomtest

from hyperkernels.data.rows import UNSEEN_LEVEL, Rows
from hyperkernels.evaluation.answers import Answers
from hyperkernels.evaluation.comparison import Comparison
from hyperkernels.model.model import Model, SupervisedModel
from hyperkernels.runtime.arrays import Vector
from hyperkernels.runtime.errors import InputWarning
from hyperkernels.runtime.remarks import first_few
from hyperkernels.tables.files.source import counted
from hyperkernels.tables.table import Table

_FEW_ROWS = 20  # of a class; below that, errors are too seldom seen to give a standard error
_COINCIDENCES = 0.02  # of the rows; most tables repeat a few, which hardly move a score


def beside_constant(
    model: SupervisedModel, table: Table, y: Any, weights: Vector | None = None
) -> dict[str, Answers]:
    """The model's answers, and the training rows' mean, shares of classes or survival curve."""
    ours = Answers.of(model, table, y, weights)
    return {"model": ours, "constant": ours.constant(Answers.left_out_of(model))}


def examine(model: SupervisedModel, table: Table, answers: dict[str, Answers]) -> Comparison:
    """The comparison of the contenders' `answers` for the rows of `table`."""
    group, ours = model.encoder.layout.group, answers["model"]

    def describe(rows: Rows) -> NDArray[np.int64]:
        codes = np.full(len(rows), UNSEEN_LEVEL) if group is None else rows.codes[:, group]
        return np.column_stack([_digests(rows), codes])

    with warnings.catch_warnings(action="ignore", category=InputWarning):  # it has been said
        digests, codes = model.answer(replace(table, checked=True), describe).T
    alone = codes == UNSEEN_LEVEL
    groups = pd.factorize(np.where(alone, codes.max() + 1 + np.arange(len(codes)), codes))[0]
    doubts = [
        _of_new_classes(model, ours),
        of_rare_classes(ours, model.n_outputs),
        _of_training_rows(model, digests, ours),
        _of_known_groups(model, int((codes >= 0).sum())),
    ]
    return replace(Comparison.of_test(model, answers, groups), doubts=tuple(filter(None, doubts)))


def _digests(rows: Rows) -> NDArray[np.int64]:
    texts = (np.log(text.scales[text.codes].clip(1e-300)) for text in rows.texts)
    cells = np.column_stack([np.zeros(len(rows)), rows.numbers, rows.ranks, rows.codes, *texts])
    cells = cells.round(7) + 0.0  # another machine may encode a row with other last digits, or −0
    return pd.util.hash_pandas_object(pd.DataFrame(cells), index=False).to_numpy().view(np.int64)


def _of_new_classes(model: Model, answers: Answers) -> str | None:
    if not (count := answers.count_unknown(model)):
        return None
    new = [f"{label!r:.60}" for label in (answers.classes or [])[model.n_outputs :]]
    return (
        f"The model never saw the class of {counted(count, 'row')}, and gets it wrong at a great "
        f"cost in log loss: {first_few(new)}."
    )


def of_rare_classes(answers: Answers, n_classes: int) -> str | None:
    """What tested rows can tell of the rarest among the first `n_classes`, if that is little."""
    if answers.classes is None:
        return None
    names = [f"{label!r:.60}" for label in answers.classes]
    sizes, said = np.bincount(answers.truth, minlength=n_classes)[:n_classes], []
    if absent := [names[k] for k in np.flatnonzero(sizes == 0)]:
        listed = first_few(absent)
        said.append(f"No tested row is of {listed}, so the scores do not tell if such are found.")
    if len(few := np.flatnonzero((sizes > 0) & (sizes < _FEW_ROWS))):
        rarest = few[sizes[few].argmin()]
        found = answers.predicted[answers.truth == rarest].argmax(axis=1) == rarest
        low, high = binomtest(int(found.sum()), len(found)).proportion_ci()
        said.append(
            f"The scores rest on only {counted(len(found), 'row')} of the rarest class, "
            f"{names[rarest]}, and are less sure than they look. The model finds {found.sum()}, "
            f"which fits a true recall of {low:.0%} to {high:.0%}."
        )
    return " ".join(said) or None


def _of_training_rows(model: Model, digests: NDArray[np.int64], answers: Answers) -> str | None:
    neighbours = model.neighbours
    known = pd.MultiIndex.from_arrays([_digests(neighbours.rows), neighbours.targets])
    given = pd.MultiIndex.from_arrays([digests, answers.truth.reshape(len(answers), -1)[:, 0]])
    if (count := int(given.isin(known).sum())) <= _COINCIDENCES * len(answers):
        return None
    return (
        f"The training rows include {count:,} of these {counted(len(answers), 'row')}, target and "
        "all. If they are the same records, the scores are optimistic."
    )


def _of_known_groups(model: Model, count: int) -> str | None:
    if not count or (group := model.encoder.group) is None:
        return None
    name = model.columns[group].name
    return (
        f"The model knew the {name} of {counted(count, 'row')} from training, so for a new {name} "
        "the scores are optimistic."
    )
