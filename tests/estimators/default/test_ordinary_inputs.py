"""Whole fits to tables as users have them, and new rows as programs send them."""

import json
import subprocess
import sys

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import root_mean_squared_error

from hyperkernels import (
    HyperkernelDetector,
    HyperkernelRegressor,
    InputError,
    InputWarning,
    KernelLearner,
    load,
)
from hyperkernels.cli import main
from hyperkernels.report import write_report

RANDOM = np.random.default_rng(0)
NOISE = RANDOM.normal(size=400)


def fit(table, y, **options):
    return HyperkernelRegressor(**options).fit(pd.DataFrame(table), y)


def test_office_hours_survive_daylight_saving_a_file_and_json(tmp_path):
    when = pd.date_range("2024-03-12", "2024-04-06", freq="90min", tz="Europe/Berlin")
    y = 100.0 * ((when.hour >= 8) & (when.hour < 17))
    table, past = pd.DataFrame({"when": when}), when < "2024-03-30"
    fit(table[past], y[past] + NOISE[: past.sum()]).save(tmp_path / "model.npz")
    model, future = load(tmp_path / "model.npz"), table[when >= "2024-04-01"]
    answers = model.predict(future)
    assert root_mean_squared_error(y[future.index], answers) < 25
    assert_allclose(
        model.predict(json.loads(future.to_json(orient="records", date_format="iso"))), answers
    )
    assert model.explain(future[:2]).values.shape == (2, 1)
    write_report(model, tmp_path / "report.html")


def test_each_stamp_has_the_hour_of_its_own_zone():
    local = pd.Timestamp("2024-03-01") + pd.to_timedelta(RANDOM.integers(0, 28_800, 200), "min")
    zones = RANDOM.choice(["+09:00", "-07:00", "Z"], 200)
    table = pd.DataFrame({"at": local.strftime("%Y-%m-%dT%H:%M") + zones})
    y = np.sin(2 * np.pi * np.asarray(local.hour + local.minute / 60) / 24)
    assert fit(table[:150], y[:150]).score(table[150:], y[150:]) > 0.99


@pytest.mark.parametrize("form", ["unix", "zoned"])
def test_a_detector_knows_the_hour_and_does_not_mind_the_date(form):
    when = pd.date_range("2024-03-01", periods=400, freq="h", tz="Asia/Tokyo")
    load = 5 * np.sin(2 * np.pi * np.asarray(when.hour) / 24) + 0.3 * NOISE
    stamps = when if form == "zoned" else when.as_unit("s").astype("int64")
    table = pd.DataFrame({"timestamp": stamps, "load": load})
    detector = HyperkernelDetector().fit(table[:200])
    assert np.mean(detector.predict(table[200:]) == -1) < 0.15
    assert np.mean(detector.predict(table[200:].assign(load=-load[200:])) == -1) > 0.6


def test_a_code_for_missing_is_answered_as_a_missing_value_but_alarms_a_detector():
    table = pd.DataFrame({"humidity": RANDOM.uniform(30, 90, 100), "wind": NOISE[:100]})
    model = fit(table, table["humidity"] + 3 * table["wind"])
    with pytest.warns(InputWarning):
        coded, empty = (model.predict({"humidity": each, "wind": 0}) for each in (-999, None))
    assert coded == empty
    with pytest.warns(InputWarning, match="code for missing"):
        assert HyperkernelDetector().fit(table).predict({"humidity": -999, "wind": 0}) == -1


def test_a_level_is_found_in_other_capitals_where_only_one_matches():
    levels = np.resize(["Leeds", "York Ltd.", "AA", "Aa"], 80)
    model = fit({"city": levels}, np.resize([0, 10, 20, 30], 80) + 0.1 * NOISE[:80])
    rows = [{"city": each} for each in ("LEEDS", "leeds.", "york ltd", "Aa")]
    assert_allclose(model.predict(rows), [0, 0, 10, 30], atol=0.5)
    with pytest.warns(InputWarning, match="never saw"):
        model.predict({"city": "aa"})


