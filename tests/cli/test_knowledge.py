"""The flags for exposures, events, errors, weights, directions and periods."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster
from numpy.testing import assert_allclose
from sklearn.metrics import mean_poisson_deviance

from hyperkernels import HyperkernelRegressor, load

FEATURES = ["age", "wind"]


@pytest.fixture
def table(run):
    """Each column but the `FEATURES` is saved with them in a file by the tests that need it."""
    random = np.random.default_rng(0)
    found = pd.DataFrame({"age": random.uniform(-2, 2, 150), "wind": random.uniform(0, 360, 150)})
    f = found["age"] + np.cos(np.radians(found["wind"])) / 2
    found["years"], found["weight"] = random.uniform(0.5, 2, 150), random.integers(4, size=150)
    found["claims"] = random.poisson(np.exp(f) * found["years"]).clip(0, 9)
    event, stop = np.exp(f + 0.3 * random.normal(size=150)), random.uniform(0, 6, 150)
    found["dead"], found["days"] = 1 * (event < stop), np.minimum(event, stop)
    found["level"] = f + 0.2 * found["years"] * random.normal(size=150)
    return found.round(4)


def saved(table, *names):
    table[[*FEATURES, *names]].to_csv("table.csv", index=False)
    return "table.csv"


def predictions(run, file="table.csv"):
    return run("predict", "model.npz", file).frame["prediction"]


def test_an_exposure_implies_regression_and_a_file_without_it_gets_rates(run, table):
    fit = run("fit", saved(table, "years", "claims"), "-t", "claims", "--exposure", "years")
    assert "Task: regression" in fit.out
    assert "Exposure: years" in fit.out
    counts = predictions(run)
    scores = json.loads(run("evaluate", "model.npz", "table.csv", "--json").out)
    deviance = mean_poisson_deviance(table["claims"], counts)
    assert scores["model"]["poisson_deviance"] == pytest.approx(deviance)
    assert scores["constant"]["total_ratio"] == pytest.approx(1)
    reasons = run("predict", "model.npz", "table.csv", "--reasons", 3).frame
    assert set(reasons.filter(regex=r"reason_\d$").to_numpy().flat) == set(FEATURES)
    rates = run("predict", "model.npz", saved(table, "claims"))
    assert "the answers are rates" in rates.err
    assert_allclose(rates.frame["prediction"] * table["years"], counts)
    assert "has no 'years'" in run("evaluate", "model.npz", "table.csv").err


def test_the_baselines_of_counts_know_the_exposure(run, table):
    flags = "-t", "claims", "--exposure", "years", "--folds", 2
    scores = json.loads(run("evaluate", saved(table, "years", "claims"), *flags, "--json").out)
    deviances = {name: each["poisson_deviance"] for name, each in scores.items()}
    assert max(deviances["model"], deviances["linear"]) < 0.5 * deviances["constant"]
    assert "Poisson deviance" in run("evaluate", "table.csv", *flags).out.splitlines()[-1]


@pytest.mark.parametrize("words", [(0, 1), ("alive", "Dead"), (False, True)])
def test_events(run, table, words):
    y = np.rec.fromarrays([table["dead"] == 1, table["days"]], names="dead,days")
    model = HyperkernelRegressor().fit(table[FEATURES], y)
    file = saved(table.assign(dead=np.take(words, table["dead"])), "dead", "days")
    assert "Censored: " in run("fit", file, "-t", "days", "--event", "dead").out
    assert_allclose(predictions(run), model.predict(table[FEATURES]))
    model.save("of_python.npz")
    for name in "model.npz", "of_python.npz":
        scores = json.loads(run("evaluate", name, file, "--json").out)
        assert scores["model"]["concordance"] == pytest.approx(model.score(table[FEATURES], y))
    assert run("explain", "model.npz", "-o", "page.html", "--test", file).status == 0
    assert "Kaplan–Meier" in Path("page.html").read_text()


def test_censored_targets_are_compared_with_kaplan_meier(run, table):
    file, flags = saved(table, "dead", "days"), ("-t", "days", "--event", "dead")
    scores = json.loads(run("evaluate", file, *flags, "--folds", 2, "--json").out)
    assert list(scores) == ["model", "constant"]
    assert scores["constant"]["concordance"] == pytest.approx(0.5)
    assert scores["model"]["brier_score"] < scores["constant"]["brier_score"] / 2
    assert "beats the Kaplan–Meier curve" in run("evaluate", file, *flags, "--test", file).out
    limits = table.assign(days=np.where(table["dead"], "", ">") + table["days"].astype(str))
    written = json.loads(
        run("evaluate", saved(limits, "days"), "-t", "days", "--folds", 2, "--json").out
    )
    assert written["model"]["concordance"] == pytest.approx(scores["model"]["concordance"], 1e-3)


def test_predict_gives_survival(run, table):
    run("fit", saved(table, "dead", "days"), "-t", "days", "--event", "dead")
    found = run("predict", "model.npz", "table.csv", "--survival", 1, "--survival", 2.5).frame
    expected = load("model.npz").predict_survival(table[FEATURES], [1, 2.5])
    assert_allclose(found[["survival_1", "survival_2.5"]], expected, atol=1e-9)
    assert "not nan" in run("predict", "model.npz", "table.csv", "--survival", "nan").err


def test_a_weight_is_a_count_in_the_fit_and_in_the_scores(run, table):
    run("fit", saved(table.loc[table.index.repeat(table["weight"])], "level"), "-t", "level")
    of_repeats = json.loads(run("evaluate", "model.npz", "table.csv", "--json").out)["model"]
    file = saved(table, "weight", "level")
    expected = predictions(run)
    run("fit", file, "-t", "level", "--weight", "weight")
    assert_allclose(predictions(run), expected, atol=1e-6)
    scores = json.loads(run("evaluate", "model.npz", file, "--json").out)["model"]
    assert scores["rmse"] == pytest.approx(of_repeats["rmse"], 1e-4)
    labels = saved(table.assign(level=table["level"] > 0), "weight", "level")
    folds = run("evaluate", labels, "-t", "level", "--weight", "weight", "--folds", 2, "--json")
    assert (
        min(each["accuracy"] for name, each in json.loads(folds.out).items() if name != "constant")
        > 0.7
    )


def test_errors_directions_and_periods_are_the_estimators_options(run, table):
    flags = "--noise-std", "years", "--decreasing", "AGE", "--periodic", "wind=360"
    assert run("fit", saved(table, "years", "level"), "-t", "level", *flags).status == 0
    options = {"noise_std": "years", "monotonic_cst": {"age": -1}, "periodic": {"wind": 360}}
    assert options.items() <= load("model.npz").get_params().items()
    assert len(predictions(run, saved(table))) == 150


def test_a_column_of_true_and_false_may_increase(run, table):
    flags = saved(table.assign(age=table["age"] > 0), "level"), "-t", "level", "--increasing", "age"
    assert json.loads(run("evaluate", *flags, "--folds", 2, "--json").out)["model"]["r2"] > 0.6
    run("fit", *flags)
    assert np.corrcoef(predictions(run), table["level"])[0, 1] > 0.8


def test_a_row_that_has_some_of_the_targets_is_learned_from_and_scored(run, table):
    table = table.assign(level=table["level"][::2], other=-table["level"][1::2])
    flags = saved(table, "level", "other"), "-t", "level", "-t", "other"
    assert "from 150 rows" in run("fit", *flags).out
    scores = json.loads(run("evaluate", *flags, "--folds", 2, "--json").out)
    assert min(each["r2"] for each in scores["model"]["targets"].values()) > 0.85
    assert scores["linear"]["r2"] > 0.7


def test_events_and_weights_on_a_cluster(run, table):
    table[[*FEATURES, "weight", "dead", "days"]].to_parquet("table.parquet")
    flags = "table.parquet", "-t", "days", "--event", "dead", "--weight", "weight"
    run("fit", *flags)
    expected = predictions(run, "table.parquet")
    options = {
        "processes": False,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        assert run("fit", *flags, "--scheduler", cluster.scheduler_address).status == 0
    assert_allclose(predictions(run, "table.parquet"), expected, rtol=1e-3)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--event", "claims"], "write 1 where the event was seen"),
        (["--event", "dead", "--task", "classification"], "for regression"),
        (["--event", "dead", "-t", "level"], "one target"),
        (["--exposure", "days"], "also a target"),
        (["--exposure", "age"], "an exposure is a finite number of at least 0"),
        (["--weight", "age"], "missing or negative in row"),
        (["--increasing", "age", "--decreasing", "age"], "choose one"),
        (["--periodic", "wind"], "COLUMN=PERIOD"),
        (["--periodic", "wind=-1"], "COLUMN=PERIOD"),
    ],
)
def test_mistakes(run, table, flags, message):
    file = saved(table, "claims", "dead", "days", "level")
    assert message in run("fit", file, "-t", "days", *flags).mistake
