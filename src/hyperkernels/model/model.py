"""All that a default estimator has learned, and all that its answers need.

A `Model` is a tree of stored nodes. It takes a `Table` that has the columns of the fit; turning a
caller's frame, array or dicts into one is the job of the estimators and the commands.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from hyperkernels.data.rows import UNSEEN_LEVEL, Rows
from hyperkernels.encoding.columns.encoder import Column, Encoder
from hyperkernels.encoding.constant_columns import Constants
from hyperkernels.encoding.fixed_encoder import with_new_levels
from hyperkernels.encoding.targets import Task
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.model.background import Background
from hyperkernels.model.classification import Classification
from hyperkernels.model.neighbours import Neighbours
from hyperkernels.model.novelty.fitted import Novelty
from hyperkernels.model.reader import RowFunction, TableReader
from hyperkernels.model.regression.censored import CensoredRegression
from hyperkernels.model.regression.predictive import Predictive
from hyperkernels.model.regression.several import AnyRegression, parts_of
from hyperkernels.model.regression.survival import SURVIVAL_LEVELS
from hyperkernels.model.runs import Hits, Unfinished
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.remarks import gathering_remarks
from hyperkernels.runtime.threads import threads_for
from hyperkernels.storage.registry import storable
from hyperkernels.tables.header import Name
from hyperkernels.tables.table import Table

FittedTask = AnyRegression | Classification | Novelty

# A column is named if its share is at least this part of the largest.
_NAMED_SHARE = 1 / 3
_MOST_NAMED = 5


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(ABC):
    """What the models of the three tasks share.

    task: the fitted regression, classification or detector, which answers encoded rows.
    importances: each input column's share; they sum to 1.
    target_names: the targets' names, or else their positions.
    id_names: the columns that `hyperkernels predict` copies to its output.
    event_name, weight_name: the columns of a labelled file that hold events and weights, if any.
    keep_outliers: whether every target was taken as it stood, even a code such as −999.
    repeats_subjects: whether several rows shared a subject, for which no group was named.
    warnings: those of the fit.
    """

    reader: TableReader
    task: FittedTask
    neighbours: Neighbours
    importances: Vector
    target_names: list[Any]
    id_names: list[Any] = field(default_factory=list)
    event_name: Name | None = None
    weight_name: Name | None = None
    keep_outliers: bool = False
    repeats_subjects: bool = False
    warnings: tuple[str, ...] = ()

    @property
    def encoder(self) -> Encoder:
        return self.reader.encoder

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.encoder.columns

    @property
    def kernel(self) -> LearnedKernel:
        return self.task.kernel

    @property
    @abstractmethod
    def n_outputs(self) -> int:
        """The number q of targets, classes or scores."""

    @abstractmethod
    def outputs(self, rows: Rows) -> Matrix:
        """The means, probabilities or scores; shape (m, q)."""

    def unit_outputs(self, rows: Rows) -> Matrix:
        """The `outputs` for an exposure of 1, which depend on the features alone."""
        return self.outputs(replace(rows, auxiliary=None))

    def exposures(self, rows: Rows) -> Vector:
        """The factor between `unit_outputs` and `outputs`."""
        has_exposure = self.encoder.auxiliary_kind == "exposure"
        return rows.auxiliary_or(1.0) if has_exposure else np.ones(len(rows))

    def shaped(self, by_output: Matrix) -> Matrix:
        """Without the second axis, that of the outputs, if the caller expects a single one."""
        return by_output

    def answer(self, table: Table, function: RowFunction, *, width: int = 1) -> NDArray[Any]:
        """`function` of every row. One that has more than q values for a row gives that `width`."""
        with gathering_remarks(), threads_for(len(table)):
            return self.reader.answer(table, function, max(width, self.n_outputs))

    @property
    def allows_for_optimism(self) -> bool:
        """Whether its held-out answers are corrected for what the kernel learned from them."""
        return False

    def can_resume(self, *, fixed_kernel: bool) -> bool:
        """Whether a further fit can start from this model's kernels, or keep them fixed."""
        return True

    @cached_property
    def background(self) -> Background:
        """The rows against which answers are explained."""
        rows, weights = self.neighbours.rows, self.neighbours.weights
        return Background.of(self.unit_outputs, self.kernel, rows, weights)