def test_a_group_is_found_in_any_form_of_its_date():
    group = np.repeat(range(20), 5)
    weeks = pd.Timestamp("2024-01-01") + pd.to_timedelta(7 * group, "D")
    model = fit({"week": weeks, "dose": NOISE[:100]}, 10 * np.cos(3 * group), group="week")
    week = weeks[5]
    forms = [
        week,
        week.isoformat(),
        str(week),
        f"{week.isoformat()}.000Z",
        int(1000 * week.timestamp()),
    ]
    answers = [model.predict({"week": each, "dose": 0})[0] for each in forms]
    assert answers == [pytest.approx(10 * np.cos(3), abs=0.5)] * 5


def test_codes_in_digits_stay_apart_and_a_new_one_is_like_its_neighbour():
    versions = ["1.1", "1.2", "1.9", "1.10", "1.11", "1.20"]
    model = fit({"version": versions * 10}, np.tile(10.0 * np.arange(6), 10) + 0.1 * NOISE[:60])
    assert_allclose(model.predict([{"version": v} for v in versions]), 10 * np.arange(6), atol=1)
    bearings = np.tile(np.arange(0, 360, 10), 3)
    model = fit({"wind": [f"{each:03}" for each in bearings]}, bearings + NOISE[:108])
    assert_allclose(model.predict([{"wind": "048"}, {"wind": 307}]), [48, 307], atol=2)


def test_a_vector_gives_the_model_of_its_components_as_columns(tmp_path):
    vectors = RANDOM.normal(size=(90, 6))
    y = vectors @ np.arange(6) + NOISE[:90]
    table = pd.DataFrame({"a": NOISE[90:180], "embedding": list(vectors)})
    spread = np.column_stack([table["a"], vectors])
    model = fit(table[:60], y[:60])
    expected = HyperkernelRegressor().fit(spread[:60], y[:60]).predict(spread[60:])
    for rows in (table[60:], table[60:].to_dict("records"), pa.Table.from_pandas(table[60:])):
        assert_allclose(model.predict(rows), expected, atol=1e-3)
    assert [column.kind for column in model.columns_] == ["number", "vector"]
    assert model.explain(table[:2]).values.shape == (2, 2)
    assert model.feature_importances_[1] > 0.9
    assert KernelLearner(n_components=2).fit(table, y).transform(table).shape == (90, 2)
    write_report(model, tmp_path / "report.html")
    table.assign(y=y).to_csv(file := tmp_path / "table.csv", index=False)
    assert main(["evaluate", str(file), "--target", "y", "--folds", "2"]) == 0


@pytest.mark.parametrize(
    "frame",
    [
        pa.record_batch,
        lambda columns: pa.table(columns).to_reader(),
        pl.LazyFrame,
        lambda columns: nw.from_native(pd.DataFrame(columns)),
    ],
    ids=["batch", "stream", "lazy", "narwhals"],
)
def test_batches_and_lazy_frames_keep_their_names(frame):
    a, b = NOISE[:80].reshape(2, -1)
    model = HyperkernelRegressor().fit(frame({"a": a, "b": b}), 2 * a)
    assert model.feature_names_in_.tolist() == ["a", "b"]
    assert_allclose(model.predict(frame({"a": a, "b": b})), 2 * a, atol=0.1)
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame({"b": b, "a": a}))


def test_a_deeply_nested_list_is_refused_without_a_crash():
    program = """
import numpy as np
from hyperkernels import InputError
from hyperkernels.tables.cells import from_numpy
deep = []
for _ in range(100_000):
    deep = [deep]
for cells in ([deep], [deep, 1.5], [{"a": deep}]):
    try:
        from_numpy(np.fromiter(cells, object), "a")
    except InputError as error:
        print(error)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("column 'a' holds a")) == (0, 3)
    model = fit({"a": NOISE[:20]}, NOISE[:20])
    with pytest.raises(InputError, match="holds a list"):
        model.predict([{"a": [[1.0]]}])


def test_a_model_holds_no_note_that_stood_among_numbers(tmp_path):
    cells = [f"{each:.2f}" if k else "call the Smiths" for k, each in enumerate(NOISE[:60])]
    with pytest.warns(InputWarning, match="Smiths"):
        fit({"a": cells}, NOISE[:60]).save(tmp_path / "model.npz")
    assert b"Smiths" not in (tmp_path / "model.npz").read_bytes()
