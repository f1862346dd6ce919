"""The default classifier."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin

from hyperkernels.encoding.training import Training
from hyperkernels.estimators.default.base import DefaultEstimator, assemble_model, earlier_fit
from hyperkernels.estimators.default.preparation import prepare_fit
from hyperkernels.model.model import ClassificationModel
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.memory import DEFAULT_MEMORY_LIMIT
from hyperkernels.storage.registry import storable
from hyperkernels.tables.header import Name, Selection
from hyperkernels.tasks.classification.model import fit_classification


@storable("HyperkernelClassifier")
class HyperkernelClassifier(ClassifierMixin, DefaultEstimator[ClassificationModel]):
    """Classification on a raw table, by a blend of machines round a kernel that is learned from it.

    Parameters
    ----------
    class_weight : dict, "balanced" or None, default=None
        How much a row of each class counts; "balanced" makes all classes count alike. The weights
        multiply the calibrated probabilities, so they move decisions and leave the fit as it is.
    categorical : list of str or int, default=None
        Names or positions of columns to treat as categorical although they hold numbers.
    text : list of str or int, default=None
        Names or positions of columns to treat as text although they do not look like it.
    keep : list of str or int, default=None
        Names or positions of columns to use although they look like IDs.
    group : str or int, default=None
        The name or position of a column that ties rows together, such as a patient's ID. A known
        group gains from its own rows. A new group, or a row that names none, is answered with the
        uncertainty that held-out groups showed.
    monotonic_cst : dict or array-like of shape (n_features,), default=None
        For each column, 1 if the second of two classes must never get less probable as it rises,
        -1 for the reverse, and 0 for no constraint. A dict names only the constrained columns.
        This holds for every row, also beyond the training range. Such a column does not interact
        with the others.
    periodic : dict, default=None
        The period of each column that repeats, such as ``{"wind": 360}``.
    warm_start : bool, default=False
        Whether a further `fit` goes on learning from the last one's kernel, which is quicker where
        the table has only gained some rows. Give it all rows, old and new.
    fixed_kernel : bool, default=False
        Whether a further `fit` keeps the last one's kernel as it is, which is quicker still. The
        first `fit` learns it in any case.
    effort : {"fast", "default", "best"}, default="default"
        How much time to spend on a table of over 1,000 rows. "fast" takes under half of the
        default's, for a few percent more error. "best" takes two or three times as long, for
        slightly less error on average.
    memory_limit : int or str, default="2GB"
        What a fit may use, in bytes or as text.
    n_jobs : int, default=None
        Threads; None uses all cores. Results do not depend on it.
    random_state : int, RandomState or None, default=0
        Picks the rows on which the kernel is learned, in tables of over 1,000 rows.
    verbose : bool, default=False
        Show progress on standard error.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted, in their own type.
    blend_ : dict
        A description of each machine in the blend, with its weight.
    kernel_ : callable
        The learned kernel: `kernel_(rows, other_rows)` is its Gram matrix on raw rows, and
        `kernel_.diag(rows)` is the diagonal.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the squared change in the predictions when training rows swap
        that column; they sum to 1.
    columns_ : tuple
        Each column's `name`, its `kind`, and why it was `left_out`, if it was.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `X` was a data frame whose names are all text.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from hyperkernels import HyperkernelClassifier
    >>> X = pd.DataFrame({"area": np.linspace(40, 140, 40), "side": ["north", "south"] * 20})
    >>> y = np.where(X["area"] + 40 * (X["side"] == "south") > 110, "dear", "cheap")
    >>> model = HyperkernelClassifier().fit(X, y)
    >>> new = pd.DataFrame({"area": [50.5, 130.5], "side": ["north", "south"]})
    >>> model.predict(new).tolist()
    ['cheap', 'dear']
    >>> model.predict_proba(new).round()
    array([[1., 0.],
           [0., 1.]])
    """

    _enriches = True

    def __init__(
        self,
        *,
        class_weight: Mapping[Any, float] | str | None = None,
        categorical: Selection = None,
        text: Selection = None,
        keep: Selection = None,
        group: Name | None = None,
        monotonic_cst: Mapping[Name, int] | ArrayLike | None = None,
        periodic: Mapping[Name, float] | None = None,
        warm_start: bool = False,
        fixed_kernel: bool = False,
        effort: str = "default",
        memory_limit: int | str = DEFAULT_MEMORY_LIMIT,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.class_weight = class_weight
        self.categorical = categorical
        self.text = text
        self.keep = keep
        self.group = group
        self.monotonic_cst = monotonic_cst
        self.periodic = periodic
        self.warm_start = warm_start
        self.fixed_kernel = fixed_kernel
        self.effort = effort
        self.memory_limit = memory_limit
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the kernel, the blend of machines and their calibration.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_samples, n_features)
            Numbers, categorical columns, dates and missing values, as they come. A Dask data
            frame is read by partitions.
        y : array-like of shape (n_samples,)
            The labels, of any one type.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight is a count: a weight of 2 gives the result of a repeated row.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        last = getattr(self, "model_", None)
        earlier = earlier_fit(last, warm_start=self.warm_start, fixed_kernel=self.fixed_kernel)
        with self._fitting() as budget:
            fixed = last if self.fixed_kernel else None
            prepared = prepare_fit(self, X, y, sample_weight, task="classification", fixed=fixed)
            training = prepared.training
            log_class_weights = _log_class_weights(self.class_weight, training)
            task = fit_classification(training, budget.for_table(training), earlier)
            # Any swap makes a known row unknown, so the importances are measured without recall.
            model = assemble_model(
                ClassificationModel,
                prepared,
                budget,
                task=replace(task, recall=None),
                classes=training.classes,
                log_class_weights=log_class_weights,
            )
            self.model_ = replace(model, task=task)
        return self

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, sorted, in their own type."""
        return self._fitted_model().classes

    @property
    def blend_(self) -> dict[str, float]:
        """A description of each machine in the blend, whose wording may change, and its weight."""
        return dict(self._fitted_model().task.blend)

    def predict_proba(self, X: Any) -> Matrix:
        """Predict calibrated probabilities.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_samples, n_features)
            Raw rows, or dicts, with the columns of `fit`. A Dask frame gives lazy arrays.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return self._answer(X, self._fitted_model().outputs)

    def predict_log_proba(self, X: Any) -> Matrix:
        """The logarithms of `predict_proba`, exact also where that rounds to 0.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_samples, n_features)
            Raw rows, or dicts, with the columns of `fit`. A Dask frame gives lazy arrays.

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return self._answer(X, lambda rows: log_softmax(self.model_.logits(rows), axis=1))

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict the class with the highest probability.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_samples, n_features)
            Raw rows, or dicts, with the columns of `fit`. A Dask frame gives lazy arrays.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            Members of `classes_`.
        """
        return self._answer(X, self._fitted_model().labels)


def _log_class_weights(class_weight: Any, training: Training) -> Vector | None:
    classes = training.classes.tolist()
    totals = training.class_totals()
    if class_weight is None:
        return None
    if class_weight == "balanced":
        return -np.log(np.where(totals > 0, totals, 1.0))
    if not isinstance(class_weight, Mapping) or not all(
        isinstance(weight, Real) and 0 <= float(weight) < np.inf for weight in class_weight.values()
    ):
        raise InputError(
            f"class_weight is None, 'balanced' or a dict of weights of at least 0, "
            f"not {class_weight!r}"
        )
    # A fold may lack a class that the weights name, but then they name all the others.
    unknown = [label for label in class_weight if label not in classes]
    if unknown and any(label not in class_weight for label in classes):
        raise InputError(f"class_weight names {unknown[0]!r}, which is not among {classes}")
    weights = np.array([class_weight.get(label, 1.0) for label in classes], dtype=np.float64)
    if not (weights * totals).any():
        raise InputError("class_weight is 0 for every class; give one a positive weight")
    with np.errstate(divide="ignore"):
        return np.log(weights)
