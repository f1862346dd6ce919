"""Which columns matter, and which way."""

from typing import Any

import numpy as np

from hyperkernels.evaluation import facts
from hyperkernels.evaluation.wording import amount
from hyperkernels.model.model import Model
from hyperkernels.report import markup
from hyperkernels.report.drawing import short
from hyperkernels.report.effects import Effect
from hyperkernels.report.reason_plots import answer_name, draw_effect, shown_outputs, worded

_EFFECTS = 5
_LEAST_SHARE = 0.005  # below which a column's effect is not worth a picture
_STEADY = 0.8  # of a curve's range; if its ends are that far apart, it rises or falls


def of_columns(model: Model, positive: int | None) -> str:
    """Of two classes, the effects are on the probability of the one at `positive`."""
    ranked = facts.ranked_columns(model)
    shares = markup.shares((c.name, facts.status(c, c.kind), share) for c, share in ranked)
    meaning = ["How much the model goes by each column.", facts.for_known_groups(model)]
    cards = [markup.card("Columns", " ".join(filter(None, meaning)), shares)]
    chosen = [c for c, share in ranked if share >= _LEAST_SHARE and c.kind != "group"][:_EFFECTS]
    found = {c.name: Effect.of(model, model.columns.index(c)) for c in chosen if not c.left_out}
    effects = {name: effect for name, effect in found.items() if effect is not None}
    outputs = {
        name: shown_outputs(model, effect) if positive is None else [positive]
        for name, effect in effects.items()
    }
    reach = [
        answers[..., outputs[name]].ravel()
        for name, effect in effects.items()
        for answers in (effect.answers, effect.if_missing)
        if answers is not None
    ]

    def plot(name: Any, *, ax: Any) -> None:
        draw_effect(model, name, effects[name], outputs[name], ax=ax)
        if not effects[name].ordered:
            ax.set_ylabel("")  # the heading names it, and the levels need the room
        low, high = np.concatenate(reach).min(), np.concatenate(reach).max()
        if margin := 0.07 * (high - low):
            (ax.set_ylim if effects[name].ordered else ax.set_xlim)(low - margin, high + margin)

    for name, effect in effects.items():
        said = _direction(model, effect, outputs[name][0])
        cards.append(markup.card(_heading(name), said, markup.picture(plot, name)))
    said = (
        "Each picture changes one column in typical rows, leaves the others as they are, and "
        "shows the average answer; all share one scale. They describe the model, and prove no "
        "cause. Columns that say the same thing share their weight."
    )
    if without := [_heading(name) for name in found if name not in effects]:
        said += f" There is no scale to draw along for {', '.join(without)}."
    return markup.section(
        "What matters, and which way?", markup.paragraph(said), markup.cards(cards)
    )


def _heading(name: object) -> str:
    return name if isinstance(name, str) else f"column {name}"


def _direction(model: Model, effect: Effect, output: int) -> str:
    answers, subject = effect.answers[:, output], answer_name(model, output)
    said = [worded(model, each) for each in answers]
    low, high, change = answers.argmin(), answers.argmax(), answers[-1] - answers[0]
    if said[low] == said[high]:
        return f"The {subject} stays at {said[low]}."
    if effect.ordered and abs(change) >= _STEADY * np.ptp(answers):
        return (
            f"As it goes from {_value(effect, 0)} to {_value(effect, -1)}, the {subject} "
            f"{'rises' if change > 0 else 'falls'} from {said[0]} to {said[-1]}."
        )
    start, at = ("The", "at") if effect.ordered else ("Among these values, the", "for")
    return (
        f"{start} {subject} is lowest {at} {_value(effect, low)} ({said[low]}), and highest {at} "
        f"{_value(effect, high)} ({said[high]})."
    )


def _value(effect: Effect, place: Any) -> str:
    value = effect.values[place]
    if not effect.ordered:
        return f"“{short(value, 60)}”"
    if effect.values.dtype.kind == "M":
        days = np.ptp(effect.values) > np.timedelta64(7, "D")
        return str(value.astype("M8[D]" if days else "M8[m]")).replace("T", " ")
    may_be_year = 1000 <= abs(value) < 10_000
    return f"{value:.0f}" if may_be_year else amount(value)
