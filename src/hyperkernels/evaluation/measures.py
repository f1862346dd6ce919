"""Measures of answers, as scikit-learn defines them. One that is undefined is NaN."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import kl_div

from hyperkernels.data.sample import Sides
from hyperkernels.evaluation.answers import Answers
from hyperkernels.evaluation.survival import brier_score, concordance
from hyperkernels.runtime.arrays import Mask, Matrix, Vector

THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
_OF_CLASSES = ("roc_auc", "average_precision")
RANKING = (*_OF_CLASSES, "concordance")
_LEAST_PROBABILITY = np.finfo(float).eps  # keeps the log loss finite where a class is new


def measure(answers: Answers, positive: int | None = None) -> dict[str, float]:
    """Of one target. Ranking is that of the class at `positive`, or the mean over all classes."""
    if not len(counted := answers.counted()):  # such as a fold that lacks this target
        stand_in = replace(
            answers, truth=np.zeros_like(answers.truth), weights=np.ones(len(answers))
        )
        return dict.fromkeys(measure(stand_in, positive), np.nan)
    answers, shares = counted, counted.weights / counted.weights.sum()
    if answers.sides is not None:
        return _of_censored(answers, answers.sides[:, 0], shares)
    if answers.classes is None:
        return _of_numbers(answers, shares)
    truth, predicted = answers.truth, answers.predicted
    right, sizes = predicted.argmax(axis=1) == truth, np.bincount(truth, shares)
    present = np.flatnonzero(sizes)
    given = predicted[np.arange(len(truth)), truth].clip(_LEAST_PROBABILITY, 1)
    ranked = present if positive is None else [positive]
    ranking = np.mean([_ranking(truth == k, predicted[:, k], shares) for k in ranked], axis=0)
    return {
        "accuracy": float(np.average(right, weights=answers.weights)),
        "balanced_accuracy": float(
            np.mean(np.bincount(truth, shares * right)[present] / sizes[present])
        ),
        "log_loss": abs(float(shares @ np.log(given))),
        **dict(zip(_OF_CLASSES, ranking.tolist(), strict=True)),
    }


def _of_numbers(answers: Answers, shares: Vector) -> dict[str, float]:
    truth = answers.truth[:, 0]
    errors = answers.predicted[:, 0] - truth
    rmse, deviation = (  # no square is formed, as it might overflow
        abs(float(np.hypot.reduce(np.sqrt(shares) * each)))
        for each in (errors, truth - shares @ truth)
    )
    found = {
        "rmse": rmse,
        "mae": float(shares @ np.abs(errors)),
        "r2": 1 - (rmse / deviation) * (rmse / deviation) if np.ptp(truth) else np.nan,
    }
    if answers.exposures is not None:
        means = np.maximum(answers.predicted[:, 0], np.finfo(float).tiny)
        found["poisson_deviance"] = 2 * float(shares @ kl_div(truth, means))
        found["total_ratio"] = (
            float(shares @ means / total) if (total := shares @ truth) else np.nan
        )
    if answers.intervals is not None:
        lower, upper = answers.intervals[:, 0].T
        inside = (lower <= truth) & (truth <= upper)
        found["coverage"] = float(np.average(inside, weights=answers.weights))
        found["interval_width"] = float(shares @ (upper - lower))
    return found


def _of_censored(answers: Answers, sides: Sides, shares: Vector) -> dict[str, float]:
    truth = answers.truth[:, 0]
    found = {"concordance": concordance(truth, sides, answers.predicted[:, 0], shares)}
    if answers.times is not None and answers.survival is not None:
        curves = answers.times[0, 0], answers.survival[:, 0]
        found["brier_score"] = brier_score(truth, sides, shares, *curves)
    return found


def _ranking(positive: Mask, scores: Vector, weights: Vector) -> tuple[float, float]:
    """ROC AUC and average precision."""
    if positive.all() or not positive.any():
        return np.nan, np.nan
    _, places = np.unique(-scores, return_inverse=True)
    hits, misses = (np.bincount(places, weights * each) for each in (positive, ~positive))
    found, false = np.cumsum(hits), np.cumsum(misses)
    area = misses @ (found - hits / 2) / (found[-1] * false[-1])
    return area, hits @ (found / (found + false)) / found[-1]


def confusion_matrix(answers: Answers) -> Matrix:
    """The weight of each true class, in rows, by predicted class, in columns."""
    k = answers.predicted.shape[1]
    cells = answers.truth * k + answers.predicted.argmax(axis=1)
    return np.bincount(cells, answers.weights, k * k).astype(np.float64).reshape(k, k)


def precisions_and_recalls(confusion: Matrix) -> tuple[Vector, Vector]:
    """Of each class."""
    with np.errstate(invalid="ignore"):
        return confusion.diagonal() / confusion.sum(0), confusion.diagonal() / confusion.sum(1)


def at_thresholds(answers: Answers, positive: int) -> list[dict[str, Any]]:
    """What comes of flagging the rows whose probability of a class reaches each threshold."""
    flags = answers.predicted[:, positive] >= np.array(THRESHOLDS)[:, None]
    wanted = answers.weights * (answers.truth == positive)
    flagged, hits = flags @ answers.weights, flags @ wanted
    with np.errstate(invalid="ignore"):
        columns = hits / flagged, hits / wanted.sum(), flagged / answers.weights.sum()
    names = "threshold", "precision", "recall", "flagged"
    rows = np.column_stack([THRESHOLDS, *columns]).tolist()
    return [dict(zip(names, row, strict=True)) for row in rows]
