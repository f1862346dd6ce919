"""What a model answered for rows that it did not learn from, beside the truth."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import is_classifier

from hyperkernels.encoding.columns.categories import CategoryEncoder, level_name
from hyperkernels.encoding.targets import class_targets, numeric_targets
from hyperkernels.runtime.arrays import Indices, Mask, Matrix, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.tables.cells import Distinct
from hyperkernels.tables.table import Table, as_array, is_frame

COVERAGE = 0.9


@dataclass(frozen=True, eq=False)
class Answers:
    """Answers for m rows, which count by their `weights`.

    Regression: `truth` and `predicted` have shape (m, q), and any `intervals` (m, q, 2).
    Classification: `truth` holds places in `classes`, and `predicted` their probabilities.
    """

    truth: NDArray[Any]
    predicted: Matrix
    weights: Vector
    classes: list[Any] | None = None
    intervals: Matrix | None = None

    @classmethod
    def of(cls, model: Any, X: Any, y: Any) -> Self:
        """A model's answers for given rows. Labels that it does not know follow its classes."""
        classifies = is_classifier(model)
        given = as_array(y if classifies else _in_order_of_fit(model, y))
        predicted = np.asarray(model.predict_proba(X) if classifies else model.predict(X))
        if given.shape[:1] != (n := len(predicted),):
            raise InputError(
                f"X has {n} rows and y has shape {given.shape}; give a target for each"
            )
        predicted, expected = predicted.reshape(n, -1), len(model._target_names)
        if given.size != n * expected:
            raise InputError(f"y has shape {given.shape}; give the model's {expected} for each row")
        if classifies:
            classes, truth = _places(model.classes_.tolist(), given.ravel())
            unknown = len(classes) - predicted.shape[1]
            return cls(truth, np.pad(predicted, ((0, 0), (0, unknown))), np.ones(n), classes)
        again = replace(X, checked=True) if isinstance(X, Table) else X
        intervals = np.asarray(model.predict_interval(again, COVERAGE)).reshape(n, -1, 2)
        return cls(numeric_targets(given), predicted, np.ones(n), intervals=intervals)

    @classmethod
    def left_out_of(cls, model: Any) -> Self:
        """The answers for training rows that the fit kept, which are optimistic."""
        kept = model._model.leave_one_out
        if not is_classifier(model):
            return cls(kept.truth, kept.predicted, kept.weights)
        present = model._model.present
        predicted = np.zeros((len(kept.truth), len(model.classes_)))
        predicted[:, present] = kept.predicted
        weighted = with_class_weights(predicted, model)
        return cls(present[kept.truth], weighted, kept.weights, model.classes_.tolist())

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        fields = [name for name, value in vars(parts[0]).items() if isinstance(value, np.ndarray)]
        joined: Any = {
            name: np.concatenate([vars(each)[name] for each in parts]) for name in fields
        }
        return replace(parts[0], **joined)

    def __len__(self) -> int:
        return len(self.truth)

    def __getitem__(self, rows: Indices | Mask) -> Self:
        intervals = None if self.intervals is None else self.intervals[rows]
        truth, predicted, weights = self.truth[rows], self.predicted[rows], self.weights[rows]
        return type(self)(truth, predicted, weights, self.classes, intervals)

    def by_target(self) -> list[Self]:
        """One for each numeric target, or just this one."""
        if self.classes is not None:
            return [self]
        return [
            replace(
                self,
                truth=self.truth[:, [j]],
                predicted=self.predicted[:, [j]],
                intervals=None if self.intervals is None else self.intervals[:, [j]],
            )
            for j in range(self.truth.shape[1])
        ]

    def mean_truth(self) -> Vector:
        """Each target's mean, or each class's share."""
        shares = self.weights / self.weights.sum()
        if self.classes is None:
            return shares @ self.truth
        return np.bincount(self.truth, shares, len(self.classes)).astype(np.float64)

    def count_unknown(self, model: Any) -> int:
        """How many rows are of a class that the model, which gave these answers, never saw."""
        return 0 if self.classes is None else int((self.truth >= len(model.classes_)).sum())

    def instead(self, predicted: Matrix) -> Self:
        """Another contender's answers, or its one answer, which may stop short of new classes."""
        full = np.zeros_like(self.predicted)
        full[:, : predicted.shape[-1]] = predicted
        return replace(self, predicted=full, intervals=None)

    def among(self, classes: list[Any]) -> Self:
        """With a longer list of classes, such as those of all folds."""
        place = {label: k for k, label in enumerate(classes)}
        places = np.array([place[label] for label in self.classes or ()])
        predicted = np.zeros((len(self), len(classes)))
        predicted[:, places] = self.predicted
        return replace(self, truth=places[self.truth], predicted=predicted, classes=classes)


def with_class_weights(probabilities: Matrix, model: Any) -> Matrix:
    """Probabilities of the model's classes, moved as its `class_weight` moves its own."""
    if model.class_weight is None:
        return probabilities
    logits = np.log(probabilities.clip(np.finfo(float).tiny))
    return softmax(logits + model._log_class_weights, axis=1)


def _in_order_of_fit(model: Any, y: Any) -> Any:
    names = model._target_names
    return y[names] if is_frame(y) and set(names) == set(y.columns) and len(names) > 1 else y


def _places(known: list[Any], labels: NDArray[Any]) -> tuple[list[Any], Indices]:
    """The classes, then the new labels; and each label's place. A file may spell 1.0 as 1."""
    distinct, codes = class_targets(labels)
    texts = pa.array(map(str, distinct.tolist()), pa.large_string())
    spelled = CategoryEncoder([level_name(str(label)) for label in known])
    alike = spelled.codes(Distinct(texts, np.arange(len(texts), dtype=np.int32)))
    exact = {label: k for k, label in enumerate(known)}
    places = np.array([exact.get(*pair) for pair in zip(distinct.tolist(), alike, strict=True)])
    new = places < 0
    places[new] = len(known) + np.arange(new.sum())
    return [*known, *distinct[new].tolist()], places[codes]
