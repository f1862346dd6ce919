"""Losses of the margin m = y f(x), for labels y of ±1."""

import math
from dataclasses import dataclass

from hyperkernels.runtime.arrays import Vector
from hyperkernels.runtime.compiled import compiled

_LEAST_CURVATURE = 1e-9  # a row that is this certain has no say, and its ridge stays finite
_SQUARES, _HINGE, _LOGISTIC = range(3)


@dataclass(frozen=True)
class Loss:
    """Scores are `log_odds`, or else aim at ±1. `kind` names it to compiled code."""

    name: str
    kind: int
    log_odds: bool = False


SQUARES = Loss("least squares", _SQUARES)  # ½ (1 − m)²
HINGE = Loss("hinge", _HINGE)  # ½ max(1 − m, 0)²
LOGISTIC = Loss("logistic", _LOGISTIC, log_odds=True)  # log(1 + exp(−m))


@compiled
def total_loss(
    kind: int, signs: Vector, weights: Vector, scores: Vector, pulls: Vector, curvatures: Vector
) -> float:
    """It also fills in minus its slopes by the scores, and its curvatures."""
    total, least = 0.0, math.inf
    for i in range(len(signs)):
        least = min(least, signs[i] * scores[i])
    for i in range(len(signs)):
        margin = signs[i] * scores[i]
        value, pull, curvature = (1 - margin) ** 2 / 2, 1 - margin, 1.0
        if kind == _LOGISTIC:
            odds = math.exp(-abs(margin))
            value = math.log1p(odds) - min(margin, 0.0)
            pull = (odds if margin > 0 else 1.0) / (1 + odds)
            curvature = max(odds / (1 + odds) ** 2, _LEAST_CURVATURE)
        elif kind == _HINGE and margin > 1:
            value = 0.0
            if margin > least:  # so that some row always holds the fit up
                pull = curvature = 0.0
        total += weights[i] * value
        pulls[i], curvatures[i] = weights[i] * signs[i] * pull, weights[i] * curvature
    return total
