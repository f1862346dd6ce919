"""Reading a command's input: a table to learn from, or new rows for a model."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hyperkernels.cli.console import listed, note
from hyperkernels.data.columns.encoder import Encoder
from hyperkernels.data.targets import Task, targets_in_file
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.progress import stage
from hyperkernels.runtime.remarks import gathering_remarks, warn
from hyperkernels.tables.cells import as_text
from hyperkernels.tables.conventions import History
from hyperkernels.tables.files.opening import open_table
from hyperkernels.tables.files.source import FileOptions, Source, counted
from hyperkernels.tables.header import Header, Name
from hyperkernels.tables.names import are_positions, are_text, spelled, warn_of_other_names
from hyperkernels.tables.parsing import typed_table, with_conventions
from hyperkernels.tables.table import Table
from hyperkernels.tables.typed import Typed, TypedTable

Names = Sequence[str] | None


@dataclass(frozen=True)
class Examples:
    """A file's rows, typed. `categorical` and `keep` are the options, as the file spells them.

    `sizes` counts the rows of each label, or all rows under None. On a cluster, `features` and
    `targets` are Dask's.
    """

    features: Any
    ids: Table
    categorical: list[Name]
    keep: list[Name]
    target_names: list[Name]
    targets: Any
    task: Task | None
    sizes: Counter[Any]


class Roles(NamedTuple):
    """Where the columns of each role are. `as_categories` and `kept` are among the `used`."""

    used: list[int]
    target_columns: list[int]
    id_columns: list[int]
    as_categories: list[int]
    kept: list[int]

    @classmethod
    def of(
        cls,
        source: Source,
        *,
        targets: Names,
        ids: Names,
        drop: Names,
        categorical: Names,
        keep: Names,
    ) -> "Roles":
        target_columns, id_columns, dropped, as_categories, kept = (
            list(dict.fromkeys(source.header.positions(names)))
            for names in (targets, ids, drop, categorical, keep)
        )
        set_aside = {*target_columns, *id_columns, *dropped}
        used = [j for j in range(len(source.names)) if j not in set_aside]
        if not used:
            raise InputError(f"{source.request.label} has no column left to learn from; add one")
        as_categories, kept = (
            [j for j in role if j not in set_aside] for role in (as_categories, kept)
        )
        return cls(used, target_columns, id_columns, as_categories, kept)


@gathering_remarks()
def read_examples(
    path: Path,
    options: FileOptions,
    *,
    targets: Sequence[str] = (),
    task: Task | None = None,
    drop: Names = None,
    categorical: Names = None,
    keep: Names = None,
    ids: Names = None,
    ids_may_lack: bool = False,
) -> Examples:
    """Read and type a whole file. Given `targets`, rows without one are left out."""
    needed = (targets, None if ids_may_lack else ids, drop, categorical, keep)
    expected = [name for names in needed for name in names or ()]
    with stage("Reading"), open_table(path, options, expected=expected, note=note) as source:
        ids = [name for name in ids or () if name in source.header or not ids_may_lack]
        used, target_columns, id_columns, as_categories, kept = Roles.of(
            source, targets=targets, ids=ids, drop=drop, categorical=categorical, keep=keep
        )
        table = source.read([*used, *id_columns, *target_columns])
    n_used, n_others = len(used), len(used) + len(id_columns)
    levels = {place for place, j in enumerate(used) if j in as_categories}
    table, values = with_conventions(table, {*levels, *range(n_used, n_others)}), np.empty(0)
    if target_columns:
        task, values, known = targets_in_file(table, range(n_others, table.shape[1]), task)
        if n_unknown := int((~known).sum()):
            note(f"Left out {counted(n_unknown, 'row')} without a target.")
            table = table.take(np.flatnonzero(known))
    features, id_table = table.select(range(n_used)), table.select(range(n_used, n_others))
    with stage("Typing the columns"):
        features = typed_table(features, levels)
    del table
    pa.default_memory_pool().release_unused()  # the text, which the fit needs the room of
    return Examples(
        features=replace(features, target_names=[source.names[j] for j in target_columns]),
        ids=id_table,
        categorical=[source.names[j] for j in as_categories],
        keep=[source.names[j] for j in kept],
        target_names=[source.names[j] for j in target_columns],
        targets=values,
        task=task,
        sizes=Counter(values.tolist() if task == "classification" else {None: len(features)}),
    )


@dataclass(frozen=True)
class NewRows:
    """A file's rows for a fitted model. Each chunk is the model's columns, and the IDs' text."""

    id_names: list[Name]
    chunks: Iterator[tuple[Table, list[list[str | None]]]]


