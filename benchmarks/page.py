"""Rewriting the figures in the docs."""

import io
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"

_published: dict[str, str | bytes] = {}


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def publish(name: str, content: str | bytes, *, quietly: bool = False) -> None:
    """Print a text and put it between the two comments of this name, in every page with them.

    Bytes are the image of this name.
    """
    _published[name] = content
    if isinstance(content, bytes):
        (DOCS / "images" / name).write_bytes(content)
        return
    if not quietly:
        print(content, end="\n\n", flush=True)
    opening, closing = f"<!-- {name} -->", f"<!-- end of {name} -->"
    place = re.compile(f"{opening}.*?{closing}", re.DOTALL)
    texts = {page: page.read_text("utf-8") for page in [ROOT / "README.md", *DOCS.glob("*.md")]}
    pages = [page for page, text in texts.items() if place.search(text)]
    if not pages:
        raise LookupError(f"no page has a place marked {opening}")
    for page in pages:
        filled = place.sub(lambda _: f"{opening}\n{content}\n{closing}", texts[page])
        page.write_text(filled, encoding="utf-8")


def publish_figure(name: str, figure: Any) -> None:
    figure.savefig(image := io.BytesIO(), format="png", dpi=100)
    publish(name, image.getvalue())


def published_by(work: Callable[..., None], *arguments: Any) -> dict[str, str | bytes]:
    """All that `work(*arguments)` publishes, by name."""
    _published.clear()
    work(*arguments)
    return dict(_published)
