import json
import os
import pickle
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from hyperkernels import __version__
from hyperkernels.cli import demo
from hyperkernels.storage import codec


def test_help_names_the_commands_and_imports_nothing_heavy():
    code = "import sys; from hyperkernels.cli import main; main(['--help']); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"demo", "fit", "predict", "evaluate", "typer"} <= set(printed)
    assert not {"sklearn", "numba", "pandas", "numpy", "pyarrow"} & set(printed)


def test_predict_imports_nothing_that_only_a_fit_needs(run, houses):
    run("fit", "houses.csv", "-t", "price", "--id", "ref", "-o", "price.npz")
    run("fit", "houses.csv", "-t", "dear", "--id", "ref", "-o", "dear.npz")
    code = """
import sys; from hyperkernels.cli import main
assert not main("predict price.npz houses.csv --interval 0.9 --reasons 1 -o price.csv".split())
assert not main("predict dear.npz houses.csv --proba --threshold 0.3 -o dear.csv".split())
assert not main(["predict", sys.argv[1], "sales.csv", "-o", "old.csv"])
print(*sys.modules)
"""
    first = Path(__file__).parents[1] / "formats" / "version-1"
    sales = json.loads((first / "answers.json").read_text())["commands"]["command-regressor"]
    Path("sales.csv").write_text(sales["input"])
    command = [sys.executable, "-c", code, first / "command-regressor.npz"]
    loaded = set(subprocess.check_output(command, text=True).split())
    assert "hyperkernels.model.model" in loaded
    assert not {"hyperkernels.tasks", "hyperkernels.solvers", "hyperkernels.learning"} & loaded
    # SciPy loads a subpackage on first use: write `import scipy`, and `scipy.stats.rankdata(...)`.
    assert not {"sklearn", "scipy.stats", "scipy.optimize", "scipy.spatial", "rich"} & loaded


def test_the_exit_status_reaches_the_shell():
    command = [sys.executable, "-m", "hyperkernels", "fit"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)


def test_version_and_no_command(run):
    assert run("--version").out == f"hyperkernels {__version__}\n"
    assert run().out == run("--help").out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("fitt", "Did you mean 'fit'"),
        ("fit a.csv", "--target"),
        ("evaluate a.csv -t y --test b.csv --test c.csv", "--test takes one file"),
        ("detect a.csv --reference b.csv --reference c.csv", "--reference takes one file"),
        ("fit a.csv -t y --task ranking", "'classification', 'regression'"),
        ("fit a.csv -t y --sep ab", "one character"),
        ("fit a.csv -t y --memory-limit lots", "'2GB'"),
        ("fit a.csv -t y", "a.csv: No such file"),
        ("predict m.npz a.csv", "m.npz: No such file"),
    ],
)
def test_a_mistake_is_one_line(run, arguments, cause):
    assert cause in run(*arguments.split()).mistake


def test_a_file_that_ends_too_soon_is_one_line(run, monkeypatch):
    monkeypatch.setattr(codec, "read_fields", lambda path: pickle.loads(b""))
    assert "cut short" in run("predict", "m.npz", "a.csv").mistake


@pytest.mark.usefixtures("usual_signals")
def test_termination_removes_the_copy_of_standard_input(tmp_path):
    command = [sys.executable, "-m", "hyperkernels", "fit", "-", "-t", "y"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment) as process:
        process.stdin.write(b"1,2\n" * 2**18)  # more than a pipe holds, so the copy has begun
        assert list(tmp_path.iterdir())
        process.terminate()
    assert (process.returncode, list(tmp_path.iterdir())) == (-signal.SIGTERM, [])


def test_demo_prints_measured_errors_and_times(run, monkeypatch):
    for name, value in {
        "TABLES": ("wine", "diabetes"),
        "SEEDS": (0,),
        "SVM_COSTS": (1,),
        "SVM_WIDTHS": (1,),
        "SVM_JOBS": 1,
    }.items():
        monkeypatch.setattr(demo, name, value)
    wine, diabetes = (line.split()[-6:] for line in run("demo").out.splitlines()[1:3])
    assert max(map(float, wine[:2])) < 10  # guessing the commonest class is wrong 60% of the time
    assert all(45 < float(rmse) < 70 for rmse in diabetes[:2])  # the target's deviation is 77
    assert float(wine[2]) > 0


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize(
    "arguments",
    ["--help", "--version", "evaluate few.csv -t price --json", "predict model.npz few.csv"],
)
def test_a_full_standard_output_is_one_line(run, houses, arguments):
    houses[["area", "district", "price"]][:30].to_csv("few.csv", index=False)
    run("fit", "few.csv", "-t", "price")
    command = [sys.executable, "-m", "hyperkernels", *arguments.split()]
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert "No space left" in done.stderr
