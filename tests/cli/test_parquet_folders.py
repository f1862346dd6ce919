from datetime import datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hyperkernels.cli.cluster import _examples
from hyperkernels.cli.reading import Roles
from hyperkernels.tables.files.opening import open_table


def test_files_whose_types_differ_only_by_their_values_are_read_as_one(run, houses):
    Path("parts").mkdir()
    table = houses[["area", "district", "price"]]
    first = table[:20].assign(area=table["area"][:20].astype(int), district=None)
    first.to_parquet("parts/0.parquet")
    table[20:].to_parquet("parts/1.parquet")
    out = run("fit", "parts", "--target", "price").out
    assert "from 80 rows\nNumbers: area\nCategories: district" in out


@pytest.mark.parametrize("key_in_files", [False, True])
def test_dask_reads_parts_in_order_with_their_keys_and_far_dates(tmp_path, key_in_files):
    rows = [{"ends": datetime(9999, 12, k), "day": k, "y": k / 7} for k in (1, 2, 10)]
    for row in rows:
        (folder := tmp_path / f"day={row['day']}").mkdir()
        table = pa.Table.from_pylist([row]).drop_columns([] if key_in_files else "day")
        pq.write_table(table, folder / "part", use_deprecated_int96_timestamps=True)
    with open_table(tmp_path) as source:
        roles = Roles(["ends", "day"], ["y"], [], [], [], [])
        examples = _examples(tmp_path, source.schema, roles, "regression")
    assert examples.features.assign(y=examples.targets).compute().to_dict("records") == rows


def test_dask_reads_every_file_whatever_its_types_or_a_stale_list_of_them(tmp_path):
    parts = [
        pa.table({"x": [1, 2], "c": [None, None], "y": [0.5, 1.5]}),
        pa.table({"x": [2.5], "c": ["a"], "late": [7.0], "y": [2.5]}),
    ]
    listed = []
    for key, part in zip(["01234", "1234"], parts, strict=True):
        (tmp_path / f"zip={key}").mkdir()
        pq.write_table(part, tmp_path / f"zip={key}/part", metadata_collector=listed)
    listed[0].set_file_path("zip=01234/part")
    pq.write_metadata(parts[0].schema, tmp_path / "_metadata", metadata_collector=listed[:1])
    with open_table(tmp_path) as source:
        roles = Roles(["x", "c", "late", "zip"], ["y"], [], [], [], [])
        rows = _examples(tmp_path, source.schema, roles, "regression").features.compute()
    assert rows["x"].tolist() == [1, 2, 2.5]
    assert rows["zip"].tolist() == ["01234", "01234", "1234"]
    assert rows[["c", "late"]].dropna().to_dict("records") == [{"c": "a", "late": 7}]
