"""Telling the user that a descent ended short of its optimum."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from hyperkernels.learning.qualities.base import Quality
from hyperkernels.learning.result import Result, Status
from hyperkernels.papers.hyperkernel.risk import RegularisedRisk

# A machine whose duality gap is this share of its value may predict differently from the optimum.
_UNTRUSTWORTHY_GAP = 0.01


def warn_if_unfinished(estimator: Any, result: Result, quality: Quality) -> None:
    message = _of_machines(estimator, result, quality) or _of_descent(estimator, result, quality)
    if message:
        warnings.warn(message, ConvergenceWarning, stacklevel=4)


def _of_machines(estimator: Any, result: Result, quality: Quality) -> str | None:
    if not isinstance(quality, RegularisedRisk):
        return None
    for task, optimum in zip(quality.tasks, result.best.solutions[0], strict=True):
        if not optimum.converged:
            cure = "scale the columns, or lower C" + _or_raise("max_inner_iter", estimator)
            return f"the machine's dual solver reached its step limit; {cure}"
        # Targets that are all 0 have the optimum 0, beside which any rounding is large.
        if optimum.gap > _UNTRUSTWORTHY_GAP * abs(optimum.value) and task.targets.any():
            cure = "scale the columns" + _or_raise("nu", quality.machine)
            return f"the machine's optimum is lost in rounding; {cure}"
    return None


def _of_descent(estimator: Any, result: Result, quality: Quality) -> str | None:
    if result.gap is None:  # the default kernel, whose descent is cut short by design
        return None
    if result.status is Status.STEP_LIMIT:
        cure = "loosen tol" + _or_raise("max_iter", estimator)
        return f"the kernel was still improving after {result.steps} steps; {cure}"
    gap, value = result.gap, result.best.value
    # Rounding often stops a descent a little short of a tight tolerance, which harms nobody.
    harmless = np.sqrt(estimator.tol) * abs(value)
    if result.status is Status.STALLED and quality.convex and gap > harmless:
        return (
            f"the descent stalled with a gap of {gap:.2g} on an objective of {value:.2g}; "
            "scale the columns, or lower C"
        )
    return None


def _or_raise(option: str, estimator: Any) -> str:
    return f", or raise {option}" if hasattr(estimator, option) else ""
