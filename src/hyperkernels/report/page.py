"""One HTML page that explains a model. It needs no other file or network, and runs no script."""

import os
from collections.abc import Iterator
from dataclasses import replace
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np
import pandas as pd

from hyperkernels.encoding.target_codes import coded_cells, missing_codes
from hyperkernels.encoding.targets import Task
from hyperkernels.evaluation import facts
from hyperkernels.evaluation.comparison import Comparison
from hyperkernels.evaluation.examination import beside_constant, examine
from hyperkernels.report import findings, markup
from hyperkernels.report.sections import columns, errors, kernel, quality
from hyperkernels.runtime.errors import InputError, import_extra
from hyperkernels.runtime.remarks import warn
from hyperkernels.storage.atomic import replacing
from hyperkernels.tables.table import Table, as_array, in_memory


def write_report(model: Any, path: str | os.PathLike[str], *, X: Any = None, y: Any = None) -> None:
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
        estimates, and the page says that those are optimistic.
    y : array-like of shape (n_samples,) or (n_samples, n_targets), default=None
        Their labels or targets. A detector needs none.

    Examples
    --------
    >>> from hyperkernels import HyperkernelClassifier
    >>> from hyperkernels.report import write_report
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(60, centers=[[-3, 0], [3, 0]], random_state=0)
    >>> model = HyperkernelClassifier().fit(X[:30], y[:30])
    >>> write_report(model, "report.html", X=X[30:], y=y[30:])
    """
    supervised = findings.task_of(model) != "novelty detection"
    X = in_memory(X)
    if supervised and (X is None) != (y is None):
        raise InputError("a test needs rows with their targets; pass both X and y, or neither")
    import_extra("matplotlib", extra="plot")
    template = Template(files(__package__).joinpath("page.html").read_text("utf-8"))
    page = template.substitute(
        title=escape(facts.title(model)),
        summary=facts.extent(model),
        sections="\n".join(_sections(model, X, y, supervised)),
    )
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))


def _sections(model: Any, X: Any, y: Any, supervised: bool) -> Iterator[str]:
    if X is None and facts.repeats_subjects(model):
        yield quality.without_scores(facts.NO_ESTIMATE)
        yield columns.of_columns(model, Comparison.of_fit(model).seeking_the_rarer().positive)
    elif supervised:
        if tested := X is not None:
            X, y = _without_coded_targets(model, X, y)
            found = examine(model, X, beside_constant(model, X, y))
            found = found.doubting(facts.doubts_of_subjects(model))
        else:
            found = Comparison.of_fit(model)
        found = found.seeking_the_rarer()
        yield quality.of_scores(model, found, tested)
        yield columns.of_columns(model, found.positive)
        yield errors.of_errors(model, found, _row_names(X, len(found.model)) if tested else None)
    else:
        yield quality.of_detector(model, X)
        yield columns.of_columns(model, None)
    oddities = markup.bullets(facts.oddities(model) or ["The fit recorded nothing odd."])
    yield markup.section("What was odd in the data?", f"<article>{oddities}</article>")
    yield kernel.of_kernel(model)


def _without_coded_targets(model: Any, X: Any, y: Any) -> tuple[Any, Any]:
    """A row whose target is a code for missing, such as −999, has nothing to be scored against."""
    given = as_array(y)
    if not given.size or given.ndim == 0 or getattr(model, "keep_outliers", False):
        return X, y
    if len(table := model._table(X, reset=False)) != len(given):
        return X, y
    task: Task = "classification" if hasattr(model, "classes_") else "regression"
    codes = missing_codes(given, table, np.arange(len(given)), task)
    if not (coded := coded_cells(given, codes).any(axis=1)).any():
        return X, y
    table = replace(table, row_numbers=np.asarray(_row_names(X, len(given))))
    warn(f"left out of the scores the {coded.sum():,} row(s) whose target is a code for missing")
    kept = np.flatnonzero(~coded)
    return table.take(kept), y.iloc[kept] if isinstance(y, pd.DataFrame) else given[kept]


def _row_names(X: Any, count: int) -> Any:
    """What the caller would look each row up by."""
    if isinstance(X, Table):
        return X.row_numbers
    return X.index if isinstance(X, pd.DataFrame) else range(count)
