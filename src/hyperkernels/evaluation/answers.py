"""What a model answered for rows that it did not learn from, beside the truth."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hyperkernels.data.sample import Sides
from hyperkernels.encoding.columns.categories import CategoryEncoder, level_name
from hyperkernels.encoding.targets import censored_sides, class_targets, numeric_targets
from hyperkernels.evaluation.survival import judged_times, kaplan_meier
from hyperkernels.model.model import ClassificationModel, Model, RegressionModel, SupervisedModel
from hyperkernels.model.regression.censored import CensoredRegression
from hyperkernels.model.regression.predictive import interval_levels
from hyperkernels.runtime.arrays import Indices, Mask, Matrix, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.tables.cells import Distinct
from hyperkernels.tables.table import Table, as_array, is_frame

COVERAGE = 0.9


class LabelledRows(NamedTuple):
    """A typed table, its targets, and any weights."""

    table: Table
    y: NDArray[Any]
    weights: Vector | None = None

    def take(self, rows: Indices) -> "LabelledRows":
        weights = None if self.weights is None else self.weights[rows]
        return LabelledRows(self.table.take(rows), self.y[rows], weights)


@dataclass(frozen=True, eq=False)
class Answers:
    """Answers for m rows, which count by their `weights`.

    Regression: `truth` and `predicted` have shape (m, q), and any `intervals` (m, q, 2).
    Classification: `truth` holds places in `classes`, and `predicted` their probabilities.

    A `truth` is NaN where a row lacks a target. Censored targets have their `sides`, (m, q), and
    any `survival` curves at some `times`, both (m, q, k). Counts have their `exposures`, (m,).
    """

    truth: NDArray[Any]
    predicted: Matrix
    weights: Vector
    classes: list[Any] | None = None
    intervals: Matrix | None = None
    sides: Sides | None = None
    times: Matrix | None = None
    survival: Matrix | None = None
    exposures: Vector | None = None

    @classmethod
    def of(
        cls,
        model: SupervisedModel,
        table: Table,
        y: Any,
        weights: Vector | None = None,
        times: Matrix | None = None,
    ) -> Self:
        """A model's answers for given rows. Labels that it does not know follow its classes.

        Survival curves are for these `times` of each target, or for some that suit the rows.
        """
        seen = cls.observed(model, table, y, weights)
        if isinstance(model, ClassificationModel):
            return seen.instead(model.answer(table, model.outputs))
        means, intervals = model.means_and_quantiles(table, interval_levels(COVERAGE))
        seen = replace(seen, predicted=means, intervals=intervals)
        if seen.sides is None:
            return seen
        times = judged_times(seen.truth) if times is None else times
        return seen.with_curves(times, model.survival(replace(table, checked=True), times))

    @classmethod
    def observed(cls, model: SupervisedModel, table: Table, y: Any, weights: Vector | None) -> Self:
        """The truth alone, as `model` reads it."""
        given, n = as_array(_in_order_of_fit(model, y)), len(table)
        if given.shape[:1] != (n,):
            raise InputError(
                f"X has {n} rows and y has shape {given.shape}; give a target for each"
            )
        if given.size != n * (expected := len(model.target_names)):
            raise InputError(f"y has shape {given.shape}; give the model's {expected} for each row")
        weights = np.ones(n) if weights is None else weights
        if isinstance(model, ClassificationModel):
            classes, places = _places(model.classes.tolist(), given.ravel())
            return cls(places, np.zeros((n, len(classes))), weights, classes)
        truth = numeric_targets(given, weights)
        if (sides := censored_sides(given, truth)) is None and model.is_censored:
            sides = np.zeros(truth.shape, np.int8)
        exposures = _exposures(model, table)
        return cls(truth, np.zeros_like(truth), weights, sides=sides, exposures=exposures)

    @classmethod
    def left_out_of(cls, model: SupervisedModel) -> Self:
        """The held-out answers for training rows that the fit kept."""
        task, held_out = model.task, model.task.leave_one_out
        if isinstance(model, RegressionModel):
            found = cls(**vars(held_out))
            if not isinstance(task, CensoredRegression):
                return found
            times = judged_times(found.truth)
            return found.with_curves(times, task.held_out_survival(times))
        present = model.task.present
        predicted = np.zeros((len(held_out.truth), len(model.classes)))
        predicted[:, present] = held_out.predicted
        weighted = model.with_class_weights(predicted)
        return cls(present[held_out.truth], weighted, held_out.weights, model.classes.tolist())

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        joined: Any = {
            name: np.concatenate([vars(each)[name] for each in parts])
            for name in parts[0]._arrays()
        }
        return replace(parts[0], **joined)

    def __len__(self) -> int:
        return len(self.truth)

    def __getitem__(self, rows: Indices | Mask) -> Self:
        return replace(self, **{name: values[rows] for name, values in self._arrays().items()})

    def _arrays(self) -> dict[str, Any]:
        return {name: each for name, each in vars(self).items() if isinstance(each, np.ndarray)}

    def by_target(self) -> list[Self]:
        """One for each numeric target, or just this one."""
        if self.classes is not None:
            return [self]
        wide = {name: values for name, values in self._arrays().items() if values.ndim > 1}
        return [
            replace(self, **{name: values[:, [j]] for name, values in wide.items()})
            for j in range(self.truth.shape[1])
        ]

    def counted(self) -> Self:
        """Of one target: the rows that have it, and have any weight."""
        counts = (self.weights > 0) & ~np.isnan(self.truth.reshape(len(self), -1)[:, 0])
        return self if counts.all() else self[counts]

    def mean_truth(self) -> Vector:
        """Each target's mean, or its rate if the rows have exposures; or each class's share."""
        shares = self.weights / self.weights.sum()
        if self.classes is not None:
            return np.bincount(self.truth, shares, len(self.classes)).astype(np.float64)
        exposed = shares if self.exposures is None else shares * self.exposures
        return shares @ np.nan_to_num(self.truth) / (exposed @ ~np.isnan(self.truth))

    def kaplan_meier(self, times: Vector) -> Vector:
        """Of one censored target."""
        own = self.counted()
        assert own.sides is not None
        return kaplan_meier(own.truth[:, 0], own.sides[:, 0], own.weights, times)

    def with_curves(self, times: Matrix, survival: Matrix) -> Self:
        """From shape (q, k), and from one that broadcasts to (m, q, k)."""
        shape = len(self), *times.shape
        times, survival = np.broadcast_to(times, shape), np.broadcast_to(survival, shape)
        return replace(self, times=times, survival=survival)

    def constant(self, known: Self) -> Self:
        """For these rows, the answers that the truth of the `known` ones gives without a column."""
        plain = self.instead(known.mean_truth())
        if self.times is None:
            return plain
        sides = np.zeros(known.truth.shape, np.int8) if known.sides is None else known.sides
        each = zip(replace(known, sides=sides).by_target(), self.times[0], strict=True)
        return plain.with_curves(
            self.times[0], np.array([one.kaplan_meier(at) for one, at in each])
        )

    def count_unknown(self, model: Model) -> int:
        """How many rows are of a class that the model, which gave these answers, never saw."""
        return 0 if self.classes is None else int((self.truth >= model.n_outputs).sum())

    def instead(self, predicted: Matrix) -> Self:
        """Another contender's answers, or its one answer, which may stop short of new classes.

        For rows with exposures, they are rates.
        """
        full = np.zeros_like(self.predicted)
        full[:, : predicted.shape[-1]] = predicted
        full *= 1.0 if self.exposures is None else self.exposures[:, None]
        return replace(self, predicted=full, intervals=None, times=None, survival=None)

    def among(self, classes: list[Any]) -> Self:
        """With a longer list of classes, such as those of all folds."""
        place = {label: k for k, label in enumerate(classes)}
        places = np.array([place[label] for label in self.classes or ()])
        predicted = np.zeros((len(self), len(classes)))
        predicted[:, places] = self.predicted
        return replace(self, truth=places[self.truth], predicted=predicted, classes=classes)


def _exposures(model: Model, table: Table) -> Vector | None:
    if (j := model.encoder.auxiliary) is None or model.encoder.auxiliary_kind != "exposure":
        return None
    given = model.answer(replace(table, checked=True), lambda rows: rows.auxiliary_or(np.nan))
    if np.isnan(given).any():
        row = table.row_numbers[int(np.argmax(np.isnan(given)))]
        raise InputError(
            f"a count is scored against its exposure, and row {row} has no "
            f"{model.columns[j].name!r}; fill it in"
        )
    return given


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
