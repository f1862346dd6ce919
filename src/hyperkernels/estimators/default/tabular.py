"""The options and the scope of a fit that all estimators of raw tables share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state

from hyperkernels.estimators.persistence import SaveMixin
from hyperkernels.runtime.memory import parse_size
from hyperkernels.runtime.options import check_choice
from hyperkernels.runtime.progress import showing_progress
from hyperkernels.runtime.remarks import gathering_remarks
from hyperkernels.runtime.threads import using_threads
from hyperkernels.solvers.budget import Budget
from hyperkernels.solvers.effort import EFFORTS
from hyperkernels.tables.header import Selection


class TabularEstimator(SaveMixin, BaseEstimator):
    """An estimator of raw tables. A subclass has the options that are declared here."""

    categorical: Selection
    text: Selection
    keep: Selection
    memory_limit: int | str
    n_jobs: int | None
    random_state: Any
    verbose: bool

    # Whether the columns give the further features of `encoding.columns.enrichment`.
    _enriches = False

    @contextmanager
    def _fitting(self) -> Iterator[Budget]:
        """Threads and progress for a fit. One that fails or is interrupted changes nothing."""
        budget, before = budget_of(self), dict(vars(self))
        try:
            with gathering_remarks(), using_threads(self.n_jobs), showing_progress(self.verbose):
                yield budget
        except BaseException:
            self.__dict__ = before
            raise

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags


def budget_of(estimator: TabularEstimator) -> Budget:
    """Its memory and effort, and a generator that is seeded from its `random_state`."""
    seed = check_random_state(estimator.random_state).randint(2**31 - 1)
    check_choice("effort", effort := getattr(estimator, "effort", "default"), tuple(EFFORTS))
    return Budget(parse_size(estimator.memory_limit), np.random.default_rng(seed), EFFORTS[effort])
