"""Model files and pickles of every released format open, and answer as they did when written."""

import copy
import gzip
import io
import json
import pickle
import re
import sys
import threading
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import subjects
from questions import SIGNS, answers_of, opened, plain, table_of
from sklearn.base import BaseEstimator, clone

from hyperkernels import HyperkernelRegressor, InputError, InputWarning, load
from hyperkernels.cli import main
from hyperkernels.report import write_report
from hyperkernels.storage import codec, registry
from hyperkernels.storage.migrations import FORMAT_VERSION, migrate

pytestmark = pytest.mark.filterwarnings("ignore::hyperkernels.InputWarning")

HERE = Path(__file__).parent
KEPT = {
    folder: json.loads((folder / "answers.json").read_text())
    for folder in sorted(HERE.glob("version-*"))
}
FIRST_ANSWERS = json.loads((HERE / "version-1" / "expected.json").read_text())
each_folder = pytest.mark.parametrize("folder", KEPT, ids=lambda folder: folder.name)


def each_file(prefix=""):
    cases = [
        pytest.param(folder / file, kept["tables"][case["table"]], case, id=f"{folder.name}/{file}")
        for folder, kept in KEPT.items()
        for name, case in kept["cases"].items()
        for file in case["files"]
        if name.startswith(prefix)
    ]
    return pytest.mark.parametrize(("path", "rows", "case"), cases)


def assert_same(answer, expected, where="answers", tolerance=1e-6):
    """Numbers to 1e-6, and all else exactly. A later release may have more to say."""
    if isinstance(expected, dict):
        if "agreement_" in expected:  # a compact model, whose single precision varies by processor
            tolerance = 1e-4
        for key, each in expected.items():
            assert_same(answer[key], each, f"{where}[{key!r}]", tolerance)
    elif isinstance(expected, list):
        assert len(answer) == len(expected), where
        for k, pair in enumerate(zip(answer, expected, strict=True)):
            assert_same(*pair, f"{where}[{k}]", tolerance)
    elif isinstance(expected, float):
        assert abs(answer - expected) <= tolerance * max(1, abs(expected)), where
    else:
        assert (answer, type(answer)) == (expected, type(expected)), where


@each_file()
def test_an_old_file_answers_as_it_did_and_can_be_written_again(path, rows, case, tmp_path):
    subject, table = opened(path), table_of(rows)
    assert_same(answers_of(subject, table), case["answers"])
    pickled = pickle.dumps(subject)
    if "partial" not in path.name:  # a user's own object, which holds one of our classes itself
        assert re.findall(rb"hyperkernels\.[\w.]+", pickled) == []
    assert_same(answers_of(pickle.loads(pickled), table), case["answers"])
    if any(file.endswith(".npz") for file in case["files"]):
        subject.save(tmp_path / "again.npz")
        assert_same(answers_of(load(tmp_path / "again.npz"), table), case["answers"])
    if isinstance(subject, BaseEstimator):
        assert clone(subject).get_params().keys() == subject.get_params().keys()


# These are no matter of tuning: they define what the stored numbers mean, or only name columns.
DEFINITIONS = {"RANK_RANGE", "DAY", "YEAR", "_NAMED_SHARE", "_LN_2", "_LOG2_E"}


@each_folder
def test_retuning_the_constants_changes_no_saved_models_answers(folder, monkeypatch):
    cases = {
        name: case for name, case in KEPT[folder]["cases"].items() if f"{name}.npz" in case["files"]
    }
    tables = {name: table_of(rows) for name, rows in KEPT[folder]["tables"].items()}
    for name, case in cases.items():  # compiled code must not take up the changed constants
        answers_of(load(folder / f"{name}.npz"), tables[case["table"]])
    modules = [each for name, each in sys.modules.items() if name.startswith("hyperkernels.")]
    for module in modules:
        for name, value in list(vars(module).items()):
            parts = value if isinstance(value, tuple) else (value,)
            if name.isupper() and name not in DEFINITIONS and set(map(type, parts)) == {float}:
                retuned = tuple(1.02 * part for part in parts)
                monkeypatch.setattr(module, name, retuned if parts is value else retuned[0])
    for name, case in cases.items():
        answers = answers_of(load(folder / f"{name}.npz"), tables[case["table"]])
        assert_same(answers, case["answers"], name)


@pytest.mark.parametrize(
    ("folders", "absent"),
    # A layout was stored only as a cache, in the pickles of models that had been used.
    [(list(KEPT), set()), (list(KEPT)[-1:], {"Layout"})],
    ids=["all formats", "the current one"],
)
def test_every_stored_class_is_in_some_kept_file(folders, absent, monkeypatch):
    found = set()

    def recording(name, fields, version):
        name, fields = migrate(name, fields, version)
        found.add(name)
        return name, fields

    for module in (codec, registry):
        monkeypatch.setattr(module, "migrate", recording)
    for folder in folders:
        for case in KEPT[folder]["cases"].values():
            opened(folder / case["files"][-1])
    with pytest.raises(InputError):  # by which time every module with a stored class is loaded
        registry.class_named("no such class")
    names = registry.stored_names.items()
    ours = {name for kind, name in names if kind.__module__.startswith("hyperkernels")}
    assert ours - found == absent


class Doubled(HyperkernelRegressor):
    def predict(self, X):
        return 2 * super().predict(X)


class AsSubclass(pickle.Unpickler):
    """Reads a regressor of version 1 as if a `Doubled` had been pickled."""

    def find_class(self, module, name):
        return Doubled if name == "HyperkernelRegressor" else super().find_class(module, name)


