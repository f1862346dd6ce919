"""What a notebook shows of a fitted model: plain HTML, without plots or scripts."""

from collections.abc import Iterable
from html import escape
from typing import Any

from hyperkernels.evaluation import facts, wording
from hyperkernels.evaluation.comparison import Comparison
from hyperkernels.model.model import Model, SupervisedModel

_COLUMNS = 6
_LINES = 4  # of targets, and of remarks
# Styles are inline and set no colour of text, so that they suit any notebook and either theme.
_BOX = "max-width:42em;padding:.6em 1em;border:1px solid #8886;overflow-wrap:anywhere"
_ROW = "display:grid;grid-template-columns:minmax(0,2fr) 4em 3fr;gap:.6em;align-items:center"


def summary_html(model: Model, call: str) -> str:
    """How good the model is, what matters, and what was odd in the data.

    `call` is how the estimator was constructed.
    """
    parts = [
        f"<div><b>{escape(facts.title(model))}</b></div><code>{escape(call)}</code>",
        _paragraph(facts.extent(model)),
    ]
    if model.repeats_subjects:
        parts.append(_paragraph(facts.NO_ESTIMATE))
    elif isinstance(model, SupervisedModel):
        names = facts.target_names(model)
        each = Comparison.of_fit(model).seeking_the_rarer().by_target()
        for name, one in zip(names[:_LINES], each, strict=False):
            scores = ", ".join(
                f"{wording.TITLES[key]} {wording.figure(key, score.value)}"
                for key, score in one.scores["model"].items()
                if key in ("concordance", "rmse", "r2", "balanced_accuracy", "log_loss")
            )
            said = f"{name}: " * (len(names) > 1) + wording.headline(one)
            parts.append(_paragraph(f"{said} ({scores})"))
        parts.append(f"<small>{_paragraph(facts.how_estimated(model))}</small>")
    used = [(c.name, share) for c, share in facts.ranked_columns(model) if c.is_feature]
    parts += ["<div><b>What matters</b></div>", *_bars(used[:_COLUMNS])] * bool(used)
    if known := facts.for_known_groups(model):
        parts.append(f"<small>{_paragraph(known)}</small>")
    if oddities := facts.oddities(model):
        more = [f"And {len(oddities) - _LINES} more."] * (len(oddities) > _LINES)
        parts += ["<div style='margin-top:.5em'><b>Odd in the data</b></div>"]
        parts += map(_paragraph, oddities[:_LINES] + more)
    # The classes keep Jupyter from reading dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{_BOX}">{"".join(parts)}</div>'


def _paragraph(text: str) -> str:
    return f'<p style="margin:.4em 0">{escape(text)}</p>'


def _bars(shares: list[tuple[Any, float]]) -> Iterable[str]:
    for name, share in shares:
        bar = f"height:.7em;background:#1f77b4;width:{share / (shares[0][1] or 1):.1%}"
        yield (
            f'<div style="{_ROW}"><bdi>{escape(str(name))}</bdi>'
            f'<span style="text-align:right">{share:.1%}</span><div style="{bar}"></div></div>'
        )
