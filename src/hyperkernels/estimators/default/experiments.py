"""What the default regressor offers someone who plans experiments."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from hyperkernels.data.rows import UNSEEN_LEVEL, Rows
from hyperkernels.data.weights import check_weights
from hyperkernels.encoding.checks.suspicions import missing_cells
from hyperkernels.encoding.constant_columns import Constants, read_settings
from hyperkernels.encoding.fixed_encoder import read_with, with_new_levels
from hyperkernels.encoding.targets import numeric_targets
from hyperkernels.encoding.training import Training
from hyperkernels.estimators.default.refitting import RefittedEstimator
from hyperkernels.estimators.default.tabular import given_names
from hyperkernels.inspection.acquisition import best_batch, best_so_far, hopes, most_telling_batch
from hyperkernels.inspection.candidates import Candidates
from hyperkernels.inspection.runs import Hits, Unfinished
from hyperkernels.model.regression.fitted import Regression
from hyperkernels.model.regression.predictive import Predictive, covariance_size, draws_size
from hyperkernels.runtime.arrays import Indices, Mask, Matrix
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.memory import format_size, parse_size
from hyperkernels.runtime.options import check_choice, check_count
from hyperkernels.runtime.remarks import gathering_remarks, warn
from hyperkernels.runtime.threads import using_threads
from hyperkernels.tables.header import Name
from hyperkernels.tables.table import Table, as_array, is_partitioned
from hyperkernels.tables.typed import TypedTable
from hyperkernels.tasks.regression.extremes import ordinary_rows
from hyperkernels.tasks.regression.leave_one_out import leave_one_out_means
from hyperkernels.tasks.regression.outliers import find_outliers
from hyperkernels.tasks.regression.same_rows import difference

_SIGNS = {"max": 1.0, "min": -1.0}


class ExperimentingEstimator(RefittedEstimator):
    """Joint predictions, the choice of new runs, and the check of old ones."""

    keep_outliers: bool
    _model: Regression
    _constants: Constants
    _hits: Hits | None
    _unfinished: Unfinished | None

    def sample_y(
        self, X: Any, n_samples: int = 1, random_state: Any = 0, *, noise: bool = True
    ) -> Matrix:
        """Draw new observations of all rows together.

        A row's draws roughly follow `predict_quantiles`, and stay within `bounds_`. They have the
        mean and the deviation of `predict` as far as that allows.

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
            draws_size(self._model, len(table), int(n_samples)),
            f"drawing {len(table):,} rows {n_samples:,} time(s)",
            "ask for fewer rows or draws at once",
        )
        with gathering_remarks(), using_threads(self.n_jobs):
            rows, apart = self._rows_and_apart(table)
            draws = Predictive(self._model, rows, apart).draws(n_samples, random, noise=noise)
        return draws[:, 0] if self._n_outputs == 1 else draws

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
        check_choice("goal", goal, (*_SIGNS, "learn"))
        check_count("count", count)
        table = self._whole_table(candidates, "suggest")
        if count > len(table):
            raise InputError(f"there are only {len(table):,} candidates; ask for no more than that")
        place = 0 if goal == "learn" and target is None else self._target_place(target)
        self._check_size(
            len(table) * int(count), f"choosing {count:,} of {len(table):,} rows", "ask for fewer"
        )
        if goal != "learn" and len(self._outliers):
            warn(
                f"the fit left out {len(self._outliers):,} row(s) for their targets, and so does "
                "the search; if such a run is true, fit with keep_outliers=True or --keep-outliers"
            )
        with gathering_remarks(), using_threads(self.n_jobs):
            model, run = self._model, self._neighbours.rows
            pool, offered = self._candidates(table)
            if goal == "learn":
                return most_telling_batch(offered, model.uncertainty.noise, count)
            means = _SIGNS[goal] * hopes(model, pool, run, self._hits, place)
            return best_batch(offered, means, best_so_far(model, run, place, _SIGNS[goal]), count)

    def _candidates(self, table: Table) -> tuple[Rows, Candidates]:
        """As the model sees them, with a code for each new level; and as the search does."""
        known = self.encoder_ if self._unfinished is None else self._unfinished.encoder
        _, typed = read_with(known, table)
        self._read(TypedTable(table.names, typed, table.row_numbers, checked=table.checked))
        used = [typed[j] for j in known.used]
        encoder = with_new_levels(known, used, groups=False)
        pool = encoder.assemble(encoder.values(used), range(len(table)))
        budget = read_settings(table, self._constants)
        empty = np.isfinite(budget).sum(axis=1) == 0
        for column in used:
            empty &= missing_cells(column.values)
        return pool, Candidates.of(
            encoder,
            pool,
            budget,
            empty,
            run=self._neighbours.rows,
            unfinished=self._unfinished,
            constants=self._constants,
            variance=self._model.uncertainty.variance,
        )

    def _remember_runs(self, training: Training) -> None:
        """Keep what `suggest` needs of the table that the model has just been fitted to."""
        self._constants, self._unfinished = training.constants, None
        self._hits = Hits.of(training.keeping_texts(self._model.kernel.used_features))
        if (table := training.unfinished) is not None:
            self._remember_unfinished(table, np.zeros(len(table), bool))

    def _remember_unfinished(self, table: Table, started: Mask) -> None:
        """These rows are not learned from, so cells that cannot be read do not fail the fit."""
        try:
            self._unfinished = Unfinished.of(self.encoder_, self._constants, table, started)
        except InputError as error:
            warn(f"suggest may repeat the runs without a target, as {error}")

    def predict_leave_one_out(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None
    ) -> Matrix:
        """Predict each training row from all the others, with the kernel as it was learned.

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
        table = replace(self._whole_table(X, "predict_leave_one_out"), checked=True)
        with gathering_remarks(), using_threads(self.n_jobs):
            names, order = given_names(y), np.arange(self._n_outputs)
            given = as_array(y.toarray() if sparse.issparse(y) else y)
            weights = check_weights(sample_weight, len(table))
            targets = numeric_targets(given, weights if len(given) == len(table) else None)
            if len(names) > 1 and set(names) == set(self._target_names):
                order = np.array(list(map(names.index, self._target_names)))
                y = targets = targets[:, order]
            training = self._prepare_table(table, y, sample_weight, "regression", self.encoder_)
            rows = training.encoder.encode(table)
            labelled = np.flatnonzero(~np.isnan(targets).any(axis=1))
            self._check_same_rows(training, rows[labelled], targets[labelled])
            if not self.keep_outliers:
                training = ordinary_rows(find_outliers(training.ungrouped()).applied_to(training))
            left_out = np.flatnonzero(training.merged_into < 0)
            unused = rows[left_out] if len(left_out) else None
            budget = self._budget().for_table(training)
            means = leave_one_out_means(self._model, training, unused, budget)
        return means[:, 0] if training.flat_target else means[:, np.argsort(order)]

    def _check_same_rows(self, training: Training, rows: Rows, targets: Matrix) -> None:
        n_outliers = len(self._outliers)
        if cause := difference(self._model, self._neighbours, n_outliers, training, rows, targets):
            raise InputError(
                f"{cause}; give predict_leave_one_out the X, y and sample_weight of the fit, "
                "or use predict for other rows"
            )

    def _means_and_covariance(self, X: Any, noise: bool) -> tuple[Matrix, Matrix]:
        table, q = self._whole_table(X, "return_cov"), self._n_outputs
        self._check_size(
            covariance_size(self._model, len(table)),
            f"the joint distribution of {len(table):,} rows",
            "ask about fewer at once, use return_std",
        )
        with gathering_remarks(), using_threads(self.n_jobs):
            predictive = Predictive(self._model, *self._rows_and_apart(table))
            means, found = predictive.mean(), predictive.covariance(noise=noise)
        return means, found[..., 0] if q == 1 else found

    def _whole_table(self, X: Any, purpose: str) -> Table:
        check_is_fitted(self)
        if is_partitioned(X):
            raise InputError(f"{purpose} needs all rows at once; pass X.compute(), or a sample")
        return self._table(X, reset=False)

    def _rows_and_apart(self, table: Table) -> tuple[Rows, Rows]:
        """The rows as `predict` has them, and with two new levels no longer sharing one code."""
        encoder, every = self.encoder_, range(len(table))
        rows = encoder.assemble(self._read(table), every)
        if not (rows.codes == UNSEEN_LEVEL).any():
            return rows, rows
        typed = encoder.typed(table.select(encoder.used))
        wider = with_new_levels(encoder, typed, groups=False)
        return rows, wider.assemble(wider.values(typed), every)

    def _check_size(self, n_values: int, task: str, cure: str) -> None:
        if 8 * n_values > (limit := parse_size(self.memory_limit)):
            raise InputError(
                f"{task} takes {format_size(8 * n_values)}, and memory_limit is "
                f"{format_size(limit)}; {cure}, or raise the limit"
            )

    def _target_place(self, target: Name | None) -> int:
        names = list(self._target_names)
        if target is None and len(names) == 1:
            return 0
        if target in names:
            return names.index(target)
        if isinstance(target, Integral) and 0 <= int(target) < len(names):
            return int(target)
        cause = "several targets" if target is None else f"no target {target!r}"
        raise InputError(f"the model has {cause}; say which of {names} to seek, as the target")
