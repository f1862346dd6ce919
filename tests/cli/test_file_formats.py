"""JSON Lines in and out, and Parquet out."""

import datetime as dt
import decimal
import gzip
import io
import json
import sys
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

from hyperkernels import HyperkernelRegressor, load
from hyperkernels.cli.formats import writing_rows
from hyperkernels.tables.files import json_text
from hyperkernels.tables.table import Table

ROWS = [{"area": 1.234, "side": "north"}, {"side": "south", "area": 7}, {"area": None}]

pytestmark = pytest.mark.filterwarnings("ignore::hyperkernels.InputWarning")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    rows = [{"area": k / 3, "side": ["north", "south"][k % 2]} for k in range(20)]
    path = tmp_path_factory.mktemp("model") / "model.npz"
    HyperkernelRegressor().fit(rows, [k + 5 * (k % 2) for k in range(20)]).save(path)
    return path


@pytest.fixture
def expected(model):
    return load(model).predict([{"side": None} | row for row in ROWS])


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def parsed(text):
    return list(map(json.loads, text.splitlines()))


@pytest.mark.parametrize(
    "written",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n\r\n").strip().encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
        lambda text: json.dumps(parsed(text), indent=2).encode(),
    ],
)
def test_json_lines_from_standard_input_to_standard_output(
    run, model, expected, monkeypatch, written
):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(written(lines(ROWS)))))
    rows = parsed(run("predict", model, "-", "--format", "jsonl").out)
    assert_allclose([row["prediction"] for row in rows], expected)


def test_a_typed_number_among_text_does_not_depend_on_the_decimal_mark(run, model, monkeypatch):
    monkeypatch.setattr(json_text, "CHUNK_CHARACTERS", 1)
    Path("new.jsonl").write_text(lines([ROWS[0], ROWS[0] | {"area": "1,234"}]))
    first, second = run("predict", model, "new.jsonl", "--decimal", ",").frame["prediction"]
    assert first == second == pytest.approx(load(model).predict(ROWS[0])[0])


def test_ids_keep_their_values_from_chunk_to_chunk(run, model, expected, monkeypatch):
    monkeypatch.setattr(json_text, "CHUNK_CHARACTERS", 1)
    ids = {
        "long": [None, 2**60 + 1, 3],
        "small": [None, 1, 2],
        "code": ["007", "=1+1", "2024-03-01"],
        "flag": [None, True, False],
    }
    rows = [row | {name: cells[k] for name, cells in ids.items()} for k, row in enumerate(ROWS)]
    Path("new.jsonl").write_text(lines(rows))
    for output in ("out.ndjson", "out.parquet"):
        flags = (f"--id={name}" for name in ids)
        assert run("predict", model, "new.jsonl", "-o", output, *flags).status == 0
    written = parsed(Path("out.ndjson").read_text())
    assert repr(written) == repr(pq.read_table("out.parquet").to_pylist())
    assert repr({name: [row[name] for row in written] for name in ids}) == repr(ids)
    assert_allclose([row["prediction"] for row in written], expected)


def test_ids_from_parquet_keep_their_types(run, model):
    ids = pa.table(
        {
            "n": pa.array([1, None], pa.int16()),
            "day": [dt.date(2024, 3, 1), None],
            "at": [dt.datetime(2024, 3, 1, 12, tzinfo=dt.UTC), None],
            "sum": [decimal.Decimal("1.10"), None],
        }
    )
    table = ids.append_column("area", [[1, 2]]).append_column("side", [["north"] * 2])
    pq.write_table(table, "new.parquet", row_group_size=1)
    flags = [f"--id={name}" for name in ids.column_names]
    run("predict", model, "new.parquet", "-o", "out", "--format", "parquet", *flags)
    assert pq.read_table("out").drop_columns("prediction") == ids
    first, _ = parsed(run("predict", model, "new.parquet", "--format", "jsonl", *flags).out)
    assert list(first.values())[1:] == [1, "2024-03-01", "2024-03-01T12:00:00+00:00", "1.10"]


def test_other_commands_read_and_write_them(run, houses):
    houses.to_json("houses.jsonl", orient="records", lines=True, date_format="iso")
    assert run("detect", "houses.jsonl", "-o", "out.parquet", "--id", "ref").status == 0
    scores = run("detect", "houses.csv", "--id", "ref").frame["score"]
    assert_allclose(pq.read_table("out.parquet")["score"], scores, atol=1e-9)


