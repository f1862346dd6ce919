import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from hyperkernels import HyperkernelRegressor, InputWarning, KernelLearner, load
from hyperkernels.cli import main
from hyperkernels.data.tails import far_out


def runs(n_rows=40):
    random = np.random.default_rng(1)
    table = pd.DataFrame({"dose": np.linspace(1, 9, n_rows), "heat": random.random(n_rows)})
    return table, 2 + 0.2 * table["dose"].to_numpy() + random.normal(0, 0.1, n_rows)


def mistyped(y, rows, factor=1000):
    return np.where(np.isin(np.arange(len(y)), rows), factor * y, y)


@pytest.mark.parametrize("factor", [1000, -1000])
def test_each_mistyped_row_is_named_and_leave_one_out(factor):
    table, y = runs(100)
    spoilt = mistyped(y, [21, 60], factor)
    named = f"left out 2 rows.*: {spoilt[21]:.10g} in row 21, {spoilt[60]:.10g} in row 60;"
    with pytest.warns(InputWarning, match=named):
        model = HyperkernelRegressor().fit(table, spoilt)
    assert model.outlier_indices_.tolist() == [21, 60]
    assert model.score(table, y) > 0.9


@pytest.mark.parametrize("kind", [HyperkernelRegressor, KernelLearner])
def test_the_option_leaves_out_none(kind):
    table, y = runs()
    with pytest.warns(InputWarning, match="row 21.*keep_outliers=True"):
        screened = kind().fit(table, mistyped(y, [21]))
    whole = kind(keep_outliers=True).fit(table, mistyped(y, [21]))
    assert np.abs(whole.kernel_(table) - screened.kernel_(table)).max() > 0.1


def test_the_command_names_the_files_row_and_has_the_option(tmp_path, capsys):
    table, y = runs()
    table.assign(y=mistyped(y, [21])).to_csv(file := tmp_path / "runs.csv", index=False)
    line = ["fit", str(file), "-t", "y", "-o", str(tmp_path / "model.npz")]
    assert main(line) == 0
    assert "in row 23;" in capsys.readouterr().err
    assert main([*line, "--keep-outliers"]) == 0
    assert "left out" not in capsys.readouterr().err


@pytest.mark.parametrize("place", ["top of a range", "bottom of a range", "own level", "far away"])
def test_an_extreme_that_the_columns_account_for_is_learned(place):
    table, y = runs()
    row = {"top of a range": 39, "bottom of a range": 0}.get(place, 21)
    y[row] = -900 if place == "bottom of a range" else 900
    if place == "own level":
        table["line"] = np.where(np.arange(40) == row, "pilot", np.tile(["a", "b"], 20))
    if place == "far away":
        table.loc[row, ["dose", "heat"]] = 30.0
    with pytest.warns(InputWarning, match=f"kept 1 row.* in row {row};"):
        model = HyperkernelRegressor().fit(table, y)
    assert model.outlier_indices_.size == 0
    assert model.predict(table[row : row + 1])[0] / y[row] > 0.02


@pytest.mark.parametrize(
    ("factors", "verdict"),
    [
        ([1000] * 4, "left out 4 rows"),
        ([1000] * 12, "left out 12 rows"),
        ([1000, 1000, 1000, 400], "left out 3 rows"),
        ([1000, 1000, 2500, 400], "kept 4 rows"),
    ],
)
def test_many_far_rows_are_mistyped_only_if_a_power_of_ten_mends_most(factors, verdict):
    table, y = runs(150)
    y[np.linspace(15, 135, len(factors)).astype(int)] *= factors
    with pytest.warns(InputWarning) as caught:
        HyperkernelRegressor().fit(table, y)
    assert str(caught[0].message).startswith(verdict)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("divisor", [10, 100, 1000])
def test_a_target_divided_by_a_power_of_ten_is_left_out(divisor, sign):
    table, y = runs(100)
    with pytest.warns(InputWarning, match="left out 1 row"):
        model = HyperkernelRegressor().fit(table, sign * mistyped(y, [40], 1 / divisor))
    assert model.outlier_indices_.tolist() == [40]


