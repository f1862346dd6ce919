"""Reading Parquet partitions on a Dask cluster, for `hyperkernels fit --scheduler`."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import compress
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from hyperkernels.cli.console import note
from hyperkernels.cli.reading import Examples, Names, Roles
from hyperkernels.data.partitions import located
from hyperkernels.data.targets import Task, numbers_or_missing, targets_in_file
from hyperkernels.runtime.errors import InputError, import_extra
from hyperkernels.runtime.progress import stage
from hyperkernels.tables.files.opening import is_parquet, open_table
from hyperkernels.tables.files.parquet import folder_keys, parquet_dataset, parquet_format
from hyperkernels.tables.files.source import counted
from hyperkernels.tables.header import Name
from hyperkernels.tables.limits import MAX_CLASSES
from hyperkernels.tables.table import Table

_CONNECT_SECONDS = 10


@contextmanager
def examples_on_cluster(
    address: str, path: Path, *, task: Task | None, **names: Names
) -> Iterator[Examples]:
    """The examples as lazy Dask frames, while the cluster at `address` computes them."""
    if not is_parquet(path):
        raise InputError(f"--scheduler reads Parquet, and {path} is not; name a Parquet folder")
    with open_table(path) as source:
        roles = Roles.of(source, **names)
        next(source.chunks(roles.used), None)  # refuses columns that cannot be read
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
            yield _examples(path, source.names, roles, task)
        except distributed.KilledWorker:
            raise InputError(
                "one partition killed every worker that took it; give the workers more memory, "
                "or write smaller partitions"
            ) from None


def _examples(path: Path, names: Sequence[Name], roles: Roles, task: Task | None) -> Examples:
    frames = import_extra("dask.dataframe", extra="dask")
    used, target_columns, id_columns, as_categories, kept = (
        [names[j] for j in role] for role in roles
    )
    whole = frames.read_parquet(
        path.resolve(),
        columns=[*used, *target_columns],
        index=False,
        parquet_file_extension=None,
        dataset=_dask_options(path.resolve()),
    )
    known = whole.dropna(subset=target_columns)
    with stage("Reading the targets"):
        task, labels = _task_and_labels(known[target_columns], task)
        if task == "classification":
            known = known[known[target_columns[0]].isin(list(labels))]
            targets = (
                known[target_columns[0]]
                .astype(object)
                .map(labels, meta=(target_columns[0], object))
            )
            sizes = Counter(targets.value_counts().compute().to_dict())
        else:
            meta = known._meta.astype(dict.fromkeys(target_columns, float))
            known = known.map_partitions(_with_numbers, target_columns, meta=meta).dropna(
                subset=target_columns
            )
            targets, sizes = (
                known[target_columns if len(target_columns) > 1 else target_columns[0]],
                Counter({None: len(known)}),
            )
        if n_unknown := len(whole) - sizes.total():
            note(f"Left out {counted(n_unknown, 'row')} without a target.")
    ids = Table(id_columns, [], range(0))
    return Examples(known[used], ids, as_categories, kept, target_columns, targets, task, sizes)


def _dask_options(path: Path) -> dict[str, Any]:
    """Dask heeds the format, and the types of the folders' keys, only given a schema of keys."""
    schema = parquet_dataset(path).schema
    keys = pa.schema(map(schema.field, folder_keys(path)))
    return {"format": parquet_format(), "partitioning": {"flavor": "hive", "schema": keys}}


def _task_and_labels(targets: Any, task: Task | None) -> tuple[Task, dict[Any, Any]]:
    """Decided as for one file, from the distinct targets; with the label that each one means."""
    few = _few(targets.map_partitions(_few).compute())
    if few.empty:
        raise InputError(f"no row has a value for {few.columns[0]!r}; fill some in")
    with located("the distinct targets"):
        task, values, known = targets_in_file(Table.of(few), range(few.shape[1]), task)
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


def _with_numbers(part: pd.DataFrame, names: list[Name]) -> pd.DataFrame:
    with located("a partition"):
        numbers = numbers_or_missing(Table.of(part[names]), range(len(names)))
    return part.assign(**dict(zip(map(str, names), numbers.T, strict=True)))
