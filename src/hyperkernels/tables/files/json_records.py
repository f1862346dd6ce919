"""JSON Lines, or a JSON list: each row is an object, whose keys name the columns.

Python parses it, as Arrow would refuse a column of numbers and text, round long IDs, and turn text
that looks like a time into one. A first pass finds all keys, and a type that suits each throughout.
"""

import io
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hyperkernels.runtime.errors import InputError
from hyperkernels.tables.cells import (
    EXACT_INTEGERS,
    TEXT,
    Cells,
    encodable,
    from_arrow,
    mixed_cells,
)
from hyperkernels.tables.files.json_text import Record, RecordReader
from hyperkernels.tables.files.request import Request
from hyperkernels.tables.files.source import Source
from hyperkernels.tables.files.text import not_in
from hyperkernels.tables.files.totals import without_totals
from hyperkernels.tables.header import Header
from hyperkernels.tables.limits import check_shape
from hyperkernels.tables.table import Table

_OPENING = re.compile(r'\s*(\[\s*)?\{\s*["}]|\s*\[\s*(\[\s*[-\d"\[{]|\]\s*$)')
_LONG, _HUGE = "long integer", "huge integer"  # too long for a float, and for 64 bits
_TYPES: list[tuple[set[Any], pa.DataType]] = [
    ({str, list}, TEXT),
    ({bool}, pa.bool_()),
    ({int, _LONG}, pa.int64()),
    ({int, float}, pa.float64()),
]
_IN_A_VECTOR = {int, float, type(None)}


def is_json(name: str, head: str) -> bool:
    """Whether a text is named as JSON, or opens with an object or a list of them."""
    named = name.lower().removesuffix(".gz").endswith((".json", ".jsonl", ".ndjson"))
    return named or _OPENING.match(head) is not None


def open_json(path: Path, compression: str | None, request: Request) -> Source:
    """Open a file in UTF-8. A key that a record lacks is a missing value there."""
    kinds: dict[str, set[Any]] = defaultdict(set)
    n_rows = 0
    with _reading(path, compression, request) as file:
        for records, _ in file.chunks():
            n_rows += len(records)
            for name, cells in _cells_by_key(records).items():
                kinds[name] |= _kinds(cells)
            check_shape(0, len(kinds))
    if not kinds:
        raise InputError(f"{request.label} holds no keys; write each row as a JSON object")
    if n_rows == 1 and not file.has_list and _are_whole_columns(list(kinds.values())):
        raise InputError(
            f"{request.label} is one object of lists or objects, and no list of rows; write "
            'an object for each row in one list, as to_json(orient="records") does'
        )
    names = list(kinds)
    types = {
        name: next((kind for suited, kind in _TYPES if found <= suited), None)
        for name, found in kinds.items()
    }

    def reader(positions: Sequence[int]) -> Iterator[Table]:
        chosen = [names[j] for j in positions]
        with _reading(path, compression, request) as file:
            for records, numbers in file.chunks():
                columns = [_cells(records, name, kinds[name], types[name]) for name in chosen]
                yield Table(chosen, columns, np.array(numbers, np.intp))

    with encodable("a key"):
        schema = pa.schema([(name, kind or TEXT) for name, kind in types.items()])

    def data_rows(positions: Sequence[int]) -> Iterator[Table]:
        return without_totals(reader(positions), request)

    return Source(request, Header(names), data_rows, n_rows, schema)


@contextmanager
def _reading(path: Path, compression: str | None, request: Request) -> Iterator[RecordReader]:
    try:
        with io.TextIOWrapper(pa.input_stream(path, compression), "utf-8-sig") as text:
            yield RecordReader(text, request.label)
    except UnicodeDecodeError:
        raise not_in("utf-8", request) from None


def _cells_by_key(records: list[Record]) -> dict[str, list[Any]]:
    """Only the cells that are there, so that many rare keys take no longer than a few."""
    cells = defaultdict(list)
    for record in records:
        for name, cell in record.items():
            cells[name].append(cell)
    return cells


def _kinds(cells: list[Any]) -> set[Any]:
    """The types of these cells. `list` stands for a vector, and `dict` for all else that nests."""
    kinds: set[Any] = set(map(type, cells)) - {type(None)}
    if int in kinds:
        size = max(abs(cell) for cell in cells if type(cell) is int)
        kinds.add(int if size <= EXACT_INTEGERS else _LONG if size < 2**63 else _HUGE)
    if float in kinds and all(cell != cell for cell in cells if type(cell) is float):
        kinds.remove(float)  # Python writes NaN for a missing value of any type
    if list in kinds and not all(
        _IN_A_VECTOR.issuperset(map(type, cell)) for cell in cells if type(cell) is list
    ):
        kinds.add(dict)
    return kinds


def _are_whole_columns(kinds: list[set[Any]]) -> bool:
    """Whether a lone record is rather a table, as {"a": [1, 2], "b": [3, 4]} is."""
    return all(found & {list, dict} for found in kinds) and kinds != [{list}]


def _cells(records: list[Record], name: str, found: set[Any], kind: pa.DataType | None) -> Cells:
    if dict in found:
        raise InputError(
            f"column {name!r} holds objects, or lists of other things than numbers; "
            "give each value a key of its own, or do without the column (a fit can --drop it)"
        )
    cells: list[Any] = list(map(dict.get, records, repeat(name)))
    if list in found:  # a vector is spelled as in CSV
        cells = [json.dumps(cell) if type(cell) is list else cell for cell in cells]
    with encodable(f"column {name!r}"):
        if kind is None:
            return mixed_cells(cells, name)
        return from_arrow(pa.array(cells, kind, from_pandas=True), name)
