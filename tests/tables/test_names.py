import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from hyperkernels import HyperkernelRegressor, InputError, InputWarning, load
from hyperkernels.cli import main
from hyperkernels.tables.table import Table

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

X = np.random.default_rng(0).normal(size=(30, 3))
Y = 3 * X[:, 0] + X[:, 1]
NAMES = {
    "years": [2021, 2022, 2023],
    "small": [2, 0, 1],
    "levels": pd.MultiIndex.from_tuples([("x", "min"), ("x", "max"), ("z", 1)]),
    "mixed": ["a", 7, 2.5],
    "dates": pd.date_range("2024-01-01", periods=3),
    "months": pd.period_range("2024-01", periods=3, freq="M"),
    "default": pd.RangeIndex(3),
}


@pytest.mark.parametrize("kind", NAMES)
def test_reordered_columns_are_refused_or_matched(kind, tmp_path):
    frame = pd.DataFrame(X, columns=NAMES[kind])
    HyperkernelRegressor().fit(frame, Y).save(tmp_path / "model.npz")
    model = load(tmp_path / "model.npz")
    expected = frame.columns.astype(str) if kind == "months" else frame.columns
    assert [column.name for column in model.columns_] == list(expected)
    assert_allclose(model.predict(frame), model.predict(X))
    with pytest.raises(InputError, match="same order"):
        model.predict(frame.iloc[:, ::-1])
    assert_allclose(model.kernel_(frame.iloc[:, ::-1]), model.kernel_(X))


def test_other_names_go_by_position_with_a_warning_unless_one_side_has_none():
    years = pd.DataFrame(X, columns=NAMES["years"])
    named, unnamed = (HyperkernelRegressor().fit(x, Y) for x in (years, X))
    expected = unnamed.predict(X)
    assert_allclose(named.predict(pd.DataFrame(X)), expected)
    assert_allclose(unnamed.predict(pd.DataFrame(X, columns=NAMES["small"])), expected)
    with pytest.warns(InputWarning, match="no column 2021"):
        assert_allclose(named.predict(years.rename(columns=lambda year: year + 1)), expected)
    with pytest.raises(InputError, match="lacks the column 2022"):
        named.predict(years.drop(columns=2022))


@pytest.mark.parametrize(
    ("kind", "selection", "positions"),
    [
        ("years", 2022, [1]),
        ("years", [0, -1], [0, 2]),
        ("small", "0", [1]),
        ("levels", ("x", "max"), [1]),
        ("levels", [("z", 1), 0], [2, 0]),
        ("mixed", ("a", 7), [0, 1]),
        ("dates", ["2024-01-03", pd.Timestamp("2024-01-01")], [2, 0]),
    ],
)
def test_columns_are_selected_by_name_or_position(kind, selection, positions):
    assert Table.of(pd.DataFrame(X, columns=NAMES[kind])).positions(selection) == positions


def test_a_number_that_is_a_position_and_another_columns_name_is_a_position():
    with pytest.warns(InputWarning, match="were selected: 2;"):
        assert Table.of(pd.DataFrame(X, columns=NAMES["small"])).positions(0) == [0]


@pytest.mark.parametrize(
    ("kind", "header"), [("years", ["2021", "2022", "2023"]), ("levels", ["x_min", "x_max", "z_1"])]
)
def test_the_command_matches_such_names_to_a_header(kind, header, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = HyperkernelRegressor().fit(pd.DataFrame(X, columns=NAMES[kind]), Y)
    model.save("model.npz")
    pd.DataFrame(X, columns=header).iloc[:, ::-1].to_csv("new.csv", index=False)
    assert main(["predict", "model.npz", "new.csv", "-o", "out.csv"]) == 0
    assert_allclose(pd.read_csv("out.csv")["prediction"], model.predict(X), rtol=1e-5)