def test_a_boolean_target_and_an_id_in_a_range_index_come_back(run):
    table = pd.DataFrame({"x": [k / 7 for k in range(12)]}, pd.RangeIndex(100, 124, 2, name="id"))
    table.assign(big=table["x"] > 0.75).to_parquet("t.parquet", row_group_size=5)
    assert "regression" not in run("fit", "t.parquet", "-t", "big", "--id", "id").out
    expected = [{"prediction": k > 5, "id": 100 + 2 * k} for k in range(12)]
    written = parsed(run("predict", "model.npz", "t.parquet", "--format", "jsonl").out)
    assert repr(written) == repr(expected)
    run("predict", "model.npz", "t.parquet", "-o", "out.pq")
    assert repr(pq.read_table("out.pq").to_pylist()) == repr(expected)
    assert run("predict", "model.npz", "t.parquet").rows[1] == ["False", "100"]


def test_suggest_writes_json_lines(run, model):
    rows = [{"area": 0.1, "side": "north"}, {"area": 6.1, "side": "south"}]
    Path("new.jsonl").write_text(lines(rows))
    run("suggest", model, "new.jsonl", "-o", "out.jsonl")
    (row,) = parsed(Path("out.jsonl").read_text())
    assert (row["row"], row["area"], row["side"]) == (2, 6.1, "south")
    assert row["prediction"] == pytest.approx(load(model).predict(rows[1])[0])


def test_a_file_without_rows_gives_parquet_without_rows(run, model):
    Path("new.csv").write_text("area,side\n")
    run("predict", model, "new.csv", "-o", "out.parquet")
    assert pq.read_table("out.parquet").shape == (0, 1)


def test_parquet_that_is_cut_short_by_an_error_does_not_pass_as_whole(capsysbinary):
    def fail():
        with writing_rows(None, "parquet", ["a"]) as write:
            write([pa.array([1.0])], Table([], [], range(1)))
            raise KeyError

    with pytest.raises(KeyError):
        fail()
    with pytest.raises(pa.ArrowInvalid):
        pq.read_table(pa.BufferReader(capsysbinary.readouterr().out))


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (lines(ROWS) + '\n{"area": 1', [], "line 5 of new is not a JSON object"),
        (lines([ROWS[0] | {"area": ["a"]}]), [], "'area' holds objects, or lists"),
        (lines([ROWS[0] | {"side": "\ud83d"}]), [], "half of a character"),
        (lines([{"area": 1}]), [], "lacks 1 column"),
        (lines(ROWS), ["-o", "out.jsonl.gz"], "name it out.jsonl"),
        (lines(ROWS), ["-o", "out.csv.gz"], "name it out.csv"),
        (lines(ROWS), ["-o", "out.json"], "name it out.jsonl"),
        (lines(ROWS), ["-o", "out.csv", "--format", "parquet"], "name it out.parquet"),
        (lines([ROWS[0] | {"prediction": 1}]), ["--id=prediction", "--format=jsonl"], "2 columns"),
    ],
)
def test_mistakes(run, model, text, flags, message):
    Path("new").write_text(text)
    said = run("predict", model, "new", *flags).mistake
    assert said.endswith(message) if "name it" in message else message in said


def test_units_and_subtotals_are_neither_fitted_nor_predicted(run, houses):
    table = houses[["district", "area", "price"]].sort_values("district")
    rows = [["-", "m²", "[€]"]]
    for district, block in table.groupby("district"):
        rows += [*block.to_numpy(), [f"Total {district}", *block[["area", "price"]].sum()]]
    report = pd.DataFrame(rows, columns=table.columns)
    report.to_excel("report.xlsx", index=False)
    assert "from 80 rows" in run("fit", "report.xlsx", "-t", "price").out
    report.drop(columns="price").to_csv("new.csv", index=False)
    predicted = run("predict", "model.npz", "new.csv").frame["prediction"]
    assert_allclose(predicted, load("model.npz").predict(table[["district", "area"]]))


@pytest.mark.parametrize("name", ["new.JSONL", "new.json"])
def test_a_file_that_is_named_json_is_held_to_that(run, model, name):
    Path(name).write_text("// exported\n" + lines(ROWS))
    assert f"line 1 of {name} is not a JSON" in run("predict", model, name).mistake
