"""`help()` is enough to use a public name: it names every parameter, and its example runs."""

import doctest
import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest
from matplotlib import pyplot

API = (Path(__file__).parents[1] / "docs" / "api.md").read_text("utf-8")
PUBLIC = {
    name: getattr(import_module(module), name)
    for module, names in re.findall(r"^\| `(hyperkernels[.\w]*)` \|(.*?)\|", API, re.MULTILINE)
    for name in re.findall(r"`(\w+)`", names)
}

each_name = pytest.mark.parametrize("name", PUBLIC)


def section(subject, title):
    """The text under a numpydoc heading."""
    parts = re.split(r"^(\w+)\n-+\n", inspect.getdoc(subject), flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True)).get(title, "")


def callables(name):
    """A public function; or a public class, and those of its public methods that are ours."""
    subject = PUBLIC[name]
    if not inspect.isclass(subject):
        return [subject]
    methods = [
        method
        for key, method in inspect.getmembers(subject, inspect.isroutine)
        if re.fullmatch(r"(?!set_\w+_request)[a-z]\w*|__call__", key)
        and getattr(method, "__module__", "").startswith("hyperkernels")
    ]
    return methods if issubclass(subject, Exception) else [subject, *methods]


@each_name
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = section(PUBLIC[name], "Examples")
    assert re.search(rf"^>>> .*\b{name}\b", text, re.MULTILINE)
    example = doctest.DocTestParser().get_doctest(text, {"__name__": "example"}, name, None, 0)
    failures = []
    doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(
        example, out=failures.append
    )
    pyplot.close("all")
    assert not failures, "".join(failures)


@each_name
def test_parameters_and_results_are_described(name):
    for subject in callables(name):
        signature = inspect.signature(subject)
        entries = re.findall(r"^(\S.*?) : ", section(subject, "Parameters"), re.MULTILINE)
        described = re.findall(r"\w+", " ".join(entries))
        assert described == [key for key in signature.parameters if key != "self"], subject
        if not inspect.isclass(subject):
            returns = signature.return_annotation is not None
            assert bool(section(subject, "Returns")) == returns, subject