@contextmanager
def reading_for(
    encoder: Encoder,
    path: Path,
    options: FileOptions,
    *,
    ids: Names = None,
    optional_ids: Names = (),
) -> Iterator[NewRows]:
    """Open a file, and match its columns to a model's by name. Memory does not grow with it."""
    names = [encoder.columns[j].name for j in encoder.used]
    unnamed = are_positions([column.name for column in encoder.columns])
    expected = [*map(spelled, () if unnamed else names), *(ids or ())]
    with gathering_remarks(), open_table(path, options, expected=expected, note=note) as source:
        wanted = ids or [name for name in optional_ids or () if name in source.header]
        id_columns = source.header.positions(wanted)
        chunks = _chunks(source, encoder, _match(source, encoder), id_columns)
        yield NewRows([source.names[j] for j in id_columns], chunks)


def ids_as_text(ids: Table) -> list[list[str | None]]:
    """Each column's cells, as they were written."""
    return [as_text(cells).to_pylist() for cells in ids.columns]


def _match(source: Source, encoder: Encoder) -> dict[int, int]:
    """Where the file has each column that the model uses. It may lack a detector's constants."""
    columns = encoder.columns
    every = [column.name for column in columns]
    if are_positions(every):
        if len(source.names) != len(columns):
            raise InputError(
                f"the model's {len(columns)} columns have no names, and {source.request.label} has "
                f"{len(source.names)}; give it exactly the model's columns, in their order"
            )
        numbered = list(map(str, every))
        if list(source.names) != numbered and set(source.names) == set(numbered):
            warn(
                f"the columns of {source.request.label} are numbered out of order, and the model's "
                "have no names, so they are taken as they stand; give them in the order of the fit"
            )
        return {j: j for j in encoder.used}
    written = [str(name) if str(name) in source.header else spelled(name) for name in every]
    needed = [j for j in encoder.used if j not in encoder.constants or written[j] in source.header]
    names = [written[j] for j in needed]
    strange = not are_text(every) and not any(name in source.header for name in written)
    if strange and len(source.names) == len(columns):
        warn_of_other_names(written[0])
        return {j: j for j in encoder.used}
    if missing := [name for name in names if name not in source.header]:
        known = Header(written)
        nearest = Header([name for name in source.names if name not in known]).nearest(missing[0])
        cure = f"it has {listed(map(repr, source.names))}"
        if nearest is not None:
            cure = f"if {nearest!r} is {missing[0]!r}, rename it"
        raise InputError(
            f"{source.request.label} lacks {counted(len(missing), 'column')} that the model needs: "
            f"{listed(map(repr, missing))}; {cure}"
        )
    return dict(zip(needed, source.header.positions(names), strict=True))


def _chunks(
    source: Source, encoder: Encoder, positions: dict[int, int], id_columns: list[int]
) -> Iterator[tuple[Table, list[list[str | None]]]]:
    history = History()
    names = [column.name for column in encoder.columns]
    for chunk in source.chunks([*positions.values(), *id_columns]):
        nothing = pa.chunked_array([pa.nulls(len(chunk), pa.string())])
        given = dict(zip(positions, zip(chunk.names, chunk.columns, strict=True), strict=False))
        pairs = [given.get(j, (names[j], nothing)) for j in encoder.used]
        used = replace(
            chunk, names=[name for name, _ in pairs], columns=[each for _, each in pairs]
        )
        typed = dict(zip(encoder.used, encoder.typed(used, history), strict=True))
        unused = Typed("number", np.broadcast_to(np.nan, len(chunk)))
        table = TypedTable(
            names, [typed.get(j, unused) for j in range(len(names))], chunk.row_numbers
        )
        yield table, ids_as_text(chunk.select(range(len(positions), chunk.shape[1])))
