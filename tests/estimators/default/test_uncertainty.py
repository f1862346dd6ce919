"""Intervals, probabilities and a model's own estimates hold on rows that it never saw."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.metrics import root_mean_squared_error as rmse

from hyperkernels import HyperkernelClassifier, HyperkernelRegressor
from hyperkernels.data.rows import Layout
from hyperkernels.learning.judging import is_wide

pytestmark = pytest.mark.filterwarnings("ignore::hyperkernels.InputWarning")


def coverage(model, x, y):
    low, high = model.predict_interval(x).T
    return np.mean((low <= np.asarray(y)) & (np.asarray(y) <= high))


def sparse_signal(n_rows, n_columns, strength, seed):
    """Training rows, and then 400 more."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(n_rows + 400, n_columns))
    y = strength * x[:, :3].sum(axis=1) + random.normal(size=len(x))
    return x[:n_rows], y[:n_rows], x[n_rows:], y[n_rows:]


class TestManyColumns:
    @pytest.mark.parametrize(("n_rows", "n_columns"), [(60, 12), (60, 200)])
    @pytest.mark.parametrize("strength", [0, 1])
    def test_intervals_and_the_leave_one_out_error_hold(self, n_rows, n_columns, strength):
        found = []
        for seed in range(6):
            x, y, new, truth = sparse_signal(n_rows, n_columns, strength, seed)
            model = HyperkernelRegressor().fit(x, y)
            own = rmse(y, model.predict_leave_one_out(x, y))
            found.append([coverage(model, new, truth), own / rmse(truth, model.predict(new))])
        covered, own_over_true = np.mean(found, axis=0)
        assert 0.86 < covered < 0.95
        assert 0.9 < own_over_true < 1.15

    @pytest.mark.parametrize("fixed_kernel", [False, True])
    def test_labels_of_pure_noise_get_the_base_rate(self, fixed_kernel):
        x, y, new, truth = sparse_signal(80, 300, 0, 0)
        model = HyperkernelClassifier(fixed_kernel=fixed_kernel).fit(x, y > 0)
        model = model.fit(x, y > 0) if fixed_kernel else model
        held = model.model_.task.leave_one_out
        assert log_loss(truth > 0, model.predict_proba(new)) < 1.05 * np.log(2)
        assert log_loss(held.truth, held.predicted) > 0.93 * np.log(2)

    @pytest.mark.parametrize("n_columns", [200, 2000])
    def test_a_classifier_finds_a_few_columns_and_is_calibrated(self, n_columns):
        x, y, new, truth = sparse_signal(100, n_columns, 2, 2)
        p = HyperkernelClassifier().fit(x, y > 0).predict_proba(new)[:, 1]
        assert roc_auc_score(truth > 0, p) > 0.85
        assert log_loss(truth > 0, p) < 0.5

    def test_a_fixed_kernel_is_judged_by_folds_too(self):
        x, y, new, _ = sparse_signal(60, 200, 1, 1)
        model = HyperkernelRegressor(fixed_kernel=True).fit(x, y)
        before = model.predict_interval(new)
        assert_allclose(model.fit(x, y).predict_interval(new), before, atol=0.05)

    def test_a_minor_component_of_spectra_is_found(self):
        random, grid = np.random.default_rng(0), np.linspace(0, 1, 300)
        peaks = np.exp(-(((grid - [[0.4], [0.45], [0.7]]) / [[0.04], [0.1], [0.08]]) ** 2) / 2)
        amounts, baselines = random.uniform(size=(260, 3)), random.normal(0, 0.4, (260, 2))
        x = (amounts * [0.05, 1, 1]) @ peaks + baselines @ [np.ones(300), grid]
        x, y = x + random.normal(0, 0.001, x.shape), amounts[:, 0]
        assert rmse(y[60:], HyperkernelRegressor().fit(x[:60], y[:60]).predict(x[60:])) < 0.02

    def test_levels_and_a_u_shape_are_found_too(self):
        random = np.random.default_rng(0)
        x = pd.DataFrame(random.normal(size=(500, 150))).rename(columns=str)
        x = x.join(pd.DataFrame(random.choice(["AA", "Aa", "aa"], (500, 150))).add_prefix("gene"))
        y = 2 * (x["gene7"] == "aa") + x["3"] ** 2 + random.normal(0, 0.3, 500)
        assert rmse(y[120:], HyperkernelRegressor().fit(x[:120], y[:120]).predict(x[120:])) < 0.7

    def test_the_order_and_the_units_of_rows_and_columns_do_not_matter(self):
        x, y, new, _ = sparse_signal(50, 80, 1, 0)
        turned = HyperkernelRegressor().fit(3 * x[::-1, ::-1], y[::-1])
        expected = HyperkernelRegressor().fit(x, y).predict_interval(new)
        assert_allclose(turned.predict_interval(3 * new[:, ::-1]), expected, atol=1e-4)

    @pytest.mark.parametrize(
        ("n_rows", "n_columns", "wide"),
        [(100, 25, False), (100, 26, True), (20, 16, False), (20, 17, True)],
    )
    def test_what_is_wide(self, n_rows, n_columns, wide):
        none = np.arange(0)
        assert is_wide(Layout(np.arange(n_columns), none, none, n_columns), n_rows) == wide


