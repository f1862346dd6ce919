"""What the estimators that take numeric arrays as given share."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from hyperkernels.data.rows import column_of_objects
from hyperkernels.runtime.errors import InputError
from hyperkernels.tables.limits import check_classes
from hyperkernels.tables.records import are_records, as_frame
from hyperkernels.tables.table import in_memory


def validate_numbers(estimator: Any, X: Any, *y: Any, **options: Any) -> Any:
    """scikit-learn's `validate_data` for floats, with errors that name the cell or the cause.

    If the estimator's hyperkernel takes objects, the rows come back as one column of those.
    """
    if takes_objects(estimator):
        return _validate_objects(estimator, column_of_objects(X), *y, **options)
    X = in_memory(X)
    if options.get("reset") is False and are_records(X):
        X = as_frame(
            X, list(getattr(estimator, "feature_names_in_", range(estimator.n_features_in_)))
        )
    return _validate(estimator, X, *y, **options)


def takes_objects(estimator: Any) -> bool:
    return getattr(getattr(estimator, "hyperkernel", None), "takes_objects", False)


def _validate_objects(estimator: Any, objects: Any, *y: Any, **options: Any) -> Any:
    valid = _validate(estimator, np.zeros(objects.shape), *y, **options)
    return (objects, valid[1]) if y else objects


def _validate(estimator: Any, X: Any, *y: Any, **options: Any) -> Any:
    valid = validate_data(estimator, X, *y, dtype=np.float64, ensure_all_finite=False, **options)
    x = valid[0] if y else valid
    if not (finite := np.isfinite(x)).all():
        row, column = map(int, np.unravel_index(finite.argmin(), x.shape))
        name = getattr(estimator, "feature_names_in_", range(x.shape[1]))[column]
        fault = "NaN" if np.isnan(x[row, column]) else "infinity"
        raise InputError(f"row {row} of column {name!r} holds {fault}; make it a finite number")
    if y and is_classifier(estimator):
        check_classification_targets(valid[1])
        check_classes(len(np.unique(valid[1])), len(x))
    return valid
