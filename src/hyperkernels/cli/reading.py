"""Reading a command's input: a table to learn from, or new rows for a model."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import pyarrow as pa

from hyperkernels.cli.console import listed, note
from hyperkernels.cli.knowledge import KnownColumns, read_outcomes, read_weights
from hyperkernels.cli.options import ColumnFlags, ModelFlags
from hyperkernels.encoding.checks.subjects import may_name_subjects
from hyperkernels.encoding.columns.categories import CategoryEncoder
from hyperkernels.encoding.columns.encoder import Encoder
from hyperkernels.encoding.columns.knowledge import with_truths_as_numbers
from hyperkernels.encoding.columns.text import TextEncoder
from hyperkernels.encoding.target_codes import without_codes
from hyperkernels.encoding.targets import Task, have_started
from hyperkernels.runtime.arrays import Mask, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.progress import stage
from hyperkernels.runtime.remarks import gathering_remarks, warn
from hyperkernels.tables.cells import no_cells
from hyperkernels.tables.conventions import History
from hyperkernels.tables.files.opening import open_table
from hyperkernels.tables.files.request import FileOptions
from hyperkernels.tables.files.source import Source, counted
from hyperkernels.tables.header import Header, Name
from hyperkernels.tables.names import are_positions, are_text, spelled, warn_of_other_names
from hyperkernels.tables.parsing import typed_table, with_conventions
from hyperkernels.tables.table import Table
from hyperkernels.tables.time_order import read_times
from hyperkernels.tables.typed import Typed, TypedTable

Names = Sequence[str] | None
Chunks = Iterator[tuple[Table, Table]]  # the columns of a model, and the IDs beside them


class Roles(NamedTuple):
    """The names of a file's columns in each role. From `categorical` to `group` they are `used`."""

    used: list[Name]
    targets: list[Name]
    ids: list[Name]
    categorical: list[Name]
    text: list[Name]
    keep: list[Name]
    group: Name | None = None
    known: KnownColumns = KnownColumns()

    @classmethod
    def of(
        cls, source: Source, targets: Names, flags: ColumnFlags, learning: ModelFlags
    ) -> "Roles":
        target_names, ids, dropped, categorical, text, keep = (
            list(dict.fromkeys(source.names[j] for j in source.header.positions(names)))
            for names in (targets, flags.ids, flags.drop, flags.categorical, flags.text, flags.keep)
        )
        known, group = (
            KnownColumns.of(source, learning, [*target_names, *ids, *dropped]),
            learning.group,
        )
        set_aside = {*target_names, *ids, *dropped, *known.beside_targets}
        tie = None if group is None else source.names[source.header.positions([group])[0]]
        if tie in (*target_names, *dropped):
            raise InputError(f"--group {group} is also a target or dropped; name another column")
        if tie is not None:
            set_aside, categorical = set_aside - {tie}, list(dict.fromkeys([*categorical, tie]))
        used, categorical, text, keep = (
            [name for name in names if name not in set_aside]
            for names in (source.names, categorical, text, keep)
        )
        if not used:
            raise InputError(f"{source.request.label} has no column left to learn from; add one")
        return cls(used, target_names, ids, categorical, text, keep, tie, known)

    def column_options(self) -> dict[str, Any]:
        """As the estimators take them."""
        return {name: getattr(self, name) or None for name in ("categorical", "text", "keep")}


@dataclass(frozen=True)
class Examples:
    """A file's rows, typed. On a cluster, `features` and `targets` are Dask's, without `ids`.

    `sizes` counts the rows of each label, or all rows under None. `times` put the rows in order.
    `dropped` has the columns of --drop that may name subjects, if they were asked for.
    `unfinished` has the untyped rows without a target, and which of them `have_started`.
    """

    roles: Roles
    features: Any
    targets: Any
    task: Task | None
    sizes: Counter[Any]
    ids: Any = None
    times: Any = None
    dropped: Any = None
    unfinished: tuple[Table, Mask] | None = None
    weights: Any = None


