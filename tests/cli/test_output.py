import csv
import io
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from hyperkernels.cli.console import show
from hyperkernels.cli.output import as_inert_text, writing_csv
from hyperkernels.model.model import Model


def written(path, header, *columns):
    with writing_csv(path, header) as write:
        write(*columns)
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "\r=1", "--"])
def test_a_formula_stays_text_in_cells_and_headers(tmp_path, text):
    cells = np.array([text])
    assert written(tmp_path / "a.csv", [text], cells) == [[f"'{text}"], [f"'{text}"]]


def test_numbers_signs_and_other_text_are_unchanged(tmp_path):
    texts = ["-1", "+1", "-1.5e-3", "-5%", "+", "-", "<b>", 'a,"b"\nc', "a\rb", "é", "a=b"]
    rows = written(tmp_path / "a.csv", ["a", "b"], texts, np.full(len(texts), -0.1))
    assert rows[1:] == [[text, "-0.1"] for text in texts]


def test_a_files_text_cannot_steer_the_terminal(capsys):
    show("a\x1b[2Jé")
    assert capsys.readouterr().out == "a\\x1b[2Jé\n"


def test_a_cell_that_a_spreadsheet_might_split_is_quoted(tmp_path):
    texts = ["a;=1+1", "x\t=1+1", "a b"]
    assert written(tmp_path / "a.csv", ["a"], texts)[1:] == [[text] for text in texts]
    assert (tmp_path / "a.csv").read_text() == 'a\n"a;=1+1"\n"x\t=1+1"\na b\n'


def test_a_very_long_number_is_told_from_a_formula():
    number = "-" + "1" * 10**6
    assert as_inert_text(number) == number
    assert as_inert_text(number + "x") == f"'{number}x"


class Stream(io.BytesIO):
    """Takes three bytes at a time, as an unbuffered stream may."""

    def write(self, content):
        return super().write(content[:3])


@pytest.mark.parametrize(("terminal", "expected"), [(True, b"\\x1b[2J"), (False, b"\x1b[2J")])
def test_standard_output_gets_every_byte_and_a_terminal_no_escape(monkeypatch, terminal, expected):
    stream = Stream()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stdout", SimpleNamespace(buffer=stream))
    with writing_csv(None, ["\x1b[2J"]) as write:
        write(["\x1b[2J"])
    assert stream.getvalue().splitlines() == [expected, expected]


def test_an_input_is_never_the_output(run, houses, monkeypatch):
    Path("parts").mkdir()
    houses.to_parquet("parts/p0")
    assert "is an input" in run("fit", "parts", "-t", "price", "-o", "parts/p0").mistake
    with Path("houses.csv").open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert "is an input" in run("predict", "m.npz", "-", "-o", "houses.csv").mistake


@pytest.mark.parametrize("command", ["fit houses.csv -t price", "explain m.npz"])
def test_only_csv_goes_to_standard_output(run, command):
    assert "standard output" in run(*command.split(), "-o", "-").mistake


def test_answers_are_written_in_slices_and_each_row_is_remarked_on_once(run, houses, monkeypatch):
    run("fit", "houses.csv", "-t", "price", "--drop", "dear", "--id", "ref")
    houses.assign(district="east").to_csv("houses.csv", index=False)
    arguments = "predict", "model.npz", "houses.csv", "--interval", 0.9
    whole, sizes = run(*arguments).frame, []

    def watched(model, rows, answer, method=Model.answer, **options):
        sizes.append(len(rows))
        return method(model, rows, answer, **options)

    monkeypatch.setattr(Model, "answer", watched)
    monkeypatch.setattr(sys.modules["hyperkernels.cli.predict"], "_CELLS_WRITTEN", 90)
    outcome = run(*arguments)
    assert max(sizes) == 30
    assert outcome.frame["ref"].tolist() == houses["ref"].tolist()
    np.testing.assert_allclose(outcome.frame.iloc[:, :3], whole.iloc[:, :3])
    (warning,) = outcome.err.splitlines()
    assert "'district' ('east' in row 2 and 79 more)" in warning
