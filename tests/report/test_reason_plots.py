import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import sparse

from hyperkernels import HyperkernelClassifier, HyperkernelRegressor, InputError, report

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "size": np.where(np.arange(60) % 10, RANDOM.lognormal(size=60), np.nan),
        "side": RANDOM.choice(["$north$", "south"], 60),
        "day": np.datetime64("2024-01-01") + RANDOM.integers(5, size=60),
        "flag": RANDOM.integers(2, size=60),
        "same": 1,
    }
)
Y = np.log(X["size"].fillna(9)) + 2 * (X["side"] == "south") + X["day"].dt.day + X["flag"]


@pytest.fixture(scope="module")
def model():
    return HyperkernelRegressor().fit(X, Y)


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.mark.parametrize("column", ["size", "day", "flag"])
def test_an_effect_is_the_mean_prediction_with_the_column_set(model, column, ax):
    values, answers = report.plot_effect(model, column, ax=ax).lines[0].get_data()
    assert len(values) > 1
    for value, answer in list(zip(values, answers, strict=True))[:: len(values) // 2]:
        assert answer == pytest.approx(model.predict(X.assign(**{column: value})).mean(), abs=0.05)


def test_the_effects_of_levels_and_of_a_missing_value(model, ax):
    answers = report.plot_effect(model, 1, ax=ax).lines[0].get_xdata()
    assert [label.get_text() for label in ax.get_yticklabels()] == ["$north$", "south"]
    assert np.diff(answers) == pytest.approx(2, abs=0.1)
    missing = report.plot_effect(model, "size", ax=Figure().subplots()).lines[1].get_ydata()[0]
    assert missing == pytest.approx(model.predict(X.assign(size=np.nan)).mean(), abs=0.05)


def test_reasons_lead_from_the_base_value_to_the_prediction(model, ax):
    bars, found = report.plot_reasons(model, X, row=3, ax=ax).patches, model.explain(X[3:4])
    assert_allclose([bar.get_width() for bar in bars], sorted(found.values[0, :4], key=abs)[::-1])
    assert bars[-1].get_x() == pytest.approx(found.base_values[0])
    assert bars[0].get_x() + bars[0].get_width() == pytest.approx(model.predict(X[3:4])[0])
    assert f"side = {X['side'][3]}" in [label.get_text() for label in ax.get_yticklabels()]


def test_a_classifier_shows_the_predicted_class_or_the_one_asked_for(ax):
    x = np.linspace(0, 3, 30, endpoint=False)[:, None]
    model = HyperkernelClassifier().fit(x, np.repeat(["a", "b", "c"], 10))
    assert report.plot_reasons(model, [[1.5]], ax=ax).get_xlabel() == "probability of b"
    rising = report.plot_effect(model, 0, output="c", ax=Figure().subplots()).lines[0].get_ydata()
    assert rising[0] < 0.2 < 0.8 < rising[-1]
    with pytest.raises(InputError, match="one of the classes"):
        report.plot_reasons(model, x, output="d", ax=ax)


def test_mistakes(model, ax):
    with pytest.raises(InputError, match="left out as constant"):
        report.plot_effect(model, "same", ax=ax)
    with pytest.raises(InputError, match="did you mean 'size'"):
        report.plot_effect(model, "sise", ax=ax)
    with pytest.raises(InputError, match="among the 60 rows"):
        report.plot_reasons(model, X, row=60, ax=ax)


@pytest.mark.parametrize(
    "given",
    [pl.from_pandas, pa.table, sparse.coo_array, np.array, lambda x: x.to_dict("records")],
    ids=["polars", "arrow", "sparse", "array", "dicts"],
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_the_row_is_picked_from_any_kind_of_table(given, ax):
    x = pd.DataFrame({"a": np.arange(20) ** 0.5, "b": np.arange(20) % 3.0})
    model = HyperkernelRegressor().fit(x, x["a"] + x["b"])
    labels = report.plot_reasons(model, given(x), row=-4, ax=ax).get_yticklabels()
    assert {label.get_text() for label in labels} == {"a = 4", "b = 1"}
