"""Reading true targets: a file of new rows to score a fitted model on, or one label."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hyperkernels.cli.console import listed, note
from hyperkernels.cli.reading import Names, reading_for
from hyperkernels.encoding.columns.categories import CategoryEncoder, level_name
from hyperkernels.encoding.target_codes import without_codes
from hyperkernels.encoding.targets import targets_in_file
from hyperkernels.model.model import SupervisedModel
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.progress import stage
from hyperkernels.tables.files.request import FileOptions
from hyperkernels.tables.files.source import counted
from hyperkernels.tables.table import Table


class Labelled(NamedTuple):
    """Rows, their targets, the targets' names, and whichever of the wanted keys the file has."""

    rows: Table
    y: NDArray[Any]
    targets: list[str]
    keys: Table


def read_labelled(
    model: SupervisedModel,
    path: Path,
    options: FileOptions,
    targets: Names = None,
    keys: Names = None,
) -> Labelled:
    """The rows that have targets. The names of the `targets` default to the model's."""
    known = model.target_names
    if not targets and not all(isinstance(name, str) for name in known):
        raise InputError("the model does not know what its target is called; pass --target")
    if len(targets := targets or known) != len(known):
        raise InputError(f"the model predicts {counted(len(known), 'target')}; name as many")
    if set(targets) == set(known):
        targets = known
    opened = reading_for(model.encoder, path, options, targets, keys, labelled=True, whole=True)
    with stage("Reading"), opened as (names, chunks):
        ((table, cells),) = chunks
        of_targets = cells.select(range(len(targets)))
        _, values, labelled = targets_in_file(of_targets, model.task_name)
        if not model.keep_outliers:
            values, labelled = without_codes(of_targets, table, model.task_name, values, labelled)
    if n_unknown := int((~labelled).sum()):
        note(f"Left out {counted(n_unknown, 'row')} of {path} without a target.")
    rows, found = np.flatnonzero(labelled), cells.select(range(len(targets), len(names)))
    return Labelled(table.take(rows), values, names[: len(targets)], found.take(rows))


def positive_class(label: str, classes: Sequence[Any]) -> int:
    """The place of the class that --positive names."""
    if (place := find_class(label, classes)) is None:
        raise InputError(f"there is no class {label!r}; pass --positive one of {listed(classes)}")
    return place


def find_class(label: str, classes: Sequence[Any]) -> int | None:
    """The place of the class that an option names, in any spelling that a file may have: 1, 1.0."""
    if label in (names := list(map(str, classes))):
        return names.index(label)
    place = CategoryEncoder(list(map(level_name, names)), matches_loosely=False).code(label)
    return place if place >= 0 else None
