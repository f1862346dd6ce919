"""Fitting again, from the last kernel or with it."""

from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from hyperkernels import HyperkernelClassifier, HyperkernelRegressor, InputError, InputWarning, load
from hyperkernels.encoding.training import prepare
from hyperkernels.learning import warm_start
from hyperkernels.learning.objective import Objective
from hyperkernels.learning.prior import DefaultPrior, ExtendedPrior

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "heat": RANDOM.uniform(-2, 2, 200),
        "dose": RANDOM.uniform(-2, 2, 200),
        "base": RANDOM.choice(["k", "m"], 200),
    }
)
Y = np.sin(2 * TABLE["heat"]) + (TABLE["base"] == "k") + RANDOM.normal(0, 0.1, 200)
OLD_FILES = Path(__file__).parents[2] / "formats" / "version-1"


@pytest.fixture(scope="module")
def fitted():
    return HyperkernelRegressor().fit(TABLE[:60], Y[:60])


@pytest.fixture
def steps(monkeypatch):
    """Has an entry for each evaluation of an objective."""
    taken, evaluate = [], Objective.__call__
    monkeypatch.setattr(Objective, "__call__", lambda *both: taken.append(1) or evaluate(*both))
    return taken


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.integers(0, 1000))
def test_a_kernel_gives_back_parameters_that_are_as_plausible(seed):
    training = prepare(TABLE[:30])
    rows, random = training.rows, np.random.default_rng(seed)
    prior = DefaultPrior(rows, training.encoder.layout, mixed=True)
    params = prior.start + random.normal(size=len(prior.start))
    kernel = prior.kernel(params)
    assert prior.penalty(prior.params_of(kernel))[0] <= prior.penalty(params)[0]
    longer = ExtendedPrior(prior, kernel.metric, 0.1, 2)
    more = longer.kernel(longer.start + random.normal(size=len(longer.start))).more
    found = longer.kernel(np.append(prior.params_of(kernel), longer.params_of_more(more)))
    assert_allclose(found(rows), replace(kernel, more=more)(rows), rtol=1e-5)


def test_a_warm_start_is_as_good_in_fewer_steps_and_survives_a_file(fitted, steps, tmp_path):
    fresh = HyperkernelRegressor().fit(TABLE[:64], Y[:64])
    n_fresh = len(steps)
    fitted.save(tmp_path / "model.npz")
    warm = load(tmp_path / "model.npz").set_params(warm_start=True).fit(TABLE[:64], Y[:64])
    assert len(steps) - n_fresh < 0.7 * n_fresh
    assert warm.score(TABLE[64:], Y[64:]) > fresh.score(TABLE[64:], Y[64:]) - 0.01


def test_a_warm_start_takes_up_a_column_that_was_constant():
    table = TABLE.assign(dose=TABLE["dose"] * (TABLE.index >= 30))
    y = Y + table["dose"]
    model = HyperkernelRegressor(warm_start=True).fit(table[:30], y[:30])
    with pytest.warns(InputWarning, match="kernel ignores it: 'dose'"):
        deepcopy(model).set_params(fixed_kernel=True).fit(table[:80], y[:80])
    assert model.fit(table[:80], y[:80]).score(table[80:], y[80:]) > 0.95
    assert model.fit(TABLE[:40].to_numpy()[:, :1], Y[:40]).n_features_in_ == 1


@pytest.mark.parametrize("kind", [HyperkernelRegressor, HyperkernelClassifier])
@pytest.mark.parametrize(
    "before",
    [
        TABLE.drop(columns="dose"),
        TABLE.assign(dose=1.0),
        TABLE.assign(dose=np.nan),
        TABLE.assign(base=TABLE["base"].replace("m", "n")),
    ],
    ids=["absent", "constant", "empty", "other levels"],
)
def test_a_warm_start_learns_what_is_new_as_a_fresh_fit_does(kind, before):
    y = Y + np.sin(2 * TABLE["heat"] * TABLE["dose"]) > 0.5
    warm = kind(warm_start=True).fit(before[:60], y[:60]).fit(TABLE[:60], y[:60])
    assert_allclose(warm.kernel_(TABLE), kind().fit(TABLE[:60], y[:60]).kernel_(TABLE))


@pytest.mark.parametrize(("n_new", "goes_on"), [(1, True), (3, False)])
def test_a_few_new_levels_among_many_do_not_end_a_warm_start(n_new, goes_on):
    old, new = (
        prepare(pd.DataFrame({"a": 2 * list("abcdefghijklmnopqrstuvw"[:n])})).encoder
        for n in (20, 20 + n_new)
    )
    assert warm_start._gains_levels(old, new) != goes_on


def test_a_warm_start_recovers_from_rows_that_showed_no_noise(fitted):
    model = HyperkernelRegressor(warm_start=True).fit(TABLE[:30], np.zeros(30))
    assert_allclose(model.fit(TABLE[:60], Y[:60]).predict(TABLE), fitted.predict(TABLE), atol=0.05)


