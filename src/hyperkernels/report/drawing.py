"""What the plots share."""

from collections.abc import Sequence
from typing import Any

from hyperkernels.runtime.errors import import_extra

GREY = "0.75"
# Otherwise matplotlib takes a name with two dollar signs for a formula.
AS_TEXT = {"parse_math": False}
_NAME_LENGTH = 32


def axes(ax: Any) -> Any:
    if ax is not None:
        return ax
    return import_extra("matplotlib.pyplot", extra="plot").subplots(layout="constrained")[1]


def legend(ax: Any, handles: Sequence[Any], names: Sequence[object]) -> None:
    # Names are set afterwards, since a legend drops those that begin with an underscore.
    place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "handlelength": 1.2}
    box = ax.legend(handles, ["."] * len(handles), fontsize="small", frameon=False, **place)
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set(text=short(name, 16), **AS_TEXT)


def short(name: object, length: int = _NAME_LENGTH) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    tail = length // 3  # names often differ only at their ends
    return text if len(text) <= length else f"{text[: length - tail - 1]}…{text[-tail:]}"


def in_units(axis: Any, *, narrow: bool = False) -> None:
    """Ticks in full, with commas in long numbers: an offset in a corner is easily missed."""
    axis.set_major_formatter(lambda x, _: f"{x:z,.10g}" if abs(x) >= 1e4 else f"{x:z.10g}")
    axis.get_major_locator().set_params(nbins=3 if narrow else 5)
