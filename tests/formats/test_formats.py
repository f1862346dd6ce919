"""Model files and pickles of every released format open, and answer as they did when written."""

import io
import json
import pickle
from pathlib import Path

import pandas as pd
import pytest
from questions import SIGNS, answers_of, opened, plain, table_of
from sklearn.base import BaseEstimator, clone

from hyperkernels import load
from hyperkernels.cli import main
from hyperkernels.report import write_report
from hyperkernels.storage.archive import FORMAT_VERSION

pytestmark = pytest.mark.filterwarnings("ignore::hyperkernels.InputWarning")

HERE = Path(__file__).parent
KEPT = {
    folder: json.loads((folder / "answers.json").read_text())
    for folder in (HERE / f"version-{k + 1}" for k in range(FORMAT_VERSION))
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


def assert_same(answer, expected, where="answers"):
    """Numbers to 1e-6, and all else exactly. A later release may have more to say."""
    if isinstance(expected, dict):
        for key, each in expected.items():
            assert_same(answer[key], each, f"{where}[{key!r}]")
    elif isinstance(expected, list):
        assert len(answer) == len(expected), where
        for k, pair in enumerate(zip(answer, expected, strict=True)):
            assert_same(*pair, f"{where}[{k}]")
    elif isinstance(expected, float):
        assert abs(answer - expected) <= 1e-6 * max(1, abs(expected)), where
    else:
        assert (answer, type(answer)) == (expected, type(expected)), where


@each_file()
def test_an_old_file_answers_as_it_did_and_can_be_written_again(path, rows, case, tmp_path):
    subject, table = opened(path), table_of(rows)
    assert_same(answers_of(subject, table), case["answers"])
    assert_same(answers_of(pickle.loads(pickle.dumps(subject)), table), case["answers"])
    if any(file.endswith(".npz") for file in case["files"]):
        subject.save(tmp_path / "again.npz")
        assert_same(answers_of(load(tmp_path / "again.npz"), table), case["answers"])
    if isinstance(subject, BaseEstimator):
        assert clone(subject).get_params().keys() == subject.get_params().keys()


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
