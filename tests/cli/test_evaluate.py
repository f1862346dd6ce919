import json
import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from hyperkernels import HyperkernelRegressor
from hyperkernels.cli.labelled import find_class
from hyperkernels.evaluation import baselines

PRICE = "evaluate", "houses.csv", "-t", "price"


@pytest.fixture(autouse=True)
def few_trees(monkeypatch):
    """How well boosting does is tested with the baselines."""
    for name in ("HistGradientBoostingClassifier", "HistGradientBoostingRegressor"):
        monkeypatch.setattr(baselines, name, partial(getattr(baselines, name), max_iter=5))


def scores(outcome):
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out, parse_constant=pytest.fail)


def test_regression_beside_the_baselines(run, houses):
    found = scores(run(*PRICE, "--drop", "dear", "--folds", 3, "--json"))
    assert list(found) == ["model", "boosting", "linear", "constant"]
    assert found["constant"]["rmse"] == pytest.approx(houses["price"].std(), rel=0.05)
    assert found["linear"]["r2"] > 0.99  # the price is linear
    assert found["model"]["rmse"] < 0.05 * found["constant"]["rmse"]
    assert found["model"]["r2_std"] == pytest.approx(np.std(found["model"]["folds"]["r2"], ddof=1))


def test_scores_are_on_rows_that_the_fit_has_not_seen(run, houses):
    labels = np.random.default_rng(1).permutation(["a", "b"] * 40)
    houses.assign(dear=labels).to_csv("houses.csv", index=False)
    outcome = run("evaluate", "houses.csv", "-t", "dear", "--folds", 2)
    lines = {name: cells for name, *cells in map(re.compile("  +").split, outcome.out.split("\n"))}
    assert lines["commonest class"][1:4] == ["50.0%", "0.693", "0.500"]
    assert "±" in lines["hyperkernels"][2]
    assert float(lines["hyperkernels"][0].partition("%")[0]) < 70
    assert sum(int(count) for label in "ab" for count in lines[label][:2]) == 80
    assert lines["threshold"] == ["precision", "recall", "flagged"]


def test_a_class_of_one_row_is_missed_without_shifting_the_others(run, houses):
    houses.loc[0, "dear"] = "a lone one"
    houses.to_csv("houses.csv", index=False)
    outcome = run("evaluate", "houses.csv", "-t", "dear", "--folds", 2, "--json")
    for name in ("model", "linear"):
        assert scores(outcome)[name]["accuracy"] > 0.85
        assert scores(outcome)[name]["recall_by_class"][0] == 0
    assert "lacked the class of 1 tested row" in outcome.err
    assert "only 1 row of the rarest class, 'a lone one'" in outcome.err


