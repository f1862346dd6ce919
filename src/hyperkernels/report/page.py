"""One HTML page that explains a model. It needs no other file or network, and runs no script."""

import os
from collections.abc import Iterator
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hyperkernels.data.weights import check_weights
from hyperkernels.encoding.target_codes import coded_cells, missing_codes
from hyperkernels.estimators.default.base import DefaultEstimator
from hyperkernels.evaluation import facts
from hyperkernels.evaluation.comparison import Comparison
from hyperkernels.evaluation.examination import beside_constant, examine
from hyperkernels.model.model import NoveltyModel, SupervisedModel
from hyperkernels.report import findings, markup
from hyperkernels.report.sections import columns, errors, kernel, quality
from hyperkernels.runtime.arrays import Mask, Vector
from hyperkernels.runtime.errors import InputError, import_extra
from hyperkernels.runtime.remarks import warn
from hyperkernels.runtime.threads import using_threads
from hyperkernels.storage.atomic import replacing
from hyperkernels.tables.table import Table, as_array, in_memory


def write_report(
    model: DefaultEstimator,
    path: str | os.PathLike[str],
    *,
    X: Any = None,
    y: Any = None,
    sample_weight: Any = None,
) -> None:
    """Write one HTML page that explains a model, atomically. It needs the extra `plot`.

    The page says how good the model is, what matters, where it errs and what was odd in the data.

    Parameters
    ----------
    model : HyperkernelClassifier, HyperkernelRegressor or HyperkernelDetector
        A fitted model.
    path : str or path-like
        The page. One that exists is replaced.
    X : data frame or array-like of shape (n_samples, n_features), default=None
        Held-out rows, with the columns of `fit`. Without them the scores are leave-one-out
        estimates, and the page says how far those hold.
    y : array-like of shape (n_samples,) or (n_samples, n_targets), default=None
        Their labels or targets. A detector needs none.
    sample_weight : array-like of shape (n_samples,), default=None
        Their weights in the scores.

    Examples
    --------
    >>> from hyperkernels import HyperkernelClassifier
    >>> from hyperkernels.report import write_report
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(60, centers=[[-3, 0], [3, 0]], random_state=0)
    >>> model = HyperkernelClassifier().fit(X[:30], y[:30])
    >>> write_report(model, "report.html", X=X[30:], y=y[30:])
    """
    fitted = findings.model_of(model)
    if isinstance(fitted, SupervisedModel) and (X is None) != (y is None):
        raise InputError("a test needs rows with their targets; pass both X and y, or neither")
    import_extra("matplotlib", extra="plot")
    template = Template(files(__package__).joinpath("page.html").read_text("utf-8"))
    with using_threads(model.n_jobs):
        sections = "\n".join(_sections(model, in_memory(X), y, sample_weight))
    page = template.substitute(
        title=escape(facts.title(fitted)), summary=facts.extent(fitted), sections=sections
    )
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))


def _sections(estimator: DefaultEstimator, X: Any, y: Any, sample_weight: Any) -> Iterator[str]:
    model = findings.model_of(estimator)
    table = None if X is None else findings.table_of(estimator, X)
    if isinstance(model, NoveltyModel):
        yield quality.of_detector(model, table)
        yield columns.of_columns(model, None)
    elif table is None:
        yield from _of_training_rows(model)
    else:
        weights, names = check_weights(sample_weight, len(table)), _row_names(X, len(table))
        yield from _of_test_rows(model, table, y, weights, pd.Index(names))
    oddities = markup.bullets(facts.oddities(model) or ["The fit recorded nothing odd."])
    yield markup.section("What was odd in the data?", f"<article>{oddities}</article>")
    yield kernel.of_kernel(estimator)


def _of_training_rows(model: SupervisedModel) -> Iterator[str]:
    found = Comparison.of_fit(model).seeking_the_rarer()
    if model.repeats_subjects:
        yield quality.without_scores(facts.NO_ESTIMATE)
        yield columns.of_columns(model, found.positive)
        return
    yield quality.of_scores(model, found, tested=False)
    yield columns.of_columns(model, found.positive)
    yield errors.of_errors(model, found, None)


def _of_test_rows(
    model: SupervisedModel, table: Table, y: Any, weights: Vector | None, names: pd.Index
) -> Iterator[str]:
    if (coded := _coded_rows(model, table, as_array(y))).any():
        warn(
            f"left out of the scores the {coded.sum():,} row(s) whose target is a code for missing"
        )
        scored = np.flatnonzero(~coded)
        table, names = table.take(scored), names[scored]
        weights = None if weights is None else weights[scored]
        y = y.iloc[scored] if isinstance(y, pd.DataFrame) else as_array(y)[scored]
    found = examine(model, table, beside_constant(model, table, y, weights))
    found = found.doubting(facts.doubts_of_subjects(model)).seeking_the_rarer()
    yield quality.of_scores(model, found, tested=True)
    yield columns.of_columns(model, found.positive)
    yield errors.of_errors(model, found, names)


def _coded_rows(model: SupervisedModel, table: Table, y: NDArray[Any]) -> Mask:
    """The rows whose target is a code for missing, such as −999, and cannot be scored."""
    if model.keep_outliers or not y.size or y.shape[:1] != (len(table),):
        return np.zeros(len(table), bool)
    codes = missing_codes(y, table, np.arange(len(y)), model.task_name)
    return np.any(coded_cells(y, codes), axis=1)


def _row_names(X: Any, count: int) -> Any:
    """What the caller would look each row up by."""
    if isinstance(X, Table):
        return X.row_numbers
    return X.index if isinstance(X, pd.DataFrame) else range(count)
