from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from hyperkernels import HyperkernelRegressor, load

PRICE = ("fit", "houses.csv", "--target", "price", "--drop", "dear")
DEAR = ("fit", "houses.csv", "--target", "dear", "--drop", "price")


def save(table):
    table.to_csv("houses.csv", index=False)


@pytest.mark.filterwarnings("ignore:left out the columns that look like IDs")
def test_says_what_it_understood_and_fits_as_the_library_does(run, houses):
    save(houses.assign(country="UK"))
    *understood, importances = run(*PRICE, "--output", "m.npz").out.splitlines()
    assert understood == [
        "Task: regression of price, from 80 rows",
        "Numbers: area, noise",
        "Dates: sold",
        "Categories: district",
        "Left out as IDs: ref (--keep COLUMN uses one)",
        "Left out as constant: country",
    ]
    assert importances.startswith("Matter most: ")
    assert set(importances.split()[2:5:2]) == {"area", "district"}
    x = houses.drop(columns=["price", "dear"]).assign(country="UK")
    expected = HyperkernelRegressor().fit(x, houses["price"]).predict(x)
    assert_allclose(load("m.npz").predict(x), expected, rtol=1e-6)


def test_options_name_columns_in_any_case_and_spacing(run, houses):
    save(houses.assign(zone=np.arange(80) % 3).rename(columns={"price": "Sale Price "}))
    options = ["--drop", "DEAR", "--drop", "noise", "--categorical", "Zone", "--keep", "REF"]
    lines = run("fit", "houses.csv", "--target", "saleprice", *options).out.splitlines()
    assert {"Numbers: area", "Categories: ref, district, zone"} <= set(lines)


@pytest.mark.parametrize(
    ("values", "option", "task", "classes"),
    [
        (["1", "2.0", "NA", "3"], (), "classification", [1, 2, 3]),
        (["None", "NA", "", "x"], (), "classification", ["NA", "None", "x"]),
        (["01", "02"], (), "classification", ["01", "02"]),
        (["0.5", "1.5"], (), "regression", None),
        (list(range(20)), (), "regression", None),
        ([1, 2], ("--task", "regression"), "regression", None),
        (["0.5", "1.5"], ("--task", "classification"), "classification", ["0.5", "1.5"]),
    ],
)
def test_text_or_a_few_whole_numbers_mean_classification(
    run, houses, values, option, task, classes
):
    save(houses[["area"]].assign(y=np.resize(values, 80)))
    assert run("fit", "houses.csv", "-t", "y", *option).out.startswith(f"Task: {task} of y")
    model = load("model.npz")
    assert (model.classes_.tolist() if hasattr(model, "classes_") else None) == classes


def test_rows_without_a_target_are_left_out_and_counted(run, houses):
    save(houses.assign(price=["", "n/a", "?", *houses["price"][3:]]))
    outcome = run(*PRICE)
    assert "Left out 3 rows without a target." in outcome.err
    assert "from 77 rows" in outcome.out


def test_levels_and_labels_that_are_probably_one_are_named(run, houses):
    assert "kept apart" not in run(*DEAR).err
    houses.loc[0, ["district", "dear"]] = "NORTH", "yes."
    save(houses)
    notes = run(*DEAR).err
    assert "kept apart: 'district' ('NORTH' in row 2, beside 'north')" in notes
    assert "'dear' ('yes.' in row 2, beside 'yes')" in notes


def test_numbers_spoilt_by_many_remarks_are_named_unless_declared_categories(run, houses):
    save(houses.assign(noise=[f"{k % 30}.5" if k % 4 else f"note {k}" for k in range(80)]))
    assert "read as categories because of other cells: 'noise' ('note 0' in row 2)" in (
        run(*PRICE).err
    )
    assert "mostly numbers" not in run(*PRICE, "--categorical", "noise").err


@pytest.mark.parametrize("command", ["fit", "evaluate"])
def test_an_id_as_the_target_is_refused(run, command):
    Path("a.csv").write_text("x,y\n" + "".join(f"{k % 7},n{k}x\n" for k in range(50_000)))
    assert "looks like an ID or a number to regress on" in run(command, "a.csv", "-t", "y").mistake


def test_a_doubtful_target_follows_the_other_columns(run, houses):
    thousands = [f"{100 * price:,.0f}" for price in houses["price"]]
    save(houses.assign(price=thousands))
    run(*PRICE)
    predicted = run("predict", "model.npz", "houses.csv").frame["prediction"]
    assert_allclose(predicted, 100 * houses["price"], rtol=0.05)


