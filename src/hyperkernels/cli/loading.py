"""Opening a model file for a command that a compact model cannot serve."""

from pathlib import Path
from typing import Any

from hyperkernels.cli.models import SupervisedEstimator
from hyperkernels.estimators.default.compact import CompactEstimator
from hyperkernels.estimators.persistence import load
from hyperkernels.runtime.errors import InputError


def load_with_rows(path: Path, command: str) -> Any:
    if isinstance(estimator := load(path), CompactEstimator):
        raise InputError(
            f"{path} holds a compact model, without the training rows that {command} needs; "
            "give the full model"
        )
    return estimator


def load_supervised(path: Path, command: str) -> SupervisedEstimator:
    if not isinstance(estimator := load_with_rows(path, command), SupervisedEstimator):
        kind = type(estimator).__name__
        raise InputError(f"{path} holds a {kind}; give a classifier or regressor that fit wrote")
    return estimator
