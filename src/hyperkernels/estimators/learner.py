"""Learning a kernel alone, for use in other methods."""

from dataclasses import fields
from typing import Any, Self, cast, get_args

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from hyperkernels.data.rows import Layout, Rows
from hyperkernels.encoding.columns.encoder import Column
from hyperkernels.encoding.targets import Task, likely_task
from hyperkernels.encoding.training import Training
from hyperkernels.estimators.convergence import warn_if_unfinished
from hyperkernels.estimators.default.inputs import answer_rows
from hyperkernels.estimators.default.preparation import prepare_fit
from hyperkernels.estimators.default.table_kernel import TableKernel
from hyperkernels.estimators.default.tabular import TabularEstimator
from hyperkernels.estimators.nested import NestedOptions
from hyperkernels.estimators.numeric import takes_objects, validate_numbers
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.learning.default_kernel import LearningState
from hyperkernels.model.kernel_features import MAX_LANDMARKS, Features
from hyperkernels.papers.hyperkernel import named_qualities
from hyperkernels.papers.hyperkernel.coded_targets import sample_of_numbers
from hyperkernels.papers.hyperkernel.families.base import Hyperkernel
from hyperkernels.papers.hyperkernel.families.explicit import Explicit
from hyperkernels.papers.hyperkernel.machines.duals import OneClassSVM
from hyperkernels.papers.hyperkernel.pairing import Outcome, Pairing
from hyperkernels.runtime.arrays import Matrix
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.memory import DEFAULT_MEMORY_LIMIT
from hyperkernels.runtime.options import check_choice, check_count
from hyperkernels.runtime.remarks import warn
from hyperkernels.runtime.threads import using_threads
from hyperkernels.solvers.budget import Budget
from hyperkernels.storage.registry import storable
from hyperkernels.tables.header import Selection
from hyperkernels.tables.table import as_array
from hyperkernels.tasks.classification.kernels import learn_least_squares_kernel
from hyperkernels.tasks.regression.extremes import ordinary_rows
from hyperkernels.tasks.regression.fitting import learn_regression_kernel


