"""A compact model answers as its teacher does, and its file holds nothing of single rows."""

import json
import pickle
import re
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier, is_regressor

from hyperkernels import (
    HyperkernelClassifier,
    HyperkernelDetector,
    HyperkernelRegressor,
    InputError,
    InputWarning,
    load,
)

N = 300


def patients(n, seed):
    """A table, and the function of it that the targets follow."""
    random = np.random.default_rng(seed)
    x = pd.DataFrame(
        {
            "dose": random.lognormal(3, 0.5, n),
            "age": random.uniform(20, 80, n),
            "ward": random.choice(["north", "south", "east"], n),
            "seen": pd.Timestamp("2022-01-01") + pd.to_timedelta(random.uniform(0, 7e7, n), "s"),
        }
    )
    return x, np.log(x["dose"]) + np.sin(x["age"] / 10) + (x["ward"] == "east") - 3


X, TRUTH = patients(N, 0)
NEW, NEW_TRUTH = patients(2000, 1)
NOISE, NEW_NOISE = (np.random.default_rng(2).normal(size=n) for n in (N, len(NEW)))
X.loc[[5, 6, 7, 8], "ward"] = "Ward of Mr Quixote"
X.loc[[15, 16, 17, 18, 19], "ward"] = "Ward of five"


def compacted(model, x=X):
    return model, model.compact(x, verbose=False)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


@pytest.fixture(scope="module")
def regressors():
    return compacted(HyperkernelRegressor().fit(X, 1000 * np.exp(TRUTH + 0.3 * NOISE)))


@pytest.fixture(scope="module")
def classifiers():
    labels = np.array(["low", "fair", "high"])[np.digitize(TRUTH + 0.3 * NOISE, [-0.3, 0.8])]
    return compacted(HyperkernelClassifier(class_weight={"high": 4, "low": 0}).fit(X, labels))


def test_a_regressor_keeps_the_error_and_the_coverage(regressors):
    (full, small), y = regressors, 1000 * np.exp(NEW_TRUTH + 0.3 * NEW_NOISE)
    assert is_regressor(small)
    assert rms(small.predict(NEW) - y) < 1.03 * rms(full.predict(NEW) - y)
    lower, upper = small.predict_interval(NEW).T
    assert 0.86 < np.mean((lower <= y) & (y <= upper)) < 0.95
    levels = [0.07, 0.3, 0.9]
    ratios = small.predict_quantiles(NEW, levels) / full.predict_quantiles(NEW, levels)
    assert np.median(np.abs(ratios - 1)) < 0.03
    deviations = (each.predict(NEW, return_std=True)[1] for each in regressors)
    assert np.median(np.divide(*deviations)) == pytest.approx(1, abs=0.05)
    assert_array_equal(small.bounds_, full.bounds_)


def test_a_classifier_keeps_the_probabilities_and_the_class_weights(classifiers):
    full, small = classifiers
    probabilities = small.predict_proba(NEW)
    assert is_classifier(small)
    assert np.abs(probabilities - full.predict_proba(NEW)).mean() < 0.01
    assert not probabilities[:, list(small.classes_).index("low")].any()
    assert_allclose(np.exp(small.predict_log_proba(NEW)), probabilities)
    assert_array_equal(small.predict(NEW), full.classes_[probabilities.argmax(axis=1)])


def test_the_agreement_is_that_on_new_rows(regressors, classifiers):
    full, small = regressors
    difference = rms(small.predict(NEW) - full.predict(NEW)) / np.std(1000 * np.exp(TRUTH))
    assert small.agreement_["rows"] == 15
    assert difference / 4 < small.agreement_["rms_difference"] < 4 * difference
    assert classifiers[1].agreement_["same_class"] > 0.9
    assert 0 < classifiers[1].agreement_["probability_difference"] < 0.03


def test_one_row_is_enough_and_progress_is_shown(regressors, capsys):
    full = regressors[0]
    small, means = full.compact(NEW.iloc[0].to_dict()), full.predict(NEW)
    assert rms(np.log(small.predict(NEW) / means)) < 0.05
    out, err = capsys.readouterr()
    assert not out
    assert re.search(r"(?s)Training the compact model.*On 1 row that it was not taught with", err)


@given(
    st.lists(st.floats(1e-12, 1 - 1e-12), min_size=2, max_size=8),
    st.floats(-1e30, 1e30) | st.just(np.nan),
)
@pytest.mark.filterwarnings("ignore::hyperkernels.InputWarning")
def test_quantiles_rise_with_their_level_and_keep_the_bounds(regressors, levels, dose):
    small = regressors[1]
    quantiles = small.predict_quantiles(NEW[:20].assign(dose=dose), sorted(levels))
    assert np.isfinite(quantiles).all()
    assert (np.diff(quantiles) >= -1e-12 * quantiles.max()).all()
    assert quantiles.min() >= small.bounds_[0] == 0


