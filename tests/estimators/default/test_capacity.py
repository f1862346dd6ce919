"""What the default estimators learn beyond a few weights for each column."""

from functools import cache
from unittest.mock import patch

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm, rankdata, zscore
from sklearn.metrics import log_loss
from sklearn.metrics import root_mean_squared_error as rmse

from hyperkernels import HyperkernelClassifier, HyperkernelRegressor, load
from hyperkernels.encoding.training import prepare
from hyperkernels.learning import long_kernel
from hyperkernels.tasks.embedding import _best_share

pytestmark = pytest.mark.filterwarnings("ignore::hyperkernels.InputWarning")

N = 2400


@cache
def ratings():
    """Levels that are alike in hidden ways. To the default kernel, all are equally unlike."""
    random = np.random.default_rng(0)
    user, item = random.integers(80, size=(2, 2 * N))
    x = pd.DataFrame({"user": user, "item": item}).map("no. {}".format)
    x["hour"] = random.normal(size=2 * N)
    tastes, traits = random.normal(size=(2, 80, 2))
    return x, np.sum(tastes[user] * traits[item], axis=1) + random.normal(0, 0.2, 2 * N)


@pytest.fixture(scope="module")
def regressor():
    x, y = ratings()
    return HyperkernelRegressor(n_jobs=2).fit(x[:N], y[:N])


