"""`hyperkernels detect`."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from hyperkernels.cli import options
from hyperkernels.cli.console import note, progress_bars
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.memory import DEFAULT_MEMORY_LIMIT
from hyperkernels.runtime.remarks import gathering_remarks
from hyperkernels.tables.files.request import STANDARD_STREAM

if TYPE_CHECKING:
    from hyperkernels.model.model import NoveltyModel
    from hyperkernels.tables.table import Table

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
    output: options.RowsOutput = None,
    written_as: options.Format = None,
    *,
    columns: options.ColumnFlags,
    memory_limit: options.MemoryLimit = DEFAULT_MEMORY_LIMIT,
    reading: options.FileFlags,
) -> None:
    """Score how unusual each row of a table is. Lower scores are more unusual."""
    from hyperkernels.cli.formats import choose_format
    from hyperkernels.cli.models import show_columns
    from hyperkernels.cli.reading import read_examples, reading_for
    from hyperkernels.estimators.default.detector import HyperkernelDetector
    from hyperkernels.runtime.threads import slices

    if not 0 < contamination <= 0.5:
        raise InputError(
            f"--contamination is a share above 0 and up to 0.5, not {contamination:g}; try 0.05"
        )
    if file == reference == STANDARD_STREAM:
        raise InputError("standard input can be read only once; name a file for --reference")
    chosen = choose_format(output, written_as, file, reference or file)
    with gathering_remarks(), progress_bars("Detecting"):
        if reference is None:
            normal = read_examples(file, reading, columns)
        else:
            normal = read_examples(
                reference, reading, replace(columns, ids=None), optional_ids=columns.ids
            )
        detector = HyperkernelDetector(
            contamination=contamination, memory_limit=memory_limit, **normal.roles.column_options()
        )
        model = detector.fit(normal.features).model_
        if len(model.encoder.used) == len(model.encoder.constants):
            raise InputError(f"no column of {reference or file} varies; give rows that differ")
        show_columns(model.columns, note)
        if reference is None:
            rows = replace(normal.features, checked=True)
            parts = slices(len(rows), _CHUNK_ROWS)
            chunks = ((rows.take(part), normal.ids.take(part)) for part in parts)
            _write_scores(model, normal.roles.ids, chunks, output, chosen)
        else:
            with reading_for(model.encoder, file, reading, columns.ids) as opened:
                _write_scores(model, *opened, output, chosen)


def _write_scores(
    model: "NoveltyModel",
    id_names: Iterable[object],
    chunks: Iterable[tuple["Table", "Table"]],
    output: Path | None,
    written_as: str,
) -> None:
    import numpy as np

    from hyperkernels.cli.formats import writing_rows
    from hyperkernels.runtime.progress import stage
    from hyperkernels.tables.files.source import counted

    n_rows = n_novel = 0
    with (
        stage("Scoring"),
        writing_rows(output, written_as, [*_HEADER, *map(str, id_names)]) as write,
    ):
        for table, id_columns in chunks:
            scores = model.answer(table, model.task.scores)
            novel, names = scores < model.threshold, np.full(len(table), "", object)
            if novel.any():
                flagged = replace(table.take(np.flatnonzero(novel)), checked=True)
                unusual = model.answer(flagged, model.unusual_columns)
                names[novel] = ["; ".join(map(str, columns)) for columns in unusual]
            write([scores, novel.astype(int), names], id_columns)
            n_rows, n_novel = n_rows + len(table), n_novel + int(novel.sum())
    note(
        f"Novel: {n_novel:,} of {counted(n_rows, 'row')}, with scores under {model.threshold:.3g}."
    )
