"""What a user knows: exposures, censoring, errors, gaps in targets, directions and periods."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import cross_val_score

from hyperkernels import HyperkernelClassifier, HyperkernelRegressor, InputError, InputWarning, load
from hyperkernels.encoding.training import prepare
from hyperkernels.report import write_report
from hyperkernels.tasks.regression.count_candidate import _are_like_counts

pytestmark = pytest.mark.filterwarnings("ignore::hyperkernels.InputWarning")


def rmse(predicted, truth):
    return float(np.sqrt(np.mean((np.asarray(predicted) - np.asarray(truth)) ** 2)))


def survival_times(event, time):
    return np.rec.fromarrays([event, time], names="dead,days").view(np.ndarray)


def table_of(n, seed=0):
    """`f` is the true function, which rises with `dose`, and `extra` an exposure or an error."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "dose": random.uniform(-2, 2, n),
            "extra": random.uniform(0.2, 2, n),
            "wind": random.uniform(0, 360, n),
            "kind": random.choice(["u", "v"], n),
        }
    )
    f = table["dose"] / 2 + np.cos(np.radians(table["wind"])) / 2 + (table["kind"] == "u") / 2
    return table, f.to_numpy(), random


def observe(case, table, f, random):
    """The options, the targets, and the true mean of the first target, at an exposure of 1."""
    noisy = f + 0.3 * random.normal(size=len(f))
    if case == "exposure":
        return {"exposure": "extra"}, random.poisson(3 * np.exp(f) * table["extra"]), 3 * np.exp(f)
    if case == "times":
        stop = random.uniform(0, 5, len(f))
        y = survival_times(np.exp(noisy) <= stop, np.minimum(np.exp(noisy), stop))
        return {}, y, np.exp(f + 0.3**2 / 2)
    if case == "limits":
        return {}, np.where(noisy < -0.2, "<-0.2", noisy.round(4).astype(str)), f
    if case == "errors":
        return {"noise_std": "extra"}, f + table["extra"] * random.normal(size=len(f)), f
    if case == "gaps":
        first = random.random(len(f)) < 0.6
        return {}, np.c_[np.where(first, noisy, np.nan), np.where(first, np.nan, -noisy)], f
    return {"monotonic_cst": {"dose": 1}, "periodic": {"wind": 360}}, noisy, f


CASES = ["exposure", "times", "limits", "errors", "gaps", "shapes"]


def new_rows(case, n=400):
    table, f, random = table_of(n, seed=1)
    truth = observe(case, table, f, random)[2]
    return table.drop(columns="extra") if case in ("exposure", "errors") else table, truth


def first_target(values):
    return values.reshape(len(values), -1)[:, 0]


def unexplained(model, case, **more):
    new, truth = new_rows(case)
    return rmse(first_target(model.predict(new.assign(**more))), truth) / truth.std()


@pytest.fixture(scope="module", params=CASES)
def fitted(request):
    table, f, random = table_of(300)
    options, y, _ = observe(request.param, table, f, random)
    return request.param, HyperkernelRegressor(**options).fit(table, y), table, y


def test_the_true_mean_is_found(fitted):
    case, model, *_ = fitted
    assert unexplained(model, case) < 0.3


def test_files_pickles_and_dicts_give_the_same_answers(fitted, tmp_path):
    case, model, *_ = fitted
    new = new_rows(case, 5)[0]
    model.save(tmp_path / "model.npz")
    for copy in load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model)):
        assert_allclose(copy.predict(new.to_dict("records")), model.predict(new))
        assert_allclose(copy.predict_interval(new), model.predict_interval(new))


def test_shap_values_add_up_and_owe_nothing_to_an_exposure_or_an_error(fitted):
    case, model, table, _ = fitted
    found = model.explain(table[:4])
    assert_allclose(found.values.sum(axis=1) + found.base_values, model.predict(table[:4]))
    if case in ("exposure", "errors"):
        assert not found.values[:, 1].any()
        assert model.feature_importances_[1] == 0
        assert_allclose(model.kernel_(table[:4]), model.kernel_(table[:4].drop(columns="extra")))


