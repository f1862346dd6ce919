"""`predict --threshold` and `--reasons`."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hyperkernels import HyperkernelClassifier, HyperkernelRegressor, load

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame({"=area": RANDOM.normal(size=30).round(2), "side": ["@north", "south"] * 15})
Y = TABLE["=area"] + (TABLE["side"] == "south") + RANDOM.normal(0, 0.7, 30)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    HyperkernelClassifier().fit(TABLE, np.where(Y > 0.5, "yes", "no")).save(folder / "two")
    HyperkernelClassifier().fit(TABLE, np.arange(30) % 3).save(folder / "three")
    HyperkernelRegressor().fit(TABLE, pd.DataFrame({"a": Y, "b": -Y})).save(folder / "numbers")
    TABLE[:12].to_csv(folder / "new.csv", index=False)
    return folder


@pytest.fixture
def predict(run, folder):
    return lambda model, *flags: run("predict", folder / model, folder / "new.csv", *flags)


@pytest.mark.parametrize(("flags", "label"), [([], "yes"), (["--positive", "no"], "no")])
def test_a_class_is_predicted_from_its_threshold_on(predict, flags, label):
    shares = predict("two", "--proba").frame[f"proba_{label}"]
    threshold = np.sort(shares)[1:3].mean()
    outcome = predict("two", "--threshold", threshold, *flags)
    assert_array_equal(outcome.frame["prediction"] == label, shares >= threshold)
    assert f"{label!r} where its probability" in outcome.err


def test_reasons_are_the_largest_effects_on_the_class_that_was_predicted(predict, folder):
    frame = predict("two", "--reasons", 3, "--threshold", 0.3).frame
    assert list(frame)[-1] == "reason_2_effect"  # there are only two columns
    values = load(folder / "two").explain(TABLE[:12]).values
    effects = values[np.arange(12), :, (frame["prediction"] == "yes").astype(int)]
    first = np.abs(effects).argmax(axis=1)
    assert_allclose(frame["reason_1_effect"], effects[np.arange(12), first])
    assert_allclose(frame["reason_2_effect"], effects[np.arange(12), 1 - first])
    assert_array_equal(frame["reason_1"], np.array(["'=area", "side"])[first])
    assert "'@north" in {*frame["reason_1_value"], *frame["reason_2_value"]}


def test_each_target_has_its_reasons(predict, folder):
    lines = predict("numbers", "--reasons", 1, "--format", "jsonl").out.splitlines()
    values = load(folder / "numbers").explain(TABLE[:12]).values
    for k, row in enumerate(map(json.loads, lines)):
        assert row["reason_1_value_b"] == TABLE[row["reason_1_b"]][k]
        assert row["reason_1_effect_b"] == pytest.approx(max(values[k, :, 1], key=abs))
    assert predict("numbers", "--reasons", 1, "-o", "out.parquet").status == 0
    assert pd.read_parquet("out.parquet").shape == (len(lines), 8) == (12, 8)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["three", "--threshold", 0.3], "two classes, and this model has 3"),
        (["numbers", "--threshold", 0.3], "--threshold is for classes"),
        (["two", "--threshold", 30], "from 0 to 1"),
        (["two", "--threshold", 0.3, "--positive", "Yes"], "one of no, yes"),
        (["two", "--positive", "yes"], "pass --threshold"),
        (["two", "--reasons", -1], "--reasons"),
    ],
)
def test_mistakes(predict, arguments, message):
    assert message in predict(*arguments).mistake