def factorial(seed):
    """The cells of a design, their true values, and their noise."""
    random = np.random.default_rng(seed)
    x = pd.DataFrame(product("abcd", "efgh", "ijk"))
    effects = {level: random.normal(0, 0.5) for level in "abcdefghijk"}
    return x, x.map(effects.get).sum(axis=1).to_numpy(), random.uniform(0.2, 0.5, 48), random


WEIGHTS = {
    "precisions": lambda noise, random: noise**-2,
    "rounded precisions": lambda noise, random: np.round(noise**-2),
    "huge": lambda noise, random: 1e6 * noise**-2,
    "all a thousand": lambda noise, random: np.full(48, 1000),
    "uneven": lambda noise, random: random.lognormal(0, 3, 48),
}


class TestWeights:
    @pytest.mark.parametrize("weights", WEIGHTS)
    def test_they_never_switch_off_the_noise(self, weights):
        found = []
        for seed in range(4):
            x, truth, noise, random = factorial(seed)
            y, again = truth + noise * random.normal(size=(2, 48))
            w = WEIGHTS[weights](noise, random)
            model = HyperkernelRegressor().fit(x, y, w)
            left_out = rmse(y, model.predict_leave_one_out(x, y, w))
            found.append([coverage(model, x, again), left_out, rmse(truth, model.predict(x))])
        covered, left_out, error = np.mean(found, axis=0)
        assert covered > 0.8
        assert left_out > 0.3
        assert error < 0.3  # the targets themselves miss by 0.36

    @pytest.mark.parametrize("shape", [(2, 2, 2, 2), (5, 5, 4)])
    def test_cells_that_may_be_a_list_or_noise_keep_their_intervals(self, shape):
        random, x = np.random.default_rng(0), np.array(list(product(*map(range, shape))), float)
        y, again = random.normal(size=(2, len(x)))
        model = HyperkernelRegressor().fit(x, y, w := np.full(len(x), 5))
        assert coverage(model, x, again) > 0.8
        assert rmse(y, model.predict_leave_one_out(x, y, w)) > 0.8 * y.std()

    def test_rare_events_in_cells_of_whole_exposure_are_not_recalled(self):
        random, x = np.random.default_rng(0), pd.DataFrame(product("abcdef", "ghijk", "lmnop"))
        holders = random.integers(5, 100, 150)
        y = random.poisson(0.002 * holders) / holders
        assert HyperkernelRegressor().fit(x, y, holders).predict(x).std() < 0.5 * y.std()

    def test_rates_of_cells_are_smoothed_by_their_exposure(self):
        x, truth, _, random = factorial(0)
        rate, holders = 0.15 * np.exp(truth / 2), np.ceil(random.lognormal(5, 1.3, 48))
        y = random.poisson(rate * holders) / holders
        smoothed = HyperkernelRegressor().fit(x, y, holders).predict(x)
        assert rmse(rate, smoothed) < 0.6 * rmse(rate, y)

    def test_a_weighted_rate_does_not_memorise_its_claims(self):
        random = np.random.default_rng(1)
        x = pd.DataFrame(
            {"value": random.lognormal(size=1500), "age": random.integers(6, size=1500)}
        )
        years = random.uniform(0.003, 1, 1500)
        claims = random.poisson(0.15 * years)
        rate = HyperkernelRegressor().fit(x, claims / years, years).predict(x)
        assert rate @ years == pytest.approx(claims.sum(), rel=0.05)
        assert rate[claims > 0].mean() < 1.5 * rate[claims == 0].mean()

    @pytest.mark.parametrize("shape", [(12, 1), (5, 3), (8, 6)])
    @pytest.mark.parametrize("prices", ["arbitrary", "a product"])
    def test_a_price_list_is_learned_from_its_repeats(self, shape, prices):
        random = np.random.default_rng(0)
        table = random.uniform(5, 200, shape)
        if prices == "a product":
            table = np.outer(table[:, 0], random.uniform(1, 1.5, shape[1]))
        plans, regions = (random.integers(size, size=1500) for size in shape)
        x = pd.DataFrame({"plan": plans, "region": regions}).map("no. {}".format)
        y = table[plans, regions]
        assert_allclose(HyperkernelRegressor().fit(x, y).predict(x), y, atol=0.5)

    def test_uneven_weights_leave_a_classifier_calibrated(self):
        losses = []
        for seed in range(4):
            random = np.random.default_rng(seed)
            x = random.normal(size=(1200, 3))
            y = random.random(1200) < expit(1.5 * x[:, 0])
            model = HyperkernelClassifier().fit(x[:200], y[:200], random.lognormal(0, 3, 200))
            losses.append(log_loss(y[200:], model.predict_proba(x[200:])))
        assert np.mean(losses) < 0.63  # the true model has 0.53, and a coin 0.69