@storable("RegressionModel")
@dataclass(frozen=True, eq=False, kw_only=True)
class RegressionModel(Model):
    """The model of `HyperkernelRegressor`.

    flat_target: whether the targets of the fit had shape (rows,).
    outliers: the positions of the rows whose targets were left out as mistyped or as codes.
    constants, hits, unfinished: what `suggest` knows of the runs beyond the regression.
    """

    task_name: ClassVar[Task] = "regression"

    task: AnyRegression
    flat_target: bool
    outliers: Indices
    constants: Constants
    hits: Hits | None
    unfinished: Unfinished | None

    @property
    def n_outputs(self) -> int:
        return len(self.task.transforms)

    @property
    def allows_for_optimism(self) -> bool:
        return parts_of(self.task)[0][0].unknowns is not None

    @property
    def is_censored(self) -> bool:
        """Whether any target of the fit gave only a limit."""
        return any(isinstance(part, CensoredRegression) for part, _ in parts_of(self.task))

    def outputs(self, rows: Rows) -> Matrix:
        return Predictive(self.task, rows).mean()

    def survival(self, table: Table, times: Matrix) -> Matrix:
        """The probability that each target exceeds each of its `times`; shape (m, q, times)."""
        width = self.n_outputs * max(times.shape[1], len(SURVIVAL_LEVELS))
        return self.answer(
            table, lambda rows: Predictive(self.task, rows).survival(times), width=width
        )

    def shaped(self, by_output: Matrix) -> Matrix:
        return by_output[:, 0] if self.flat_target else by_output

    def means_and_quantiles(self, table: Table, levels: Vector) -> tuple[Matrix, Matrix]:
        """Shapes (m, q) and (m, q, len(levels)), from one pass over the rows."""

        def both(rows: Rows) -> Matrix:
            predictive = Predictive(self.task, rows)
            quantiles = [predictive.quantiles(levels)] if len(levels) else []
            return np.dstack([predictive.mean(), *quantiles])

        found = self.answer(table, both, width=self.n_outputs * (1 + len(levels)))
        return found[..., 0], found[..., 1:]

    def joint_predictive(self, table: Table) -> Predictive:
        """The distribution of all the table's rows together."""
        encoder, every = self.encoder, range(len(table))
        rows = encoder.assemble(self.reader.values(table), every, new=True)
        if not (rows.codes == UNSEEN_LEVEL).any():
            return Predictive(self.task, rows)
        typed = encoder.typed(table.select(encoder.used))
        wider = with_new_levels(encoder, typed, groups=False)
        return Predictive(self.task, rows, wider.assemble(wider.values(typed), every))


@storable("ClassificationModel")
@dataclass(frozen=True, eq=False, kw_only=True)
class ClassificationModel(Model):
    """The model of `HyperkernelClassifier`. Any `log_class_weights` are added to the logits."""

    task_name: ClassVar[Task] = "classification"

    task: Classification
    classes: NDArray[Any]
    log_class_weights: Vector | None

    @property
    def n_outputs(self) -> int:
        return len(self.classes)

    @property
    def allows_for_optimism(self) -> bool:
        return self.task.unknowns is not None

    def outputs(self, rows: Rows) -> Matrix:
        return softmax(self.logits(rows), axis=1)

    def labels(self, rows: Rows) -> NDArray[Any]:
        """The most probable class of each row."""
        return self.classes[self.outputs(rows).argmax(axis=1)]

    def logits(self, rows: Rows) -> Matrix:
        """The log probabilities, up to a constant for each row; shape (m, q)."""
        logits = self.task.logits(rows, len(self.classes))
        return logits if self.log_class_weights is None else logits + self.log_class_weights

    def with_class_weights(self, probabilities: Matrix) -> Matrix:
        """Other probabilities of the classes, moved as the class weights move the model's own."""
        if self.log_class_weights is None:
            return probabilities
        logits = np.log(probabilities.clip(np.finfo(float).tiny))
        return softmax(logits + self.log_class_weights, axis=1)


@storable("NoveltyModel")
@dataclass(frozen=True, eq=False, kw_only=True)
class NoveltyModel(Model):
    """The model of `HyperkernelDetector`.

    A row is novel if it scores below the `threshold`, as the share `contamination` of normal rows
    do.
    """

    task: Novelty
    contamination: float
    threshold: float

    @property
    def n_outputs(self) -> int:
        return 1

    def outputs(self, rows: Rows) -> Matrix:
        return self.task.scores(rows)[:, None]

    def shaped(self, by_output: Matrix) -> Matrix:
        return by_output[:, 0]

    def margins(self, rows: Rows) -> Vector:
        """Negative for a novel row."""
        return self.task.scores(rows) - self.threshold

    def unusual_columns(self, rows: Rows) -> NDArray[Any]:
        """For each row, a dict from the columns that do most to make it unusual to their shares."""
        names = [column.name for column in self.columns]
        shares = self.task.blame(rows, self.encoder.layout)
        places = np.argsort(-shares, axis=1, kind="stable")[:, :_MOST_NAMED]

        def named(places: list[int], shares: list[float]) -> dict[Name, float]:
            pairs = zip(places, shares, strict=True)
            return {names[j]: share for j, share in pairs if share > _NAMED_SHARE * shares[0]}

        largest = np.take_along_axis(shares, places, axis=1)
        return np.fromiter(map(named, places.tolist(), largest.tolist()), object, len(rows))


SupervisedModel = RegressionModel | ClassificationModel