def test_suggest_seeks_the_largest_function(fitted):
    case, model, *_ = fitted
    new, truth = new_rows(case)
    assert truth[model.suggest(new, 2, target=0)[1]] > np.quantile(truth, 0.95)
    assert len(set(model.suggest(new, 3, goal="learn"))) == 3


def test_quantiles_survival_moments_and_draws_are_of_one_distribution(fitted):
    case, model, table, _ = fitted
    rows = table[:5]
    draws = model.sample_y(rows, 6000).reshape(5, -1, 6000)[:, 0]
    means, deviations = map(first_target, model.predict(rows, return_std=True))
    assert_allclose((draws.mean(axis=1) - means) / deviations, 0, atol=0.12)
    assert_allclose(draws.std(axis=1), deviations, rtol=0.1)
    time = float(np.median(draws))
    above = first_target(model.predict_survival(rows, time))
    assert_allclose(above, np.mean(draws > time, axis=1), atol=0.03)
    assert_array_equal(draws % 1 == 0, case == "exposure")
    of_function = model.sample_y(rows, 6000, noise=False).reshape(5, -1, 6000)[:, 0]
    narrower = first_target(model.predict(rows, return_std=True, noise=False)[1])
    assert_allclose(of_function.std(axis=1), narrower, rtol=0.15)
    assert (narrower < deviations).all()


def test_cross_validation_and_the_report_take_them(fitted, tmp_path):
    case, model, table, y = fitted
    assert cross_val_score(model, table, y, cv=2).min() > (
        0.75 if model.model_.is_censored else 0.1
    )
    for test in {}, {"X": table, "y": y}:
        write_report(model, tmp_path / "page.html", **test)
        page = (tmp_path / "page.html").read_text()
        assert ("Kaplan–Meier" in page) == (case in ("times", "limits"))
        assert ("Poisson deviance" in page) == (case == "exposure")


@pytest.mark.parametrize("refit", ["warm_start", "fixed_kernel"])
def test_a_further_fit_goes_on_from_the_kernel(fitted, refit):
    case, model, table, y = fitted
    again = clone(model).set_params(**{refit: True}).fit(table[:200], y[:200])
    before = again.kernel_(table[:5])
    assert unexplained(again.fit(table, y), case) < 0.3
    assert np.allclose(again.kernel_(table[:5]), before) == (refit == "fixed_kernel")


@pytest.mark.parametrize("case", CASES)
def test_groups_and_text(case):
    table, f, random = table_of(240)
    table["clinic"] = np.arange(240) % 24
    table["note"] = [f"seen on day {k}, {'very ' * (k % 2)}well" for k in range(240)]
    shifts = 0.4 * random.normal(size=24)
    options, y, truth = observe(
        case, table, f + shifts[table["clinic"]] + np.arange(240) % 2, random
    )
    model = HyperkernelRegressor(group="clinic", text=["note"], **options).fit(table, y)
    rows = table.assign(extra=1.0)
    known, new = (first_target(model.predict(x)) for x in (rows, rows.drop(columns="clinic")))
    assert rmse(known, truth) < min(rmse(new, truth), 0.45 * truth.std())


@pytest.mark.parametrize("case", CASES)
def test_a_long_table_in_memory_and_on_dask(case):
    table, f, random = table_of(4000)
    options, y, _ = observe(case, table, f, random)
    model = HyperkernelRegressor(memory_limit="1MB", **options)
    assert unexplained(model.fit(table, y), case) < 0.15
    targets = pd.DataFrame(np.asarray(y)).rename(columns=str)
    frame = dd.from_pandas(table.join(targets), npartitions=3)
    x, y = frame[list(table)], frame[list(targets)]
    y = y.to_records(index=False) if case == "times" else y
    assert unexplained(model.fit(x, y), case) < 0.15
    new = new_rows(case, 10)[0]
    assert_allclose(model.predict(dd.from_pandas(new, 2)).compute(), model.predict(new))