class TestUnknowns:
    @pytest.fixture(scope="class")
    def table(self):
        random = np.random.default_rng(0)
        x = pd.DataFrame(random.normal(size=(600, 2)), columns=["a", "b"])
        x["kind"] = random.choice(["low", "high"], 600)
        return x, 3 * x["a"] + x["b"] + random.normal(0, 0.3, 600)

    def test_an_empty_cell_widens_the_interval(self, table):
        x, y = table
        model, new = HyperkernelRegressor().fit(x[:200], y[:200]), x[200:].assign(a=np.nan)
        assert coverage(model, new, y[200:]) == pytest.approx(0.9, abs=0.05)
        assert model.predict(new, return_std=True, noise=False)[1] == pytest.approx(3, rel=0.15)
        assert coverage(model, x[200:].assign(b=np.nan), y[200:]) == pytest.approx(0.9, abs=0.05)
        found = model.explain(new[:2])
        assert_allclose(found.values.sum(axis=1) + found.base_values, model.predict(new[:2]))
        assert_allclose(model.predict(new[:2].to_dict("records")), model.predict(new)[:2])

    def test_probabilities_allow_for_an_empty_cell(self, table):
        x, y = table
        model, new = HyperkernelClassifier().fit(x[:200], y[:200] > 0), x[200:].assign(a=np.nan)
        assert log_loss(y[200:] > 0, model.predict_proba(new)) < np.log(2)

    def test_probabilities_allow_for_an_unseen_level(self, table):
        x, _ = table
        y = x["b"] + np.where(x["kind"] == "high", 2, -2) > 0
        new = pd.DataFrame({"a": 0.0, "b": [-1.0, 1.0], "kind": "other"})
        assert_allclose(HyperkernelClassifier().fit(x, y).predict_proba(new), 0.5, atol=0.15)

    def test_probabilities_far_from_the_data_near_the_base_rate(self, table):
        x, y = table
        model = HyperkernelClassifier().fit(x, y > 2)
        p = model.predict_proba(pd.DataFrame({"a": [3, 15, 1e3], "b": 0.0, "kind": "low"}))[:, 1]
        assert p[0] > 0.99 > 0.8 > p[1]
        assert p[2] == pytest.approx(np.mean(y > 2), abs=0.01)

    @pytest.mark.parametrize("far", [-50, 2, 5, 10, 1000])
    def test_a_trend_goes_on_or_its_interval_shows_the_doubt(self, far):
        random = np.random.default_rng(0)
        x = random.uniform(size=(100, 1))
        model = HyperkernelRegressor().fit(x, 3 * x[:, 0] + random.normal(0, 0.05, 100))
        assert coverage(model, [[far]], [3 * far]) == 1

    @pytest.mark.parametrize("far", [1.25, 1.5])
    def test_an_exponential_trend_shows_its_doubt_too(self, far):
        random = np.random.default_rng(2)
        x = random.uniform(size=(80, 2))
        model = HyperkernelRegressor().fit(x, np.exp(3 * x[:, 0] + random.normal(0, 0.1, 80)))
        assert coverage(model, [[far, 0.5]], [np.exp(3 * far)]) == 1

    def test_doubt_does_not_blow_up_the_mean_of_a_logarithm(self):
        random = np.random.default_rng(1)
        x = pd.DataFrame({"day": pd.date_range("2021", periods=300), "x": random.normal(size=300)})
        model = HyperkernelRegressor().fit(x, np.exp(x["x"] + random.normal(0, 0.3, 300)))
        assert 0.5 < model.predict({"day": pd.Timestamp("2030"), "x": 0.0})[0] < 2.5

    def test_the_next_months_have_shocks_of_their_own(self):
        found = []
        for seed in range(6):
            random = np.random.default_rng(seed)
            months = np.repeat(pd.date_range("2022-01-01", periods=36, freq="MS"), 6)
            x = pd.DataFrame({"month": months, "x": random.normal(size=216)})
            y = 3 * np.repeat(random.normal(size=36), 6) + x["x"] + random.normal(0, 0.3, 216)
            found.append(coverage(HyperkernelRegressor().fit(x[:144], y[:144]), x[144:], y[144:]))
        assert np.mean(found) > 0.8