@gathering_remarks()
def read_examples(
    path: Path,
    options: FileOptions,
    flags: ColumnFlags,
    targets: Names = None,
    task: Task | None = None,
    optional_ids: Names = None,
    learning: ModelFlags | None = None,
    time: str | None = None,
    *,
    with_dropped: bool = False,
) -> Examples:
    """Read and type a whole file. Given `targets`, rows without one are left out.

    So are those without a `time`, if that names a column. A code such as −999 is no target,
    unless `learning` keeps outliers.
    """
    learning = learning or ModelFlags()
    expected = [name for names in (targets, *astuple(flags)) for name in names or ()]
    with stage("Reading"), open_table(path, options, expected=expected, note=note) as source:
        roles = Roles.of(
            source,
            targets,
            replace(flags, ids=flags.ids or _present(optional_ids, source)),
            learning,
        )
        clock = [] if time is None else [time]
        if any(source.names[j] in roles.targets for j in source.header.positions(clock)):
            raise InputError(f"--time {time} is also a target; name another column")
        aside = [*roles.ids, *(_dropped_keys(source, roles) if with_dropped else ())]
        outcomes = [*roles.targets, *roles.known.beside_targets]
        table = source.read(source.header.positions([*roles.used, *aside, *outcomes, *clock]))
    n_used, n_others = len(roles.used), len(roles.used) + len(aside)
    levels = set(table.select(range(n_used)).positions([*roles.categorical, *roles.text]))
    table, values = with_conventions(table, {*levels, *range(n_used, n_others)}), np.empty(0)
    table, times = (table, None) if time is None else _timed(table)
    unfinished = weights = None
    if roles.targets:
        of_targets = range(n_others, n_others + len(roles.targets))
        of_outcomes = table.select(range(n_others, table.shape[1]))
        task, values, known = read_outcomes(of_outcomes, roles.known, roles.known.task(task))
        if task == "classification" or not learning.keep_outliers:
            used = table.select(range(n_used))
            values, known = without_codes(table.select(of_targets), used, task, values, known)
        if n_unknown := int((~known).sum()):
            note(f"Left out {counted(n_unknown, 'row')} without a target.")
            rest = table.take(np.flatnonzero(~known))
            unfinished = rest.select(range(n_used)), have_started(rest.select(of_targets))
            table = table.take(np.flatnonzero(known))
            times = None if times is None else times[known]
        weights = read_weights(table, roles.known)
    cuts = [0, n_used, n_used + len(roles.ids), n_others]
    features, ids, dropped = (table.select(range(*ends)) for ends in pairwise(cuts))
    with stage("Typing the columns"):
        features = typed_table(features, levels)
    monotone = set(features.positions(list(roles.known.monotonic_cst))) - levels
    features = replace(features, columns=with_truths_as_numbers(features.columns, monotone))
    del table
    pa.default_memory_pool().release_unused()  # the text, which the fit needs the room of
    sizes = Counter(values.tolist() if task == "classification" else {None: len(features)})
    features = replace(features, target_names=roles.targets)
    return Examples(roles, features, values, task, sizes, ids, times, dropped, unfinished, weights)


def _dropped_keys(source: Source, roles: Roles) -> list[Name]:
    """In a format with types, a column may have been dropped because it cannot be read."""
    taken = {*roles.used, *roles.ids, *roles.targets, *roles.known.beside_targets}
    dropped = [name for name in source.names if name not in taken]
    return [name for name in dropped if source.schema is None or may_name_subjects(name)]


def _timed(table: Table) -> tuple[Table, Vector]:
    """The other columns of the rows that have a time in the last one, and those times."""
    *others, last = range(table.shape[1])
    times = read_times(table.select([last]))
    if (unknown := np.isnan(times)).any():
        note(f"Left out {counted(int(unknown.sum()), 'row')} without a time.")
    return table.select(others).take(np.flatnonzero(~unknown)), times[~unknown]


