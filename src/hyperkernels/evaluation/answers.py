"""What a model answered for rows that it did not learn from, beside the truth."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hyperkernels.encoding.columns.categories import CategoryEncoder, level_name
from hyperkernels.encoding.targets import class_targets, numeric_targets
from hyperkernels.model.model import Model, RegressionModel, SupervisedModel
from hyperkernels.model.regression.predictive import interval_levels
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
    def of(cls, model: SupervisedModel, table: Table, y: Any) -> Self:
        """A model's answers for given rows. Labels that it does not know follow its classes."""
        given, n = as_array(_in_order_of_fit(model, y)), len(table)
        if given.shape[:1] != (n,):
            raise InputError(
                f"X has {n} rows and y has shape {given.shape}; give a target for each"
            )
        if given.size != n * (expected := len(model.target_names)):
            raise InputError(f"y has shape {given.shape}; give the model's {expected} for each row")
        if isinstance(model, RegressionModel):
            means, intervals = model.means_and_quantiles(table, interval_levels(COVERAGE))
            return cls(numeric_targets(given), means, np.ones(n), intervals=intervals)
        predicted = model.answer(table, model.outputs)
        classes, truth = _places(model.classes.tolist(), given.ravel())
        unknown = len(classes) - len(model.classes)
        return cls(truth, np.pad(predicted, ((0, 0), (0, unknown))), np.ones(n), classes)

    @classmethod
    def left_out_of(cls, model: SupervisedModel) -> Self:
        """The held-out answers for training rows that the fit kept."""
        held_out = model.task.leave_one_out
        if isinstance(model, RegressionModel):
            return cls(held_out.truth, held_out.predicted, held_out.weights)
        present = model.task.present
        predicted = np.zeros((len(held_out.truth), len(model.classes)))
        predicted[:, present] = held_out.predicted
        weighted = model.with_class_weights(predicted)
        return cls(present[held_out.truth], weighted, held_out.weights, model.classes.tolist())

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

    def count_unknown(self, model: Model) -> int:
        """How many rows are of a class that the model, which gave these answers, never saw."""
        return 0 if self.classes is None else int((self.truth >= model.n_outputs).sum())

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


def _in_order_of_fit(model: Model, y: Any) -> Any:
    names = model.target_names
    return y[names] if len(names) > 1 and is_frame(y) and set(names) == set(y.columns) else y


def _places(known: list[Any], labels: NDArray[Any]) -> tuple[list[Any], Indices]:
    """The classes, then the new labels; and each label's place. A file may spell 1.0 as 1."""
    distinct, codes = class_targets(labels)
    texts = pa.array(map(str, distinct.tolist()), pa.large_string())
    spelled = CategoryEncoder([level_name(str(label)) for label in known])
    alike = spelled.codes(Distinct.each_once(texts))
    exact = {label: k for k, label in enumerate(known)}
    places = np.array([exact.get(*pair) for pair in zip(distinct.tolist(), alike, strict=True)])
    new = places < 0
    places[new] = len(known) + np.arange(new.sum())
    return [*known, *distinct[new].tolist()], places[codes]