def test_files_pickles_and_dicts_give_the_same_answers(regressors, tmp_path):
    small, rows = regressors[1], NEW[:5]
    small.save(tmp_path / "small.npz")
    assert (tmp_path / "small.npz").stat().st_size < 250_000
    for again in load(tmp_path / "small.npz"), pickle.loads(pickle.dumps(small)):
        assert_array_equal(again.predict_interval(rows), small.predict_interval(rows))
    assert_allclose(small.predict(rows.to_dict("records")), small.predict(NEW)[:5], rtol=1e-5)
    assert small.predict_quantiles(rows, 0.5).shape == (5,)
    with pytest.raises(ValueError, match="ward"):
        small.predict(rows.drop(columns="ward"))


def test_threads_change_nothing():
    full = HyperkernelRegressor().fit(X[:40], TRUTH[:40])
    one, three = (full.set_params(n_jobs=n).compact(X, verbose=False) for n in (1, 3))
    assert_array_equal(one.predict_interval(NEW), three.predict_interval(NEW))


def contents(model, path):
    """The header of a model's file, and all the doubles in it."""
    model.save(path)
    with np.load(path) as file:
        header = file["header"].tobytes().decode()
        arrays = [file[name].ravel() for name in file if file[name].dtype == float]
    numbers = []
    json.loads(header, parse_float=lambda text: numbers.append(float(text)))
    return header, np.concatenate([numbers, *arrays])


def test_the_file_holds_no_cell_and_no_target(regressors, tmp_path):
    targets = 1000 * np.exp(TRUTH + 0.3 * NOISE)
    seconds = (X["seen"] - pd.Timestamp(0)).dt.total_seconds()
    private = np.concatenate([X["dose"], X["age"], seconds, targets])

    def found_in(numbers):
        return np.isclose(private[:, None], np.unique(numbers), rtol=1e-9, atol=0).any(axis=1).sum()

    (header, numbers), (small_header, small_numbers) = (
        contents(each, tmp_path / "model.npz") for each in regressors
    )
    assert found_in(numbers) == len(private)
    assert found_in(small_numbers) == 0
    assert "Quixote" in header
    assert "Quixote" not in small_header
    assert b"Quixote" not in pickle.dumps(regressors[1])
    assert "Ward of five" in small_header


def test_pooled_levels_are_expected_and_a_misspelt_column_is_not(regressors):
    small = regressors[1]
    with warnings.catch_warnings(action="error"):
        small.predict(X)
    with pytest.warns(InputWarning, match="never saw"):
        small.predict(NEW.assign(ward="west"))


@pytest.mark.filterwarnings("ignore::hyperkernels.InputWarning")
def test_a_gap_or_a_far_number_widens_the_interval():
    full, small = compacted(HyperkernelRegressor().fit(X, TRUTH + 0.05 * NOISE))

    def width(model, **cells):
        return np.median(np.diff(model.predict_interval(NEW[:200].assign(**cells))))

    for cells in {"age": np.nan}, {"age": 150.0}, {"ward": "west"}:
        assert width(full, **cells) > 3 * width(full)
        assert 0.6 < width(small, **cells) / width(full, **cells) < 1.6


def test_a_pile_of_zeros_stays_inside_the_intervals():
    small = compacted(HyperkernelRegressor().fit(X, np.maximum(TRUTH + 0.3 * NOISE, 0)))[1]
    y, (lower, upper) = np.maximum(NEW_TRUTH + 0.3 * NEW_NOISE, 0), small.predict_interval(NEW).T
    assert np.mean(y == 0) > 0.3
    assert lower.min() == 0
    assert np.mean((lower <= y) & (y <= upper)) > 0.87


def test_intervals_allow_for_the_error_of_the_copy():
    x = np.random.default_rng(0).uniform(-1, 1, (1400, 2))
    y = np.sin(3 * x[:, 0]) * x[:, 1]
    small = compacted(HyperkernelRegressor().fit(x[:400], y[:400]), x[:50])[1]
    lower, upper = small.predict_interval(x[400:]).T
    assert np.mean((lower <= y[400:]) & (y[400:] <= upper)) > 0.85


def test_several_targets_keep_their_order_and_units():
    y = np.column_stack([1e6 * NOISE + 5e6 * (X["age"] > 50), TRUTH, np.full(N, 4.0)])
    full, small = compacted(HyperkernelRegressor().fit(X, y))
    assert small.predict_quantiles(NEW, [0.1, 0.9]).shape == (len(NEW), 3, 2)
    misses = np.abs(small.predict(NEW) - full.predict(NEW)).mean(axis=0)
    assert (misses <= 0.05 * y.std(axis=0)).all()


