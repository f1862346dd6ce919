"""`hyperkernels detect`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from hyperkernels.cli import options
from hyperkernels.cli.console import note, progress_bars
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.memory import DEFAULT_MEMORY_LIMIT
from hyperkernels.runtime.remarks import gathering_remarks

_HEADER = ["score", "novel", "unusual_columns"]
_CHUNK_ROWS = 50_000


def detect(
    file: options.DataFile,
    reference: Annotated[
        Path | None,
        Option("--reference", metavar="FILE", help="Normal rows; by default, the file itself."),
    ] = None,
    contamination: Annotated[
        float, Option("--contamination", metavar="SHARE", help="The share of normal rows to flag.")
    ] = 0.05,
    output: options.CsvOutput = None,
    drop: options.Drop = None,
    categorical: options.Categorical = None,
    keep: options.Keep = None,
    ids: options.Ids = None,
    memory_limit: options.MemoryLimit = DEFAULT_MEMORY_LIMIT,
    encoding: options.Encoding = None,
    sep: options.Sep = None,
    decimal: options.Decimal = None,
    date_order: options.DateOrder = None,
    sheet: options.Sheet = None,
) -> None:
    """Score how unusual each row of a table is, as CSV. Lower scores are more unusual."""
    from hyperkernels.cli.models import show_columns
    from hyperkernels.cli.output import check_output, is_piped
    from hyperkernels.cli.reading import read_examples, reading_for
    from hyperkernels.estimators.default.detector import HyperkernelDetector
    from hyperkernels.tables.files.opening import STANDARD_INPUT
    from hyperkernels.tables.files.source import FileOptions

    if not 0 < contamination <= 0.5:
        raise InputError(
            f"--contamination is a share above 0 and up to 0.5, not {contamination:g}; try 0.05"
        )
    if file == reference == STANDARD_INPUT:
        raise InputError("standard input can be read only once; name a file for --reference")
    check_output(output, file, reference or file, written_as="CSV")
    reading = FileOptions(encoding, sep, decimal, date_order, sheet)
    with gathering_remarks(), progress_bars(beside_rows=is_piped(output)):
        normal = read_examples(
            reference or file,
            reading,
            drop=drop,
            categorical=categorical,
            keep=keep,
            ids=ids,
            ids_may_lack=reference is not None,
        )
        model = HyperkernelDetector(
            contamination=contamination,
            categorical=normal.categorical or None,
            keep=normal.keep or None,
            memory_limit=memory_limit,
        ).fit(normal.features)
        if len(model.encoder_.used) == len(model.encoder_.constants):
            raise InputError(f"no column of {reference or file} varies; give rows that differ")
        show_columns(model.columns_, note)
        if reference is None:
            _write_scores(model, normal.ids.names, _own_chunks(normal), output)
        else:
            with reading_for(model.encoder_, file, reading, ids=ids) as rows:
                _write_scores(model, rows.id_names, rows.chunks, output)


def _own_chunks(examples: Any) -> Iterator[tuple[Any, list[Any]]]:
    from hyperkernels.cli.reading import ids_as_text
    from hyperkernels.runtime.threads import slices

    features = replace(examples.features, checked=True)
    for chunk in slices(len(features), _CHUNK_ROWS):
        yield features.take(chunk), ids_as_text(examples.ids.take(chunk))


def _write_scores(
    model: Any, id_names: Iterable[object], chunks: Iterable[tuple[Any, Any]], output: Path | None
) -> None:
    import numpy as np

    from hyperkernels.cli.output import writing_csv
    from hyperkernels.runtime.progress import stage
    from hyperkernels.tables.files.source import counted

    n_rows = n_novel = 0
    with stage("Scoring"), writing_csv(output, [*_HEADER, *map(str, id_names)]) as write:
        for table, id_columns in chunks:
            scores = model.score_samples(table)
            novel, names = scores < model.offset_, np.full(len(table), "", object)
            if novel.any():
                flagged = replace(table.take(np.flatnonzero(novel)), checked=True)
                unusual = model.unusual_columns(flagged)
                names[novel] = ["; ".join(map(str, columns)) for columns in unusual]
            write(scores, novel.astype(int), names, *id_columns)
            n_rows, n_novel = n_rows + len(table), n_novel + int(novel.sum())
    note(f"Novel: {n_novel:,} of {counted(n_rows, 'row')}, with scores under {model.offset_:.3g}.")
