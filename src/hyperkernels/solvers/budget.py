"""What a fit may use, and the sizes that follow from it."""

from dataclasses import dataclass, replace

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.encoding.training import Training
from hyperkernels.model.embedding import WIDTH
from hyperkernels.solvers.effort import EFFORTS, Effort

MAX_EXACT_ROWS = 10_000
# The most rows of an exact fit, and how many n × n matrices it holds at once.
_FOR_ONE_SOLVE, _FOR_SEVERAL_SOLVES = (MAX_EXACT_ROWS, 1.2), (5000, 2.2)
# Learning the kernel takes matrices of this size in any case.
_ALWAYS_EXACT_ROWS = 1000
# Of an expert. Time grows with the square of it, for every row of the table.
_MAX_EXPERT_ROWS, _ROWS_FOR_SEVERAL_SOLVES = 2000, 1400
_MIN_EXPERT_ROWS = 250
_MATRICES_PER_EXPERT = 4
# What n rows can tell of a smooth function takes a few landmarks for each √(n / noise).
_LANDMARKS_PER_ROOT = 4.0
# Fitting, checking and calibrating a machine holds this many values for each row and output.
_VALUES_PER_OUTPUT = 12
_VALUES_PER_LEARNED_OUTPUT = 8
# One machine's held-out answers take this share of the memory, within these numbers of values.
_VALIDATION_SHARE = 0.01
_VALIDATION_VALUES = (100_000, 500_000)
_MIN_VALIDATION_ROWS = 100
# For each level: the vectors of two embeddings in training and two trained, four times over.
_VECTORS_PER_LEVEL = 64
# Kept rows stay in the model, which the fit and a later `save` may each hold twice.
_KEPT_SHARE = 0.25
# A text's vectors are held again in samples and indexes, and each index has a table of all buckets.
_COPIES_OF_TEXTS, _BYTES_PER_TEXT = 4, 2**22


@dataclass(frozen=True, eq=False)
class Budget:
    """`memory_limit` is in bytes. `random` is drawn from only for tables of over 1,000 rows.

    `n_outputs` is the number of classes or targets.
    """

    memory_limit: int
    random: np.random.Generator
    effort: Effort = EFFORTS["default"]
    n_outputs: int = 1
    most_expert_rows: int = _MAX_EXPERT_ROWS

    def for_table(self, training: Training) -> "Budget":
        """The table's texts and their indexes take their part of the memory, up to a half."""
        texts = (text for text in training.rows.texts if not text.is_blank)
        taken = sum(_COPIES_OF_TEXTS * text.entries.nbytes + _BYTES_PER_TEXT for text in texts)
        left = max(self.memory_limit - taken, self.memory_limit // 2)
        return replace(self, memory_limit=left, n_outputs=training.n_outputs)

    def for_several_solves(self) -> "Budget":
        """With smaller experts, since each takes several factorisations."""
        return replace(self, most_expert_rows=_ROWS_FOR_SEVERAL_SOLVES)

    def fits_exactly(self, n_rows: int, *, several: bool = False) -> bool:
        """Whether an exact fit is allowed. One of `several` machines or Newton steps takes more."""
        most, matrices = _FOR_SEVERAL_SOLVES if several else _FOR_ONE_SOLVE
        affordable = n_rows <= min(self.effort.solved_rows * most, self._most_rows(matrices))
        return affordable or n_rows <= _ALWAYS_EXACT_ROWS

    @property
    def expert_rows(self) -> int:
        """How many rows an expert has."""
        return min(
            self._affordable_expert_rows, int(self.effort.solved_rows * self.most_expert_rows)
        )

    def landmarks(self, n_rows: int, noise: float) -> int:
        """How many there are beside experts, which see the detail. `noise` is a share of 1."""
        most = min(self._affordable_expert_rows, self.effort.solved_rows * _MAX_EXPERT_ROWS) // 2
        return int(min(most, _LANDMARKS_PER_ROOT * np.sqrt(n_rows / np.clip(noise, 1e-6, 1))))

    @property
    def _affordable_expert_rows(self) -> int:
        return max(self._most_rows(_MATRICES_PER_EXPERT), _MIN_EXPERT_ROWS)

    @property
    def experts_at_once(self) -> int:
        values = self.expert_rows * (
            _MATRICES_PER_EXPERT * self.expert_rows + _VALUES_PER_OUTPUT * self.n_outputs
        )
        return max(1, self.memory_limit // (8 * values))

    @property
    def learning_rows(self) -> int:
        """On how many rows, in all its blocks, a kernel may be learned."""
        affordable = self.memory_limit // (8 * _VALUES_PER_LEARNED_OUTPUT * self.n_outputs)
        return max(affordable, _ALWAYS_EXACT_ROWS)

    @property
    def validation_rows(self) -> int:
        """For how many rows the leave-one-out answers of several machines may be held."""
        values = np.clip(_VALIDATION_SHARE * self.memory_limit / 8, *_VALIDATION_VALUES)
        return max(int(values) // self.n_outputs, _MIN_VALIDATION_ROWS)

    @property
    def embedded_levels(self) -> int:
        """How many levels may have a vector in an embedding."""
        return self.memory_limit // (_VECTORS_PER_LEVEL * 4 * WIDTH)

    @property
    def kept_bytes(self) -> float:
        """What a model may spend on rows, once the landmarks have their coefficients."""
        return _KEPT_SHARE * self.memory_limit - 8 * self.expert_rows * self.n_outputs

    def room(self, rows: Rows, extra_bytes: float = 0) -> int:
        """How many rows like these a model may keep, with `extra_bytes` for each."""
        return self.room_for(rows.row_bytes + extra_bytes)

    def room_for(self, row_bytes: float) -> int:
        """How many rows of this size may be kept."""
        return max(
            int(self.kept_bytes / max(row_bytes, 8)), 2 * _ALWAYS_EXACT_ROWS, 2 * self.expert_rows
        )

    def _most_rows(self, matrices: float) -> int:
        """The largest n for which n × n `matrices`, and the values for the outputs, fit."""
        per_row = _VALUES_PER_OUTPUT * self.n_outputs / matrices
        return int(np.sqrt(per_row**2 / 4 + self.memory_limit / 8 / matrices) - per_row / 2)