class TestOneDistribution:
    @pytest.mark.parametrize(
        "row",
        [
            {"x": 0.5, "shop": "s3"},
            {"x": 0.5, "shop": "new"},
            {"x": None, "shop": "s3"},
            {"x": 2.0, "shop": "s3"},
        ],
    )
    def test_the_mean_is_that_of_the_quantiles_and_of_the_draws(self, row):
        random = np.random.default_rng(0)
        shop, x = random.integers(0, 25, 300), random.random(300)
        y = np.exp(random.normal(0, 1.2, 25)[shop] + x + random.normal(0, 0.2, 300))
        model = HyperkernelRegressor().fit(
            pd.DataFrame({"x": x, "shop": [f"s{k}" for k in shop]}), y
        )
        (mean,), (deviation,) = model.predict(row, return_std=True)
        quantiles = model.predict_quantiles(row, (np.arange(4000) + 0.5) / 4000)[0]
        draws = model.sample_y(row, 20_000)[0]
        assert model.target_transform_ == "log"
        assert [quantiles.mean(), draws.mean()] == pytest.approx([mean] * 2, rel=0.03)
        assert [quantiles.std(), draws.std()] == pytest.approx([deviation] * 2, rel=0.1)
        assert np.quantile(draws, [0.1, 0.9]) == pytest.approx(quantiles[[400, 3600]], rel=0.05)

    @pytest.mark.parametrize("seed", range(4))
    def test_totals_are_right_if_most_targets_are_zero(self, seed):
        random = np.random.default_rng(seed)
        x = random.normal(size=(600, 4))
        claimed = random.random(600) < expit(0.8 * x[:, 0] - 3.3)
        y = claimed * np.exp(6 + 0.6 * x[:, 1] + 1.3 * random.normal(size=600))
        assert HyperkernelRegressor().fit(x, y).predict(x).sum() == pytest.approx(y.sum(), rel=0.1)

    def test_a_few_large_claims_are_not_interpolated(self):
        random = np.random.default_rng(4)
        x = random.normal(size=(600, 4))
        claimed = random.uniform(size=600) < 0.05 * np.exp(0.5 * x[:, 0])
        y = claimed * np.exp(random.normal(7, 1, 600))
        assert HyperkernelRegressor().fit(x, y).predict(x).sum() == pytest.approx(y.sum(), rel=0.1)

    def test_the_functions_deviation_shrinks_past_2000_rows(self):
        random = np.random.default_rng(0)
        x, new = random.uniform(-2, 2, (8000, 2)), random.uniform(-2, 2, (300, 2))
        y = np.sin(2 * x[:, 0]) + x[:, 1] + random.normal(0, 0.5, 8000)
        fits = (HyperkernelRegressor().fit(x[:n], y[:n]) for n in (2000, 8000))
        few, many = (fit.predict(new, return_std=True, noise=False)[1].mean() for fit in fits)
        assert 0.4 < many / few < 0.7


