"""JSON Lines: an object on each line, whose keys name the columns.

Python parses it, as Arrow would refuse a column of numbers and text, round long IDs, and turn text
that looks like a time into one. A first pass finds all keys, and a type that suits each throughout.
"""

import io
import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hyperkernels.runtime.errors import InputError
from hyperkernels.tables.cells import TEXT, Cells, encodable, from_arrow, mixed_cells
from hyperkernels.tables.files.request import Request
from hyperkernels.tables.files.source import Source
from hyperkernels.tables.files.text import not_in
from hyperkernels.tables.header import Header
from hyperkernels.tables.limits import check_shape
from hyperkernels.tables.table import Table

CHUNK_CHARACTERS = 2**21

_OPENING = re.compile(r'\s*(\[\s*)?\{\s*["}]')
_EXACT_INTEGERS = 2**53
_LONG, _HUGE = "long integer", "huge integer"  # too long for a float, and for 64 bits
_TYPES: list[tuple[set[Any], pa.DataType]] = [
    ({str}, TEXT),
    ({bool}, pa.bool_()),
    ({int, _LONG}, pa.int64()),
    ({int, float}, pa.float64()),
]

Records = list[dict[str, Any]]


def is_json(name: str, head: str) -> bool:
    """Whether a text is named as JSON Lines, or opens with an object or a list of them."""
    named = name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson"))
    return named or _OPENING.match(head) is not None


def open_json_lines(path: Path, compression: str | None, request: Request) -> Source:
    """Open a file in UTF-8. A key that a line lacks is a missing value there."""
    kinds: dict[str, set[Any]] = {}
    n_rows = 0
    for records, _ in _chunks(path, compression, request):
        n_rows += len(records)
        for name in dict.fromkeys(chain.from_iterable(records)):
            kinds.setdefault(name, set()).update(_kinds(_column(records, name)))
        check_shape(0, len(kinds))
    if not kinds:
        raise InputError(f"{request.label} holds no keys; write a JSON object on each line")
    names = list(kinds)
    types = {
        name: next((kind for suited, kind in _TYPES if found <= suited), None)
        for name, found in kinds.items()
    }

    def reader(positions: Sequence[int]) -> Iterator[Table]:
        chosen = [names[j] for j in positions]
        for records, numbers in _chunks(path, compression, request):
            columns = [_cells(_column(records, name), types[name], name) for name in chosen]
            yield Table(chosen, columns, np.array(numbers, np.intp))

    with encodable("a key"):
        schema = pa.schema([(name, kind or TEXT) for name, kind in types.items()])
    return Source(request, Header(names), reader, n_rows, schema)


def _chunks(
    path: Path, compression: str | None, request: Request
) -> Iterator[tuple[Records, list[int]]]:
    """Objects, and the numbers of their lines. Empty lines are passed over."""
    first = 1
    with io.TextIOWrapper(pa.input_stream(path, compression), "utf-8-sig") as text:
        while lines := _lines(text, request):
            filled = {n: line for n, line in enumerate(lines, first) if not line.isspace()}
            yield list(map(_record, filled.values(), filled, repeat(request.label))), list(filled)
            first += len(lines)


def _lines(text: io.TextIOWrapper, request: Request) -> list[str]:
    try:
        return text.readlines(CHUNK_CHARACTERS)
    except UnicodeError:
        raise not_in("utf-8", request) from None


def _record(line: str, number: int, label: str) -> dict[str, Any]:
    try:
        record = json.loads(line.lstrip("\ufeff"))  # joined files keep their byte order marks
    except (ValueError, RecursionError) as error:
        fault = getattr(error, "msg", "it is too long or too deep")
    else:
        if isinstance(record, dict):
            return record
        fault = f"it is a {type(record).__name__}"
    cure = "jq -c '.[]' does for a list" if line.lstrip()[:1] == "[" else "jq -c does"
    raise InputError(
        f"line {number} of {label} is not a JSON object ({fault}); "
        f"write each row as one object on a line of its own, as {cure}"
    )


def _column(records: Records, name: str) -> list[Any]:
    return list(map(dict.get, records, repeat(name)))


def _kinds(cells: list[Any]) -> set[Any]:
    kinds: set[Any] = set(map(type, cells)) - {type(None)}
    if int in kinds:
        size = max(abs(cell) for cell in cells if type(cell) is int)
        kinds.add(int if size <= _EXACT_INTEGERS else _LONG if size < 2**63 else _HUGE)
    if float in kinds and all(cell != cell for cell in cells if type(cell) is float):
        kinds.remove(float)  # Python writes NaN for a missing value of any type
    return kinds


def _cells(cells: list[Any], kind: pa.DataType | None, name: str) -> Cells:
    if kind is None and {list, dict} & set(map(type, cells)):
        raise InputError(
            f"column {name!r} holds lists or objects; "
            "give each value a key of its own, or do without the column"
            " (a fit can --drop it)"
        )
    with encodable(f"column {name!r}"):
        if kind is None:
            return mixed_cells(cells, name)
        return from_arrow(pa.array(cells, kind, from_pandas=True), name)
