"""One HTML page that explains a model. It needs no other file or network, and runs no script."""

import io
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

from hyperkernels.report import findings, plots
from hyperkernels.runtime.errors import import_extra
from hyperkernels.storage.atomic import replacing
from hyperkernels.tables.files.source import counted

_OPEN_ROWS = 12
_MEANING_OF_CALIBRATION = {
    "classification": "Points on the line mean that the probabilities can be taken at their word.",
    "regression": "Blue points are means of groups of rows; on the line, predictions are unbiased.",
    "novelty detection": "The training rows' scores. Rows left of the line are called novel.",
}
_OPTIMISM = " The kernel was learned on these same rows, so this is no test score."


def write_report(model: Any, path: str | os.PathLike[str]) -> None:
    """Write one HTML page that explains a model, atomically. It needs the extra `plot`.

    Parameters
    ----------
    model : HyperkernelClassifier, HyperkernelRegressor or HyperkernelDetector
        A fitted model.
    path : str or path-like
        The page. One that exists is replaced.

    Examples
    --------
    >>> from hyperkernels import HyperkernelClassifier
    >>> from hyperkernels.report import write_report
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(30, centers=[[-3, 0], [3, 0]], random_state=0)
    >>> model = HyperkernelClassifier().fit(X, y)
    >>> write_report(model, "report.html")
    """
    task = findings.task_of(model)
    names = ", ".join(findings.target_names(model))
    title = task.capitalize() + ("" if task == "novelty detection" else f" of {names}")
    n_used = sum(column.left_out is None for column in model.columns_)
    rows = counted(model._neighbours.n_distinct, "distinct row")
    summary = f"Learned from {rows} and {n_used:,} of {counted(len(model.columns_), 'column')}."
    template = Template(files(__package__).joinpath("page.html").read_text("utf-8"))
    page = template.substitute(
        title=escape(title), summary=summary, sections="\n".join(_sections(model, task))
    )
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))


def _sections(model: Any, task: str) -> Iterator[str]:
    columns = (
        (column.name, findings.status(column, column.kind), share)
        for column, share in findings.ranked_columns(model)
    )
    yield _section(
        "Columns that matter",
        "Each column's share of the distance that the kernel puts between rows.",
        _shares(columns),
    )
    yield _section(
        "The kernel's components",
        "Rows that lie close together are alike, as the kernel sees them.",
        _picture(plots.plot_components, model),
    )
    yield _section(
        "Profile and scales",
        "How similarity falls with distance. Weight on the narrow scales means fine detail.",
        _picture(plots.plot_profile, model),
    )
    yield _section(
        "Gram matrix",
        "Red pairs are more alike than most. Red along the diagonal follows the sorting.",
        _picture(plots.plot_gram, model),
    )
    supervised = task != "novelty detection"
    yield _section(
        "Calibration" if supervised else "Scores",
        _MEANING_OF_CALIBRATION[task] + _OPTIMISM * supervised,
        _picture(plots.plot_calibration, model),
    )
    if task == "classification" and model.blend_:
        yield _section(
            "Blend of machines",
            "The machines that make the predictions, and their weights.",
            _shares((name, "", weight) for name, weight in model.blend_.items()),
        )


def _section(title: str, meaning: str, content: str) -> str:
    return f"<section><h2>{title}</h2><p>{meaning}</p>{content}</section>"


def _shares(entries: Iterable[tuple[object, str, float]]) -> str:
    """Names, remarks and shares, largest first, as a table of bars whose tail is folded."""
    listed = list(entries)
    largest = listed[0][2] or 1.0
    rows = [
        f"<tr><th><bdi>{escape(str(name))}</bdi> <small>{remark}</small></th><td>{share:.1%}</td>"
        f'<td><div style="width:{share / largest:.1%}"></div></td></tr>'
        for name, remark, share in listed
    ]
    shown, folded = "".join(rows[:_OPEN_ROWS]), "".join(rows[_OPEN_ROWS:])
    more = f"<details><summary>{len(rows) - _OPEN_ROWS:,} more</summary><table>{folded}</table>"
    return f"<table>{shown}</table>" + (f"{more}</details>" if folded else "")


def _picture(plot: Callable[..., Any], model: Any) -> str:
    """The plot as inline SVG, whose text the browser sets."""
    matplotlib = import_extra("matplotlib", extra="plot")
    style = {
        "svg.fonttype": "none",
        "svg.hashsalt": plot.__name__,
        "text.usetex": False,
        "axes.spines.top": False,
        "axes.spines.right": False,
    }
    drawing = io.StringIO()
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = import_extra("matplotlib.figure", extra="plot").Figure((5.2, 3.7))
        figure.set_layout_engine("constrained")
        plot(model, ax=figure.subplots())
        unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(drawing, format="svg", dpi=150, metadata=unsigned)
    return "<svg" + drawing.getvalue().partition("<svg")[2]