class TestSeveralTargets:
    @pytest.fixture(scope="class")
    def table(self):
        random = np.random.default_rng(0)
        x = random.uniform(-1, 1, (2600, 6))
        precise = np.sin(3 * x[:, 0]) * x[:, 1] + 0.01 * random.normal(size=2600)
        return x, np.column_stack(
            [x[:, 2] + random.normal(size=2600), precise, random.normal(size=2600)]
        )

    @pytest.mark.parametrize(("n_rows", "memory_limit"), [(100, "2GB"), (1200, "4MB")])
    def test_noisy_ones_leave_a_precise_one_alone(self, table, n_rows, memory_limit):
        (x, new), (y, truth) = (np.split(each, [n_rows]) for each in table)
        joint, alone = (
            HyperkernelRegressor(memory_limit=memory_limit).fit(x, each) for each in (y, y[:, 1])
        )
        errors = rmse(truth, joint.predict(new), multioutput="raw_values")
        assert errors[1] < 1.5 * rmse(truth[:, 1], alone.predict(new))
        assert errors[[0, 2]] == pytest.approx(1, abs=0.12)
        low, high = np.moveaxis(joint.predict_interval(new), 2, 0)
        assert np.mean((low < truth) & (truth < high), axis=0) == pytest.approx(0.9, abs=0.09)

    def test_every_answer_has_the_targets_in_their_order(self, table):
        x, y = (each[:100] for each in table)
        model = HyperkernelRegressor(fixed_kernel=True).fit(x, y)
        means, deviations = model.predict(x[:5], return_std=True)
        assert_allclose(model.predict(x[:5], return_cov=True)[1].diagonal().T, deviations**2)
        assert_allclose(model.sample_y(x[:5], 4000).std(axis=2), deviations, rtol=0.1)
        left_out = rmse(y, model.predict_leave_one_out(x, y), multioutput="raw_values")
        assert left_out[1] < 0.1 < 0.8 < left_out[[0, 2]].min()
        assert table[1][100 + model.suggest(table[0][100:], target=1)[0], 1] > 0.7
        assert_allclose(model.fit(x, y).predict(x[:5]), means, atol=1e-6)
