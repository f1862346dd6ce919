"""Reading true targets: a file of new rows to score a fitted model on, or one label."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hyperkernels.cli.console import listed, note
from hyperkernels.cli.knowledge import KnownColumns, read_outcomes, read_weights
from hyperkernels.cli.options import ModelFlags
from hyperkernels.cli.reading import Names, reading_for
from hyperkernels.encoding.columns.categories import CategoryEncoder, level_name
from hyperkernels.encoding.target_codes import without_codes
from hyperkernels.evaluation.answers import LabelledRows
from hyperkernels.model.model import SupervisedModel
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.progress import stage
from hyperkernels.tables.files.request import FileOptions
from hyperkernels.tables.files.source import counted
from hyperkernels.tables.header import Header
from hyperkernels.tables.table import Table


class Labelled(NamedTuple):
    """Rows with their targets, the targets' names, and whichever wanted keys the file has."""

    rows: LabelledRows
    targets: list[str]
    keys: Table


def read_labelled(
    model: SupervisedModel,
    path: Path,
    options: FileOptions,
    targets: Names = None,
    keys: Names = None,
    flags: ModelFlags | None = None,
) -> Labelled:
    """The rows that have targets. The names of those, the event and the weight default to the
    model's. Only the model's weight may be absent.
    """
    known = model.target_names
    if not targets and not all(isinstance(name, str) for name in known):
        raise InputError("the model does not know what its target is called; pass --target")
    if len(targets := targets or known) != len(known):
        raise InputError(f"the model predicts {counted(len(known), 'target')}; name as many")
    if set(targets) == set(known):
        targets = known
    flags = flags or ModelFlags()
    event = flags.event or model.event_name
    if event is not None and model.task_name == "classification":
        raise InputError("--event is for regression, and this model classifies; leave it out")
    needed = [*targets, *(str(name) for name in (event, flags.weight) if name is not None)]
    weight = [] if flags.weight or model.weight_name is None else [str(model.weight_name)]
    optional = [*weight, *(keys or ())]
    opened = reading_for(model.encoder, path, options, needed, optional, labelled=True, whole=True)
    with stage("Reading"), opened as (names, chunks):
        ((table, cells),) = chunks
        has_weight = flags.weight or any(name in Header(names[len(needed) :]) for name in weight)
        last = len(targets) + (event is not None) + bool(has_weight)
        beside = KnownColumns(event=event, weight=names[last - 1] if has_weight else None)
        outcomes, of_targets = cells.select(range(last)), cells.select(range(len(targets)))
        _, values, labelled = read_outcomes(outcomes, beside, model.task_name)
        if not model.keep_outliers:
            values, labelled = without_codes(of_targets, table, model.task_name, values, labelled)
    if n_unknown := int((~labelled).sum()):
        note(f"Left out {counted(n_unknown, 'row')} of {path} without a target.")
    rows, found = np.flatnonzero(labelled), cells.select(range(last, len(names)))
    whole = LabelledRows(table.take(rows), values, read_weights(outcomes.take(rows), beside))
    return Labelled(whole, names[: len(targets)], found.take(rows))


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