def test_every_group_is_new_and_none_is_named(tmp_path):
    who = np.arange(N) % 30
    x = X.assign(who=[f"patient-{k}" for k in who])
    full, small = compacted(HyperkernelRegressor(group="who").fit(x, TRUTH + NOISE[who]), x)
    assert "patient-" not in contents(small, tmp_path / "small.npz")[0]
    assert rms(small.predict(NEW) - full.predict(NEW)) < 0.1
    assert_array_equal(small.predict(x), small.predict(X))


def test_text_is_copied_by_its_common_ngrams():
    random = np.random.default_rng(0)
    words = np.array(["splendid", "dreadful", "parcel", "kettle", "arrived", "yesterday", "blue"])
    chosen = random.integers(len(words), size=(500, 5))
    x = pd.DataFrame({"note": [" ".join(each) for each in words[chosen]]})
    y = (chosen == 0).sum(axis=1) - (chosen == 1).sum(axis=1) + 0.1 * random.normal(size=500)
    x.loc[0, "note"] += " Quixote"
    full, small = compacted(HyperkernelRegressor(text=["note"]).fit(x[:200], y[:200]), x[:200])
    assert rms(small.predict(x[200:]) - full.predict(x[200:])) < 0.15 * y.std()
    # A word of one row cannot be told from a word of none.
    rare = [[{"note": f"blue kettle {name}"}] for name in ("Quixote", "Zuvjomq")]
    assert full.predict(rare[0]) != pytest.approx(full.predict(rare[1]))
    assert small.predict(rare[0]) == pytest.approx(small.predict(rare[1]), abs=1e-4)


def test_repeats_count_as_rows():
    x = pd.DataFrame({"plan": list("abcd") * 30, "area": list("xyz") * 40})
    y = np.tile(NOISE[:12], 10)
    small = compacted(HyperkernelRegressor().fit(x, y), x)[1]
    assert rms(small.predict(x) - y) < 0.1


def test_only_the_labels_of_common_rows_are_recalled():
    random = np.random.default_rng(0)
    x, labels = random.normal(size=(150, 3)), random.random(150) < 0.5
    rows = np.repeat(np.arange(150), [5] * 10 + [4] * 30 + [2] * 30 + [1] * 80)
    x, labels = np.vstack([x[rows], x[10:20]]), np.append(labels[rows], ~labels[10:20])
    full, small = compacted(HyperkernelClassifier().fit(x, labels), x[:1])

    def confidence(model, at):
        return model.predict_proba(x[at])[np.arange(len(x[at])), 1 * labels[at]].mean()

    common, single = slice(50), slice(230, 310)
    assert confidence(small, common) > 0.8
    assert confidence(small, single) < 0.65 < confidence(full, single)


def test_a_bound_that_few_rows_set_is_rounded_unless_it_was_given():
    x = np.linspace(0, 1, 40)[:, None]
    y = np.maximum(x[:, 0] + 0.1 * NOISE[:40], floor := np.sort(x[:, 0] + 0.1 * NOISE[:40])[3])
    given = compacted(HyperkernelRegressor(bounds=(floor, None)).fit(x, y), x)[0]
    assert given.compact(x, verbose=False).bounds_[0] == floor
    found = given.set_params(bounds="auto").compact(x, verbose=False).bounds_[0]
    assert floor < found < floor + 0.01


@pytest.mark.parametrize(
    "ask",
    [
        lambda small: small.similar_rows(NEW),
        lambda small: small.explain(NEW),
        lambda small: small.suggest(NEW, 2),
        lambda small: small.sample_y(NEW),
        lambda small: small.predict_leave_one_out(X, TRUTH),
        lambda small: small.predict(NEW, return_cov=True),
        lambda small: small.predict(NEW, return_std=True, noise=False),
        lambda small: small.compact(NEW),
        lambda small: clone(small).fit(X, TRUTH),
    ],
)
def test_what_needs_the_rows_says_so(regressors, ask):
    with pytest.raises(InputError, match=r"^a compact model .*full model.*$"):
        ask(regressors[1])


def test_a_detector_is_refused():
    with pytest.raises(InputError, match="classifier or a regressor"):
        HyperkernelDetector().fit(X[:30]).compact(X)


def test_the_agreement_shows_what_known_groups_lose(capsys):
    random, groups = np.random.default_rng(0), np.arange(150) % 10
    x = pd.DataFrame({"a": random.normal(size=150), "site": [f"G{k}" for k in groups]})
    y = x["a"] + 3 * random.normal(size=10)[groups] + 0.1 * random.normal(size=150)
    full = HyperkernelRegressor(group="site").fit(x, y)
    small = full.compact(x)
    lost = np.sqrt(np.mean((small.predict(x) - full.predict(x)) ** 2)) / y.std()
    assert small.agreement_["rms_difference"] < 0.05
    assert small.agreement_["rms_difference_in_groups"] == pytest.approx(lost, rel=0.5)
    assert f"{small.agreement_['rms_difference_in_groups']:.1%}" in capsys.readouterr().err