@contextmanager
def reading_for(
    encoder: Encoder,
    path: Path,
    options: FileOptions,
    ids: Names,
    optional_ids: Names = None,
    *,
    labelled: bool = False,
    whole: bool = False,
) -> Iterator[tuple[list[str], Chunks]]:
    """The names of a file's IDs, and its rows for a fitted model. Memory does not grow with it.

    Of a `labelled` file, the `ids` are the targets, and any `optional_ids` follow them. A file that
    is read `whole` comes in one chunk.
    """
    names = [encoder.columns[j].name for j in encoder.used]
    unnamed = are_positions([column.name for column in encoder.columns])
    expected = [*map(spelled, () if unnamed else names), *(ids or ())]
    features = [each.levels if isinstance(each, TextEncoder) else each for each in encoder.features]
    levels = [name for each in features if isinstance(each, CategoryEncoder) for name in each.names]
    opened = open_table(path, options, expected=expected, note=note, levels=levels)
    with gathering_remarks(), opened as source:
        places = source.header.positions(ids or _present(optional_ids, source))
        positions = _match(source, encoder, places if labelled else [])
        if labelled:
            places += source.header.positions(_present(optional_ids, source))
        wanted = [*positions.values(), *places]
        chunks = [source.read(wanted)] if whole else source.chunks(wanted)
        yield [str(source.names[j]) for j in places], _chunks(chunks, encoder, positions)


def _present(names: Names, source: Source) -> list[str]:
    return [name for name in names or () if name in source.header]


def _match(source: Source, encoder: Encoder, targets: list[int]) -> dict[int, int]:
    """Where the file has each column that the model uses. It may lack the optional ones."""
    columns = encoder.columns
    every = [column.name for column in columns]
    others = [j for j in range(len(source.names)) if j not in targets]
    if are_positions(every):
        if len(others) != len(columns):
            raise InputError(
                f"the model's {len(columns)} columns have no names, and {source.request.label} has "
                f"{len(others)}; give it exactly the model's columns, in their order"
            )
        numbered, given = list(map(str, every)), [source.names[j] for j in others]
        if given != numbered and set(given) == set(numbered):
            warn(
                f"the columns of {source.request.label} are numbered out of order, and the model's "
                "have no names, so they are taken as they stand; give them in the order of the fit"
            )
        return {j: others[j] for j in encoder.used}
    written = [str(name) if str(name) in source.header else spelled(name) for name in every]
    optional = {*encoder.constants, *encoder.optional}
    needed = [j for j in encoder.used if j not in optional or written[j] in source.header]
    names = [written[j] for j in needed]
    strange = not are_text(every) and not any(name in source.header for name in written)
    if strange and len(others) == len(columns):
        warn_of_other_names(written[0])
        return {j: others[j] for j in encoder.used}
    known = Header(written)
    spare = [source.names[j] for j in others if source.names[j] not in known]
    if missing := [name for name in names if name not in source.header]:
        cure = _renaming(missing[0], spare) or f"it has {listed(map(repr, source.names))}"
        raise InputError(
            f"{source.request.label} lacks {counted(len(missing), 'column')} that the model needs: "
            f"{listed(map(repr, missing))}; {cure}"
        )
    if encoder.group is not None and (group := written[encoder.group]) not in source.header:
        said = (
            f"No column {group!r} in {source.request.label}, so every row is taken as a new group"
        )
        note("; ".join(filter(None, [said, _renaming(group, spare)])) + ".")
    if encoder.auxiliary_kind == "exposure" and encoder.auxiliary not in needed:
        name = written[cast(int, encoder.auxiliary)]
        said = f"No column {name!r} in {source.request.label}, so the answers are rates"
        note("; ".join(filter(None, [said, _renaming(name, spare)])) + ".")
    return dict(zip(needed, source.header.positions(names), strict=True))


def _renaming(lacking: str, spare: list[Name]) -> str | None:
    nearest = Header(spare).nearest(lacking)
    return None if nearest is None else f"if {nearest!r} is {lacking!r}, rename it"


def _chunks(chunks: Iterable[Table], encoder: Encoder, positions: dict[int, int]) -> Chunks:
    history = History()
    names = [column.name for column in encoder.columns]
    for chunk in chunks:
        nothing = no_cells(len(chunk))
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
        yield table, chunk.select(range(len(positions), chunk.shape[1]))
