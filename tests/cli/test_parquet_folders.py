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
