"""The pieces of the page. Each takes plain text and escapes it; only `content` is HTML."""

import io
import warnings
from collections.abc import Callable, Iterable, Sequence
from html import escape
from typing import Any

from hyperkernels.runtime.errors import import_extra

_OPEN_ROWS = 12


def section(title: str, *content: str) -> str:
    return f"<section><h2>{escape(title)}</h2>{''.join(content)}</section>"


def cards(content: Iterable[str]) -> str:
    return f'<div class="cards">{"".join(content)}</div>'


def card(title: str, meaning: str, content: str, *, wide: bool = False) -> str:
    opening = '<article class="wide">' if wide else "<article>"
    return f"{opening}<h3>{escape(title)}</h3>{paragraph(meaning)}{content}</article>"


def paragraph(text: str, style: str = "plain") -> str:
    return f'<p class="{style}">{escape(text)}</p>' if text else ""


def bullets(texts: Iterable[str]) -> str:
    return f"<ul>{''.join(f'<li>{escape(text)}</li>' for text in texts)}</ul>"


def table(lines: Sequence[Sequence[str]], tints: dict[tuple[int, int], str] | None = None) -> str:
    """The first line and the first column are headers. `tints` colour cells, by their place."""

    def cell(i: int, j: int, text: str) -> str:
        tag, tint = "td" if i and j else "th", (tints or {}).get((i, j))
        style = f' style="background:{tint}"' if tint else ""
        return f"<{tag}{style}><bdi>{escape(text)}</bdi></{tag}>"

    rows = ("".join(cell(i, *each) for each in enumerate(line)) for i, line in enumerate(lines))
    return f'<div class="grid"><table>{"".join(f"<tr>{row}</tr>" for row in rows)}</table></div>'


def measures(entries: Iterable[Sequence[str]], baseline: str) -> str:
    """For each measure its title, its meaning, the model's score and the baseline's."""

    def score(text: str) -> str:
        value, sign, spread = map(escape, text.partition("±"))
        return f"<td><strong>{value}</strong> <small>{sign}{spread}</small></td>"

    rows = (
        f'<tr class="score"><th>{escape(title)}</th>{score(a)}{score(b)}</tr>'
        f'<tr><th colspan="3"><small>{escape(meaning)}</small></th></tr>'
        for title, meaning, a, b in entries
    )
    head = f"<tr><th></th><td>this model</td><td>{escape(baseline)}</td></tr>"
    return f'<table class="measures">{head}{"".join(rows)}</table>'


def shares(entries: Iterable[tuple[object, str, float]]) -> str:
    """Names, remarks and shares, largest first, as a table of bars whose tail is folded."""
    listed = list(entries)
    largest = listed[0][2] or 1.0
    rows = [
        f"<tr><th><bdi>{escape(str(name))}</bdi> <small>{escape(remark)}</small></th>"
        f'<td>{share:.1%}</td><td><div style="width:{share / largest:.1%}"></div></td></tr>'
        for name, remark, share in listed
    ]
    shown, folded = (
        f'<table class="shares">{"".join(part)}</table>'
        for part in (rows[:_OPEN_ROWS], rows[_OPEN_ROWS:])
    )
    more = f"<details><summary>{len(rows) - _OPEN_ROWS:,} more</summary>{folded}</details>"
    return shown + more * (len(rows) > _OPEN_ROWS)


def picture(plot: Callable[..., Any], *arguments: Any) -> str:
    """The plot as inline SVG, whose text the browser sets. It is small, to suit a phone."""
    matplotlib = import_extra("matplotlib", extra="plot")
    style = {
        "svg.fonttype": "none",
        "svg.hashsalt": plot.__name__,
        "text.usetex": False,
        "font.size": 9.5,
        "axes.spines.top": False,
        "axes.spines.right": False,
    }
    drawing = io.StringIO()
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = import_extra("matplotlib.figure", extra="plot").Figure((4.2, 2.9))
        figure.set_layout_engine("constrained")
        plot(*arguments, ax=figure.subplots())
        unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(drawing, format="svg", dpi=150, metadata=unsigned)
    return "<svg" + drawing.getvalue().partition("<svg")[2]
