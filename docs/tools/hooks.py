"""MkDocs hooks, which add to the site what lies outside docs/: three pages, and the reference.

The pages are written for a code host, so their links are relative to the repository. Here they are
made relative to the site.
"""

import inspect
import re
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from mkdocs.plugins import get_plugin_logger
from mkdocs.structure.files import File

from hyperkernels import HyperkernelDetector

ROOT = Path(__file__).parents[2]
ROOT_PAGES = {
    "index.md": "README.md",
    "CHANGELOG.md": "CHANGELOG.md",
    "CONTRIBUTING.md": "CONTRIBUTING.md",
}
MODULE_ROW = re.compile(r"^\| `(hyperkernels[.\w]*)` \|(.*?)\|", re.MULTILINE)
# `compact` returns these, so their methods are public although nobody imports them.
COMPACT_MODULE = "hyperkernels.estimators.default.compact"
COMPACT_ESTIMATORS = ("CompactClassifier", "CompactRegressor")
FETCHED = re.compile(r'<(?!a )\w+ [^>]*?\b(?:src|href)="((?:https?:)?//[^"]*)"')  # from other hosts
# scikit-learn's protocol, and what only the library's own solvers call.
INTERNAL_METHODS = re.compile(
    r"[gs]et_params|set_\w+_request|adapted|add_noise|against|check_pivots|expand|gram|hessian"
    r"|moments|norm_weight|of_squared_distances|outline|predictors?|program|sections"
)


def reference_pages() -> dict[str, list[str]]:
    """The public names of docs/api.md, by the title of their page: an estimator or a module."""
    pages = {}
    for module, cell in MODULE_ROW.findall((ROOT / "docs" / "api.md").read_text("utf-8")):
        for name in re.findall(r"`(\w+)`", cell):
            has_own_page = module == "hyperkernels" and name.startswith("Hyperkernel")
            pages.setdefault(name if has_own_page else module, []).append(f"{module}.{name}")
    return pages | {name: [f"{COMPACT_MODULE}.{name}"] for name in COMPACT_ESTIMATORS}


def public_methods(subject: object) -> list[str]:
    """Those that the library defines, inherited ones included; `fit` comes first."""
    methods = inspect.getmembers(subject, inspect.isroutine) if inspect.isclass(subject) else []
    names = [
        name
        for name, method in methods
        if re.fullmatch(r"[a-z]\w*|__call__", name)
        and not INTERNAL_METHODS.fullmatch(name)
        and (getattr(method, "__module__", None) or "").startswith("hyperkernels")
        and (inspect.isfunction(method) or inspect.ismethod(method))
        and not _always_refuses(subject, method)
    ]
    return sorted(names, key=lambda name: name != "fit")


def _always_refuses(subject: object, method: Callable) -> bool:
    compacts_a_detector = subject is HyperkernelDetector and method.__name__ == "compact"
    return compacts_a_detector or method.__annotations__.get("return") is NoReturn


def reference(title: str, paths: list[str]) -> str:
    """A page of mkdocstrings' directives."""
    is_module = title.startswith("hyperkernels")
    parts = [f"# {title}"] if is_module else []
    for path in paths:
        module, _, name = path.rpartition(".")
        members = public_methods(getattr(import_module(module), name))
        level = 2 if is_module else 1
        options = {"heading_level": level, "members": members, "inherited_members": members}
        options["merge_init_into_class"] = name not in COMPACT_ESTIMATORS
        parts.append(f"::: {path}\n    options: {options}")
    return "\n\n".join(parts)


def on_config(config):
    (section,) = (each["Reference"] for each in config.nav if "Reference" in each)
    (api,) = (each["API"] for each in section if isinstance(each, dict) and "API" in each)
    api[:] = [
        {"Public names": "api.md"},
        *({title: f"reference/{title}.md"} for title in reference_pages()),
    ]


def on_files(files, config):
    for name, source in ROOT_PAGES.items():
        files.append(File.generated(config, name, content=(ROOT / source).read_text("utf-8")))
    for script in (ROOT / "examples").glob("*.py"):  # as text, which a browser shows
        files.append(File.generated(config, f"examples/{script.name}.txt", abs_src_path=script))
    for title, paths in reference_pages().items():
        content = reference(title, paths)
        files.append(File.generated(config, f"reference/{title}.md", content=content))


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri == "api.md":
        markdown = MODULE_ROW.sub(_with_links_to_reference, markdown)
    markdown = re.sub(r"\]\((\.\./)?README\.md", "](index.md", markdown)
    markdown = re.sub(r"\]\((?:\.\./)?(examples/\w+\.py)", r"](\1.txt", markdown)
    markdown = re.sub(r"\]\((docs/|\.\./(?=[A-Z]))", "](", markdown)
    # The comments that mark a benchmark's place would be read as rows of its table.
    return re.sub(r"^<!-- .* -->$", "", markdown, flags=re.MULTILINE)


def on_post_page(output, page, **_):
    for address in FETCHED.findall(output):
        get_plugin_logger("hooks").warning(f"{page.file.src_uri} fetches {address}")


def _with_links_to_reference(row: re.Match) -> str:
    module, cell = row.groups()
    cell = re.sub(r"`(\w+)`", rf"[`\1`][{module}.\1]", cell)
    return f"| `{module}` |{cell}|"
