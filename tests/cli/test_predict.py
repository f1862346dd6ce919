import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hyperkernels import HyperkernelRegressor, load
from hyperkernels.model.model import Model
from hyperkernels.tables.files import delimited

FEATURES = ["ref", "area", "district", "sold", "noise"]


@pytest.fixture
def prices(run, houses):
    """What model.npz, fitted to the price, predicts for the houses."""
    run("fit", "houses.csv", "-t", "price", "--drop", "dear")
    return load("model.npz").predict(houses[FEATURES])


def predict(run, table, *options, **style):
    table.to_csv("new.csv", index=False, **style)
    return run("predict", "model.npz", "new.csv", *options)


def test_columns_are_matched_by_name_and_unused_ones_may_be_absent(run, houses, prices):
    other = houses.iloc[::-1, :0:-1].rename(columns=lambda name: f" {name.upper()}")
    frame = predict(run, other, sep=";", decimal=",", date_format="%d.%m.%Y").frame
    assert list(frame) == ["prediction"]
    assert_allclose(frame["prediction"], prices[::-1])
    assert (
        "lacks 1 column that the model needs: 'area'"
        in predict(run, houses.drop(columns="area")).mistake
    )


def test_a_misspelt_column_is_met_with_the_nearest_name(run, houses, prices):
    misspelt = houses.rename(columns={"district": "distrikt"})
    assert "if 'distrikt' is 'district', rename it" in predict(run, misspelt).mistake


def test_parquet_spreadsheets_and_standard_input(run, houses, prices, monkeypatch):
    houses.to_parquet("new.parquet")
    houses.to_excel("new.xlsx", index=False)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("houses.csv").read_bytes())))
    for file in ("new.parquet", "new.xlsx", "-"):
        assert_allclose(run("predict", "model.npz", file).frame["prediction"], prices)


def test_one_row_is_read_as_the_training_file_was(run, houses):
    houses.loc[0, ["area", "sold"]] = 100.125, pd.Timestamp("2024-02-01")
    style = {"sep": ";", "decimal": ",", "date_format": "%d/%m/%Y"}
    houses[["area", "sold", "price"]].to_csv("houses.csv", index=False, **style)
    run("fit", "houses.csv", "-t", "price")
    Path("new.csv").write_text("area;sold\n100,125;01/02/2024\n")
    expected = load("model.npz").predict(houses[["area", "sold"]][:1])
    assert_allclose(run("predict", "model.npz", "new.csv").frame["prediction"], expected)


def test_a_long_file_goes_through_in_chunks_and_in_order(run, houses, prices, monkeypatch):
    sizes, whole = [], Model.answer

    def watched(model, rows, answer, **options):
        sizes.append(len(rows))
        return whole(model, rows, answer, **options)

    monkeypatch.setattr(delimited, "BLOCK_BYTES", 2**13)
    monkeypatch.setattr(Model, "answer", watched)
    frame = predict(run, pd.concat([houses] * 20), "--id", "ref").frame
    assert_allclose(frame["prediction"], np.tile(prices, 20))
    assert frame["ref"].tolist() == houses["ref"].tolist() * 20
    assert max(sizes) < 250


def test_an_interval_and_an_output_file(run, houses, prices):
    assert predict(run, houses, "--interval", 0.8, "--output", "out.csv").out == ""
    frame = pd.read_csv("out.csv")
    assert list(frame) == ["prediction", "lower", "upper"]
    bounds = load("model.npz").predict_interval(houses[FEATURES], coverage=0.8)
    assert_allclose(frame, np.column_stack([prices, bounds]))


def test_quantiles_follow_the_interval(run, houses, prices):
    frame = predict(run, houses, "--quantile", 0.95, "--interval", 0.9, "--quantile", 0.5).frame
    assert list(frame) == ["prediction", "lower", "upper", "quantile_0.95", "quantile_0.5"]
    expected = load("model.npz").predict_quantiles(houses[FEATURES], [0.95, 0.95, 0.5])
    assert_allclose(frame.iloc[:, 2:], expected)
    assert "--quantile is a share" in predict(run, houses, "--quantile", 95).mistake


def test_several_targets(run, houses):
    run("fit", "houses.csv", "-t", "price", "-t", "area", "-t", "noise", "--drop", "dear")
    frame, x = predict(run, houses, "--interval", 0.9).frame, houses[["ref", "district", "sold"]]
    model = load("model.npz")
    assert_allclose(frame[["prediction_price", "prediction_area"]], model.predict(x)[:, :2])
    assert_allclose(
        frame[["lower_area", "upper_area"]], model.predict_interval(x, coverage=0.9)[:, 1]
    )