def test_a_count_is_its_exposure_times_the_rate():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"age": random.uniform(18, 80, 900), "years": random.uniform(0, 4, 900)})
    table.loc[:5, "years"] = 0
    claims = random.poisson((0.2 + 0.8 * (table["age"] < 30)) * table["years"])
    model = HyperkernelRegressor(exposure="years").fit(table, claims)
    rate = model.predict({"age": 50})[0]
    assert rate == pytest.approx(0.2, rel=0.3)
    years = np.array([0, 1, 9999])
    assert_allclose(model.predict(pd.DataFrame({"age": 50, "years": years})), rate * years)
    assert model.predict(table).sum() == pytest.approx(claims.sum())
    with pytest.warns(InputWarning, match="lack an exposure get the rate"):
        model.predict([{"age": 50, "years": 2}, {"age": 50, "years": None}])
    with pytest.raises(InputError, match="if 'Year' is 'years', rename it"):
        model.predict({"age": 50, "Year": 2})
    with pytest.raises(InputError, match="'years' has -1, and an exposure"):
        model.predict({"age": 50, "years": -1})


@pytest.mark.parametrize("dispersion", [1e-6, 1.0])
def test_the_quantiles_of_counts_are_those_of_the_negative_binomial(dispersion):
    table, f, random = table_of(900)
    means, levels = 8 * np.exp(f) * table["extra"].to_numpy(), [0.1, 0.5, 0.9]
    truth = scipy.stats.nbinom(1 / dispersion, 1 / (1 + dispersion * means[:, None]))
    model = HyperkernelRegressor(exposure="extra").fit(table, truth.rvs(random_state=random)[:, 0])
    found = model.predict_quantiles(table, levels)
    assert_array_equal(found, found.round())
    assert_allclose(found.mean(axis=0), truth.ppf(levels).mean(axis=0), rtol=0.1, atol=0.2)


def test_amounts_with_an_exposure_may_be_in_any_unit():
    table, f, random = table_of(200)
    costs = random.poisson(np.exp(f) * table["extra"]) * random.gamma(3, 1, 200)
    small, large = (
        HyperkernelRegressor(exposure="extra").fit(table, k * costs) for k in (1e-3, 1e3)
    )
    assert_allclose(1e6 * small.predict(table), large.predict(table), rtol=1e-4)


def test_a_large_cost_on_a_short_policy_makes_no_spike():
    table, _, random = table_of(400)
    costs = random.gamma(2 * random.poisson(table["extra"] / 4), 500)
    table.loc[0, "extra"], costs[0] = 1 / 365, 20_000
    rates = HyperkernelRegressor(exposure="extra").fit(table, costs).predict(table.assign(extra=1))
    assert rates.max() < 2 * costs.sum() / table["extra"].sum()


def test_heavy_tailed_counts_gain_from_the_poisson_machine():
    new, f, _ = table_of(1000, seed=9)
    deviances, means = np.zeros(2), np.exp(3 * f)
    for seed in range(3):
        table, f, random = table_of(900, seed)
        y = random.poisson(np.exp(3 * f) * random.gamma(1, 1, 900))
        model = HyperkernelRegressor().fit(table, y)
        alone = HyperkernelRegressor(target_transform=model.target_transform_).fit(table, y)
        deviances += [mean_poisson_deviance(means, each.predict(new)) for each in (model, alone)]
    assert deviances[0] < 0.9 * deviances[1]
    left_out = model.predict_leave_one_out(table, y)
    assert_allclose(np.sort(left_out), np.sort(model.model_.task.leave_one_out.predicted[:, 0]))


@pytest.mark.parametrize(
    ("values", "is_tried"),
    [
        ([0, 1, 6], True),
        ([1, 2, 12], True),
        ([2, 3, 30], False),  # they do not start at 0 or 1
        ([0, 4, 5], False),  # their deviation is just under three quarters of their mean
        ([0, 3, 5], True),
        ([0, 1.5, 9], True),
        ([0.5, 1.5, 9], False),  # neither whole nor ever 0
        ([0, 0, 1], False),
    ],
)
def test_which_targets_are_like_counts(values, is_tried):
    training = prepare(np.arange(30.0)[:, None] ** 2, np.tile(values, 10), task="regression")
    assert _are_like_counts(training) == is_tried
    assert not _are_like_counts(training.without(np.array([0])))


