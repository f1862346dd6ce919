"""The default regressor."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from hyperkernels.data.rows import Rows
from hyperkernels.data.weights import check_weights
from hyperkernels.encoding.targets import numeric_targets
from hyperkernels.estimators.default.base import DefaultEstimator, assemble_model, earlier_fit
from hyperkernels.estimators.default.inputs import new_table
from hyperkernels.estimators.default.leave_one_out import predict_leave_one_out
from hyperkernels.estimators.default.levels import (
    checked_times,
    levels_of_coverage,
    levels_of_quantiles,
)
from hyperkernels.estimators.default.preparation import Prepared, prepare_fit
from hyperkernels.estimators.default.scoring import score_means
from hyperkernels.inspection.runs import find_hits, unfinished_runs
from hyperkernels.inspection.suggestion import GOALS, suggest
from hyperkernels.model.model import RegressionModel
from hyperkernels.model.regression.predictive import (
    Predictive,
    covariance_size,
    draws_size,
)
from hyperkernels.model.regression.several import AnyRegression
from hyperkernels.model.regression.survival import SURVIVAL_LEVELS
from hyperkernels.runtime.arrays import Indices, Matrix
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.memory import DEFAULT_MEMORY_LIMIT, format_size, parse_size
from hyperkernels.runtime.options import check_choice, check_count
from hyperkernels.runtime.progress import showing_progress, stage
from hyperkernels.runtime.remarks import gathering_remarks
from hyperkernels.runtime.threads import using_threads
from hyperkernels.solvers.budget import Budget
from hyperkernels.storage.registry import storable
from hyperkernels.tables.header import Name, Selection
from hyperkernels.tables.table import Table, as_array, is_partitioned
from hyperkernels.tasks.regression.bounds import check_within, given_bounds
from hyperkernels.tasks.regression.model import fit_regression
from hyperkernels.tasks.regression.transform_choice import NAMED_POWERS, POWER_NAMES


@storable("HyperkernelRegressor")
class HyperkernelRegressor(RegressorMixin, DefaultEstimator[RegressionModel]):
    """Regression on a raw table, with a kernel that is learned from it.

    Parameters
    ----------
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
    exposure : str or int, default=None
        The name or position of a column with each row's exposure, such as the years insured. The
        target is then a count, whose mean is the exposure times a rate. A new row without an
        exposure gets the rate.
    noise_std : str or int, default=None
        The name or position of a column with the standard deviation of each target's error of
        measurement, to which a learned noise is added. New rows need not have it.
    monotonic_cst : dict or array-like of shape (n_features,), default=None
        For each column, 1 if the prediction must never fall as it rises, -1 for the reverse, and
        0 for no constraint. A dict names only the constrained columns. This holds for every row,
        also beyond the training range. Such a column does not interact with the others.
    periodic : dict, default=None
        The period of each column that repeats, such as ``{"wind": 360}``.
    keep_outliers : bool, default=False
        Whether to fit every row as it stands. Otherwise a row is left out, with a warning, if its
        target is a code for missing such as −999, or if the others are predicted closely and it
        would fit them but for a power of ten.
    target_transform : {"auto", "none", "sqrt", "log"} or None, default="auto"
        The scale on which the kernel models each target. A root or logarithm starts a little
        below the least target, so it takes any numbers. `predict` gives the mean under each.
    bounds : "auto", "none", None or (low, high), default="auto"
        What no prediction, interval or quantile passes. "auto" finds the bounds that each target
        plainly has, such as 0 for counts and costs. A pair holds for every target, and None in
        it leaves that side open.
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
    kernel_ : callable
        The learned kernel: `kernel_(rows, other_rows)` is its Gram matrix on raw rows, and
        `kernel_.diag(rows)` is the diagonal.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the squared change in the predictions when training rows swap
        that column; they sum to 1.
    columns_ : tuple
        Each column's `name`, its `kind`, and why it was `left_out`, if it was.
    outlier_indices_ : ndarray of shape (n_outliers,)
        The positions of the rows whose targets were left out as mistyped or as codes.
    target_transform_ : str, or list of n_targets str
        The scale that was used: "none", "sqrt" or "log".
    bounds_ : ndarray of shape (2,) or (n_targets, 2)
        The lower and the upper bound; an open side is infinite.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `X` was a data frame whose names are all text.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from hyperkernels import HyperkernelRegressor
    >>> X = pd.DataFrame({"area": np.linspace(40, 140, 40), "side": ["north", "south"] * 20})
    >>> y = 3 * X["area"] + 100 * (X["side"] == "south")
    >>> model = HyperkernelRegressor().fit(X, y)
    >>> new = pd.DataFrame({"area": [100.0], "side": ["south"]})
    >>> model.predict(new).round(-2)
    array([400.])
    >>> model.predict_interval(new, coverage=0.9).shape
    (1, 2)
    >>> model.predict_quantiles(new, [0.1, 0.5, 0.9]).shape
    (1, 3)
    >>> candidates = pd.DataFrame({"area": [60.0, 150.0, 150.0], "side": ["south"] * 2 + ["north"]})
    >>> model.suggest(candidates)
    array([1])
    >>> model.sample_y(candidates, 5).shape
    (3, 5)
    """

    _enriches = True

    def __init__(
        self,
        *,
        categorical: Selection = None,
        text: Selection = None,
        keep: Selection = None,
        group: Name | None = None,
        exposure: Name | None = None,
        noise_std: Name | None = None,
        monotonic_cst: Mapping[Name, int] | ArrayLike | None = None,
        periodic: Mapping[Name, float] | None = None,
        keep_outliers: bool = False,
        target_transform: str | None = "auto",
        bounds: str | tuple[float | None, float | None] | None = "auto",
        warm_start: bool = False,
        fixed_kernel: bool = False,
        effort: str = "default",
        memory_limit: int | str = DEFAULT_MEMORY_LIMIT,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.categorical = categorical
        self.text = text
        self.keep = keep
        self.group = group
        self.exposure = exposure
        self.noise_std = noise_std
        self.monotonic_cst = monotonic_cst
        self.periodic = periodic
        self.keep_outliers = keep_outliers
        self.target_transform = target_transform
        self.bounds = bounds
        self.warm_start = warm_start
        self.fixed_kernel = fixed_kernel
        self.effort = effort
        self.memory_limit = memory_limit
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the kernel, the regression and its uncertainty.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_samples, n_features)
            Numbers, categorical columns, dates and missing values, as they come. A Dask data
            frame is read by partitions.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets. Of several, each is learned from the rows that have it. A target is
            censored if it is text such as ">20" or "<0.5", or if `y` is a structured array of
            (event, time) whose event is False. A row of weight 0 may lack every target, which
            tells `suggest` that this run failed or is under way.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight is a count: a weight of 2 gives the result of a repeated row.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        transform = "none" if self.target_transform is None else self.target_transform
        check_choice("target_transform", transform, ("auto", *NAMED_POWERS))
        power, bounds = NAMED_POWERS.get(transform), given_bounds(self.bounds)
        last = getattr(self, "model_", None)
        earlier = earlier_fit(last, warm_start=self.warm_start, fixed_kernel=self.fixed_kernel)
        with self._fitting() as budget:
            prepared = prepare_fit(
                self,
                X,
                y,
                sample_weight,
                task="regression",
                screen=not self.keep_outliers,
                fixed=last if self.fixed_kernel else None,
            )
            training = prepared.training
            if bounds is not None and len(prepared.outliers) and not is_partitioned(X):
                mistyped = np.setdiff1d(prepared.outliers, training.coded)
                weights = check_weights(sample_weight, len(training.merged_into))
                check_within(bounds, numeric_targets(as_array(y), weights)[mistyped])
            task = fit_regression(training, budget.for_table(training), power, bounds, earlier)
            self.model_ = _regression_model(task, prepared, budget, bool(self.keep_outliers))
        return self

    @property
    def outlier_indices_(self) -> Indices:
        """The positions of the training rows that were left out for their targets."""
        return np.array(self._fitted_model().outliers, np.intp)

    @property
    def target_transform_(self) -> str | list[str]:
        """The scale on which each target is modelled: "none", "sqrt" or "log"."""
        chosen = [POWER_NAMES[each.power] for each in self._fitted_model().task.transforms]
        return chosen[0] if self.model_.flat_target else chosen

    @property
    def bounds_(self) -> Matrix:
        """Each target's lower and upper bound; an open side is infinite."""
        bounds = np.array([(each.low, each.high) for each in self._fitted_model().task.transforms])
        return bounds[0] if self.model_.flat_target else bounds

    def predict(
        self, X: Any, return_std: bool = False, return_cov: bool = False, *, noise: bool = True
    ) -> Any:
        """Predict the mean of the target.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_samples, n_features)
            Raw rows, or dicts, with the columns of `fit`. A Dask frame gives lazy arrays.
        return_std : bool, default=False
            Whether to return the deviations too.
        return_cov : bool, default=False
            Whether to return the covariance between the rows too. It must fit in `memory_limit`.
        noise : bool, default=True
            With False, the deviations or the covariance are those of the function itself,
            without the noise of an observation.

        Returns
        -------
        mean : ndarray of shape (n_samples,) or (n_samples, n_targets)
            The mean of the target.
        std : ndarray of the same shape
            Only with `return_std`: the standard deviation of a new observation from the mean,
            noise included.
        cov : ndarray of shape (n_samples, n_samples) or (n_samples, n_samples, n_targets)
            Only with `return_cov`: the covariance of new observations. Its diagonal is `std`².
        """
        if return_std and return_cov:
            raise InputError("ask for return_std or return_cov; std² is the covariance's diagonal")
        if return_cov:
            return self._means_and_covariance(X, noise)
        model = self._fitted_model()
        if not return_std:
            return model.shaped(self._answer(X, model.outputs))

        def moments(rows: Rows) -> Matrix:
            predictive = Predictive(model.task, rows)
            return np.stack([predictive.mean(), predictive.deviation(noise=noise)], axis=-1)

        both = model.shaped(self._answer(X, moments))
        return both[..., 0].copy(), both[..., 1].copy()

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Matrix:
        """Predict bounds that hold a share of new observations.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_samples, n_features)
            Raw rows, or dicts, with the columns of `fit`. A Dask frame gives lazy arrays.
        coverage : float, default=0.9
            That share, between 0 and 1.

        Returns
        -------
        bounds : ndarray of shape (n_samples, 2) or (n_samples, n_targets, 2)
            The quantiles of (1 − coverage) / 2 and (1 + coverage) / 2.
        """
        return self.predict_quantiles(X, levels_of_coverage(coverage))

    def predict_quantiles(self, X: Any, quantiles: ArrayLike) -> Matrix:
        """Predict the values that given shares of new observations stay below.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_samples, n_features)
            Raw rows, or dicts, with the columns of `fit`. A Dask frame gives lazy arrays.
        quantiles : float or array-like of shape (n_quantiles,)
            Those shares, each between 0 and 1, in any order.

        Returns
        -------
        values : ndarray of shape (n_samples, n_quantiles) or (n_samples, n_targets, n_quantiles)
            A higher share never has a lower value. For one float, the last axis is left out.
        """
        levels, model = levels_of_quantiles(quantiles), self._fitted_model()
        width = model.n_outputs * len(levels)
        found = self._answer(
            X, lambda rows: Predictive(model.task, rows).quantiles(levels), width=width
        )
        return model.shaped(found if np.ndim(quantiles) else found[..., 0])

    def predict_survival(self, X: Any, times: ArrayLike) -> Matrix:
        """Predict the probability that the target exceeds each of some values.

        For a time to an event, that is the survival curve. It is the inverse of the quantiles.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_samples, n_features)
            Raw rows, or dicts, with the columns of `fit`. A Dask frame gives lazy arrays.
        times : float or array-like of shape (n_times,)
            Those values, in the target's units and in any order.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_times) or (n_samples, n_targets, n_times)
            A later time never has a higher one. For one float, the last axis is left out.
        """
        model = self._fitted_model()
        each = np.tile(checked_times(times), (model.n_outputs, 1))
        width = model.n_outputs * max(each.shape[1], len(SURVIVAL_LEVELS))
        found = self._answer(
            X, lambda rows: Predictive(model.task, rows).survival(each), width=width
        )
        return model.shaped(found if np.ndim(times) else found[..., 0])

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R², or Harrell's concordance if the model's targets or these are censored.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_samples, n_features)
            Raw rows, or dicts, with the columns of `fit`.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Their targets, in any form that `fit` takes.
        sample_weight : array-like of shape (n_samples,), default=None
            Their weights.

        Returns
        -------
        score : float
            Higher is better. Of several targets, the mean over them, each on the rows that have it.
        """
        return score_means(
            np.asarray(self.predict(X)), y, sample_weight, censored=self.model_.is_censored
        )

    def sample_y(
        self, X: Any, n_samples: int = 1, random_state: Any = 0, *, noise: bool = True
    ) -> Matrix:
        """Draw new observations of all rows together.

        A row's draws follow `predict_quantiles`, stay within `bounds_`, and have the mean and the
        deviation of `predict`.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_features)
            Raw rows, or dicts, with the columns of `fit`.
        n_samples : int, default=1
            How many draws.
        random_state : int, RandomState, Generator or None, default=0
            The same number gives the same draws.
        noise : bool, default=True
            With False, draw the function itself, without the noise of an observation.

        Returns
        -------
        draws : ndarray of shape (n_rows, n_samples) or (n_rows, n_targets, n_samples)
            In the target's units. Several targets are drawn independently.
        """
        check_count("n_samples", n_samples)
        is_generator = isinstance(random_state, np.random.Generator)
        random = random_state if is_generator else check_random_state(random_state)
        table = self._whole_table(X, "sample_y")
        self._check_size(
            draws_size(self.model_.task, len(table), int(n_samples)),
            f"drawing {len(table):,} rows {n_samples:,} time(s)",
            "ask for fewer rows or draws at once",
        )
        with gathering_remarks(), using_threads(self.n_jobs):
            draws = self.model_.joint_predictive(table).draws(n_samples, random, noise=noise)
        return draws[:, 0] if self.model_.n_outputs == 1 else draws

    def suggest(
        self, candidates: Any, count: int = 1, *, goal: str = "max", target: Name | None = None
    ) -> Indices:
        """Choose the candidates that are most worth trying next, as one varied batch.

        A candidate that repeats another, a training row or a run without a result is chosen only
        once no other is left. An empty one comes last of all. To tell `fit` of a run that failed
        or is under way, give it a target of NaN and a `sample_weight` of 0.

        Parameters
        ----------
        candidates : data frame, array-like or sparse matrix of shape (n_candidates, n_features)
            Raw rows, or dicts, with the columns of `fit`.
        count : int, default=1
            How many to choose.
        goal : {"max", "min", "learn"}, default="max"
            Seek the largest target or the smallest, by expected improvement and by the mean in
            turn; or just lower the uncertainty about all the candidates the most.
        target : str or int, default=None
            The name or position of the target to seek, if the model has several.

        Returns
        -------
        positions : ndarray of shape (count,)
            Distinct positions in `candidates`, counted from 0. Any first few are a batch too.
        """
        check_choice("goal", goal, GOALS)
        check_count("count", count)
        table = self._whole_table(candidates, "suggest")
        if count > len(table):
            raise InputError(f"there are only {len(table):,} candidates; ask for no more than that")
        self._check_size(
            len(table) * int(count), f"choosing {count:,} of {len(table):,} rows", "ask for fewer"
        )
        with using_threads(self.n_jobs), showing_progress(self.verbose), stage("Scoring rows"):
            return suggest(self.model_, table, count, goal, target)

    def predict_leave_one_out(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None
    ) -> Matrix:
        """Predict each training row from all the others, as if the kernel had not seen it either.

        A row that is far from its prediction may be a run that went wrong. Rows that are equal in
        every column and the target are left out together. A row that the fit does not use, as it
        weighs nothing or lies far from all others, gets the ordinary prediction.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_samples, n_features)
            The rows of `fit`, in any order. Other rows are refused.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Their targets. The columns of a data frame are matched by name.
        sample_weight : array-like of shape (n_samples,), default=None
            Their weights, as in `fit`.

        Returns
        -------
        means : ndarray of the shape of y
            In the order of `X`, and of the columns of `y`.
        """
        table = self._whole_table(X, "predict_leave_one_out")
        with gathering_remarks(), using_threads(self.n_jobs):
            return predict_leave_one_out(self, self.model_, table, y, sample_weight)

    def _means_and_covariance(self, X: Any, noise: bool) -> tuple[Matrix, Matrix]:
        table, model = self._whole_table(X, "return_cov"), self.model_
        self._check_size(
            covariance_size(model.task, len(table)),
            f"the joint distribution of {len(table):,} rows",
            "ask about fewer at once, use return_std",
        )
        with gathering_remarks(), using_threads(self.n_jobs):
            predictive = model.joint_predictive(table)
            means, covariance = predictive.mean(), predictive.covariance(noise=noise)
        return model.shaped(means), covariance[..., 0] if model.n_outputs == 1 else covariance

    def _whole_table(self, X: Any, purpose: str) -> Table:
        check_is_fitted(self)
        if is_partitioned(X):
            raise InputError(f"{purpose} needs all rows at once; pass X.compute(), or a sample")
        return new_table(self, self.model_.reader, X)

    def _check_size(self, n_values: int, task: str, cure: str) -> None:
        if 8 * n_values > (limit := parse_size(self.memory_limit)):
            raise InputError(
                f"{task} takes {format_size(8 * n_values)}, and memory_limit is "
                f"{format_size(limit)}; {cure}, or raise the limit"
            )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _regression_model(
    task: AnyRegression, prepared: Prepared, budget: Budget, keep_outliers: bool
) -> RegressionModel:
    training, unfinished = prepared.for_kernel(task.kernel).training, None
    if (table := training.unfinished) is not None:
        started = np.zeros(len(table), bool)
        unfinished = unfinished_runs(training.encoder, training.constants, table, started)
    return assemble_model(
        RegressionModel,
        prepared,
        budget,
        task=task,
        event_name=prepared.event_name,
        keep_outliers=keep_outliers,
        flat_target=training.flat_target,
        outliers=prepared.outliers,
        constants=training.constants,
        hits=find_hits(training),
        unfinished=unfinished,
    )
