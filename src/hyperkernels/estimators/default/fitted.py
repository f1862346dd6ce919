"""The part of a fitted estimator that answers tables.

It needs no scikit-learn, whose import takes longer than all else in a short `hyperkernels predict`.
The estimators inherit from these classes, and that command reads a model file into them alone.
"""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from hyperkernels.data.rows import Rows
from hyperkernels.encoding.checks.expectations import Expectations, UnexpectedCells
from hyperkernels.encoding.columns.encoder import Encoder
from hyperkernels.encoding.columns.text import MAX_CHARACTERS
from hyperkernels.encoding.records import MAX_PLAIN_ROWS, read_records
from hyperkernels.inspection.neighbours import Neighbours
from hyperkernels.model.classification import Classification
from hyperkernels.model.regression.fitted import Regression
from hyperkernels.model.regression.predictive import Predictive
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.remarks import tallying
from hyperkernels.runtime.threads import slices, threads_for
from hyperkernels.storage.codec import read_object
from hyperkernels.tables.cells import Distinct
from hyperkernels.tables.records import RecordColumns
from hyperkernels.tables.table import Table

# New rows are answered in chunks of this many values, 32 MB once they are encoded.
_CHUNK_CELLS = 2**21
_MIN_CHUNK_ROWS = 256
_COPIES_OF_OUTPUTS = 2
# A chunk's answers, which are copied a few times on their way, have at most this many values.
_CHUNK_ANSWERS = 2**20


class FittedModel:
    """Reads new rows as at fit, and answers them a chunk at a time."""

    encoder_: Encoder
    n_features_in_: int
    # What `hyperkernels predict` calls the targets, and the columns that it copies to its output.
    _target_names: list[Any]
    _id_names: list[Any]
    n_jobs: int | None
    _expectations: Expectations
    _neighbours: Neighbours
    _seeks_novelty = False

    def _read(self, table: Table) -> list[NDArray[Any]]:
        """The values of the used columns of new rows, with remarks on what is suspicious."""
        encoder = self.encoder_
        if isinstance(table.columns, RecordColumns) and len(table) <= MAX_PLAIN_ROWS:
            typed, values, empty = read_records(encoder, self._expectations, table, table.columns)
        else:
            typed, empty = dict(enumerate(encoder.typed(table.select(encoder.used)))), True
            values = encoder.values(list(typed.values()))

        def start() -> UnexpectedCells:
            return UnexpectedCells(encoder, self._expectations, novelty=self._seeks_novelty)

        if not table.checked:
            with tallying(encoder, start) as unexpected:
                unexpected.count(table, typed, values, empty)
        return values

    def _answer_table(
        self, table: Table, answer: Callable[[Rows], NDArray[Any]], *, width: int = 1
    ) -> NDArray[Any]:
        """`answer`, of `width` values a row, for a table that has the columns of the fit."""
        with threads_for(len(table), self.n_jobs):
            return self._answer_in_chunks(table, answer, max(_CHUNK_ANSWERS // width, 1))

    def _answer_in_chunks(
        self, table: Table, answer: Callable[[Rows], NDArray[Any]], most_rows: int
    ) -> NDArray[Any]:
        values, answers = self._read(table), None
        if len(table) <= min(_MIN_CHUNK_ROWS, most_rows):
            return answer(self.encoder_.assemble(values, range(len(table))))
        width = max(
            len(table.names) + _values_of_text(values), _COPIES_OF_OUTPUTS * self._n_outputs
        )
        size = min(max(_MIN_CHUNK_ROWS, _CHUNK_CELLS // width), most_rows)
        for chunk in slices(len(table), size):
            found = answer(self.encoder_.assemble(values, range(len(table))[chunk]))
            if len(found) == len(table):
                return found
            if answers is None:
                answers = np.empty((len(table), *found.shape[1:]), found.dtype)
            answers[chunk] = found
        return np.asarray(answers)

    @property
    def _n_outputs(self) -> int:
        """How many values are computed for each row."""
        return 1


class FittedRegressor(FittedModel):
    _model: Regression

    def _explained(self, rows: Rows) -> Matrix:
        return Predictive(self._model, rows).mean()

    @property
    def _n_outputs(self) -> int:
        return len(self._model.transforms)


class FittedClassifier(FittedModel):
    classes_: NDArray[Any]
    _model: Classification
    _log_class_weights: Vector

    def _explained(self, rows: Rows) -> Matrix:
        return self._probabilities(rows)

    def _probabilities(self, rows: Rows) -> Matrix:
        return softmax(self._logits(rows), axis=1)

    def _logits(self, rows: Rows) -> Matrix:
        return self._model.logits(rows, len(self.classes_)) + self._log_class_weights

    @property
    def _n_outputs(self) -> int:
        return len(self.classes_)


def load_fitted(path: str | os.PathLike[str]) -> Any:
    """As `load`, but of a regressor or classifier only the part that is here.

    That lacks `kernel_`, which takes whatever scikit-learn takes, and so imports it.
    """
    parts = {"HyperkernelRegressor": FittedRegressor, "HyperkernelClassifier": FittedClassifier}
    return read_object(path, parts, without=["kernel_"])


def _values_of_text(columns: list[Any]) -> int:
    """About one for each character that a row adds."""
    texts = (each for each in columns if isinstance(each, Distinct))
    return sum(min(each.texts.nbytes // len(each), MAX_CHARACTERS) for each in texts)
