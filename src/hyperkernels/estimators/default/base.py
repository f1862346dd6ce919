"""What the default regressor, classifier and detector share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from hyperkernels.data.rows import Layout, Rows
from hyperkernels.data.vectors import Vectors
from hyperkernels.encoding.partitions import (
    Partitions,
    check_notation,
    located,
    map_partitions,
)
from hyperkernels.encoding.targets import Task
from hyperkernels.encoding.training import Training
from hyperkernels.estimators.default.tabular import TabularEstimator
from hyperkernels.runtime.arrays import Indices
from hyperkernels.runtime.memory import parse_size
from hyperkernels.runtime.progress import showing_progress
from hyperkernels.runtime.remarks import gathering_remarks, recording_warnings
from hyperkernels.runtime.threads import using_threads
from hyperkernels.solvers.budget import Budget
from hyperkernels.tables.table import is_partitioned
from hyperkernels.tasks.regression.outliers import find_outliers, warn_of

_NO_ROWS = np.empty(0, np.intp)


class DefaultEstimator(TabularEstimator):
    """A subclass has the options `n_jobs`, `random_state` and `verbose` too."""

    random_state: Any
    verbose: bool

    @contextmanager
    def _fitting(self) -> Iterator[Budget]:
        """Threads and progress for a fit. One that fails or is interrupted changes nothing."""
        budget, before = self._budget(), dict(vars(self))
        try:
            with (
                recording_warnings() as said,
                gathering_remarks(),
                using_threads(self.n_jobs),
                showing_progress(self.verbose),
            ):
                yield budget
            self._warnings = tuple(said)
        except BaseException:
            self.__dict__ = before
            raise

    def _budget(self) -> Budget:
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        return Budget(parse_size(self.memory_limit), np.random.default_rng(seed))

    def _training(
        self,
        X: Any,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        *,
        task: Task | None = None,
        screen: bool = False,
    ) -> Training:
        """What to learn from. Of a Dask frame, only a sample comes here.

        With `screen`, mistyped targets are left out, and extreme ones are marked.
        """
        if not is_partitioned(X) or (task is not None and y is None):
            training = self._prepare(X, y, sample_weight, task=task)
            training, mistyped = _screened(training) if screen else (training, _NO_ROWS)
            self._outliers = np.union1d(mistyped, training.coded)
            return training
        partitions = Partitions.of(X, y if task else None, sample_weight, task)
        budget, n_rows = self._budget(), partitions.counts.total()
        sample = partitions.sample(budget.room_for(partitions.row_bytes), budget.random)
        weights = None if sample_weight is None else sample.weights
        with located("a random sample of the partitions"):
            training = self._prepare(
                sample.frame,
                sample.y,
                weights,
                task=task,
                whole_rows=n_rows,
                row_numbers=sample.positions,
            )
        training, mistyped = _screened(training, n_rows) if screen else (training, _NO_ROWS)
        coded = partitions.coded_rows(training.codes) if len(training.coded) else _NO_ROWS
        self._outliers = np.union1d(sample.positions[mistyped], coded)
        return partitions.represented_by(training, sample, self._outliers)

    def _answer(self, X: Any, answer: Callable[[Rows], NDArray[Any]], *, width: int = 1) -> Any:
        """`answer` for every row of `X`, a chunk at a time; for a Dask frame, a lazy Dask array.

        An answer that has more values for a row than the model has outputs gives that `width`.
        """
        if not hasattr(self, "encoder_"):  # scikit-learn's check takes a tenth of a row's time
            check_is_fitted(self)
        if not is_partitioned(X):
            with gathering_remarks():
                return self._answer_table(self._table(X, reset=False), answer, width=width)
        if (j := self.encoder_.lacking_group(names := list(X.columns))) is not None:
            group = self.encoder_.columns[j].name
            X = X.assign(**{str(group): ""})[[*names[:j], group, *names[j:]]]
        self._check_frame(pd.DataFrame(columns=X.columns), reset=False)
        with using_threads(self.n_jobs):
            example = answer(_zero_row(self.encoder_.layout))
        check_notation(self.encoder_, X)
        return map_partitions(X, lambda part: self._answer(part, answer, width=width), example[:0])


def _screened(training: Training, whole_rows: int | None = None) -> tuple[Training, Indices]:
    """The rows without those whose targets are mistyped, and the caller's positions of these."""
    outliers = find_outliers(training.ungrouped(), whole_rows)
    warn_of(outliers, training)
    return outliers.applied_to(training), training.given_rows(outliers.false)


def _zero_row(layout: Layout) -> Rows:
    numbers, ranks = np.zeros((1, len(layout.numbers))), np.zeros((1, len(layout.ranks)))
    texts = (Vectors.zeros(1),) * len(layout.texts)
    return Rows(numbers, ranks, np.zeros((1, len(layout.codes)), np.int32), texts)
