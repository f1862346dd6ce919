"""The default novelty detector."""

from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import OutlierMixin

from hyperkernels.data.rows import Rows
from hyperkernels.default.novelty.model import Novelty, fit_novelty
from hyperkernels.estimators.default.explanation import ExplainedEstimator
from hyperkernels.runtime.arrays import Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.memory import DEFAULT_MEMORY_LIMIT
from hyperkernels.storage.registry import storable
from hyperkernels.tables.header import Name, Selection

# A column is named if its share is at least this part of the largest.
_NAMED_SHARE = 1 / 3
_MOST_NAMED = 5


@storable("HyperkernelDetector")
class HyperkernelDetector(OutlierMixin, ExplainedEstimator):
    """Finds the rows of a raw table that are unlike those it was fitted to.

    A row's score never depends on the rows that are scored with it. A row that equals a training
    row is scored with that row left out, so a table can be scored against itself.

    Parameters
    ----------
    contamination : float, default=0.05
        The share of rows like the training rows that `predict` flags, above 0 and up to 0.5.
        It sets `offset_`, and does not change the scores.
    categorical, keep, memory_limit, n_jobs, random_state, verbose
        As for `HyperkernelRegressor`.

    Attributes
    ----------
    offset_ : float
        Rows that score below it are novel.
    kernel_, feature_importances_, columns_
        As for `HyperkernelRegressor`. With no target to go by, columns weigh about the same.
    """

    offset_: float
    _model: Novelty

    def __init__(
        self,
        *,
        contamination: float = 0.05,
        categorical: Selection = None,
        keep: Selection = None,
        memory_limit: int | str = DEFAULT_MEMORY_LIMIT,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.contamination = contamination
        self.categorical = categorical
        self.keep = keep
        self.memory_limit = memory_limit
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn what is normal from a table of n rows, of which a few may be anomalies.

        `y` is ignored. A weight is a count: a weight of 2 gives the result of a repeated row.
        """
        share = self.contamination
        if not isinstance(share, Real) or not 0 < share <= 0.5:
            raise InputError(
                f"contamination is a share above 0 and up to 0.5, such as 0.05, not {share!r}"
            )
        with self._fitting() as settings:
            training = self._training(X, None, sample_weight)
            self._model = fit_novelty(training, settings)
            self.offset_ = self._model.threshold(share)
            self._adopt(self._model.reference.kernel, training)
        return self

    def score_samples(self, X: Any) -> Vector:
        """About 0 for a typical row, and lower for a more unusual one; shape (m,)."""
        return self._answer(X, lambda rows: self._model.scores(rows))

    def decision_function(self, X: Any) -> Vector:
        """`score_samples` minus `offset_`, so negative for a novel row; shape (m,)."""
        return self._answer(X, self._margins)

    def predict(self, X: Any) -> NDArray[Any]:
        """−1 for a novel row and 1 for a normal one; shape (m,)."""
        return self._answer(X, lambda rows: np.where(self._margins(rows) < 0, -1, 1))

    def unusual_columns(self, X: Any) -> NDArray[Any]:
        """For each row, a dict of the columns that do most to make it unusual; shape (m,).

        It maps up to five names to their shares of the row's departure, largest first. A normal
        row has such columns too, so ask about the rows that were flagged.
        """
        return self._answer(X, self._unusual_columns)

    def _margins(self, rows: Rows) -> Vector:
        return self._model.scores(rows) - self.offset_

    def _unusual_columns(self, rows: Rows) -> NDArray[Any]:
        names = [column.name for column in self.columns_]
        shares = self._model.blame(rows, self.encoder_.layout)
        places = np.argsort(-shares, axis=1, kind="stable")[:, :_MOST_NAMED]

        def named(places: list[int], shares: list[float]) -> dict[Name, float]:
            pairs = zip(places, shares, strict=True)
            return {names[j]: share for j, share in pairs if share > _NAMED_SHARE * shares[0]}

        largest = np.take_along_axis(shares, places, axis=1)
        return np.fromiter(map(named, places.tolist(), largest.tolist()), object, len(rows))