def test_censored_times_give_the_quantiles_and_the_curves_of_the_true_times():
    random = np.random.default_rng(0)
    x = random.normal(size=(800, 2))
    event, stop = np.exp(x[:, 0] / 2 + 0.7 * random.normal(size=800)), random.uniform(0, 3, 800)
    y = survival_times(event <= stop, np.minimum(event, stop))
    model, new = HyperkernelRegressor().fit(x, y), np.array([[-1.0, 0], [0, 0], [1, 0]])
    truth = scipy.stats.lognorm(0.7, scale=np.exp(new[:, :1] / 2))
    assert_allclose(model.predict_quantiles(new, [0.1, 0.5]), truth.ppf([0.1, 0.5]), rtol=0.2)
    times = [-1, 0, 0.5, 1, 2]
    assert_allclose(model.predict_survival(new, times), truth.sf(times), atol=0.06)
    known = y["dead"][:, None] & (y["days"][:, None] < y["days"])
    in_order = (means := model.predict(x))[:, None] < means
    assert model.score(x, y) == pytest.approx(in_order[known].mean())
    swapped = HyperkernelRegressor().fit(x, y[["days", "dead"]])
    assert_allclose(swapped.predict(new), model.predict(new))


def test_a_curve_levels_off_where_some_are_cured():
    random = np.random.default_rng(0)
    x = random.normal(size=(800, 1))
    is_cured = random.random(800) < scipy.special.expit(x[:, 0])
    event, stop = np.where(is_cured, np.inf, random.exponential(1, 800)), random.uniform(5, 20, 800)
    model = HyperkernelRegressor().fit(x, survival_times(event <= stop, np.minimum(event, stop)))
    times = np.array([0.5, 1, 3, 15])
    assert_allclose(model.predict_survival([[0]], times)[0], (1 + np.exp(-times)) / 2, atol=0.07)


@pytest.mark.parametrize("above", [">1", "≥ 1", "1+"])
def test_cells_with_a_limit_are_censored_there(above):
    random = np.random.default_rng(0)
    x = random.uniform(-2, 2, (200, 1))
    y = x[:, 0] + 0.2 * random.normal(size=200)
    model = HyperkernelRegressor().fit(x, np.select([y > 1, y < -1], [above, "<-1"], y.astype(str)))
    assert_allclose(model.predict([[-1.5], [0], [1.5]]), [-1.5, 0, 1.5], atol=0.2)


@pytest.mark.parametrize("as_text", [False, True])
def test_a_limit_of_999_is_no_code_for_missing(as_text):
    table, f, random = table_of(200)
    seen = random.random(200) < 0.8
    times = np.where(seen, np.exp(3 + f), 999)
    y = np.where(seen, times.astype(str), ">999") if as_text else survival_times(seen, times)
    model = HyperkernelRegressor().fit(table, y)
    assert not len(model.outlier_indices_)
    assert model.predict_survival(table, 200).mean() == pytest.approx(0.2, abs=0.08)


def test_limits_on_both_sides_are_enough():
    random = np.random.default_rng(0)
    x, tested_at = random.uniform(-1, 1, (300, 1)), random.uniform(-2, 2, 300)
    signs = np.where(x[:, 0] + 0.3 * random.normal(size=300) > tested_at, ">", "<")
    model = HyperkernelRegressor().fit(x, np.char.add(signs, tested_at.astype(str)))
    assert_allclose(model.predict_quantiles([[-0.7], [0.7]], 0.5), [-0.7, 0.7], atol=0.3)


def test_an_event_among_the_targets_draws_a_warning():
    table, f, _ = table_of(30)
    with pytest.warns(InputWarning, match="looks like an event"):
        HyperkernelRegressor().fit(table, pd.DataFrame({"status": f > 0, "time": np.exp(f)}))


def test_round_amounts_that_all_have_a_plus_are_not_censored():
    y = np.repeat(["0", "100+", "500+", "1,000+"], 10)
    assert not HyperkernelRegressor().fit(np.arange(40.0)[:, None] ** 2, y).model_.is_censored


def test_a_wide_table_of_noise_claims_no_order():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(80, 120)), survival_times(random.random(80) < 0.7, random.random(80))
    model = HyperkernelRegressor().fit(x, y)
    assert model.model_.task.cross_fitted
    curves = model.predict_survival(random.normal(size=(100, 120)), 0.5)
    assert curves.std() < 0.1


