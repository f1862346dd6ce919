"""`evaluate` never tests a row on its own copies or on its own subject, and says so."""

import json

import numpy as np
import pandas as pd
import pytest

from hyperkernels import load
from hyperkernels.cli import trials

WHO = np.repeat(np.arange(40), 5)


@pytest.fixture
def visits():
    """Only a patient's own visits tell anything of the target."""
    random = np.random.default_rng(0)
    age, weight, own = random.normal(size=(3, 40))[:, WHO]
    table = pd.DataFrame({"patient": [f"P{k}" for k in WHO], "visit": np.arange(200) % 5})
    return table.assign(age=age, weight=weight, y=own + random.normal(0, 0.2, 200))


@pytest.fixture
def folds_of(run, monkeypatch):
    """Each row's fold, and the outcome. Two folds are fitted, on a few rows."""
    seen, cross_validate = [], trials.cross_validate

    def record(model, table, y, folds, weights):
        seen[:] = folds
        few = [(train[::12], test) for train, test in folds[:2]]
        return cross_validate(model, table, y, few, weights)

    def folds_of(table, *flags, file="a.csv"):
        if table is not None:
            table.to_csv(file, index=False)
        outcome = run("evaluate", file, "-t", "y", *flags)
        assert outcome.status == 0, outcome.err
        tested = np.concatenate([test for _, test in seen])
        places = np.repeat(range(len(seen)), [len(test) for _, test in seen])
        return pd.Series(places, tested).sort_index(), outcome

    monkeypatch.setattr(trials, "cross_validate", record)
    return folds_of


def are_whole(folds, sets):
    return folds.groupby(sets).nunique().max() == 1


def test_repeated_subjects_score_as_new_ones_would(run, visits):
    visits.to_csv("a.csv", index=False)
    outcome = run("evaluate", "a.csv", "-t", "y", "--id", "patient", "--folds", 2, "--json")
    assert max(each["r2"] for each in json.loads(outcome.out).values()) < 0.3
    assert "keeps the rows of each patient together" in outcome.err


def test_pasted_noise_scores_as_noise(run):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=["a", "b", "y"])
    pd.concat([noise, noise, noise.round(2)]).to_csv("a.csv", index=False)
    outcome = run("evaluate", "a.csv", "-t", "y", "--folds", 2, "--json")
    assert max(each["r2"] for each in json.loads(outcome.out).values()) < 0.15
    assert "keeps duplicate rows together" in outcome.err


@pytest.mark.parametrize(
    ("name", "flags"),
    [("patient", []), ("patient", ["--drop"]), ("who", ["--drop"]), ("who", ["--id"])],
)
def test_a_subject_is_kept_whole_whatever_its_role(folds_of, visits, name, flags):
    table = visits.rename(columns={"patient": name}).assign(age=np.sin(np.arange(200)))
    folds, outcome = folds_of(table.drop(columns="weight"), *flags, *[name] * len(flags))
    assert are_whole(folds, WHO)
    assert f"5-fold cross-validation that keeps the rows of each {name} together" in outcome.out


def test_a_subject_that_no_column_names_is_known_by_its_traits(folds_of, visits):
    assert are_whole(folds_of(visits.drop(columns="patient"))[0], WHO)


def test_copies_join_the_groups_that_they_are_in(folds_of, visits):
    visits[["age", "weight"]] = np.random.default_rng(1).normal(size=(200, 2))
    twins = pd.concat([visits, visits.assign(patient="twin of " + visits["patient"])])
    folds, outcome = folds_of(twins, "--id", "patient")
    assert are_whole(folds, np.tile(WHO, 2))
    assert "the rows of each patient and duplicate rows" in outcome.out


def test_of_two_ids_that_cross_the_subject_is_kept_whole(folds_of, visits):
    table = visits.assign(dose=np.sin(np.arange(200)))
    folds, outcome = folds_of(table, "--id", "visit", "--id", "patient")
    assert are_whole(folds, WHO)
    assert "do not keep the rows of each visit together" in outcome.err


def test_few_ids_give_as_many_folds_and_one_id_ties_nothing(folds_of, houses):
    table = houses[["area"]].assign(site=np.arange(80) % 3, study="A", y=houses["price"])
    folds, outcome = folds_of(table, "--id", "site", "--id", "study")
    assert are_whole(folds, table["site"])
    assert "3-fold" in outcome.out
    _, outcome = folds_of(table.drop(columns="site"), "--id", "study")
    assert ("5-fold cross-validation (" in outcome.out, outcome.err) == (True, "")


def test_time_decides_the_folds_of_repeated_subjects(folds_of, visits):
    folds, _ = folds_of(visits, "--id", "patient", "--time", "visit", "--folds", 4)
    assert folds.tolist() == [0, 1, 2, 3] * 40


def test_a_lookup_table_is_scored_on_rows_that_recur(run):
    prices = np.random.default_rng(0).uniform(1, 9, 12).round(2)
    pd.concat([pd.DataFrame({"item": list("abcdefghijkl"), "y": prices})] * 10).to_csv(
        "a.csv", index=False
    )
    outcome = run("evaluate", "a.csv", "-t", "y", "--folds", 2, "--json")
    assert json.loads(outcome.out)["model"]["r2"] > 0.9


@pytest.mark.parametrize("file", ["a.jsonl", "a.parquet"])
def test_a_dropped_column_that_cannot_be_read_is_not_read(folds_of, visits, file):
    table = visits.assign(extra=[{"a": {"b": k}} for k in range(200)])
    if file.endswith("jsonl"):
        table.to_json(file, orient="records", lines=True)
    else:
        table.to_parquet(file)
    _, outcome = folds_of(None, "--drop", "extra", "--drop", "patient", file=file)
    assert "each patient together" in outcome.out


@pytest.mark.parametrize("flags", [[], ["--id", "patient"], ["--drop", "patient"]])
def test_a_test_file_is_doubted_for_the_subjects_that_it_shares(run, visits, flags):
    visits[:152].to_csv("old.csv", index=False)
    visits[152:].to_csv("new.csv", index=False)
    outcome = run("evaluate", "old.csv", "-t", "y", "--test", "new.csv", *flags)
    assert "include the patient of 3 tested rows" in outcome.err
    visits[155:].to_csv("new.csv", index=False)
    assert (
        "optimistic" not in run("evaluate", "old.csv", "-t", "y", "--test", "new.csv", *flags).err
    )


def test_a_report_gives_no_score_from_rows_that_repeat_subjects(run, visits, tmp_path):
    visits.to_csv("a.csv", index=False)
    for flag, scored in ("--id", False), ("--drop", False), ("--group", True):
        run("fit", "a.csv", "-t", "y", flag, "patient")
        run("explain", "model.npz", "-o", "report.html")
        for page in (tmp_path / "report.html").read_text(), load("model.npz")._repr_html_():
            assert ("It misses by" in page, "no fair score" in page) == (scored, not scored)
