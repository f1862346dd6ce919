"""Today's estimators of raw tables, from their attributes in version 2.

Each then held what it had learned in a dozen attributes of its own, which now form one `Model`.
"""

from math import inf
from typing import Any

import numpy as np

from hyperkernels.storage.legacy.migration import Fields
from hyperkernels.storage.legacy.nodes import build, rebuilt_as

_GONE = {
    *("encoder_", "feature_importances_", "classes_", "offset_", "_model", "_neighbours"),
    *("_expectations", "_named", "_target_names", "_id_names", "_warnings", "_log_class_weights"),
    *("_flat_target", "_outliers", "_constants", "_hits", "_unfinished"),
}


def regressor(old: Fields) -> Fields:
    if "_model" not in old:
        return _remaining(old)
    task, outliers = old["_model"], np.array(old["_outliers"], np.intp)
    if task.uncertainty.local_noise is None:
        task = rebuilt_as("SymmetricRegression", task)
    if len(outliers) and not old["_warnings"]:  # version 1 recorded no warnings
        old = old | {"_warnings": (_warning_of(outliers),)}
    return _with_model(
        old,
        "RegressionModel",
        task=task,
        keep_outliers=bool(old["keep_outliers"]),
        flat_target=old["_flat_target"],
        outliers=outliers,
        constants=old["_constants"],
        hits=old["_hits"],
        unfinished=old["_unfinished"],
    )


def classifier(old: Fields) -> Fields:
    if "_model" not in old:
        return _remaining(old)
    task, weights = old["_model"], old["_log_class_weights"]
    return _with_model(
        old,
        "OneKernelClassificationModel" if task.logistic is None else "ClassificationModel",
        task=task,
        classes=old["classes_"],
        log_class_weights=weights if weights.any() or old["class_weight"] is not None else None,
    )


def detector(old: Fields) -> Fields:
    if "_model" not in old:
        return _remaining(old)
    share, threshold = old["contamination"], old["offset_"]
    return _with_model(
        old, "NoveltyModel", task=old["_model"], contamination=share, threshold=threshold
    )


def learner(old: Fields) -> Fields:
    if "encoder_" not in old:
        return _remaining(old)
    return _remaining(old) | {"_reader": _reader(old, seeks_novelty=False)}


def _remaining(old: Fields) -> Fields:
    return {name: value for name, value in old.items() if name not in _GONE}


def _with_model(old: Fields, name: str, **own_fields: Any) -> Fields:
    model = build(
        name,
        reader=_reader(old, seeks_novelty=name == "NoveltyModel"),
        neighbours=_neighbours(old["_neighbours"]),
        importances=old["feature_importances_"],
        target_names=old["_target_names"],
        id_names=old["_id_names"],
        event_name=None,
        weight_name=None,
        repeats_subjects=any("new subjects; " in each for each in old["_warnings"]),
        warnings=old["_warnings"],
        **own_fields,
    )
    return _remaining(old) | {"model_": model}


def _reader(old: Fields, *, seeks_novelty: bool) -> Any:
    return build(
        "TableReader",
        encoder=old["encoder_"],
        expectations=old.get("_expectations") or _mild_expectations(old["encoder_"].features),
        named=old["_named"],
        seeks_novelty=seeks_novelty,
    )


def _mild_expectations(features: Any) -> Any:
    """Version 1 had none. For such a model, only a new level among a few is a surprise."""
    few = np.array([0 < len(getattr(each, "names", ())) <= 20 for each in features], bool)
    ones = np.ones(len(few))
    return build(
        "Expectations",
        missing=ones,
        unseen=ones - few,
        low=-inf * ones,
        high=inf * ones,
        tiny=0 * ones,
        tiny_share=0 * ones,
        empty_rows=len(few) < 2,
    )


def _neighbours(old: Any) -> Any:
    """Version 1 had all targets of each row, and no weights."""
    if old.weights is not None:
        return old
    n = len(old.rows)
    first = None if old.targets is None else old.targets.reshape(n, -1)[:, 0]
    return rebuilt_as("UnweightedNeighbours", old, targets=first, weights=np.ones(n))


def _warning_of(outliers: Any) -> str:
    listed = ", ".join(map(str, outliers[:20])) + " and more" * (len(outliers) > 20)
    return f"left out the rows whose target looks mistyped; counted from 0, they are {listed}"