@pytest.mark.parametrize(("factor", "left_out"), [(0.1, [70]), (10, [10]), (0.04, []), (0.3, [])])
def test_a_target_within_the_range_of_the_others_is_judged_by_the_fit(factor, left_out):
    table, y = runs(100)
    spoilt = mistyped(np.exp(table["dose"] / 2) * (1 + (y % 0.02)), left_out or [70], factor)
    with warnings.catch_warnings(action="ignore", category=InputWarning):
        assert HyperkernelRegressor().fit(table, spoilt).outlier_indices_.tolist() == left_out


@pytest.mark.parametrize("row", [0, 39])
def test_a_trend_does_not_account_for_exactly_a_thousand_times(row):
    table, y = runs()
    with pytest.warns(InputWarning, match="left out 1 row"):
        assert HyperkernelRegressor().fit(table, mistyped(y, [row])).score(table, y) > 0.9


@pytest.mark.parametrize("hit", [100, 1000])
def test_the_hit_over_a_flat_baseline_is_true_and_guides_suggestions(hit):
    random = np.random.default_rng(3)
    x, y, new = random.random((96, 2)), random.normal(10, 0.15, 96), random.random((200, 2))
    y[4] = hit
    with pytest.warns(InputWarning, match="kept 1 row"):
        model = HyperkernelRegressor().fit(x, y)
    assert np.linalg.norm(new[model.suggest(new, 3)] - x[4], axis=1).min() < 0.2


def test_a_heavy_tail_seldom_has_a_break():
    draws = np.random.default_rng(0).pareto(1.5, (400, 200, 1))
    assert np.mean([far_out(targets).any() for targets in draws]) < 0.03


def test_on_partitions_a_mistyped_row_outside_the_sample_is_named_and_leave_one_out():
    table, y = runs(9000)
    table = table.sample(frac=1, random_state=0).assign(y=lambda rows: y[rows.index])
    spoilt = table.assign(y=mistyped(table["y"].to_numpy(), [10, 4000, 8000], 1e6))
    frame = dd.from_pandas(spoilt.reset_index(drop=True), npartitions=3)
    with pytest.warns(InputWarning, match="in row 10, .* in row 4000, .* in row 8000;"):
        model = HyperkernelRegressor(memory_limit="100kB").fit(frame[["dose", "heat"]], frame["y"])
    assert model.outlier_indices_.tolist() == [10, 4000, 8000]
    assert_allclose(model.predict(table[["dose", "heat"]]), 2 + 0.2 * table["dose"], atol=0.1)


def test_a_surge_at_the_end_of_a_range_is_kept():
    random = np.random.default_rng(0)
    x = np.column_stack([np.linspace(1, 10, 40), random.uniform(20, 30, 40)])
    y = 1 + 0.1 * x[:, 0] + random.normal(0, 0.1, 40)
    y[-3:] *= [1.3, 2, 100]
    with pytest.warns(UserWarning, match="kept 1 row"):
        assert HyperkernelRegressor().fit(x, y).predict(x[-1:])[0] > 10


@pytest.mark.parametrize("n_rows", [24, 100])
@pytest.mark.parametrize(("factor", "verdict"), [(20, "kept"), (10, "left out"), (100, "left out")])
def test_only_a_power_of_ten_shows_a_row_to_be_mistyped(n_rows, factor, verdict):
    table, y = runs(n_rows)
    with pytest.warns(InputWarning, match=f"{verdict} 1 row"):
        HyperkernelRegressor().fit(table, mistyped(y, [11], factor))


@pytest.mark.parametrize(("noise", "left_out"), [(0.01, [7]), (0.1, [])])
def test_a_power_of_ten_tells_nothing_where_the_others_are_not_predicted_closely(noise, left_out):
    table, _ = runs(100)
    y = np.random.default_rng(0).normal(37, 37 * noise, 100)
    y[7] = 37_000
    with pytest.warns(InputWarning, match="37000 in row 7"):
        assert HyperkernelRegressor().fit(table, y).outlier_indices_.tolist() == left_out