def test_precise_rows_count_for_more_and_new_rows_may_give_their_errors():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.uniform(0, 6, 300), "error": np.tile([0.02, 2, 2], 100)})
    y = np.sin(table["x"]) + table["error"] * random.normal(size=300)
    model = HyperkernelRegressor(noise_std="error").fit(table, y)
    grid = pd.DataFrame({"x": np.linspace(0.5, 5.5, 50)})
    assert rmse(model.predict(grid), np.sin(grid["x"])) < 0.02
    assert model.predict(grid, return_std=True)[1].mean() < 0.03
    assert model.predict(grid.assign(error=1.0), return_std=True)[1].mean() == pytest.approx(1, 0.2)
    assert rmse(model.predict_leave_one_out(table, y), np.sin(table["x"])) < 0.03


@pytest.mark.parametrize("options", [{}, {"target_transform": "log"}])
def test_a_learned_noise_is_added_to_the_known_errors(options):
    table, f, random = table_of(600)
    table["extra"] /= 2
    y = 10 + f + np.hypot(table["extra"], 0.5) * random.normal(size=600)
    table.loc[:10, "extra"] = np.nan
    model = HyperkernelRegressor(noise_std="extra", **options).fit(table, y)
    deviations = model.predict(table.drop(columns="extra"), return_std=True)[1]
    assert np.median(deviations) == pytest.approx(0.5, abs=0.12)


def test_a_few_huge_errors_leave_the_intervals():
    table, f, random = table_of(200)
    table["extra"] = np.where(np.arange(200) < 5, 1e6, 0.1)
    model = HyperkernelRegressor(noise_std="extra").fit(
        table, f + table["extra"] * random.normal(size=200)
    )
    assert model.predict(table.drop(columns="extra"), return_std=True)[1].mean() < 0.1


def test_each_target_is_learned_from_the_rows_that_have_it():
    table, f, random = table_of(90)
    y = np.column_stack([f, 2 * f, np.exp(f)]) + 0.1 * random.normal(size=(90, 3))
    y[::2, 1] = np.nan
    model = HyperkernelRegressor().fit(table, y)
    errors = np.abs(model.predict(table) - np.column_stack([f, 2 * f, np.exp(f)]))
    assert (errors.mean(axis=0) < 0.15).all()
    assert model.score(table, y) > 0.95
    y[7, 0] *= 1000
    assert_array_equal(HyperkernelRegressor().fit(table, y).outlier_indices_, [7])


def sweep(model, rows, column, values):
    """The answers, with an axis for the rows and one for the values."""
    grid = rows.loc[rows.index.repeat(len(values))].assign(**{column: np.tile(values, len(rows))})
    if isinstance(model, HyperkernelClassifier):
        return model.predict_proba(grid)[:, 1].reshape(len(rows), -1)
    return first_target(model.predict(grid)).reshape(len(rows), -1)


@pytest.mark.parametrize("case", ["labels", "skewed", "counts", *CASES[:2], "long", "long labels"])
def test_a_constraint_holds_against_the_data_for_any_row_and_far_beyond_the_range(case):
    table, f, random = table_of(2500 if "long" in case else 250)
    table["debt"], table["shop"] = random.lognormal(size=len(f)), np.arange(len(f)) % 40
    table.loc[::20, "debt"] = np.nan
    f = (
        f
        + np.sin(5 * table["dose"]) * (table["kind"] == "u")
        + np.sin(table["wind"] / 3) * table["extra"]
    )
    f = f - np.log(table["debt"].fillna(1)) / 2
    options, y, _ = observe(case, table, f.to_numpy(), random)
    y = {"skewed": np.exp, "counts": lambda y: random.poisson(np.exp(y))}.get(case, np.asarray)(y)
    options |= {"monotonic_cst": {"dose": 1, "debt": -1}, "periodic": None, "group": "shop"}
    options |= (
        {"memory_limit": "4MB", "group": None, "categorical": ["shop"]} if "long" in case else {}
    )
    kind = HyperkernelClassifier if "labels" in case else HyperkernelRegressor
    model = kind(**options).fit(table, y > 0 if "labels" in case else y)
    rows = table[:8].copy()
    rows.loc[1, "kind"], rows.loc[2, "wind"], rows.loc[3, "wind"] = "new", np.nan, 5000.0
    rows.loc[4, "shop"], rows.loc[5, "dose"] = 77, np.nan
    values = np.concatenate([[-1e9, -9999, -999, -50], np.linspace(-4, 12, 150), [99, 9999, 1e9]])
    for column, sign in options["monotonic_cst"].items():
        answers = sign * sweep(model, rows, column, values)
        assert np.diff(answers).min() > -1e-9
        assert (answers[:, -1] > answers[:, 0]).all()
    if case == "long":
        assert b"LocalExperts" in pickle.dumps(model)


