"""Losses of the margin m = y f(x), for labels y of ±1."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from hyperkernels.runtime.arrays import Vector

_LEAST_CURVATURE = 1e-9  # a row that is this certain has no say, and its ridge stays finite


@dataclass(frozen=True)
class Loss:
    """`derivatives` gives minus the slope of the `value`, and its curvature.

    Scores are `log_odds`, or else aim at ±1.
    """

    name: str
    value: Callable[[Vector], Vector]
    derivatives: Callable[[Vector], tuple[Vector, Vector]]
    log_odds: bool = False


def _hinge(margins: Vector) -> tuple[Vector, Vector]:
    inside = margins <= max(1.0, margins.min())  # so that some row always holds the fit up
    return (1 - margins) * inside, inside.astype(np.float64)


def _logistic(margins: Vector) -> tuple[Vector, Vector]:
    wrong = expit(-margins)
    return wrong, np.maximum(wrong * expit(margins), _LEAST_CURVATURE)


SQUARES = Loss("least squares", lambda m: (1 - m) ** 2 / 2, lambda m: (1 - m, np.ones(len(m))))
HINGE = Loss("hinge", lambda m: np.maximum(1 - m, 0) ** 2 / 2, _hinge)
LOGISTIC = Loss("logistic", lambda m: np.logaddexp(0, -m), _logistic, log_odds=True)
