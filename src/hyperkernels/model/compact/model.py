"""All that the answers of a compact estimator need."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, softmax

from hyperkernels.data.rows import Rows
from hyperkernels.encoding.columns.encoder import Column, Encoder
from hyperkernels.model.compact.heads import Head
from hyperkernels.model.compact.student import Student
from hyperkernels.model.reader import RowFunction, TableReader
from hyperkernels.model.regression.survival import SURVIVAL_LEVELS, survival_from_quantiles
from hyperkernels.model.regression.tilting import SCORES
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.remarks import gathering_remarks
from hyperkernels.runtime.threads import threads_for
from hyperkernels.storage.registry import storable
from hyperkernels.tables.files.source import counted
from hyperkernels.tables.table import Table

# Ends the name of a figure of agreement for which the full model knew each row's group.
IN_GROUPS = "_in_groups"


@dataclass(frozen=True, eq=False, kw_only=True)
class CompactModel(ABC):
    """A `student` of a `Model`, whose fields and methods of the same names mean the same.

    agreement: how close its answers came to the model's, on rows that it was not taught with.
    """

    reader: TableReader
    student: Student
    importances: Vector
    target_names: list[Any]
    id_names: list[Any]
    agreement: dict[str, float]

    @property
    def encoder(self) -> Encoder:
        return self.reader.encoder

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.encoder.columns

    @property
    @abstractmethod
    def n_outputs(self) -> int:
        """The number q of targets or classes."""

    @abstractmethod
    def outputs(self, rows: Rows) -> Matrix:
        """The means or the probabilities; shape (m, q)."""

    def agreement_in_words(self) -> str:
        rows = counted(int(self.agreement["rows"]), "row")
        words = f"On {rows} that it was not taught with, the compact model {self._agreement()}"
        if not any(name.endswith(IN_GROUPS) for name in self.agreement):
            return f"{words}."
        return (
            f"{words}, if their groups are new. It holds no group, so for their own groups it "
            f"{self._agreement(IN_GROUPS)}."
        )

    @abstractmethod
    def _agreement(self, suffix: str = "") -> str: ...

    def answer(self, table: Table, function: RowFunction, *, width: int = 1) -> NDArray[Any]:
        with gathering_remarks(), threads_for(len(table)):
            return self.reader.answer(table, function, max(width, self.student.n_outputs))


@storable("CompactRegression")
@dataclass(frozen=True, eq=False, kw_only=True)
class CompactRegression(CompactModel):
    """For each of the `heads` in turn, the student gives a latent value and then its spread."""

    heads: tuple[Head, ...]
    flat_target: bool
    is_censored: bool

    @property
    def n_outputs(self) -> int:
        return len(self.heads)

    def shaped(self, by_output: Matrix) -> Matrix:
        return by_output[:, 0] if self.flat_target else by_output

    def latent(self, rows: Rows) -> tuple[Matrix, Matrix]:
        """The latent values, shape (q, m), and the spreads that `TargetHead.quantiles` takes."""
        found = self.student(rows).reshape(len(rows), len(self.heads), -1).swapaxes(0, 1)
        return found[..., 0], found[..., 1:]

    def outputs(self, rows: Rows) -> Matrix:
        pairs = zip(self.heads, self.latent(rows)[0], strict=True)
        return np.column_stack([head.mean(latent, rows.auxiliary) for head, latent in pairs])

    def distribution(self, rows: Rows, scores: Vector) -> Matrix:
        """The mean, and then the quantiles at the Gaussian `scores`; shape (m, q, 1 + scores)."""
        given = rows.auxiliary
        parts = [
            np.column_stack(
                [head.mean(latent, given), head.quantiles(latent, spread, scores, given)]
            )
            for head, latent, spread in zip(self.heads, *self.latent(rows), strict=True)
        ]
        return np.stack(parts, axis=1)

    @property
    def moments_width(self) -> int:
        """How many values `moments` computes for each row."""
        return self.n_outputs * len(SCORES)

    def moments(self, rows: Rows) -> Matrix:
        """The mean, and the quantiles' root mean square distance from it; shape (m, q, 2)."""
        means, quantiles = np.dsplit(self.distribution(rows, SCORES), [1])
        mass_roots = np.sqrt(softmax(-(SCORES**2) / 2))
        return np.dstack([means, np.hypot.reduce(mass_roots * (quantiles - means), axis=2)])

    def survival(self, table: Table, times: Matrix) -> Matrix:
        width = self.n_outputs * max(times.shape[1], len(SURVIVAL_LEVELS))
        return self.answer(table, lambda rows: self.survival_at(rows, times), width=width)

    def survival_at(self, rows: Rows, times: Matrix) -> Matrix:
        quantiles = self.distribution(rows, ndtri(SURVIVAL_LEVELS))[..., 1:]
        return survival_from_quantiles(quantiles, times)

    def means_and_quantiles(self, table: Table, levels: Vector) -> tuple[Matrix, Matrix]:
        width = self.n_outputs * (1 + len(levels))
        found = self.answer(table, lambda rows: self.distribution(rows, ndtri(levels)), width=width)
        return found[..., 0], found[..., 1:]

    def _agreement(self, suffix: str = "") -> str:
        difference = self.agreement[f"rms_difference{suffix}"]
        return f"differs from the full one by {difference:.1%} of the target's standard deviation"


@storable("CompactClassification")
@dataclass(frozen=True, eq=False, kw_only=True)
class CompactClassification(CompactModel):
    """The student gives a logit for each of the `classes`, to which the `offsets` are added.

    Those are the logarithms of any class weights, and −∞ for a class that is never predicted.
    """

    classes: NDArray[Any]
    offsets: Vector

    @property
    def n_outputs(self) -> int:
        return len(self.classes)

    def logits(self, rows: Rows) -> Matrix:
        return self.student(rows) + self.offsets

    def outputs(self, rows: Rows) -> Matrix:
        return softmax(self.logits(rows), axis=1)

    def labels(self, rows: Rows) -> NDArray[Any]:
        return self.classes[self.logits(rows).argmax(axis=1)]

    def _agreement(self, suffix: str = "") -> str:
        same = self.agreement[f"same_class{suffix}"]
        difference = self.agreement[f"probability_difference{suffix}"]
        return (
            f"predicts the full one's class for {same:.1%}, and their probabilities differ by "
            f"{difference:.3f} on average"
        )
