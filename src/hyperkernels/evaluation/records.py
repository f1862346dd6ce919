"""Scores as plain values, which JSON can hold."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hyperkernels.evaluation import measures
from hyperkernels.evaluation.comparison import Comparison


def as_records(comparison: Comparison, targets: Sequence[object]) -> dict[str, Any]:
    """A record for each contender. What is undefined or infinite is None."""
    records = {name: _record(comparison, name) for name in comparison.answers}
    if len(targets) > 1:
        each = dict(zip(map(str, targets), comparison.by_target(), strict=True))
        for name, record in records.items():
            record["targets"] = {target: _record(one, name) for target, one in each.items()}
    return _finite(records)


def _record(comparison: Comparison, name: str) -> dict[str, Any]:
    answers, record = comparison.answers[name], dict[str, Any]()
    for key, score in comparison.scores[name].items():
        record |= {key: score.value, f"{key}_std": score.spread}
    record["rows"] = len(answers)
    if answers.classes is not None:
        confusion = measures.confusion_matrix(answers)
        precisions, recalls = measures.precisions_and_recalls(confusion)
        record |= {
            "classes": [
                each if isinstance(each, int | float) else str(each) for each in answers.classes
            ],
            "confusion_matrix": confusion.astype(int).tolist(),
            "precision_by_class": precisions.tolist(),
            "recall_by_class": recalls.tolist(),
        }
    if comparison.positive is not None:
        record["positive_class"] = record["classes"][comparison.positive]
        record["thresholds"] = measures.at_thresholds(answers, comparison.positive)
    if comparison.folded:
        record["folds"] = {
            key: each.parts.tolist() for key, each in comparison.scores[name].items()
        }
    return record


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not np.isfinite(value) else value
