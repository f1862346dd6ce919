"""Text columns, wherever a column may be."""

import pickle
import re
import tracemalloc
from contextlib import nullcontext

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import RidgeCV

from hyperkernels import (
    HyperkernelClassifier,
    HyperkernelDetector,
    HyperkernelRegressor,
    InputWarning,
    KernelLearner,
    load,
)
from hyperkernels.cli import main
from hyperkernels.encoding.text_budget import affordable_texts
from hyperkernels.families import Harmonic
from hyperkernels.report import write_report

pytestmark = pytest.mark.filterwarnings("error::hyperkernels.InputWarning")

WORDS = np.array(list(map("".join, np.random.default_rng(0).choice(list("aeioklmnst"), (400, 5)))))
EFFECTS = np.random.default_rng(1).normal(size=400)


def offers(n, seed, n_words=20):
    """A table whose `title` and `size` set the target, and whose `note` says nothing."""
    random = np.random.default_rng(seed)
    title, note = random.integers(n_words, size=(2, n, 5))
    columns = {"title": map(" ".join, WORDS[title]), "note": map(" ".join, WORDS[::-1][note])}
    table = pd.DataFrame(columns).assign(size=random.normal(size=n))
    return table, EFFECTS[title].sum(axis=1) + table["size"].to_numpy() + random.normal(size=n) / 2


(X, Y), (NEW, Y_NEW) = offers(250, 2), offers(400, 3)


@pytest.fixture(scope="module")
def regressor():
    return HyperkernelRegressor().fit(X, Y)


def test_text_is_learned_with_the_other_columns(regressor):
    assert [column.kind for column in regressor.columns_] == ["text", "text", "number"]
    assert regressor.score(NEW, Y_NEW) > 0.85
    lower, upper = regressor.predict_interval(NEW, 0.9).T
    assert np.mean((lower < Y_NEW) & (upper > Y_NEW)) == pytest.approx(0.9, abs=0.06)
    assert_array_equal(regressor.similar_rows(X[:9])[0][:, 0], np.arange(9))
    assert_allclose(regressor.kernel_(NEW[:9]).diagonal(), regressor.kernel_.diag(NEW[:9]))


def test_text_that_says_nothing_gets_no_weight_and_is_not_kept(regressor, tmp_path):
    assert regressor.feature_importances_[1] == 0 < regressor.feature_importances_[0]
    without = HyperkernelRegressor().fit(X.drop(columns="note"), Y)
    assert_allclose(regressor.predict(NEW), without.predict(NEW.drop(columns="note")), atol=0.05)
    regressor.save(tmp_path / "with.npz")
    without.save(tmp_path / "without.npz")
    assert (tmp_path / "with.npz").stat().st_size < 1.1 * (tmp_path / "without.npz").stat().st_size


