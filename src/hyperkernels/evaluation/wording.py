"""Scores in words and as rows of plain text, for a terminal, the page and a notebook."""

import numpy as np

from hyperkernels.evaluation import measures
from hyperkernels.evaluation.answers import COVERAGE, Answers
from hyperkernels.evaluation.comparison import Comparison, Score

Lines = list[list[str]]  # a table, whose first line is its header

TITLES = {
    "concordance": "concordance",
    "brier_score": "Brier score",
    "poisson_deviance": "Poisson deviance",
    "total_ratio": "predicted over true total",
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
_SIZES = ("rmse", "mae", "poisson_deviance")
_CONFUSIONS = 10
_UNDEFINED = "-"


def plain(name: object) -> str:
    """A user's name or label on one line."""
    return " ".join(str(name).split())


def amount(value: float) -> str:
    """A number in a user's units."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:z.4g}"


def size(value: float) -> str:
    """An error's size, to four digits even where the last are zeros."""
    return amount(value) if value >= 999.95 else f"{value:#.4g}"


def percent(share: float) -> str:
    return _UNDEFINED if np.isnan(share) else f"{share:.1%}"


def figure(key: str, value: float) -> str:
    """A measure's value."""
    if key in _SHARES or np.isnan(value):
        return percent(value)
    return size(value) if key in _SIZES else f"{value:z.3f}"


def with_spread(key: str, score: Score | None) -> str:
    if score is None or np.isnan(score.spread):
        return _UNDEFINED if score is None else figure(key, score.value)
    value = figure(key, score.value)
    spread = like(score.spread, value) if key in _SIZES else figure(key, score.spread)
    # Rows that are all right do not vary, which is no proof that the next ones will be.
    return f"{value} ± {spread}" if spread.strip("0.%") else value


def like(value: float, other: str) -> str:
    """A number to as many decimals as another `amount` has."""
    return f"{value:.2g}" if "e" in other else f"{value:z,.{len(other.partition('.')[2])}f}"


def contender(name: str, comparison: Comparison) -> str:
    answers = comparison.model
    constant = "mean" if answers.exposures is None else "mean rate"
    constant = "Kaplan–Meier curve" if answers.sides is not None else constant
    constant = "commonest class" if answers.classes is not None else constant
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
    first = first[0].upper() + first[1:]
    said = f"{first} {verb} {second}: {TITLES[key]} {' against '.join(values)}{doubt}."
    if best != "boosting" or lead >= 0:
        ahead = [TITLES[each] for each in TITLES if _boosting_is_ahead(comparison, each)]
        said += f" Boosting beats hyperkernels on {', '.join(ahead)}." * bool(ahead)
    return said


def headline(comparison: Comparison) -> str:
    """The model beside the constant, for a reader who knows no measure."""
    ours, theirs = comparison.scores["model"], comparison.scores["constant"]
    answers, positive = comparison.model, comparison.positive
    if answers.sides is not None:
        return (
            f"Of two rows whose order is known, it puts {percent(ours['concordance'].value)} in "
            "the right order; the Kaplan–Meier curve, which is the same for all rows, gets 50%."
        )
    if answers.exposures is not None:
        own, plain_loss = (size(each["poisson_deviance"].value) for each in (ours, theirs))
        return f"Its Poisson deviance is {own}; one rate for all rows has {plain_loss}."
    if answers.classes is None:
        miss, plain_miss = (amount(each["mae"].value) for each in (ours, theirs))
        return f"It misses by {miss} on average; always saying the mean misses by {plain_miss}."
    right, plain_right = (percent(each["accuracy"].value) for each in (ours, theirs))
    said = f"It is right for {right} of rows; always naming the commonest class gets {plain_right}."
    if positive is not None:
        both = measures.precisions_and_recalls(measures.confusion_matrix(answers))
        precision, recall = (each[positive] for each in both)
        if not np.isnan(recall):
            said += f" It finds {recall:.0%} of the rows of “{plain(answers.classes[positive])}”"
            said += (
                "."
                if np.isnan(precision)
                else f", and is right {precision:.0%} of the times that it says so."
            )
    return said


def _boosting_is_ahead(comparison: Comparison, key: str) -> bool:
    if key not in comparison.scores.get("boosting", ()) or key == "total_ratio":
        return False
    ours, theirs = (comparison.scores[name][key].value for name in ("model", "boosting"))
    better = theirs < ours if key in (*_SIZES, "log_loss") else theirs > ours
    return better and figure(key, ours) != figure(key, theirs)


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