def test_a_mistyped_row_is_left_out_beside_a_true_extreme():
    table, y = runs(200)
    with pytest.warns(InputWarning):
        model = HyperkernelRegressor().fit(table, mistyped(mistyped(y, [30]), [90], 400))
    assert model.outlier_indices_.tolist() == [30]


def claims(large, seed=4):
    random = np.random.default_rng(seed)
    x = random.normal(size=(400, 3))
    y = random.gamma(4, 250, 400) * np.exp(x[:, 0] / 2)
    y[[5, 50, 55]] = large
    return x, y


@pytest.mark.filterwarnings("ignore:kept 3 rows")
@pytest.mark.parametrize("transform", ["auto", "none", "sqrt", "log"])
@pytest.mark.parametrize("sign", [1, -1])
def test_large_claims_count_in_the_mean_and_bend_no_other_prediction(transform, sign):
    x, y = claims(sign * np.array([2.1e5, 1.5e5, 2.9e5]))
    model = HyperkernelRegressor(target_transform=transform).fit(x, y)
    assert model.outlier_indices_.size == 0
    assert model.predict(x).sum() == pytest.approx(y.sum(), rel=0.03)
    new = np.random.default_rng(0).uniform(-2, 2, (500, 3))
    expected = 1000 * np.exp(new[:, 0] / 2) + sign * 6.5e5 / 400
    assert np.abs(model.predict(new) - expected).mean() < 200


def test_large_claims_are_found_among_mostly_zeros():
    x, y = claims([2e5, 1.5e5, 3e5])
    y[(np.arange(400) % 8 > 0) & (y < 1e5)] = 0
    with pytest.warns(InputWarning, match="kept 3 rows"):
        predicted = HyperkernelRegressor().fit(x, y).predict(x)
    assert predicted.sum() == pytest.approx(y.sum(), rel=0.03)
    assert predicted.max() < 2 * y.mean()


def test_large_claims_are_the_tail_of_the_predicted_distribution(tmp_path):
    x, y = claims([2e5, -1.5e5, 3e5])
    with pytest.warns(InputWarning, match="kept 3 rows"):
        HyperkernelRegressor().fit(x, y).save(tmp_path / "model.npz")
    model = load(tmp_path / "model.npz")
    (quantiles,) = model.predict_quantiles(np.zeros((1, 3)), [0.001, 0.05, 0.95, 0.996, 0.999])
    assert quantiles[[0, 3, 4]].tolist() == [-1.5e5, 2e5, 3e5]
    assert 0 < quantiles[1] < quantiles[2] < 3000
    assert model.predict(x[:1], return_std=True)[1] == pytest.approx(y.std(), rel=0.2)
    assert model.predict_leave_one_out(x, y).sum() == pytest.approx(y.sum(), rel=0.03)


@pytest.mark.filterwarnings("ignore:kept 3 rows")
def test_the_large_claims_of_one_target_do_not_move_another():
    x, y = claims([2e5, 1.5e5, 3e5])
    both = np.column_stack([y, 5 + x[:, 0] + x[:, 1]])
    predicted = HyperkernelRegressor().fit(x, both).predict(x)
    assert_allclose(predicted.sum(axis=0), both.sum(axis=0), rtol=0.03)


@pytest.mark.filterwarnings("ignore:kept 3 rows")
def test_large_claims_count_in_the_mean_of_partitions():
    x, y = claims([2e5, 1.5e5, 3e5])
    table = pd.DataFrame(x, columns=list("abc"))
    frame = dd.from_pandas(table.assign(y=y), npartitions=3)
    model = HyperkernelRegressor().fit(frame[list("abc")], frame["y"])
    assert_allclose(model.predict(table), HyperkernelRegressor().fit(table, y).predict(table))
