import sys
from pathlib import Path

from hyperkernels import load


def test_relevances_and_the_blend_are_printed_and_a_page_written(run, houses, monkeypatch):
    monkeypatch.setattr("hyperkernels.report.markup.picture", lambda *_: "")  # tested with the page
    run("fit", "houses.csv", "--target", "dear", "--drop", "price")
    outcome = run("explain", "model.npz", "-o", "page.html", "--test", "houses.csv")
    lines = [line.split() for line in outcome.out.split("\n")]
    model = load("model.npz")
    assert ["area", "number", f"{model.feature_importances_[1]:.1%}"] in lines
    assert ["ref", "category", "left", "out:", "identifier"] in lines
    name, weight = next(iter(model.blend_.items()))
    assert [*name.split(), f"{weight:.1%}"] in lines
    assert "<h1>Classification of dear</h1>" in Path("page.html").read_text("utf-8")
    assert "include 80 of these 80 rows" in Path("page.html").read_text("utf-8")
    assert "pass --output" in run("explain", "model.npz", "--test", "houses.csv").mistake


def test_only_the_page_needs_matplotlib_and_it_never_replaces_the_model(run, houses, monkeypatch):
    run("fit", "houses.csv", "--target", "price")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert run("explain", "model.npz").status == 0
    assert "pip install '.[plot]'" in run("explain", "model.npz", "-o", "page.html").mistake
    assert "is an input" in run("explain", "model.npz", "-o", "model.npz").mistake