def test_class_weights_reach_the_classifier(run, houses):
    run(*DEAR, "--class-weight", "yes=5, no=1")
    assert load("model.npz").class_weight == {"yes": 5, "no": 1}
    run(*DEAR, "--class-weight", "yes=4", "--class-weight", "no=2")
    assert load("model.npz").class_weight == {"yes": 4, "no": 2}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("fit", "houses.csv", "-t", "prise"), "no column 'prise'; did you mean 'price'?"),
        (("fit", "houses.csv", "-t", "sold"), "holds dates"),
        ((*PRICE, "--drop", "zzz"), "no column 'zzz'; the columns are 'ref', 'area'"),
        ((*PRICE, "--group", "ref", "--group", "district"), "--group takes one column"),
        ((*PRICE, "-o", "houses.csv"), "is an input"),
        ((*PRICE, "-o", "nowhere/m.npz"), "nowhere is missing"),
        ((*PRICE, "-o", "."), "is a folder"),
        ((*PRICE, "--class-weight", "balanced"), "is for classes"),
        ((*DEAR, "--class-weight", "balanced", "--class-weight", "no=2"), "just 'balanced'"),
        ((*DEAR, "--class-weight", "maybe=2"), "labels no, yes"),
        ((*DEAR, "--task", "regression"), "row 2 of column 'dear'"),
        ((*DEAR, "-t", "area", "--task", "classification"), "one target"),
    ],
)
def test_a_mistake_is_one_line(run, houses, arguments, cause):
    assert cause in run(*arguments).mistake


@pytest.mark.parametrize("column", ["area", "price"])
def test_a_mistyped_number_is_named_by_its_row_in_the_file(run, houses, column):
    houses["dear"], houses[column] = "x", houses[column].astype(str)
    houses.loc[40, column] = "12..5"
    save(houses)
    done = run(*PRICE)
    assert done.status == 0
    assert f"'{column}' ('12..5' in row 42)" in done.err
    assert f"from {len(houses) - (column == 'price')} rows" in done.out


@pytest.mark.parametrize(("failure", "status"), [(KeyboardInterrupt, 130), (MemoryError, 2)])
@pytest.mark.parametrize("during", ["hyperkernels.HyperkernelRegressor.fit", "numpy.savez"])
def test_a_failed_fit_leaves_the_old_file(run, houses, monkeypatch, during, failure, status):
    def fail(*arguments, **options):
        raise failure

    Path("model.npz").write_text("old")
    monkeypatch.setattr(during, fail)
    assert run(*PRICE).status == status
    assert Path("model.npz").read_text() == "old"
    assert {path.name for path in Path().iterdir()} == {"houses.csv", "model.npz"}


def test_the_targets_transform_and_bounds_can_be_set(run, houses):
    fit = "fit", "houses.csv", "-t", "price", "--drop", "dear"
    outcome = run(*fit, "--target-transform", "log", "--bounds", "-5,")
    assert "Target price: modelled on the log scale, at least -5\n" in outcome.out
    assert load("model.npz").bounds_.tolist() == [-5, float("inf")]
    assert "Target" not in run(*fit, "--target-transform", "none", "--bounds", "none").out
    assert "outside the bounds (-inf, 100)" in run("evaluate", *fit[1:], "--bounds", ",100").mistake
    assert "LOW,HIGH" in run(*fit, "--bounds", "0-100").mistake
    assert "are for numbers" in run("fit", "houses.csv", "-t", "dear", "--bounds", "0,1").mistake


def test_a_group_is_learned_from_and_new_rows_may_lack_it(run, houses):
    fitted = run(*PRICE, "--group", "district", "--id", "district")
    assert "Groups: district" in fitted.out
    assert "--group" not in fitted.err
    for said in (fitted.out, run("explain", "model.npz").out):
        assert "shares are for a known district" in said
    houses.rename(columns={"district": "district_id"}).to_csv("new.csv", index=False)
    known, new = (
        run("predict", "model.npz", name, "--interval", 0.9) for name in ("houses.csv", "new.csv")
    )
    assert known.err == ""
    assert new.err == (
        "No column 'district' in new.csv, so every row is taken as a new group; "
        "if 'district_id' is 'district', rename it.\n"
    )
    houses.drop(columns="district").to_csv("new.csv", index=False)
    assert "every row is taken as a new group.\n" in run("evaluate", "model.npz", "new.csv").err
    assert (
        (known.frame.upper - known.frame.lower).max()
        < 50
        < (new.frame.upper - new.frame.lower).min()
    )
    assert "also a target" in run(*PRICE, "--group", "price").mistake


def test_ids_that_tie_rows_together_are_named_and_recorded(run):
    k = np.arange(200)
    ids = {
        "patient": k // 8,
        "often": k % 189,
        "seldom": k % 190,
        "sparse": np.where(k < 20, k, np.nan),
        "same": "a",
    }
    table = pd.DataFrame({**ids, "x": k % 2, "y": k % 2 + 0.5})
    flags = "fit", "houses.csv", "-t", "y", *(f"--id={name}" for name in ids)
    save(table)
    assert "warning: rows share their --id in 'patient', 'often', so" in run(*flags).err
    model = load("model.npz").model_
    assert model.repeats_subjects
    assert any("'often', so" in each and "--group" in each for each in model.warnings)
    save(table[:20].assign(patient=k[:20] % 14, often=k[:20] % 15))
    assert "--id in 'patient', so" in run(*flags).err
