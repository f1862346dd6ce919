"""Rows that come in groups, on studies whose true spreads are known."""

import pickle
import warnings

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr
from sklearn.metrics import log_loss

from hyperkernels import HyperkernelClassifier, HyperkernelRegressor, InputError, load
from hyperkernels.estimators.default.preparation import prepare_fit

OWN, NOISE = 1.0, 0.3


def study(subjects, visits, seed):
    """Age and height tell the subjects apart, so a model can learn each by heart."""
    random = np.random.default_rng(seed)
    who = np.repeat(np.arange(subjects), visits)
    age, height, own = random.normal(size=(3, subjects))[:, who]
    dose = random.uniform(0, 2, len(who))
    table = pd.DataFrame(
        {"age": age, "patient": 10_000 * seed + who, "height": height, "dose": dose}
    )
    return table, 2 * dose + 0.5 * age + OWN * own + random.normal(0, NOISE, len(who))


def split(subjects, visits):
    """All visits but each subject's last, and those."""
    table, y = study(subjects, visits + 1, 1)
    last = np.arange(len(y)) % (visits + 1) == 0
    return (table[~last], y[~last]), (table[last], y[last])


def coverage(model, table, y):
    lower, upper = model.predict_interval(table).T
    return np.mean((lower <= y) & (y <= upper))


def rmse(model, table, y):
    return np.sqrt(np.mean((model.predict(table) - y) ** 2))


TRAIN, AGAIN = split(80, 5)
NEW = study(600, 1, 2)


@pytest.fixture(scope="module")
def model():
    return HyperkernelRegressor(group="patient").fit(*TRAIN)


def test_a_new_subject_gets_the_spread_between_subjects(model):
    assert rmse(model, *NEW) < 1.1 * np.hypot(OWN, NOISE)
    assert coverage(model, *NEW) == pytest.approx(0.9, abs=0.06)


def test_a_known_subject_gains_from_its_own_rows(model):
    assert rmse(model, *AGAIN) < 1.3 * NOISE
    assert np.median(model.predict(AGAIN[0], return_std=True)[1]) == pytest.approx(NOISE, rel=0.35)


def test_rows_that_name_no_group_are_new_subjects_and_draw_no_warning(model):
    table = NEW[0][:20]
    with warnings.catch_warnings(action="error"):
        expected = model.predict_interval(table)
        for unnamed in table.drop(columns="patient"), table.assign(patient=np.nan):
            assert model.predict_interval(unnamed) == pytest.approx(expected)
            assert model.kernel_(unnamed, TRAIN[0]) == pytest.approx(model.kernel_(table, TRAIN[0]))


def test_an_answer_does_not_depend_on_the_groups_beside_it(model):
    parts = NEW[0][:5], AGAIN[0][:5]
    apart = np.concatenate([model.predict_interval(part) for part in parts])
    assert model.predict_interval(pd.concat(parts)) == pytest.approx(apart)


def test_the_fits_own_check_is_that_of_new_subjects(model):
    checked = model.model_.task.leave_one_out
    assert np.std(checked.truth - checked.predicted) == pytest.approx(rmse(model, *NEW), rel=0.2)


def test_a_saved_model_keeps_both_answers(model, tmp_path):
    model.save(tmp_path / "model.npz")
    rows = pd.concat([NEW[0][:3], AGAIN[0][:3]])
    for restored in load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model)):
        assert restored.predict_interval(rows) == pytest.approx(model.predict_interval(rows))
        assert restored.columns_[1].kind == "group"


def test_training_rows_that_name_no_group_are_not_one_group():
    table, y = study(40, 3, 1)
    table.loc[y > 3.5, "patient"] = np.nan
    fitted = HyperkernelRegressor(group=1).fit(table.to_numpy(), y)
    new = NEW[0][:10]
    named, unnamed = (fitted.predict(each.to_numpy()) for each in (new, new.assign(patient=np.nan)))
    assert unnamed == pytest.approx(named)


def least_loss():
    new, y = NEW
    return log_loss(y > 2, ndtr((2 * new.dose + 0.5 * new.age - 2) / np.hypot(OWN, NOISE)))


def test_probabilities_for_new_subjects_are_not_those_learned_by_heart():
    (table, y), (new, truth) = TRAIN, NEW
    fitted = HyperkernelClassifier(group="patient").fit(table, y > 2)
    loss = log_loss(truth > 2, fitted.predict_proba(new))
    assert loss < 1.12 * least_loss()
    assert log_loss(AGAIN[1] > 2, fitted.predict_proba(AGAIN[0])) < 0.8 * loss


def test_a_long_classification_knows_more_groups_than_it_has_landmarks():
    (table, y), again = split(300, 4)
    fitted = HyperkernelClassifier(group="patient", memory_limit="2MB").fit(table, y > 2)
    loss = log_loss(NEW[1] > 2, fitted.predict_proba(NEW[0]))
    assert loss < 1.06 * least_loss()
    assert log_loss(again[1] > 2, fitted.predict_proba(again[0])) < 0.8 * loss


@pytest.mark.parametrize("cells", ["same", None, "a b", "own"])
@pytest.mark.parametrize("estimator", [HyperkernelRegressor, HyperkernelClassifier])
def test_any_number_of_groups_will_do(estimator, cells):
    x = np.linspace(-1, 1, 30)
    names = {"a b": ["a", "b"] * 15, "own": np.arange(30)}.get(cells, cells)
    table = pd.DataFrame({"x": x, "site": names})
    fitted = estimator(group="site").fit(table, (x > 0).astype(float))
    assert fitted.predict(pd.DataFrame({"x": [-0.8, 0.8]})) == pytest.approx([0, 1], abs=0.3)


@pytest.mark.parametrize("group", ["ward", ["age", "patient"]])
def test_a_group_is_one_column_of_the_table(group):
    with pytest.raises(InputError, match=r"ward|one column"):
        HyperkernelRegressor(group=group).fit(*TRAIN)


def told(table, y, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        prepare_fit(HyperkernelRegressor(**options), table, y, task="regression")
    return " ".join(str(each.message) for each in caught)


@pytest.mark.parametrize("columns", [["age", "height", "dose"], ["patient", "dose"]])
def test_repeated_subjects_draw_a_warning_that_names_their_column(columns):
    table, y = TRAIN
    assert f"told apart by {columns[0]!r}" in told(table[columns], y)


def test_no_warning_once_the_group_is_named_or_where_subjects_do_not_differ():
    table, y = TRAIN
    noise = np.random.default_rng(0).normal(size=len(y))
    assert told(table, y, group="patient") == told(table, table.dose + table.age + noise) == ""


def test_no_warning_for_a_design_with_one_setting_in_two_units():
    table, y = TRAIN
    assert told(pd.DataFrame({"C": table.age, "F": 1.8 * table.age + 32, "d": table.dose}), y) == ""


def test_a_dask_frame_longer_than_its_sample():
    (table, y), again = split(600, 4)
    frame = dd.from_pandas(table.assign(y=y), npartitions=2)
    with dask.config.set(scheduler="sync"):
        fitted = HyperkernelRegressor(group="patient", memory_limit="400kB")
        fitted.fit(frame[list(table)], frame["y"])
        lazy = fitted.predict(dd.from_pandas(NEW[0].drop(columns="patient"), npartitions=2))
        assert lazy.compute() == pytest.approx(fitted.predict(NEW[0]))
    assert rmse(fitted, *again) < 1.5 * NOISE
    assert coverage(fitted, *NEW) == pytest.approx(0.9, abs=0.04)
