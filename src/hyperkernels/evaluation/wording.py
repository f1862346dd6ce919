"""Scores in words and as rows of plain text, for a terminal, the page and a notebook."""

import numpy as np

from hyperkernels.evaluation import measures
from hyperkernels.evaluation.answers import COVERAGE, Answers
from hyperkernels.evaluation.comparison import Comparison, Score

Lines = list[list[str]]  # a table, whose first line is its header

TITLES = {
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R2",
    "coverage": f"{COVERAGE:.0%} coverage",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "log_loss": "log loss",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
}
MOST_CLASSES = 12  # a wider confusion matrix cannot be read
_SHARES = ("coverage", "accuracy", "balanced_accuracy")
_CONFUSIONS = 10
_UNDEFINED = "-"


def plain(name: object) -> str:
    """A user's name or label on one line."""
    return " ".join(str(name).split())


def amount(value: float) -> str:
    """A number in a user's units."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def percent(share: float) -> str:
    return _UNDEFINED if np.isnan(share) else f"{share:.1%}"


def figure(key: str, value: float) -> str:
    """A measure's value."""
    if key in _SHARES or np.isnan(value):
        return percent(value)
    return amount(value) if key in ("rmse", "mae") else f"{value:z.3f}"


def with_spread(key: str, score: Score | None) -> str:
    if score is None or np.isnan(score.spread):
        return _UNDEFINED if score is None else figure(key, score.value)
    value, spread = figure(key, score.value), figure(key, score.spread)
    if key in ("rmse", "mae") and "e" not in value:
        spread = f"{score.spread:,.{len(value.partition('.')[2])}f}"
    return f"{value} ± {spread}"


def contender(name: str, comparison: Comparison) -> str:
    constant = "mean" if comparison.model.classes is None else "commonest class"
    return {"model": "hyperkernels", "linear": "linear model", "constant": constant}.get(name, name)


def score_lines(comparison: Comparison, corner: str = "") -> Lines:
    """A line for each contender."""
    keys = [key for key in TITLES if key in comparison.scores["model"]]
    return [
        [corner, *(TITLES[key] for key in keys)],
        *(
            [contender(name, comparison), *(with_spread(key, scores.get(key)) for key in keys)]
            for name, scores in comparison.scores.items()
        ),
    ]


def verdict(comparison: Comparison) -> str:
    """Who wins, of the model and the best baseline; and if boosting is ahead too, that."""
    key, baselines = comparison.criterion, list(comparison.answers)[1:]
    best = min(baselines, key=comparison.lead)
    if np.isnan(lead := comparison.lead(best)):
        return "These rows cannot tell the model from the baselines."
    winner, loser = ("model", best) if lead >= 0 else (best, "model")
    values = [figure(key, comparison.scores[name][key].value) for name in (winner, loser)]
    first, second = (_in_a_sentence(name, comparison) for name in (winner, loser))
    verb = "ties with" if lead == 0 else "beats"
    doubt = "" if comparison.is_clear(best) or not lead else ", a gap that chance could explain"
    said = f"{first.capitalize()} {verb} {second}: {TITLES[key]} {' against '.join(values)}{doubt}."
    if best != "boosting" and "boosting" in baselines and comparison.lead("boosting") < 0:
        said += " Boosting beats hyperkernels too."
    return said


def _in_a_sentence(name: str, comparison: Comparison) -> str:
    return "the " * (name in ("linear", "constant")) + contender(name, comparison)


def confusion_lines(answers: Answers) -> Lines:
    """True classes by predicted ones, with each class's recall and precision."""
    confusion, names = measures.confusion_matrix(answers), _names(answers)
    precisions, recalls = measures.precisions_and_recalls(confusion)
    return [
        ["true \\ predicted", *names, "recall"],
        *(
            [name, *(f"{count:,.0f}" for count in counts), percent(recall)]
            for name, counts, recall in zip(names, confusion, recalls, strict=True)
        ),
        ["precision", *map(percent, precisions), ""],
    ]


def mistake_lines(answers: Answers) -> Lines:
    """The commonest mistakes, for classes too many to show in a matrix."""
    confusion, names = measures.confusion_matrix(answers), _names(answers)
    sizes = confusion.sum(axis=1)
    np.fill_diagonal(confusion, 0)
    largest = np.argsort(-confusion, axis=None, kind="stable")[:_CONFUSIONS]
    return [
        ["true class", "taken for", "rows", "of the class"],
        *(
            [names[i], names[j], f"{confusion[i, j]:,.0f}", percent(confusion[i, j] / sizes[i])]
            for i, j in zip(*np.unravel_index(largest, confusion.shape), strict=True)
            if confusion[i, j]
        ),
    ]


def threshold_lines(answers: Answers, positive: int) -> Lines:
    return [
        ["threshold", "precision", "recall", "flagged"],
        *(
            [f"{threshold:g}", *map(percent, shares)]
            for threshold, *shares in map(dict.values, measures.at_thresholds(answers, positive))
        ),
    ]


def _names(answers: Answers) -> list[str]:
    return list(map(plain, answers.classes or ()))