def test_probabilities_labels_that_stay_text_and_a_remembered_id(run, houses):
    houses["dear"] = houses["dear"].map({"yes": "=1+1", "no": "-"})
    houses["ref"] = [f"{k:05}" for k in range(80)]
    houses.to_csv("houses.csv", index=False)
    run("fit", "houses.csv", "-t", "dear", "--drop", "price", "--id", "ref")
    outcome = predict(run, houses, "--proba")
    assert outcome.rows[0] == ["prediction", "proba_-", "proba_=1+1", "ref"]
    assert [row[-1] for row in outcome.rows[1:]] == houses["ref"].tolist()
    frame = outcome.frame
    assert_allclose(frame.iloc[:, 1:3], load("model.npz").predict_proba(houses[FEATURES[1:]]))
    assert_array_equal(frame["prediction"], np.where(frame["proba_-"] > 0.5, "-", "'=1+1"))
    assert predict(run, houses.drop(columns="ref")).frame.equals(frame[["prediction"]])
    assert "--quantile is for regression" in predict(run, houses, "--quantile", 0.9).mistake
    assert "pass --proba" in predict(run, houses, "--interval", 0.9).mistake


def test_unseen_levels_are_told_and_no_rows_give_a_header(run, houses, prices):
    outcome = predict(run, houses[:2].assign(district="east"))
    assert len(outcome.frame) == 2
    assert "'district' ('east' in row 2 and 1 more)" in outcome.err
    assert predict(run, houses[:0]).out == "prediction\n"


def test_a_row_with_nothing_for_the_model_is_predicted_and_told(run, houses, prices):
    outcome = predict(run, pd.concat([pd.DataFrame({"area": ["-"], "price": [300]}), houses]))
    assert_allclose(outcome.frame["prediction"][1:], prices)
    assert "every column that the model uses is empty in row 2\n" in outcome.err


def test_a_model_without_names_takes_columns_in_order(run, houses):
    x = houses[["area", "noise"]]
    model = HyperkernelRegressor().fit(x.to_numpy(), houses["price"])
    model.save("model.npz")
    assert_allclose(predict(run, x).frame["prediction"], model.predict(x.to_numpy()))
    assert "have no names" in predict(run, houses).mistake
    assert "add a first row" in predict(run, x, header=False).mistake


def test_mistakes_are_one_line_and_leave_the_old_output(run, houses, prices):
    assert "pass --interval" in predict(run, houses, "--proba").mistake
    assert "try 0.9" in predict(run, houses, "--interval", 90).mistake
    assert "not a hyperkernels model" in run("predict", "houses.csv", "model.npz").mistake
    Path("out.csv").write_text("old")
    faulty = houses.assign(area=[*houses["area"][:-1], "inf"])
    assert "row 81 of column 'area' holds infinity" in predict(run, faulty, "-o", "out.csv").mistake
    assert Path("out.csv").read_text() == "old"


def test_a_warning_counts_each_row_once_when_intervals_are_asked_for_too(run, houses, prices):
    outcome = predict(run, houses[:3].assign(district="east"), "--interval", 0.9)
    (line,) = outcome.err.splitlines()
    assert "'district' ('east' in row 2 and 2 more)" in line


def test_a_doubtful_cell_is_refused_though_another_chunk_contradicts_it(run):
    amounts = np.linspace(1, 9000, 30)
    table = pd.DataFrame({"amount": [f"{each:,.2f}" for each in amounts]})
    HyperkernelRegressor().fit(table, np.sin(amounts)).save("model.npz")
    pd.DataFrame({"amount": ["5,250", "12,50"]}).to_parquet("new.parquet", row_group_size=1)
    assert "--decimal" in run("predict", "model.npz", "new.parquet", "-o", "out.csv").mistake


@pytest.mark.filterwarnings("ignore:levels that the model never saw")
@pytest.mark.parametrize(("level", "area"), [("Total", 9000), ("north", 50)])
def test_a_last_row_whose_level_is_total_is_predicted(run, houses, level, area):
    table = houses[["district", "area", "price"]]
    table.replace({"north": level}).to_csv("houses.csv", index=False)
    run("fit", "houses.csv", "-t", "price")
    new = pd.DataFrame({"district": ["south"] * 3 + ["Total"], "area": [60, 70, 80, area]})
    assert_allclose(predict(run, new).frame["prediction"], load("model.npz").predict(new))


def test_a_label_may_be_named_as_the_file_spells_it(run, houses):
    houses.assign(dear=(houses["dear"] == "yes") * 1.0)[["area", "dear"]].to_csv(
        "a.csv", index=False
    )
    assert run("fit", "a.csv", "-t", "dear", "--class-weight", "0.0=2").status == 0
    every = run("predict", "model.npz", "a.csv", "--threshold", 0, "--positive", "0.0").frame
    assert set(every["prediction"]) == {0}