def test_a_long_table_goes_on_with_all_its_series(steps):
    random = np.random.default_rng(0)
    x = random.uniform(-2, 2, (2000, 2))
    y = np.sin(2 * x[:, 0]) * x[:, 1] + random.normal(0, 0.1, 2000)
    model = HyperkernelRegressor(warm_start=True).fit(x[:1500], y[:1500])
    n_fresh, score = len(steps), model.score(x[1550:], y[1550:])
    assert model.fit(x[:1550], y[:1550]).score(x[1550:], y[1550:]) > score - 0.01
    assert len(steps) - n_fresh < n_fresh / 2
    assert len(model.kernel_.kernel.more) == 2
    assert not model.fit(x[:60], y[:60]).kernel_.kernel.more


def test_series_that_adam_had_hardly_begun_are_learned_afresh():
    x = np.random.default_rng(0).normal(size=(1020, 2))
    model = HyperkernelRegressor().fit(x, np.sin(x[:, 0])).model_
    learned = warm_start.Hyperparameters(kernel=model.kernel, noise=model.task.noise)
    for n_before, n_series in (1020, 0), (1500, 2):
        earlier = warm_start.EarlierFit(model.task, model.encoder, n_before, fixed=False)
        assert len(earlier.start(learned, model.encoder, 1600).kernel.more) == n_series


def test_a_fixed_kernel_learns_nothing_but_the_rows_and_their_new_levels(fitted, steps):
    table = TABLE.assign(base=TABLE["base"].mask(TABLE.index >= 100, np.tile(["a", "z"], 100)))
    y = Y.mask(table["base"] == "a", np.sin(2 * TABLE["heat"]) - 2)
    y = y.mask(table["base"] == "z", np.sin(2 * TABLE["heat"]) + 2)
    model = deepcopy(fitted).set_params(fixed_kernel=True).fit(table[:160], y[:160])
    assert not steps
    assert_array_equal(model.kernel_(TABLE), fitted.kernel_(TABLE))
    assert model.score(table[160:], y[160:]) > 0.98


def test_a_fixed_kernel_on_the_same_rows_changes_no_answer(fitted):
    again = deepcopy(fitted).set_params(fixed_kernel=True).fit(TABLE[:60], Y[:60])
    assert_allclose(again.predict_interval(TABLE), fitted.predict_interval(TABLE), atol=1e-8)


def test_a_fixed_kernel_refuses_what_it_was_not_learned_for(fitted):
    model = deepcopy(fitted).set_params(fixed_kernel=True)
    with pytest.raises(InputError, match="learned for 1 target"):
        model.fit(TABLE, np.column_stack([Y, Y]))
    with pytest.raises(ValueError, match="dose"):
        model.fit(TABLE.drop(columns="dose"), Y)
    with pytest.raises(InputError, match="'dose' read in another way"):
        model.set_params(categorical=["dose"]).fit(TABLE, Y)
    assert_array_equal(model.predict(TABLE), fitted.predict(TABLE))


@pytest.mark.parametrize("option", ["warm_start", "fixed_kernel"])
def test_groups_may_be_added(option):
    table = TABLE.assign(day=np.arange(200) % 100 // 5)
    y = Y + np.random.default_rng(1).normal(size=20)[table["day"]]
    model = HyperkernelRegressor(group="day", **{option: True}).fit(table[:60], y[:60])
    assert model.fit(table[:100], y[:100]).score(table[160:], y[160:]) > 0.9


def test_the_classifier_goes_on_too_and_takes_a_new_class(steps):
    labels = np.where(TABLE["dose"] > 1, "burnt", np.where(TABLE["heat"] > 0, "good", "bad"))
    first = np.flatnonzero(labels != "burnt")[:50]
    model = HyperkernelClassifier(warm_start=True).fit(TABLE.iloc[first], labels[first])
    n_fresh = len(steps)
    kernel = model.fit(TABLE.iloc[first], labels[first]).kernel_
    assert len(steps) - n_fresh < n_fresh
    steps.clear()
    model.set_params(fixed_kernel=True).fit(TABLE[:100], labels[:100])
    assert not steps
    assert_array_equal(model.kernel_(TABLE), kernel(TABLE))
    assert model.score(TABLE[100:], labels[100:]) > 0.85


@pytest.mark.filterwarnings("ignore:a column gives the target away")
def test_a_model_of_format_1_goes_on_where_it_holds_enough():
    model = load(OLD_FILES / "regressor-array.npz")
    x = np.random.default_rng(1).normal(size=(30, model.n_features_in_))
    gram = model.kernel_(x)
    assert_array_equal(model.set_params(fixed_kernel=True).fit(x, x[:, 0]).kernel_(x), gram)
    assert (
        model.set_params(fixed_kernel=False, warm_start=True).fit(x, x[:, 0]).score(x, x[:, 0])
        > 0.9
    )
