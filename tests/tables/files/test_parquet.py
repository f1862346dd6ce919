from datetime import datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hyperkernels import InputError
from hyperkernels.tables.cells import as_text
from hyperkernels.tables.files.opening import open_table

ROWS = {"x": [1, 2, 3], "year": [2022, 2023, 2024], "code": ["007", "08", "a/b"]}


def read(path):
    with open_table(path) as source:
        table = source.read(range(len(source.names)))
    return {n: as_text(c).to_pylist() for n, c in zip(table.names, table.columns, strict=True)}


@pytest.mark.parametrize("name", ["part.{}.parquet", "month={}/part.parquet"])
def test_parts_are_read_in_the_order_of_their_numbers(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    for k in range(12):
        (path := tmp_path / "parts" / name.format(k)).parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame({"x": [k]}).to_parquet(path)
    for folder in (tmp_path / "parts", (tmp_path / "parts").relative_to(tmp_path)):
        columns = read(folder)
        assert list(columns) == ["x", "month"][: 1 + ("=" in name)]
        assert all(cells == [str(k) for k in range(12)] for cells in columns.values())


def test_int96_timestamps_keep_far_dates(tmp_path):
    table = pa.table({"ends": [datetime(9999, 12, 31), datetime(1600, 1, 1)]})
    pq.write_table(table, tmp_path / "a", use_deprecated_int96_timestamps=True)
    assert read(tmp_path / "a") == {"ends": ["9999-12-31", "1600-01-01"]}


@pytest.mark.parametrize("keys", [["year"], ["code"], ["year", "code"]])
def test_keys_that_the_files_hold_too_keep_their_types(tmp_path, keys):
    pl.DataFrame(ROWS).write_parquet(tmp_path, partition_by=keys)
    assert read(tmp_path) == {name: list(map(str, cells)) for name, cells in ROWS.items()}


@pytest.mark.parametrize("named", ["", "lake", "lake/data"])
@pytest.mark.parametrize(
    ("kind", "mark"),
    [
        ("Delta", "_delta_log/0.json"),
        ("Iceberg", "metadata/00001-ab.metadata.json"),
        ("Hudi", ".hoodie/hoodie.properties"),
        ("Paimon", "snapshot/snapshot-1"),
    ],
)
def test_a_table_with_a_log_is_refused_at_any_level(tmp_path, kind, mark, named):
    for file in ("data/part.parquet", mark):
        (tmp_path / "lake" / file).parent.mkdir(parents=True)
    (tmp_path / "lake" / mark).write_text("{}")
    pd.DataFrame(ROWS).to_parquet(part := tmp_path / "lake/data/part.parquet")
    with pytest.raises(InputError, match=kind):
        read(tmp_path / named)
    assert read(part)["x"] == ["1", "2", "3"]


@pytest.mark.parametrize("keys", [["01234", "1234"], ["-0", "0"], ["7", "12345678901"]])
def test_keys_of_folders_keep_their_spelling(tmp_path, keys):
    for k, key in enumerate(keys):
        (tmp_path / f"zip={key}").mkdir()
        pq.write_table(pa.table({"x": [k]}), tmp_path / f"zip={key}" / "part")
    columns = read(tmp_path)
    assert sorted(zip(columns["x"], columns["zip"], strict=True)) == [
        ("0", keys[0]),
        ("1", keys[1]),
    ]


def test_a_column_that_cannot_be_read_is_named(tmp_path):
    pq.write_table(pa.table({"x": [1], "extra": [{"a": [1]}]}), tmp_path / "a")
    with pytest.raises(InputError, match=r"^column 'extra' .*--drop"):
        read(tmp_path / "a")