def test_a_users_subclass_keeps_its_class_in_a_pickle_of_any_version():
    rows = table_of(KEPT[HERE / "version-1"]["tables"]["table"])
    path = HERE / "version-1" / "regressor.pkl.gz"
    with gzip.open(path) as file:
        model, old = opened(path), AsSubclass(file).load()
    again = pickle.loads(pickle.dumps(old))
    assert (type(again), again.keep_outliers) == (Doubled, False)
    assert again.predict(rows).tolist() == (2 * model.predict(rows)).tolist()
    assert again.similar_rows(rows)[0].tolist() == model.similar_rows(rows)[0].tolist()


class Guarded(HyperkernelRegressor):
    def __getstate__(self):
        return {key: value for key, value in super().__getstate__().items() if key != "lock"}

    def __setstate__(self, state):
        super().__setstate__(state)
        self.lock = threading.Lock()


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))]
)
def test_a_subclass_decides_its_own_state(duplicate):
    model = Guarded(n_jobs=3)
    model.lock = threading.Lock()
    again = duplicate(model)
    assert (type(again), again.n_jobs, vars(again).keys()) == (Guarded, 3, vars(model).keys())
    assert again.lock is not model.lock


@pytest.mark.parametrize("kind", [HyperkernelRegressor, Doubled])
def test_a_model_that_refers_to_itself_is_pickled(kind):
    model = kind()
    model.callback = model.predict
    again = pickle.loads(pickle.dumps(model))
    assert again.callback.__self__ is again


def test_a_model_without_expectations_warns_only_of_a_new_level_among_few():
    model = load(HERE / "version-1" / "regressor.npz")
    rows = table_of(KEPT[HERE / "version-1"]["tables"]["table"])
    with warnings.catch_warnings(action="error"):
        model.predict(rows.assign(size=np.nan, speed=-999))
    with pytest.warns(InputWarning, match="never saw.*'kind'"):
        model.predict(rows.assign(kind="new"))


def test_a_classifier_of_version_1_is_fitted_again_but_not_with_a_fixed_kernel():
    model = load(HERE / "version-1" / "classifier.npz")
    rows = table_of(KEPT[HERE / "version-1"]["tables"]["table"])
    with pytest.raises(InputError, match="only one of its two kernels"):
        model.set_params(fixed_kernel=True).fit(rows, SIGNS)
    fresh = clone(model.set_params(fixed_kernel=False)).fit(rows, SIGNS)
    model.set_params(warm_start=True).fit(rows, SIGNS)
    assert model.predict_proba(rows).tolist() == fresh.predict_proba(rows).tolist()


def test_a_regressor_of_version_1_knows_its_rows_and_can_keep_its_kernel():
    x = table_of(subjects.rows_of("table", np.arange(30)))
    y = pd.DataFrame({"yield": subjects.ROUGH, "cost": subjects.SMOOTH})[:30]
    model = load(HERE / "version-1" / "regressor-several.npz")
    assert model.predict_leave_one_out(x, y).shape == y.shape
    with pytest.raises(InputError, match="another order"):
        model.predict_leave_one_out(x, y[::-1])
    gram = model.kernel_(x)
    assert model.set_params(fixed_kernel=True).fit(x, y).kernel_(x).tolist() == gram.tolist()


def test_a_pickle_from_a_later_format_says_so(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("hyperkernels.storage.registry.FORMAT_VERSION", FORMAT_VERSION + 1)
        pickled = pickle.dumps(HyperkernelRegressor())
    with pytest.raises(InputError, match="later format"):
        pickle.loads(pickled)


@pytest.mark.parametrize("name", FIRST_ANSWERS)
def test_the_first_files_give_the_answers_that_were_written_with_them(name):
    model, case = load(HERE / "version-1" / f"{name}.npz"), FIRST_ANSWERS[name]
    for method, expected in case["answers"].items():
        assert_same(plain(getattr(model, method)(pd.DataFrame(case["rows"]))), expected, method)


@each_file("unfitted")
def test_an_old_estimator_that_was_not_fitted_fits_like_a_new_one(path, rows, case):
    old, x = opened(path), table_of(rows)
    new = type(old)(**old.get_params(deep=False))
    assert_same(answers_of(old.fit(x, SIGNS), x), answers_of(new.fit(x, SIGNS), x))


@each_folder
@pytest.mark.parametrize("name", ["command-regressor", "command-classifier"])
def test_the_command_predicts_from_an_old_file_as_it_did(folder, name, tmp_path):
    command, rows, out = KEPT[folder]["commands"][name], tmp_path / "in.csv", tmp_path / "out.csv"
    rows.write_text(command["input"])
    arguments = ["predict", folder / f"{name}.npz", rows, "-o", out, *command["options"]]
    assert main(list(map(str, arguments))) == 0
    expected = pd.read_csv(io.StringIO(command["output"]))
    pd.testing.assert_frame_equal(pd.read_csv(out), expected, rtol=1e-6, atol=1e-6)


@each_folder
@pytest.mark.parametrize("name", ["regressor-raw", "classifier-raw", "detector-raw"])
def test_an_old_model_has_a_report(folder, name, tmp_path):
    write_report(load(folder / f"{name}.npz"), tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert all(column in page for column in ["mass", "grade", "shipped"])


@each_folder
def test_every_kept_file_has_answers(folder):
    asked = {file for case in KEPT[folder]["cases"].values() for file in case["files"]}
    assert asked == {path.name for path in folder.iterdir() if path.suffix != ".json"}