def test_a_group_that_is_held_out_gives_nothing_away(run):
    traits, y = np.random.default_rng(0).normal(size=(2, 16)).repeat(4, axis=1)
    table = pd.DataFrame({"who": np.arange(64) // 4, "trait": traits, "y": y})
    table.to_csv("a.csv", index=False)
    flags = "-t", "y", "--group", "who", "--id", "who", "--folds", 2, "--json"
    found = scores(run("evaluate", "a.csv", *flags))
    assert all(each["r2"] < 0.3 for each in found.values())


def test_time_tests_on_the_future_also_by_a_column_that_is_dropped(run):
    days = np.random.default_rng(0).permutation(30)
    when = pd.Series(np.datetime64("2024-01-20") + days).dt.strftime("%d/%m/%Y")
    table = pd.DataFrame({"when": [*when, None], "x": np.arange(31) % 3, "y": [*days + 0.5, 9.5]})
    table.to_csv("a.csv", index=False)
    flags = "-t", "y", "--time", "when", "--drop", "when", "--folds", 2, "--json"
    outcome = run("evaluate", "a.csv", *flags)
    assert scores(outcome)["constant"]["folds"]["mae"] == pytest.approx([10, 15])
    assert "Left out 1 row without a time." in outcome.err


def test_a_test_file_and_a_saved_model_score_as_scikit_learn_does(run, houses):
    new = houses[50:].assign(dear=["huge", *houses["dear"][51:]])
    houses[:50].to_csv("old.csv", index=False)
    new[new.columns[::-1]].to_csv("new.csv", index=False)
    flags = "old.csv", "-t", "dear", "--drop", "price", "--drop", "district"
    run("fit", *flags)
    outcome = run("evaluate", "model.npz", "new.csv", "--json", "--positive", "no")
    found = scores(outcome)["model"]
    again = scores(run("evaluate", *flags, "--test", "new.csv", "--json", "--positive", "no"))
    assert again["model"] == found
    said = run("predict", "model.npz", "new.csv", "--proba").frame
    assert found["classes"] == ["no", "yes", "huge"]
    expected = metrics.confusion_matrix(new["dear"], said["prediction"], labels=found["classes"])
    assert found["confusion_matrix"] == expected.tolist()
    expected = metrics.average_precision_score(new["dear"] == "no", said["proba_no"])
    assert found["average_precision"] == pytest.approx(expected)
    assert "never saw the class of 1 row" in outcome.err
    assert "optimistic" not in outcome.err
    assert "include 50 of these 50 rows" in run("evaluate", "model.npz", "old.csv").err


def test_several_targets_of_a_model_without_names(run, houses):
    x, y = houses[["area"]].to_numpy(), houses[["price", "noise"]].to_numpy()
    model = HyperkernelRegressor().fit(x[:40], y[:40])
    model.save("model.npz")
    houses[["price", "area", "noise"]][40:].to_csv("new.csv", index=False)
    assert "pass --target" in run("evaluate", "model.npz", "new.csv").mistake
    outcome = run("evaluate", "model.npz", "new.csv", "-t", "price", "-t", "noise", "--json")
    found, (lower, upper) = scores(outcome)["model"], model.predict_interval(x[40:])[:, 1].T
    assert found["r2"] == pytest.approx(model.score(x[40:], y[40:]))
    expected = np.mean((lower <= y[40:, 1]) & (y[40:, 1] <= upper))
    assert found["targets"]["noise"]["coverage"] == pytest.approx(expected)


def test_a_label_is_named_as_the_file_spells_it_and_repeated_ids_are_doubted(run):
    Path("a.csv").write_text(
        "who,x,y\n" + "".join(f"{k // 4},{k % 2},{k % 2}.0\n" for k in range(12))
    )
    flags = "-t", "y", "--id", "who", "--positive", "0.0", "--folds", 2, "--json"
    outcome = run("evaluate", "a.csv", *flags)
    assert scores(outcome)["model"]["positive_class"] == 0
    assert outcome.err.count("rows share their --id in 'who'") == 1


@pytest.mark.parametrize(
    ("label", "classes", "place"),
    [("1", [0.0, 1.0], 1), ("TRUE", [False, True], 1), ("1", ["01", "1"], 1), ("2", [0, 1], None)],
)
def test_spellings_of_a_class(label, classes, place):
    assert find_class(label, classes) == place


def test_what_is_undefined_is_null(run):
    Path("a.csv").write_text("x,y\n1,2.5\n2,2.5\n3,2.5\n4,2.5\n")
    found = scores(run("evaluate", "a.csv", "-t", "y", "--folds", 2, "--json"))
    assert [each["r2"] for each in found.values()] == [None] * 4


@pytest.mark.parametrize(
    ("arguments", "cure"),
    [
        (["houses.csv"], "--target"),
        ([*PRICE[1:], "--time", "district"], "needs dates or numbers"),
        ([*PRICE[1:], "--test", "houses.csv", "--folds", 3], "needs neither"),
        ([*PRICE[1:], "--time", "PRICE"], "also a target"),
        ([*PRICE[1:], "--time", "sold", "--time", "area"], "--time takes one column"),
        ([*PRICE[1:], "--test", "absent.csv"], "no file absent.csv"),
        (["houses.csv", "-t", "dear", "--positive", "maybe"], "one of no, yes"),
        (["model.npz"], "name a labelled table"),
        (["model.npz", "houses.csv", "--drop", "area"], "scored as it is"),
    ],
)
def test_mistakes(run, houses, arguments, cure):
    assert cure in run("evaluate", *arguments).mistake


def test_more_folds_than_rows(run, houses):
    assert "lower --folds" in run("evaluate", "houses.csv", "-t", "dear", "--folds", 81).mistake


def test_a_running_id_in_a_sorted_file_is_named_and_gives_nothing_away(run, houses):
    houses[["noise"]].assign(row=range(80), y=np.repeat(["a", "b"], 40)).to_csv(
        "a.csv", index=False
    )
    outcome = run("evaluate", "a.csv", "-t", "y", "--folds", 2)
    assert "Left out as IDs: row (--keep COLUMN uses one)" in outcome.out
    assert float(re.search(r"^hyperkernels +([\d.]+)%", outcome.out, re.MULTILINE)[1]) < 70


def test_an_awkward_file_gives_the_clean_files_scores(run, houses):
    text = houses.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    Path("awkward.csv").write_text(f"Häuser\n\n{text}H-999;50;north;;0;;no\n", "utf-16")
    clean, awkward = (
        run("evaluate", file, "-t", "price", "--folds", 2, "--json")
        for file in ("houses.csv", "awkward.csv")
    )
    assert scores(awkward) == scores(clean)
    assert "Left out 1 row without a target." in awkward.err


def test_warnings_speak_of_the_whole_file_and_not_of_its_folds(run, houses):
    houses.loc[[5, 6, 7], "area"], houses.loc[9, "district"] = -999, "east"
    houses.to_csv("houses.csv", index=False)
    (line,) = run("evaluate", "houses.csv", "-t", "price", "--folds", 2).err.splitlines()
    assert "'area' (-999 in row 7 and 2 more)" in line
