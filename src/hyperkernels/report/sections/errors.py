"""Where the model errs."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hyperkernels.evaluation import facts, measures, wording
from hyperkernels.evaluation.answers import Answers
from hyperkernels.evaluation.comparison import Comparison
from hyperkernels.evaluation.wording import amount, percent
from hyperkernels.model.model import Model
from hyperkernels.report import markup
from hyperkernels.report.plots import draw_calibration

_BANDS = 5
_WORST = 8
_NARROW_CLASSES = 4  # whose matrix fits in a card


def of_errors(model: Model, comparison: Comparison, row_numbers: Any) -> str:
    """`row_numbers` name the held-out rows, if the answers are for such."""
    answers, names = comparison.model, facts.target_names(model)
    if answers.classes is not None:
        cards = list(_of_classes(answers, answers.classes, comparison.positive, row_numbers))
    else:
        cards = [
            card
            for name, one in zip(names, answers.by_target(), strict=True)
            for card in _of_target(one, name, row_numbers)
        ]
    source = "From the same estimate." if row_numbers is None else "On the test rows."
    return markup.section("Where does it err?", markup.paragraph(source), markup.cards(cards))


def _of_target(answers: Answers, name: str, row_numbers: Any) -> Iterator[str]:
    has_it = (answers.weights > 0) & ~np.isnan(answers.truth[:, 0])
    if answers.sides is not None and has_it.any():
        yield markup.card(
            f"Predicted and observed curves of {name}",
            "The rows are in three bands, by their predictions. Steps are each band's Kaplan–Meier "
            "curve, and any dashed lines are the model's. They should lie together.",
            markup.picture(draw_calibration, answers, name),
        )
    elif has_it.any():
        numbers = None if row_numbers is None else row_numbers[has_it]
        yield from _of_numbers(answers[has_it], name, numbers)


def _of_numbers(answers: Answers, name: str, row_numbers: Any) -> Iterator[str]:
    truth, predicted = answers.truth[:, 0], answers.predicted[:, 0]
    yield markup.card(
        f"Predicted and true {name}",
        "Grey dots are rows, and blue ones averages. On the line, the prediction is right.",
        markup.picture(draw_calibration, answers, name),
    )
    edges = np.quantile(predicted, np.linspace(0, 1, _BANDS + 1)[1:-1])
    bands, lines = np.searchsorted(edges, predicted), [["predicted", "average miss", "bias"]]
    for rows in (bands == band for band in np.unique(bands)):
        misses, weights = (predicted - truth)[rows], answers.weights[rows]
        size, bias = (np.average(each, weights=weights) for each in (np.abs(misses), misses))
        span = f"{amount(predicted[rows].min())} to {amount(predicted[rows].max())}"
        lines.append(
            [span, text := wording.size(size), "+" * int(bias > 0) + wording.like(bias, text)]
        )
    yield markup.card(
        "Misses, by the size of the prediction",
        "Each line holds about as many rows. A positive bias means that predictions are too high.",
        markup.table(lines),
    )
    if row_numbers is not None:
        worst = np.argsort(-np.abs(predicted - truth), kind="stable")[:_WORST]
        lines = [[str(row_numbers[i]), amount(truth[i]), amount(predicted[i])] for i in worst]
        yield _worst(["true", "predicted"], lines)


def _of_classes(
    answers: Answers, classes: list[Any], positive: int | None, row_numbers: Any
) -> Iterator[str]:
    confusion, names = measures.confusion_matrix(answers), list(map(wording.plain, classes))
    meaning = (
        "Recall is the share of a class that is found. Precision is the share of the rows given a "
        "class that belong to it."
    )
    if len(classes) <= wording.MOST_CLASSES:
        shares = confusion / confusion.sum(axis=1, keepdims=True).clip(1e-300)
        tints = {
            (i + 1, j + 1): f"rgba({'31,119,180' if i == j else '214,39,40'},{0.5 * share:.2f})"
            for (i, j), share in np.ndenumerate(shares)
        }
        matrix = markup.table(wording.confusion_lines(answers), tints)
        yield markup.card(
            "What is taken for what", meaning, matrix, wide=len(names) > _NARROW_CLASSES
        )
    else:
        precisions, recalls = measures.precisions_and_recalls(confusion)
        lines = [
            [names[k], f"{confusion[k].sum():,.0f}", percent(recalls[k]), percent(precisions[k])]
            for k in np.argsort(recalls, kind="stable")[:10]
        ]
        header = ["class", "rows", "recall", "precision"]
        yield markup.card("The hardest classes", meaning, markup.table([header, *lines]))
        yield markup.card(
            "The commonest mistakes", "", markup.table(wording.mistake_lines(answers))
        )
    if positive is not None:
        yield markup.card(
            "Choosing a threshold",
            f"If rows are flagged once their probability of “{names[positive]}” reaches a "
            "threshold, a lower one finds more of them, and raises more false alarms. "
            "To apply one, give predict --threshold, and this class as --positive.",
            markup.table(wording.threshold_lines(answers, positive)),
        )
    yield markup.card(
        "Can the probabilities be trusted?",
        "Points on the line mean that the probabilities can be taken at their word.",
        markup.picture(draw_calibration, answers, "", positive),
    )
    said, sure = answers.predicted.argmax(axis=1), answers.predicted.max(axis=1)
    if row_numbers is not None and len(wrong := np.flatnonzero(said != answers.truth)):
        lines = [
            [str(row_numbers[i]), names[answers.truth[i]], names[said[i]], percent(sure[i])]
            for i in wrong[np.argsort(-sure[wrong], kind="stable")[:_WORST]]
        ]
        yield _worst(["true", "predicted", "probability"], lines)


def _worst(header: Sequence[str], lines: list[list[str]]) -> str:
    meaning = "Look these rows up: the worst misses often turn out to be errors in the data."
    return markup.card("The worst misses", meaning, markup.table([["row", *header], *lines]))
