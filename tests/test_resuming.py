"""A benchmark that is stopped goes on where it was, unless what it measures has changed."""

import pytest

from benchmarks import resuming


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name in ("src/fit.py", "benchmarks/speed.py", "benchmarks/text.py", "index.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("first")
    monkeypatch.setattr(resuming, "ROOT", tmp_path)
    monkeypatch.setattr(resuming, "_folder", None)
    return tmp_path


def figure_after_restart(project, measured, fresh=False):
    resuming.begin("speed", project, fresh=fresh)
    return resuming.kept("table", lambda: measured)


@pytest.mark.parametrize(
    ("changed", "figure"),
    [("benchmarks/text.py", 1), ("benchmarks/speed.py", 2), ("src/fit.py", 2), ("index.csv", 2)],
)
def test_a_figure_is_kept_until_what_it_depends_on_changes(project, changed, figure):
    assert figure_after_restart(project, 1) == 1
    (project / changed).write_text("second")
    assert figure_after_restart(project, 2) == figure


def test_another_machine_or_a_fresh_run_measures_again(project, monkeypatch):
    figure_after_restart(project, 1)
    assert figure_after_restart(project, 2, fresh=True) == 2
    monkeypatch.setattr(resuming, "machine", lambda: "another")
    assert figure_after_restart(project, 3) == 3


def test_an_interrupted_measurement_leaves_nothing(project):
    def interrupted():
        raise KeyboardInterrupt

    resuming.begin("speed", project, fresh=False)
    with pytest.raises(KeyboardInterrupt):
        resuming.kept("table", interrupted)
    assert figure_after_restart(project, 2) == 2
