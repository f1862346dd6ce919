"""How `evaluate` parts a table's rows, and which subjects a test file shares with it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperkernels.cli.reading import Examples
from hyperkernels.encoding.columns.categories import GroupEncoder
from hyperkernels.encoding.columns.encoder import Column
from hyperkernels.encoding.targets import class_targets
from hyperkernels.evaluation import folds
from hyperkernels.evaluation.ties import Ties, copy_codes, subject_codes
from hyperkernels.runtime.arrays import Indices, Mask
from hyperkernels.tables.cells import Distinct
from hyperkernels.tables.files.source import counted
from hyperkernels.tables.header import Name
from hyperkernels.tables.notation.numbers import read_numbers
from hyperkernels.tables.parsing import read_columns
from hyperkernels.tables.table import Table
from hyperkernels.tables.typed import Typed


@dataclass(frozen=True, eq=False)
class Split:
    """Folds and their `method` in words, which is `inferred` if no option asked for it."""

    folds: list[folds.Fold]
    method: str
    inferred: bool = False
    doubts: Sequence[str] = ()


def by_time(examples: Examples, count: int, time: str) -> Split:
    method = f"Scores on {count} periods of {time}, each predicted from the rows before it"
    return Split(folds.time_folds(examples.times, count), method)


def by_ties(examples: Examples, columns: Sequence[Column], count: int) -> Split:
    """Random folds that keep each group, each subject and the copies of each row together."""
    y, grouped = _coded_targets(examples), examples.roles.group is not None
    labels = y if examples.task == "classification" else np.zeros(len(y), np.intp)
    reasons = {
        f"the rows of each {k}": codes for k, codes in subjects_of(examples, columns).items()
    }
    reasons["duplicate rows"] = copy_codes(columns, examples.features.columns, y)
    ties = Ties.of(reasons, first_is_binding=grouped)
    inferred = len(ties.kept) > grouped
    if inferred:  # the user could not know how many folds the ties allow
        count = min(count, ties.count)
    method = f"Scores on held-out rows, by {count}-fold cross-validation"
    doubts = [
        f"The folds do not keep {words} together, as that would put most rows in one. "
        "So the scores may be optimistic."
        for words in ties.broken
    ]
    if not ties.kept:
        return Split(folds.random_folds(labels, count), method, doubts=doubts)
    method += f" that keeps {' and '.join(ties.kept)} together"
    return Split(folds.group_folds(ties.codes, labels, count), method, inferred, doubts)


def subjects_of(examples: Examples, columns: Sequence[Column]) -> dict[Name, Indices]:
    """`subject_codes`, where the model read the features as `columns`."""
    dropped = _as_labels(examples.dropped)
    described = [
        Column(name, "number" if _holds_numbers(cells.values) else "category", "dropped")
        for name, cells in dropped.items()
    ]
    typed = [*examples.features.columns, *dropped.values()]
    ids = _as_labels(examples.ids)
    return subject_codes([*columns, *described], typed, ids, _coded_targets(examples))


def of_known_subjects(examples: Examples, subjects: Iterable[Name], keys: Table) -> list[str]:
    """A doubt for each column of subjects in which a test file's `keys` repeat the training rows'.

    The model itself knows its groups.
    """
    features, doubts = examples.features, []
    known = dict(zip(features.names, features.columns, strict=True))
    known |= _as_labels(examples.ids) | _as_labels(examples.dropped)
    for name in subjects:
        if name == examples.roles.group or name not in keys.names:
            continue
        if count := int(_are_known(keys.select(keys.positions([name])), known[name]).sum()):
            doubts.append(
                f"The training rows include the {name} of {counted(count, 'tested row')}, so for "
                f"a new {name} the scores are optimistic."
            )
    return doubts


def _are_known(cells: Table, known: Typed) -> Mask:
    """Which of one column's cells hold a value of `known`. One value for all is no subject."""
    if isinstance(known.values, Distinct):
        groups = GroupEncoder.fit(known.values)
        return (groups.codes(Distinct.of(cells.columns[0])) >= 0) & (len(groups.names) > 1)
    (new,) = read_columns(cells, [known.kind], [known.notation])
    return np.isin(new.leading, known.leading)


def _coded_targets(examples: Examples) -> NDArray[Any]:
    y = examples.targets
    if examples.task == "classification":
        return class_targets(y)[1]
    return np.nan_to_num(np.asarray(y["value"] if y.dtype.names else y, np.float64))


def _as_labels(table: Table) -> dict[Name, Typed]:
    """Columns that nobody learns from are compared as they were written."""
    pairs = zip(table.names, table.columns, strict=True)
    return {name: Typed("category", Distinct.of(cells)) for name, cells in pairs}


def _holds_numbers(cells: Distinct) -> bool:
    return bool(np.isnan(np.fmax(*read_numbers(cells.texts).values())).mean() < 0.5)
