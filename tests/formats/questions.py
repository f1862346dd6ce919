"""How a kept file is opened, and what it is asked. Only public names are used."""

import gzip
import pickle

import joblib
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from hyperkernels import load
from hyperkernels.design import design_kernel
from hyperkernels.families import Hyperkernel
from hyperkernels.quality import Quality, RegularisedRisk, Score

SIGNS = np.array([1.0, -1, 1, 1, -1, -1])

_METHODS = (
    "predict",
    "predict_interval",
    "predict_proba",
    "decision_function",
    "score_samples",
    "unusual_columns",
    "transform",
    "similar_rows",
    "kernel_",
)
_ATTRIBUTES = (
    "feature_importances_",
    "agreement_",
    "classes_",
    "offset_",
    "objective_",
    "gap_",
    "weights_",
    "support_",
    "intercept_",
    "ridge_",
    "loo_error_",
    "n_features_in_",
    "feature_names_in_",
)


def opened(path):
    if path.suffix == ".gz":
        return pickle.loads(gzip.decompress(path.read_bytes()))
    return load(path) if path.suffix == ".npz" else joblib.load(path)


def table_of(rows):
    """From JSON: a list of rows is an array; else columns, some of them with a type."""
    if isinstance(rows, list):
        return np.array(rows)
    types = {
        name: pd.CategoricalDtype(kind, ordered=True) if isinstance(kind, list) else kind
        for name, kind in rows["types"].items()
    }
    return pd.DataFrame(rows["columns"]).astype(types)


def answers_of(subject, rows):
    """Everything that an estimator, or a part of one, says about the rows; ready for JSON."""
    if isinstance(subject, dict):
        return {name: answers_of(each, rows) for name, each in subject.items()}
    if isinstance(subject, BaseEstimator):
        return plain(_of_estimator(subject, rows))
    if isinstance(subject, Hyperkernel):
        pairs = subject.describe(rows, rows)
        return plain({"hyperkernel": subject(pairs, pairs[:, ::-1])})
    if isinstance(subject, Score):
        return plain({"value": subject.value, "gradient": subject.gram_gradient})
    if hasattr(subject, "diag"):
        return plain({"gram": subject(rows), "diag": subject.diag(rows)})
    if hasattr(subject, "moments"):
        kernel = design_kernel(subject)
        return plain({"profile": kernel.profile([0.1, 0.4, 0.8]), "width": kernel.width})
    if not isinstance(subject, Quality):
        subject = RegularisedRisk.of_targets(subject, SIGNS)
    return plain({"value": subject.value(rows @ rows.T + np.eye(len(rows)))})


def _of_estimator(model, rows):
    options = model.get_params(deep=False).items()
    answers = {"options": {k: v for k, v in options if isinstance(v, str | int | float)}}
    if not hasattr(model, "kernel_") and not hasattr(model, "agreement_"):
        return answers
    methods = [name for name in _METHODS if hasattr(model, "kernel_") or name != "similar_rows"]
    answers |= {name: getattr(model, name)(rows) for name in methods if hasattr(model, name)}
    answers |= {name: getattr(model, name) for name in _ATTRIBUTES if hasattr(model, name)}
    if hasattr(model, "kernel_"):
        answers["diag"] = model.kernel_.diag(rows)
    if hasattr(model, "predict_interval"):
        answers["deviations"] = model.predict(rows, return_std=True)
        answers["half intervals"] = model.predict_interval(rows, coverage=0.5)
    if hasattr(model, "columns_"):
        answers["columns_"] = [[each.name, each.kind, each.left_out] for each in model.columns_]
    if hasattr(model, "blend_"):  # the wording of its keys may change
        answers["blend_"] = sorted(model.blend_.values())
    if "unusual_columns" in answers:
        answers["unusual_columns"] = [list(each.items()) for each in answers["unusual_columns"]]
    return answers


def plain(value):
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    return value if isinstance(value, str | int | float | None) else repr(value)