@pytest.mark.parametrize("kind", [HyperkernelRegressor, HyperkernelClassifier, KernelLearner])
def test_a_model_holds_nothing_of_texts_that_it_does_not_use(kind, tmp_path):
    random = np.random.default_rng(4)
    notes = random.choice(X["note"][:60], 250)
    genes = list(map("".join, random.choice(list("ACGT"), (250, 12))))
    table = X[["size"]].assign(note=notes, gene=genes)
    y = table["size"] + random.normal(size=250) / 5
    model = kind().fit(table, y > 0 if kind is HyperkernelClassifier else y)
    assert [column.kind for column in model.columns_] == ["number", "text", "text"]
    model.save(tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as members:
        stored = b"".join(members[name].tobytes() for name in members.files) + pickle.dumps(model)
    assert not any(note.encode() in stored for note in notes)
    assert not re.search(b"TextSpelling|TextPositions", stored)
    kept = model._features.landmarks if kind is KernelLearner else model.model_.neighbours.rows
    assert not kept.codes.any()
    assert all(text.is_blank for text in kept.texts)


def test_no_warning_quotes_a_text():
    notes = [note if k % 3 == 0 else str(1000 + 7 * k) for k, note in enumerate(X["note"])]
    with pytest.warns(InputWarning, match="mostly numbers"):
        model = HyperkernelRegressor().fit(X.assign(note=notes), Y)
    assert notes[0].encode() not in pickle.dumps(model)


def test_the_levels_of_a_text_stay_if_only_they_tell():
    random = np.random.default_rng(0)
    which = random.integers(60, size=500)
    table = pd.DataFrame({"note": X["note"].to_numpy()[which], "x": random.normal(size=500)})
    y = EFFECTS[which] + random.normal(size=500) / 5
    assert HyperkernelRegressor().fit(table[:300], y[:300]).score(table[300:], y[300:]) > 0.85


@pytest.mark.parametrize("others", [["amount"], []])
def test_memos_with_serial_numbers_are_learned(others):
    random = np.random.default_rng(0)
    shops = random.choice(["GROCER", "TAXI", "CAFE"], 120)
    memos = [f"{shop}-{random.integers(10**5, 10**6)}" for shop in shops]
    table = pd.DataFrame({"memo": memos, "amount": random.random(120)})[["memo", *others]]
    assert HyperkernelClassifier().fit(table[:80], shops[:80]).score(table[80:], shops[80:]) == 1


@pytest.mark.parametrize(("n_words", "limit"), [(500, "2GB"), (8000, "2GB"), (500, "1MB")])
def test_a_verdict_at_the_end_of_a_long_text_is_learned(n_words, limit):
    random = np.random.default_rng(0)
    y = random.choice(["approved", "rejected"], 200)
    table = pd.DataFrame({"letter": [" ".join([*random.choice(WORDS, n_words), k]) for k in y]})
    with pytest.warns(InputWarning, match="first and last") if limit == "1MB" else nullcontext():
        model = HyperkernelClassifier(memory_limit=limit).fit(table[:150], y[:150])
    assert model.score(table[150:], y[150:]) > 0.9


def test_many_texts_stay_within_the_memory_limit(regressor):
    """The fixture has compiled all that a fit needs."""
    used = np.random.default_rng(0).integers(60, size=(40, 700, 6))
    table = pd.DataFrame({f"t{k}": map(" ".join, WORDS[each]) for k, each in enumerate(used)})
    y = EFFECTS[used[[7, 33]]].sum(axis=(0, 2))
    tracemalloc.start()
    try:
        with pytest.warns(InputWarning, match="of 40 columns of text, only the 4"):
            model = HyperkernelRegressor(memory_limit="40MB", n_jobs=2).fit(table[:600], y[:600])
        assert tracemalloc.get_traced_memory()[1] < 40e6
    finally:
        tracemalloc.stop()
    assert model.score(table[600:], y[600:]) > 0.9


@pytest.mark.parametrize(("task", "count"), [("regression", 12), ("classification", 6)])
def test_a_classifier_affords_half_as_many_texts_for_its_two_kernels(task, count):
    assert affordable_texts(3000, 200e6, task) == count


def test_a_text_that_is_all_there_is_stays_however_faint():
    model = HyperkernelRegressor(text="title").fit(X[["title"]][:8], Y[:8])
    assert np.ptp(model.predict(NEW[["title"]])) > 0


def test_answers_depend_on_no_order_batch_or_file(regressor, tmp_path):
    expected = regressor.predict(NEW)
    assert_allclose(HyperkernelRegressor().fit(X[::-1], Y[::-1]).predict(NEW), expected, atol=1e-8)
    assert_allclose(regressor.predict(NEW[7:8]), expected[7:8])
    regressor.save(tmp_path / "model.npz")
    assert_array_equal(load(tmp_path / "model.npz").predict(NEW), expected)
    assert np.isfinite(regressor.predict(NEW[:3].assign(title=[None, "a", "🙂"]))).all()
    write_report(regressor, tmp_path / "report.html")


def test_a_weight_is_a_repeated_row():
    weights, twice = 1 + (np.arange(80) < 10), np.append(np.arange(80), np.arange(10))
    weighted = HyperkernelRegressor().fit(X[:80], Y[:80], weights)
    assert_allclose(
        weighted.predict(NEW), HyperkernelRegressor().fit(X.iloc[twice], Y[twice]).predict(NEW)
    )


def test_a_joined_sequence_does_as_well_as_its_columns():
    letters = np.random.default_rng(0).choice(list("ACGT"), (700, 20))
    y = (letters[:, 4] == "G") & (letters[:, 11] != "T")
    joined = pd.DataFrame({"dna": map("".join, letters)})
    assert HyperkernelClassifier().fit(joined[:200], y[:200]).score(joined[200:], y[200:]) > 0.98


def test_a_language_without_spaces():
    random = np.random.default_rng(0)
    characters = random.choice(list("这个产品很用质量物流快慢我喜欢不"), (300, 12))
    y = random.choice(["好", "差"], 300)
    characters[np.arange(300), random.integers(12, size=300)] = y
    table = pd.DataFrame(
        {
            "评论": [
                text[k % 2 :] + text[: k % 2] + "。" * (k % 3)
                for k, text in enumerate(map("".join, characters))
            ]
        }
    )
    assert HyperkernelClassifier().fit(table[:200], y[:200]).score(table[200:], y[200:]) > 0.9


def test_the_detector_finds_and_blames_strange_text():
    detector = HyperkernelDetector().fit(X)
    strange = NEW[:20].assign(title="click here to win a free prize", size=0.0)
    assert (detector.predict(strange) == -1).all()
    assert np.mean(detector.predict(NEW) == -1) < 0.12
    assert all(
        max(shares, key=shares.get) == "title" for shares in detector.unusual_columns(strange)
    )


@pytest.mark.parametrize("options", [{}, {"quality": "leave_one_out"}, {"hyperkernel": Harmonic()}])
def test_a_kernel_alone(options):
    learner = KernelLearner(**options).fit(X[["title"]], target := Y - X["size"])
    ridge = RidgeCV(np.logspace(-4, 1, 6)).fit(learner.transform(X[["title"]]), target)
    assert ridge.score(learner.transform(NEW[["title"]]), Y_NEW - NEW["size"]) > 0.7


def test_a_long_table_learns_more_words_than_an_expert_could(monkeypatch, tmp_path):
    monkeypatch.setattr("hyperkernels.solvers.budget.MAX_EXACT_ROWS", 1000)
    monkeypatch.setattr("hyperkernels.solvers.budget._MAX_EXPERT_ROWS", 250)
    (x, y), (new, y_new) = offers(2000, 4, 400), offers(400, 5, 400)
    HyperkernelRegressor().fit(x[["title"]], y - x["size"]).save(tmp_path / "model.npz")
    assert load(tmp_path / "model.npz").score(new[["title"]], y_new - new["size"]) > 0.8


@pytest.mark.filterwarnings("ignore:only the first")
def test_dask_frames_of_which_only_a_sample_comes_here():
    x, y = offers(2600, 6)
    frame = dd.from_pandas(x.assign(y=y - x["size"]), npartitions=3)
    model = HyperkernelRegressor(memory_limit="400kB").fit(frame[["title"]], frame["y"])
    answers = model.predict(dd.from_pandas(NEW[["title"]], npartitions=2)).compute()
    assert np.std(answers - (Y_NEW - NEW["size"])) < 0.6


def test_the_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = X[:80].assign(code=np.arange(80) % 7 + 100)
    table.assign(y=Y[:80]).to_csv("rows.csv", index=False)
    assert main(["fit", "rows.csv", "-t", "y", "--text", "code"]) == 0
    assert "Text: title, note, code" in capsys.readouterr().out
    assert main(["predict", "model.npz", "rows.csv", "-o", "answers.csv"]) == 0
    expected = HyperkernelRegressor(text="code").fit(table, Y[:80]).predict(table)
    assert_allclose(pd.read_csv("answers.csv").iloc[:, -1], expected, atol=1e-4)
    assert main(["evaluate", "rows.csv", "-t", "y", "--folds", "2"]) == 0
    assert main(["detect", "rows.csv", "--text", "code"]) == 0
    assert "Text: title, note, code" in capsys.readouterr().err
