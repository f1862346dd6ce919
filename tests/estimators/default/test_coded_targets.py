"""A target such as −999 is a missing value."""

import json
import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from hyperkernels import HyperkernelClassifier, HyperkernelRegressor, InputWarning, load
from hyperkernels.cli import main
from hyperkernels.encoding.target_codes import missing_codes
from hyperkernels.report import write_report
from hyperkernels.tables.table import Table

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(RANDOM.normal(size=(3000, 2)), columns=["a", "b"])
WET = (60 + 5 * TABLE["a"] + RANDOM.normal(size=3000)).rename("y")
X, Y = TABLE[:100], WET[:100]


@pytest.mark.parametrize(("code", "count"), [(-999, 1), (-999, 30), (9999, 5), (-9999.9, 2)])
def test_the_fit_is_that_without_the_rows(code, count):
    with pytest.warns(InputWarning, match=f"left out .* code for missing: 'y' .{code} in row 0"):
        model = HyperkernelRegressor(bounds=(0, 100)).fit(X, Y.mask(Y.index < count, code))
    assert model.outlier_indices_.tolist() == list(range(count))
    without = HyperkernelRegressor(bounds=(0, 100)).fit(X[count:], Y[count:])
    assert_allclose(model.predict(X), without.predict(X))
    means = model.predict_leave_one_out(X, Y.mask(Y.index < count, code))
    assert_allclose(means[count:], without.predict_leave_one_out(X[count:], Y[count:]))


@pytest.mark.parametrize(("code", "keep"), [(-1, False), (-99, False), (-999, True)])
def test_a_doubtful_code_or_the_option_keeps_the_rows_with_a_warning(code, keep):
    with pytest.warns(InputWarning, match="looks like a code for missing"):
        model = HyperkernelRegressor(keep_outliers=keep).fit(X, Y.mask(Y.index < 10, code))
    assert model.outlier_indices_.size == 0


def test_a_code_is_no_class_unless_it_is_text():
    labels = np.where(X.index < 10, -999, X["a"] > 0)
    with pytest.warns(InputWarning, match="label is a code for missing"):
        model = HyperkernelClassifier().fit(X, labels)
    assert model.classes_.tolist() == [0, 1]
    assert model.score(X[10:], labels[10:]) > 0.95
    assert len(HyperkernelClassifier().fit(X, labels.astype(str)).classes_) == 3


@pytest.mark.parametrize("rows", [[2500], list(range(0, 3000, 7))], ids=len)
def test_partitions_lose_the_coded_rows_outside_the_sample_too(rows):
    coded = TABLE.index.isin(rows)
    whole = TABLE.assign(y=WET.mask(coded, -999), label=np.where(coded, -999, TABLE["a"] > 0))
    frame = dd.from_pandas(whole, npartitions=3)
    with pytest.warns(InputWarning, match="code for missing"):
        model = HyperkernelRegressor(memory_limit="50kB").fit(frame[["a", "b"]], frame["y"])
    assert model.outlier_indices_.tolist() == rows
    assert model.score(TABLE, WET) > 0.95
    with pytest.warns(InputWarning, match="code for missing"):
        model = HyperkernelClassifier(memory_limit="50kB").fit(frame[["a", "b"]], frame["label"])
    assert model.classes_.tolist() == [0, 1]
    assert model.score(TABLE, TABLE["a"] > 0) > 0.95


