"""The manual is true: its examples run, its links lead somewhere, and its lists are whole."""

import re
import runpy
import shlex
from importlib import import_module
from pathlib import Path

import pytest
import typer

from hyperkernels.cli import main
from hyperkernels.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PUBLIC_MODULES = ["", ".design", ".families", ".kernels", ".quality", ".report", ".svm"]

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def text_of(name):
    return (ROOT / "docs" / name).read_text("utf-8")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text("utf-8")], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("train.csv", "new.csv"):  # the README speaks of the reader's own files
        Path(name).write_text("area,price\n" + "".join(f"{k}.5,{3 * k}.1\n" for k in range(30)))
    names = {"__name__": "example"}
    for language, block in FENCED.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(block, page.name, "exec"), names)
        for line in re.findall(r"^hyperkernels (.*)", block, re.MULTILINE) * (language == "sh"):
            assert main(shlex.split(line)) == 0, line


def test_the_picture_of_the_profile_is_drawn(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / "pc_profile.py"))
    assert Path("pc-profile.png").read_bytes().startswith(b"\x89PNG")


@each_page
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!http)([^)]+)\)", FENCED.sub("", page.read_text("utf-8"))):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], link


@pytest.mark.parametrize("suffix", PUBLIC_MODULES)
def test_the_public_names_are_those_that_the_api_page_lists(suffix):
    module = import_module(f"hyperkernels{suffix}")
    (cell,) = re.findall(rf"^\| `{module.__name__}` \|(.*?)\|", text_of("api.md"), re.MULTILINE)
    assert re.findall(r"`(\w+)`", cell) == sorted(module.__all__)
    assert all(callable(getattr(module, name)) for name in module.__all__)


def test_the_options_are_those_that_the_commands_page_lists():
    commands = typer.main.get_command(app).commands.values()
    flags = {flag for command in commands for option in command.params for flag in option.opts}
    listed = set(re.findall(r"`(--?[a-z-]+)`", text_of("commands.md")))
    assert listed == {flag for flag in flags if flag.startswith("-")}
