"""Reading Parquet partitions on a Dask cluster, for `hyperkernels fit --scheduler`."""

import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hyperkernels.cli.console import note
from hyperkernels.cli.options import ColumnFlags, ModelFlags
from hyperkernels.cli.reading import Examples, Names, Roles
from hyperkernels.encoding.censoring import read_events, written_sides
from hyperkernels.encoding.partitions import located
from hyperkernels.encoding.targets import Task, targets_in_file
from hyperkernels.runtime.errors import InputError, import_extra
from hyperkernels.runtime.progress import stage
from hyperkernels.tables.files.opening import is_parquet, open_table
from hyperkernels.tables.files.parquet import folder_keys, parquet_format, range_index
from hyperkernels.tables.files.source import counted
from hyperkernels.tables.header import Name
from hyperkernels.tables.limits import MAX_CLASSES
from hyperkernels.tables.parsing import read_targets
from hyperkernels.tables.table import Table

_CONNECT_SECONDS = 10


@contextmanager
def examples_on_cluster(
    address: str,
    path: Path,
    flags: ColumnFlags,
    targets: Names,
    task: Task | None,
    learning: ModelFlags,
) -> Iterator[Examples]:
    """The examples as lazy Dask frames, while the cluster at `address` computes them."""
    if not is_parquet(path):
        raise InputError(f"--scheduler reads Parquet, and {path} is not; name a Parquet folder")
    with open_table(path) as source:
        roles = Roles.of(source, targets, flags, learning)
        counted_off = range_index(source.schema)  # Dask does not offer it as a column
        roles = roles._replace(used=[name for name in roles.used if name not in counted_off])
        used = source.header.positions(roles.used)
        next(source.chunks(used), None)  # refuses columns that cannot be read
    distributed = import_extra("distributed", extra="dask")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Dask scheduler answers at {address} ({error}); pass the address that "
            "`dask scheduler` printed, such as tcp://HOST:8786"
        ) from None
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "left out the columns")  # the summary says so
        if not client.nthreads():
            raise InputError(f"the scheduler has no workers; start some: dask worker {address}")
        try:
            yield _examples(path, source.schema, roles, roles.known.task(task))
        except distributed.KilledWorker:
            raise InputError(
                "one partition killed every worker that took it; give the workers more memory, "
                "or write smaller partitions"
            ) from None


def _examples(path: Path, schema: pa.Schema, roles: Roles, task: Task | None) -> Examples:
    frames = import_extra("dask.dataframe", extra="dask")
    path, used, names = path.resolve(), roles.used, roles.targets
    # Dask heeds the format, and the types of the folders' keys, only given a schema of keys.
    keys = {"flavor": "hive", "schema": pa.schema(map(schema.field, folder_keys(path).names))}
    whole = frames.read_parquet(
        path,
        columns=[*used, *names, *roles.known.beside_targets],
        index=False,
        parquet_file_extension=None,
        ignore_metadata_file=True,  # which may list only the files of an earlier day
        dataset={"format": parquet_format(), "partitioning": keys, "schema": schema},
    )
    known = whole.dropna(subset=names, how="all")
    with stage("Reading the targets"):
        task, labels = _task_and_labels(known[names], task, schema)
        if task == "classification":
            known = known[known[names[0]].isin(list(labels))]
            targets = known[names[0]].astype(object).map(labels, meta=(names[0], object))
            sizes = Counter(targets.value_counts().compute().to_dict())
        else:
            example = import_extra("dask.dataframe.utils", extra="dask").make_meta(known)
            event = roles.known.event
            as_text = event is not None or any(example[name].dtype.kind == "O" for name in names)
            meta = example.astype(dict.fromkeys(names, object if as_text else float))
            known = known.map_partitions(_with_numbers, names, event, as_text, meta=meta)
            known = known.dropna(subset=names, how="all")
            targets = known[names if len(names) > 1 else names[0]]
            sizes = Counter({None: len(known)})
        if n_unknown := len(whole) - sizes.total():
            note(f"Left out {counted(n_unknown, 'row')} without a target.")
    weights = None if roles.known.weight is None else known[roles.known.weight]
    return Examples(roles, known[used], targets, task, sizes, weights=weights)


def _task_and_labels(
    targets: Any, task: Task | None, schema: pa.Schema
) -> tuple[Task, dict[Any, Any]]:
    """Decided as for one file, from the distinct targets; with the label that each one means."""
    few = _few(targets.map_partitions(_few).compute())
    if few.empty:
        raise InputError(f"no row has a value for {few.columns[0]!r}; fill some in")
    with located("the distinct targets"):
        task, values, known = targets_in_file(replace(Table.of(few), schema=schema), task)
    labels = dict(zip(compress(few.iloc[:, 0].tolist(), known), values.tolist(), strict=True))
    if task == "classification" and len(labels) > MAX_CLASSES:
        raise InputError(
            f"the target has over {MAX_CLASSES:,} labels, the limit; it looks like an ID or a "
            "number to regress on: choose another target, or regression"
        )
    return task, labels


def _few(targets: pd.DataFrame) -> pd.DataFrame:
    """Enough to tell the task: more values than there may be classes, and whether they repeat."""
    firsts, repeats = targets.drop_duplicates(), targets[targets.duplicated()].drop_duplicates()
    return pd.concat([firsts.head(2 * MAX_CLASSES), repeats.head(2 * MAX_CLASSES)])


def _with_numbers(
    part: pd.DataFrame, names: list[Name], event: Name | None, as_text: bool
) -> pd.DataFrame:
    """Targets that may be censored are written `as_text`, such as ">20", which a frame can hold."""
    with located("a partition"):
        numbers: Any = read_targets(cells := Table.of(part[names]), strict=False)
        sides = written_sides(cells, numbers) if len(part) else None
        if event is not None and len(part):
            events = read_events(Table.of(part[[event]]))[:, None]
            numbers, sides = np.where(np.isnan(events), np.nan, numbers), 1 * (events == 0)
    if as_text:
        signs = np.array(["", ">", "<"])[np.zeros(numbers.shape, int) if sides is None else sides]
        gaps, numbers = np.isnan(numbers), np.char.add(signs, numbers.astype(str)).astype(object)
        numbers[gaps] = None
    columns = (pd.Series(each, part.index, object if as_text else float) for each in numbers.T)
    return part.assign(**dict(zip(map(str, names), columns, strict=True)))