class TestEmbedding:
    def test_it_learns_what_the_kernel_cannot_and_its_intervals_hold(self, regressor):
        x, y = ratings()
        low, high = regressor.predict_interval(x[N:]).T
        assert regressor.model_.task.embedding_share > 0.5
        assert rmse(y[N:], regressor.predict(x[N:])) < 0.6 * y.std()
        assert np.mean((low < y[N:]) & (y[N:] < high)) == pytest.approx(0.91, abs=0.04)

    def test_it_is_judged_on_rows_that_it_never_saw(self, regressor):
        x, y = ratings()
        left_out = rmse(y[:N], regressor.predict_leave_one_out(x[:N], y[:N]))
        assert 0.9 < left_out / rmse(y[N:], regressor.predict(x[N:])) < 1.3

    def test_it_is_reproducible_on_any_threads_and_in_a_file(self, regressor, tmp_path):
        x, y = ratings()
        HyperkernelRegressor(n_jobs=1).fit(x[:N], y[:N]).save(tmp_path / "model.npz")
        assert_array_equal(load(tmp_path / "model.npz").predict(x[N:]), regressor.predict(x[N:]))

    def test_single_rows_new_levels_and_shap_values_agree(self, regressor):
        new = ratings()[0][N : N + 3].assign(user=["no. 1", "new", None])
        found, answers = regressor.explain(new), regressor.predict(new)
        assert_allclose(found.values.sum(axis=1) + found.base_values, answers)
        assert_allclose(regressor.predict(new.to_dict("records")[1]), answers[1])

    def test_it_classifies_with_weights_and_text(self):
        x, y = ratings()
        x = x.assign(note=[f"the {k % 97} things that I have to say, {k}" for k in range(2 * N)])
        weights = np.random.default_rng(0).uniform(0.5, 2, N)
        model = HyperkernelClassifier(text=["note"]).fit(x[:N], y[:N] > 0, weights)
        assert model.blend_["learned embedding"] > 0.1
        assert sum(model.blend_.values()) == pytest.approx(1)
        assert log_loss(y[N:] > 0, model.predict_proba(x[N:])) < 0.6

    def test_it_takes_groups_and_several_targets_from_partitions(self):
        x, y = ratings()
        x = x.assign(shop=np.arange(2 * N) // 20, y=y, opposite=1 - 2 * y)
        parts = dd.from_pandas(x[:N], npartitions=3)
        model = HyperkernelRegressor(group="shop", memory_limit="8MB")
        model.fit(parts.drop(columns=["y", "opposite"]), parts[["y", "opposite"]])
        predicted = model.predict(x[N:].drop(columns=["y", "opposite"]))
        assert (
            rmse(x[N:][["y", "opposite"]], predicted, multioutput="raw_values") < [0.9, 1.8]
        ).all()

    @pytest.mark.parametrize(("n_rows", "is_tried"), [(1000, False), (1001, True)])
    def test_it_is_tried_past_1000_rows_and_dropped_if_idle(self, n_rows, is_tried):
        x = np.random.default_rng(0).normal(size=(n_rows, 3))
        with patch("hyperkernels.tasks.embedding._best_share", wraps=_best_share) as judged:
            model = HyperkernelRegressor().fit(x[:, 1:], x[:, 1] + 0.1 * x[:, 0])
        assert judged.call_count == is_tried
        assert model.model_.task.embedding_share == 0


class TestFurtherFeatures:
    @pytest.mark.parametrize(
        ("values", "has_scores"),
        [(np.arange(10.0) ** 6, False), (np.arange(11.0) ** 6, True), (np.arange(200.0), False)],
    )
    def test_a_skewed_column_of_many_values_has_normal_scores(self, values, has_scores):
        training = prepare(values[:, None], values, task="regression", enrich=True)
        assert len(training.encoder.layout.normal_scores) == has_scores

    def test_normal_scores_are_those_of_the_mid_ranks(self):
        values = np.random.default_rng(0).lognormal(0, 2, 300)
        rows = prepare(values[:, None], values, task="regression", enrich=True).encoder.encode(
            values[:, None]
        )
        assert_allclose(
            rows.numbers[:, 1], zscore(norm.ppf((rankdata(values) - 0.5) / 300)), atol=1e-4
        )

    def test_an_interaction_of_heavy_tailed_columns_is_learned(self):
        logs = np.random.default_rng(0).normal(size=(800, 3))
        x, y = np.exp(3 * logs), np.sin(logs[:, 0] + logs[:, 1]) * logs[:, 2]
        assert rmse(y[300:], HyperkernelRegressor().fit(x[:300], y[:300]).predict(x[300:])) < 0.3

    @pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
    def test_the_start_of_the_month_is_learned(self, zone):
        x = pd.DataFrame({"day": pd.date_range("2021-01-01", periods=1000, tz=zone)})
        y = 5 * (x["day"].dt.day <= 3) + np.random.default_rng(0).normal(0, 0.3, 1000)
        assert rmse(y[730:], HyperkernelRegressor().fit(x[:730], y[:730]).predict(x[730:])) < 0.8

    def test_the_place_in_the_month_is_that_of_the_calendar(self):
        days = pd.date_range("1895-01-01", "2105-01-01", freq="397h")
        x = pd.DataFrame({"day": days})
        encoder = prepare(x, np.sin(days.day), task="regression", enrich=True).encoder
        shares = (days.day - 1 + days.hour / 24) / days.days_in_month
        assert_allclose(encoder.encode(x).numbers[:, -2], np.sin(2 * np.pi * shares), atol=1e-9)

    @pytest.mark.parametrize("effect", [0, 1.5])
    def test_a_rare_word_keeps_its_text(self, effect):
        random = np.random.default_rng(0)
        words = ["parcel", "came", "today", "box", "was", "as", "seller", "wrote", "back", "late"]
        leaks = random.random(4000) < 0.02
        notes = [" ".join([*random.choice(words, 8), "leaking" if k else "fine"]) for k in leaks]
        x = pd.DataFrame({"note": notes, "x": random.normal(size=4000)})
        model = HyperkernelRegressor().fit(x, x["x"] + effect * leaks + random.normal(size=4000))
        start = "box was today seller wrote back late as "
        bad, good = model.predict([{"note": start + end, "x": 0} for end in ("leaking", "fine")])
        assert bad - good > 0.4 if effect else bad == good


class TestRecurringRows:
    def table(self, n_rows, seed):
        """Each of 900 kinds of row has a chance of its own, which its columns do not show."""
        kinds = np.random.default_rng(0)
        x, chances = kinds.normal(size=(900, 3)), kinds.beta(0.2, 0.2, 900)
        random = np.random.default_rng(seed)
        drawn = random.integers(900, size=n_rows)
        return x[drawn], random.random(n_rows) < chances[drawn]

    def test_their_labels_are_recalled_as_far_as_they_agree(self):
        model, (new, truth) = HyperkernelClassifier().fit(*self.table(800, 1)), self.table(2000, 2)
        assert log_loss(truth, model.predict_proba(new)) < 0.62
        assert_allclose(model.predict_proba(new + 0.01), 0.5, atol=0.2)

    def test_mere_copies_are_not(self):
        x = np.random.default_rng(0).normal(size=(300, 3))
        x = np.vstack([x, x[:100]])
        assert HyperkernelClassifier().fit(x[:, 1:], x[:, 0] > 0).model_.task.recall is None


@pytest.mark.parametrize(("gains", "steps"), [([0.01], [40]), ([0.5, 0.01], [40, 80])])
def test_the_gain_on_fresh_rows_decides_how_long_adam_goes_on(gains, steps):
    x = np.random.default_rng(0).normal(size=(1500, 2))
    with (
        patch.object(long_kernel, "_gain", side_effect=gains),
        patch.object(
            long_kernel, "descend_by_batches", wraps=long_kernel.descend_by_batches
        ) as run,
    ):
        HyperkernelRegressor().fit(x[:, :1], x.sum(axis=1))
    assert [call.args[2] for call in run.call_args_list] == steps