def test_a_true_constraint_costs_little_and_carries_a_trend_beyond_the_range():
    table, f, random = table_of(300)
    y = f + 0.05 * random.normal(size=300)
    free, held = (
        HyperkernelRegressor(monotonic_cst=each).fit(table, y) for each in (None, [1, 0, 0, 0])
    )
    assert unexplained(held, "shapes") < 1.1 * unexplained(free, "shapes")
    assert np.diff(sweep(held, table[:1], "dose", [2.0, 4.0])) == pytest.approx(1, abs=0.3)
    new, truth = new_rows("shapes")
    low, high = held.predict_interval(new).T
    truth = truth + 0.05 * random.normal(size=len(truth))
    assert 0.85 < np.mean((low < truth) & (truth < high)) < 0.96


def test_an_embedding_joins_a_monotone_model():
    random = np.random.default_rng(0)
    tastes, users, items = random.normal(size=(2, 50)), *random.integers(50, size=(2, 1400))
    table = pd.DataFrame({"user": users, "item": items, "price": random.normal(size=1400)})
    y = tastes[0, users] * tastes[1, items] - table["price"]
    model = HyperkernelRegressor(categorical=["user", "item"], monotonic_cst={"price": -1})
    assert model.fit(table, y).model_.task.embedding_share > 0.5
    answers = sweep(model, table[:5], "price", np.linspace(-1, 1, 50))
    assert np.diff(answers).max() < 1e-9
    assert_allclose(answers[:, 0] - answers[:, -1], 2, atol=0.2)


@pytest.mark.parametrize("n_rows", [60, 1500])
@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_every_column_may_be_monotone_and_one_may_be_a_date(zone, n_rows):
    days = pd.DataFrame({"day": pd.date_range("2020", periods=n_rows, freq="37h", tz=zone)})
    y = np.arange(n_rows) / n_rows + 0.3 * np.sin(np.arange(n_rows))
    model = HyperkernelRegressor(monotonic_cst=[1], memory_limit="1MB").fit(days, y)
    assert np.diff(predicted := model.predict(days)).min() > -1e-9
    assert rmse(predicted, np.arange(n_rows) / n_rows) < 0.12


def test_true_and_false_may_be_monotone():
    table, f, _ = table_of(60)
    table["kind"] = table["kind"] == "u"
    for sign, rise in (1, 0.5), (-1, 0):
        model = HyperkernelRegressor(monotonic_cst={"kind": sign}).fit(table, f)
        assert_allclose(np.diff(sweep(model, table[:3], "kind", [False, True])), rise, atol=0.05)


def test_a_periodic_column_joins_its_ends():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"wind": random.uniform(20, 340, 80)})
    y = np.cos(np.radians(table["wind"])) + random.normal(0, 0.1, 80)
    turns = pd.DataFrame({"wind": [0, 360, -720, 36_000]})
    model = HyperkernelRegressor(periodic={"wind": 360}).fit(table, y)
    classifier = HyperkernelClassifier(periodic={0: 360}).fit(table, y > 0)
    with np.testing.assert_no_warnings():
        assert_allclose(model.predict(turns), model.predict(turns[:1])[0])
    assert model.predict(turns[:1]) == pytest.approx(1, abs=0.15)
    assert np.ptp(classifier.predict_proba(turns), axis=0).max() < 1e-9


TABLE = table_of(30)[0]
COUNTS = np.arange(30) % 4


