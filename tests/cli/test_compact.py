import numpy as np
import pytest
from numpy.testing import assert_allclose
from onnxruntime import InferenceSession


def fit(run, target):
    other = "dear" if target == "price" else "price"
    assert run("fit", "houses.csv", "-t", target, "--drop", other, "--id", "ref").status == 0


def test_a_compact_regressor_predicts_a_file_and_refuses_what_needs_rows(run, houses):
    fit(run, "price")
    houses.drop(columns="price").to_csv("new.csv", index=False)
    outcome = run("compact", "model.npz", "new.csv")
    assert outcome.out.startswith("On 4 rows that it was not taught with")
    options = "new.csv", "--interval", 0.9, "--quantile", 0.3
    full, small = (run("predict", file, *options).frame for file in ("model.npz", "small.npz"))
    assert small.pop("ref").equals(full.pop("ref"))
    assert list(small) == list(full)
    assert (small - full).abs().to_numpy().mean() < 0.03 * houses["price"].std()
    for command in (
        ("predict", "small.npz", "new.csv", "--reasons", 2),
        ("explain", "small.npz"),
        ("suggest", "small.npz", "new.csv"),
        ("evaluate", "small.npz", "houses.csv"),
        ("compact", "small.npz", "new.csv", "-o", "smaller.npz"),
    ):
        assert "the full model" in run(*command).mistake


def test_a_compact_classifier_takes_a_threshold(run, houses):
    fit(run, "dear")
    assert "class for 100.0%" in run("compact", "model.npz", "houses.csv").out
    found = run("predict", "small.npz", "houses.csv", "--proba", "--threshold", 0.9).frame
    assert (found["prediction"] == "yes").equals(found["proba_yes"] >= 0.9)
    assert np.mean((found["proba_yes"] > 0.5) == (houses["dear"] == "yes")) > 0.9


@pytest.mark.parametrize(
    ("target", "options", "outputs"),
    [
        ("price", ["--quantile", 0.1], ["quantiles", "prediction"]),
        ("dear", [], ["label", "probabilities"]),
    ],
)
def test_the_suffix_asks_for_onnx(run, houses, target, options, outputs):
    fit(run, target)
    assert run("compact", "model.npz", "houses.csv", "-o", "small.onnx", *options).status == 0
    session = InferenceSession("small.onnx")
    assert [each.name for each in session.get_outputs()] == outputs
    feed = {name: houses[[name]].to_numpy(np.float32) for name in ("area", "noise")}
    feed["district"] = houses[["district"]].to_numpy(object)
    feed["sold"] = houses[["sold"]].to_numpy("M8[s]").astype(float)
    answers = session.run(None, feed)[-1][:, -1]
    if target == "price":
        assert_allclose(answers, houses["price"], atol=15)
    else:
        assert np.mean((answers > 0.5) == (houses["dear"] == "yes")) > 0.9


def test_mistakes_are_told_before_any_work(run, houses):
    fit(run, "price")
    command = "compact", "model.npz", "houses.csv"
    assert "ONNX" in run(*command, "--quantile", 0.1).mistake
    assert "between 0 and 1" in run(*command, "-o", "a.onnx", "--quantile", 5).mistake
    assert "would be lost" in run(*command, "-o", "model.npz").mistake
    houses.drop(columns="area").to_csv("less.csv", index=False)
    assert "'area'" in run("compact", "model.npz", "less.csv").mistake