@storable("KernelLearner")
class KernelLearner(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, NestedOptions, TabularEstimator
):
    """Learns a kernel from a table and its targets: any family, by any quality.

    Parameters
    ----------
    hyperkernel : Hyperkernel, default=None
        One of `hyperkernels.families`, or your own. None is the kernel of the default estimators,
        which takes none of `expansion`, `solver`, `max_terms`, `tol` and `standardise`.
    quality : str, machine or callable, default="evidence"
        "evidence", "logistic_evidence", "leave_one_out", "alignment", "centred_alignment",
        "inverse_alignment" or
        "risk"; a machine of `hyperkernels.quality`, for its risk; or a function from targets of
        shape (n, q) and weights of shape (n,) to a `Quality`.
    lambda_q : float, default=None
        The weight of the kernel's size. For a family None is 1, or 1/n for a quality that averages
        over n rows. For the default kernel None is one row's share of the quality.
    expansion : {"series", "pivots"}, default="series"
        The hyperkernel's own series, or the paper's expansion.
    solver : {"auto", "sdp"}, default="auto"
        The descent, or the printed semidefinite program of a risk or of the inverse alignment.
    max_terms : int, default=None
        The most terms of the series (None is 64) or pivots (None is 32).
    tol : float, default=1e-6
        The descent ends when `gap_` is at most this share of the objective's size.
    max_rows : int, default=2000
        The kernel is learned from a sample of this many rows where there are more. With every other
        option at its default, the sample is the default estimators' own.
    standardise : bool, default=True
        Whether to read a raw table. A family then sees its numbers standardised, followed by
        indicators of its categories and 32 principal components of each text.
        With False, it sees a numeric array as given. Kernels on objects always see those.
    task : {"classification", "regression"}, default=None
        By default, text or at most 12 distinct whole numbers are classes.
    n_components : int, default=1000
        The most features that `transform` gives. Each belongs to one training row.
    categorical : names or positions of columns, default=None
        Columns to treat as categories although they hold numbers.
    text : names or positions of columns, default=None
        Columns to treat as text although they look like categories, IDs or numbers.
    keep : names or positions of columns, default=None
        Columns to use although they look like IDs.
    keep_outliers : bool, default=False
        Whether the default kernel and quality learn from every row, also one whose target
        `HyperkernelRegressor` would leave out as mistyped. Other choices always do.
    memory_limit : int or str, default="2GB"
        What a sparse matrix may take once it is dense.
    n_jobs : int, default=None
        Threads; None uses all cores.
    random_state : int, RandomState or None, default=0
        Picks the rows of a sample.
    verbose : bool, default=False
        Show progress on standard error.

    Attributes
    ----------
    kernel_ : callable
        `kernel_(rows, other_rows)` is the Gram matrix on rows like those of the fit.
    objective_ : float
        The minimum reached.
    gap_ : float or None
        For a risk or the inverse alignment, a bound on the distance to the true minimum. For other
        qualities, how far the point is from stationary. None for the default kernel.
    weights_ : ndarray or None
        The θ of the series, or the β of the pivots. None for the default kernel.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `X` was a data frame whose names are all text.

    Examples
    --------
    >>> from sklearn.svm import SVC
    >>> from hyperkernels import KernelLearner
    >>> from hyperkernels.families import ARD
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(30, centers=[[-3, 0], [3, 0]], random_state=0)
    >>> learner = KernelLearner(hyperkernel=ARD(), quality="centred_alignment").fit(X, y)
    >>> SVC(kernel=learner.kernel_).fit(X, y).predict([[-3, 0], [3, 0]])
    array([0, 1])
    """

    def __init__(
        self,
        *,
        hyperkernel: Hyperkernel | None = None,
        quality: named_qualities.Choice = "evidence",
        lambda_q: float | None = None,
        expansion: str = "series",
        solver: str = "auto",
        max_terms: int | None = None,
        tol: float = 1e-6,
        max_rows: int = 2000,
        standardise: bool = True,
        task: Task | None = None,
        n_components: int = 1000,
        categorical: Selection = None,
        text: Selection = None,
        keep: Selection = None,
        keep_outliers: bool = False,
        memory_limit: int | str = DEFAULT_MEMORY_LIMIT,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.hyperkernel = hyperkernel
        self.quality = quality
        self.lambda_q = lambda_q
        self.expansion = expansion
        self.solver = solver
        self.max_terms = max_terms
        self.tol = tol
        self.max_rows = max_rows
        self.standardise = standardise
        self.task = task
        self.n_components = n_components
        self.categorical = categorical
        self.text = text
        self.keep = keep
        self.keep_outliers = keep_outliers
        self.memory_limit = memory_limit
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self, X: Any, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn the kernel.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_samples, n_features)
            A raw table; with `standardise=False`, numbers with no missing values.
        y : array-like of shape (n_samples,) or (n_samples, n_targets), default=None
            Labels, or numeric targets. Only the quality `OneClassSVM` needs none.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight is a count: a weight of 2 gives the result of a repeated row.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        with self._fitting() as budget:
            check_count("n_components", self.n_components, most=MAX_LANDMARKS)
            pairing = Pairing(
                **{field.name: getattr(self, field.name) for field in fields(Pairing)}
            )
            task = self._task(y)
            if self.standardise and not takes_objects(self):
                screen = task == "regression" and pairing.is_default and not self.keep_outliers
                prepared = prepare_fit(self, X, y, sample_weight, task=task, screen=screen)
                training = prepared.training
                self._warn_if_columns_move(training.encoder.layout)
                outcome = (
                    _default_kernel(training, budget.for_table(training))
                    if pairing.is_default
                    else pairing.on_table(training, task, budget.random)
                )
                if isinstance(outcome.kernel, LearnedKernel):
                    prepared = prepared.for_kernel(outcome.kernel)
                self._reader = reader = prepared.reader
                self.kernel_: Any = TableKernel(reader.encoder, outcome.kernel, reader.named)
                # These are in random order already.
                landmarks = prepared.training.rows[
                    np.arange(min(len(training.rows), self.n_components))
                ]
            else:
                sample = sample_of_numbers(*self._numbers(X, y, task), sample_weight, task)
                outcome = pairing.on_numbers(sample, budget.random)
                self.kernel_ = outcome.kernel
                chosen = budget.random.permutation(len(sample))[: self.n_components]
                landmarks = sample.rows[np.sort(chosen)]
            self.objective_, self.gap_, self.weights_ = outcome.value, outcome.gap, outcome.weights
            self._features = Features(outcome.kernel, landmarks)
            if outcome.descent is not None:
                warn_if_unfinished(self, *outcome.descent)
        return self

    def transform(self, X: Any) -> Matrix:
        """Compute Nyström features, whose inner products approximate `kernel_`.

        Parameters
        ----------
        X : data frame, dicts, array-like or sparse matrix of shape (n_samples, n_features)
            Rows like those of `fit`.

        Returns
        -------
        features : ndarray of shape (n_samples, n_landmarks)
            There are at most `n_components` landmarks.
        """
        check_is_fitted(self)
        if isinstance(self.kernel_, TableKernel):
            return answer_rows(self, self._reader, X, self._features, self._n_features_out)
        with using_threads(self.n_jobs):
            x = validate_numbers(self, X, reset=False)
            return self._features(Rows.of(x, objects=self.kernel_.takes_objects))

    @property
    def columns_(self) -> tuple[Column, ...]:
        """Each input column's `name`, its `kind`, and why it was `left_out`, if it was."""
        check_is_fitted(self)
        return self._reader.encoder.columns

    @property
    def _n_features_out(self) -> int:
        return len(self._features.landmarks)

    def _task(self, y: ArrayLike | None) -> Task | None:
        if isinstance(self.quality, OneClassSVM):
            return None
        if y is None:
            raise InputError("KernelLearner requires y to be passed, but the target y is None")
        if self.task is not None:
            check_choice("task", self.task, get_args(Task))
        implied = named_qualities.task_of(self.quality)
        if implied and self.task not in (None, implied):
            raise InputError(f"{self.quality} is for {implied}, not {self.task}; leave out task")
        return implied or self.task or likely_task(as_array(y))

    def _warn_if_columns_move(self, layout: Layout) -> None:
        """Listed kernels pick columns by position, and a raw table's may not keep theirs."""
        owners = np.concatenate([layout.numbers, layout.codes, layout.texts])
        if isinstance(self.hyperkernel, Explicit) and (owners != np.arange(len(owners))).any():
            warn(
                "the listed kernels see the encoded columns, whose positions differ from the "
                "table's; to keep them, pass a numeric array and standardise=False"
            )

    def _numbers(self, X: Any, y: Any, task: Task | None) -> tuple[Matrix, Any]:
        if task is None:
            return validate_numbers(self, X), None
        return validate_numbers(self, X, y, multi_output=task == "regression")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = not isinstance(self.quality, OneClassSVM)
        tags.input_tags.allow_nan = tags.input_tags.sparse = bool(self.standardise)
        return tags


def _default_kernel(training: Training, budget: Budget) -> Outcome:
    if training.classes is None:
        learned = cast(
            LearningState, learn_regression_kernel(ordinary_rows(training), budget).learned
        )
    else:
        learned = learn_least_squares_kernel(training.as_sample(), training.encoder.layout, budget)
    return Outcome(learned.kernel, learned.value)