@pytest.mark.parametrize(
    ("options", "table", "y", "message"),
    [
        ({"exposure": "dose"}, TABLE, COUNTS, "'dose' has -.*an exposure is a finite number"),
        ({"noise_std": "dose"}, TABLE, COUNTS, "'dose' has -.*an error is a finite number"),
        ({"exposure": "extra"}, TABLE.assign(extra=0), COUNTS, "exposure 'extra' of 0 in row 1"),
        (
            {"exposure": "extra"},
            TABLE.replace(TABLE["extra"][4], np.nan),
            COUNTS,
            "missing.* in row 4",
        ),
        ({"exposure": "extra"}, TABLE, COUNTS - 1, "below 0"),
        ({"exposure": "extra"}, TABLE, 0 * COUNTS, "no event"),
        ({"exposure": "kind"}, TABLE, COUNTS, "read as a category"),
        ({"exposure": TABLE["extra"]}, TABLE, COUNTS, "name of one column"),
        ({"exposure": "extra", "noise_std": "wind"}, TABLE, COUNTS, "alone"),
        ({"exposure": "extra", "bounds": (0, 9)}, TABLE, COUNTS, "leave out"),
        ({"exposure": "extra"}, TABLE, survival_times(COUNTS > 0, COUNTS), "cannot be censored"),
        ({"noise_std": "extra"}, TABLE, np.c_[COUNTS, COUNTS], "one target"),
        ({"noise_std": "extra"}, TABLE.assign(extra=np.nan), COUNTS, "is empty"),
        ({}, TABLE, survival_times(COUNTS < 0, COUNTS), "no event"),
        ({}, TABLE, np.rec.fromarrays([COUNTS, COUNTS]), "two fields"),
        (
            {},
            TABLE,
            np.c_[COUNTS, np.nan * COUNTS],
            r"no row has a value for the target 'y\[:, 1\]'",
        ),
        ({"monotonic_cst": {"kind": 1}}, TABLE, COUNTS, "category, so it cannot be monotone"),
        ({"monotonic_cst": {"dose": 2}}, TABLE, COUNTS, "give 1, -1 or 0"),
        ({"monotonic_cst": [1, 0]}, TABLE, COUNTS, "each of the 4 columns"),
        ({"monotonic_cst": {"does": 1}}, TABLE, COUNTS, "dose"),
        ({"monotonic_cst": {"wind": 1}, "periodic": {"wind": 360}}, TABLE, COUNTS, "choose one"),
        ({"periodic": {"wind": 0}}, TABLE, COUNTS, "periods above 0"),
        ({"periodic": {"at": 24}}, TABLE.assign(at=["06:00", "13:30"] * 15), COUNTS, "86400"),
        ({"periodic": ["wind"]}, TABLE, COUNTS, "periods above 0"),
    ],
)
def test_mistakes_are_named(options, table, y, message):
    with pytest.raises(InputError, match=message):
        HyperkernelRegressor(**options).fit(table, y)


def test_what_cannot_be_done_is_refused_in_one_line():
    with pytest.raises(InputError, match="needs two classes"):
        HyperkernelClassifier(monotonic_cst={"dose": 1}).fit(TABLE, COUNTS)
    with pytest.raises(InputError, match="MultiOutputClassifier"):
        HyperkernelClassifier().fit(TABLE, np.c_[COUNTS > 1, COUNTS % 2])
    with pytest.raises(InputError, match="use HyperkernelRegressor"):
        HyperkernelClassifier().fit(TABLE, survival_times(COUNTS > 0, COUNTS))
    model = HyperkernelRegressor(fixed_kernel=True).fit(TABLE, COUNTS)
    with pytest.raises(InputError, match="times are numbers"):
        model.predict_survival(TABLE, ["soon"])
    with pytest.raises(InputError, match="fixed_kernel=False"):
        model.fit(TABLE, survival_times(COUNTS > 0, COUNTS))
    with pytest.raises(InputError, match="fixed_kernel=False"):
        model.set_params(monotonic_cst={"dose": 1}).fit(TABLE, COUNTS)
    with pytest.raises(InputError, match="cross_val_predict"):
        HyperkernelRegressor(exposure=1).fit(TABLE, COUNTS).predict_leave_one_out(TABLE, COUNTS)