def test_the_commands_neither_learn_nor_score_a_code(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X.assign(y=Y.mask(Y.index < 10, -999)).to_csv("a.csv", index=False)
    assert main(["fit", "a.csv", "-t", "y"]) == 0
    said = capsys.readouterr()
    assert "from 90 rows" in said.out
    assert "'y' (-999 in row 2 and 9 more)" in said.err
    for line in (["model.npz", "a.csv"], ["a.csv", "-t", "y", "--folds", "2"]):
        assert main(["evaluate", *line, "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["model"]["mae"] < 1.5
    assert main(["fit", "a.csv", "-t", "y", "--keep-outliers"]) == 0
    assert load("model.npz").predict(X).min() < 0


def test_a_report_does_not_score_the_rows_whose_target_is_a_code(tmp_path):
    x = np.random.default_rng(0).normal(size=(80, 2))
    y, page = x.sum(axis=1), tmp_path / "report.html"
    model = HyperkernelRegressor().fit(x[:40], y[:40])
    with pytest.warns(InputWarning, match="code for missing"):
        write_report(model, page, X=x[40:], y=np.r_[-999, y[41:]])
    assert "999" not in re.sub(
        r"<svg.*?</svg>|data:[^\"]*", "", page.read_text("utf-8"), flags=re.S
    )


def prices(top, count):
    """Plans and their prices, of which the first `count` are `top`."""
    random = np.random.default_rng(0)
    y = random.choice([19.0, 29, 39, 49, 59, 79, 99], 120)
    y[:count] = top
    return pd.DataFrame({"plan": [f"p{each:.0f}" for each in y]}), y


@pytest.mark.filterwarnings("ignore::hyperkernels.InputWarning")
@pytest.mark.parametrize(("top", "count"), [(999, 15), (9999, 4), (9999, 1)])
def test_a_price_that_a_level_explains_is_true(top, count):
    table, y = prices(top, count)
    model = HyperkernelRegressor().fit(table, y)
    assert model.outlier_indices_.size == 0
    if count > 1:
        assert model.predict(table[:1])[0] == pytest.approx(top, rel=0.1)


def test_the_commands_learn_and_score_a_price_that_a_level_explains(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table, y = prices(999, 15)
    table.assign(y=y).to_csv("a.csv", index=False)
    assert main(["fit", "a.csv", "-t", "y", "--task", "regression"]) == 0
    assert "from 120 rows" in capsys.readouterr().out
    assert main(["evaluate", "model.npz", "a.csv"]) == 0
    assert "Left out" not in capsys.readouterr().err


FIRST = X.index < 8


@pytest.mark.parametrize(
    ("column", "code", "is_code"),
    [
        (X["a"] + 4 * FIRST, 9999, False),
        (np.where(FIRST, "gold", "plain"), 9999, False),
        (np.where(FIRST, 3, X.index % 3), 9999, False),
        (np.where(FIRST, "broken", "sound"), -999, True),
        (np.where(FIRST, "broken", "sound"), 65535, True),
        (np.where(X.index < 30, "north", "south"), 9999, True),
        (np.where(FIRST, None, "sound"), 9999, True),
        (X["a"].mask(FIRST, 9999), 9999, True),
        ([f"row {k}" for k in X.index], 9999, True),
        (X.index, 9999, True),
        (pd.date_range("2024-01-01", periods=100), 9999, True),
    ],
)
def test_what_explains_a_number_that_looks_like_a_code(column, code, is_code):
    table, y = Table.of(X.assign(c=column)), np.where(FIRST, code, Y)
    assert missing_codes(y, table, np.arange(100), "regression") == [[code] * is_code]


@pytest.mark.parametrize(("count", "is_code"), [(9, True), (10, False)])
def test_a_frequent_label_999_is_a_class(count, is_code):
    y = np.where(X.index < count, 999, X.index % 3)
    assert missing_codes(y, Table.of(X), np.arange(100), "classification") == [[999] * is_code]


@pytest.mark.parametrize(("sigma", "is_code"), [(0.3, True), (1.1, False)])
def test_one_claim_of_99999_is_true_in_a_heavy_tail(sigma, is_code):
    y = np.append(99_999, np.random.default_rng(0).lognormal(7, sigma, 399))
    codes = missing_codes(y, Table.of(TABLE[:400]), np.arange(400), "regression")
    assert codes == [[99_999] * is_code]
