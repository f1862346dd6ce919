import re
from pathlib import Path

import numpy as np
import pytest


def scores(outcome):
    assert outcome.status == 0, outcome.err
    rows = (re.split(r" {2,}", line) for line in outcome.out.splitlines()[-3:])
    return {name: [float(cell.rstrip("%")) for cell in cells] for name, *cells in rows}


def test_regression_beside_the_baselines(run, houses):
    found = scores(run("evaluate", "houses.csv", "-t", "price", "--drop", "dear", "--folds", 3))
    assert found["mean"][0] == pytest.approx(houses["price"].std(), rel=0.05)
    assert found["linear model"][2] > 0.99  # the price is linear
    assert found["hyperkernels"][0] < 0.05 * found["mean"][0]


def test_scores_are_on_rows_that_the_fit_has_not_seen(run, houses):
    labels = np.random.default_rng(1).permutation(["a", "b"] * 40)
    houses.assign(dear=labels).to_csv("houses.csv", index=False)
    found = scores(run("evaluate", "houses.csv", "-t", "dear", "--folds", 2))
    assert found["commonest class"] == [50, 50, round(np.log(2), 3)]
    assert found["hyperkernels"][0] < 70


def test_a_class_of_one_row_is_missed_without_shifting_the_others(run, houses):
    houses.loc[0, "dear"] = "a lone one"
    houses.to_csv("houses.csv", index=False)
    found = scores(run("evaluate", "houses.csv", "-t", "dear", "--folds", 2))
    for name in ("hyperkernels", "linear model"):
        assert found[name][0] > 85
        assert found[name][1] < 67


def test_more_folds_than_rows(run, houses):
    assert "lower --folds" in run("evaluate", "houses.csv", "-t", "dear", "--folds", 81).mistake


def test_a_running_id_in_a_sorted_file_is_named_and_gives_nothing_away(run, houses):
    houses[["noise"]].assign(row=range(80), y=np.repeat(["a", "b"], 40)).to_csv(
        "a.csv", index=False
    )
    outcome = run("evaluate", "a.csv", "-t", "y", "--folds", 2)
    assert "Left out as IDs: row (--keep COLUMN uses one)" in outcome.out
    assert scores(outcome)["hyperkernels"][0] < 70


def test_an_awkward_file_gives_the_clean_files_scores(run, houses):
    text = houses.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    Path("awkward.csv").write_text(f"Häuser\n\n{text}H-999;50;north;;0;;no\n", "utf-16")
    clean, awkward = (
        run("evaluate", file, "-t", "price", "--folds", 2) for file in ("houses.csv", "awkward.csv")
    )
    assert scores(awkward) == scores(clean)
    assert "Left out 1 row without a target." in awkward.err


def test_warnings_speak_of_the_whole_file_and_not_of_its_folds(run, houses):
    houses.loc[[5, 6, 7], "area"], houses.loc[9, "district"] = -999, "east"
    houses.to_csv("houses.csv", index=False)
    (line,) = run("evaluate", "houses.csv", "-t", "price", "--folds", 2).err.splitlines()
    assert "'area' (-999 in row 7 and 2 more)" in line
