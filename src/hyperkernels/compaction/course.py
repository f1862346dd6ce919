"""Asking the teacher about blends, and training the student on its answers."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hyperkernels.compaction.blends import Blender
from hyperkernels.compaction.cells import Cells, Slots
from hyperkernels.compaction.lessons import ClassLessons, Lessons
from hyperkernels.compaction.redaction import Redaction
from hyperkernels.data.rows import Rows
from hyperkernels.learning.embedding.student import StudentNetwork, train_student
from hyperkernels.model.compact.student import Batch, Student
from hyperkernels.model.embedding import Floats
from hyperkernels.model.monotone import MonotoneTerms
from hyperkernels.runtime.arrays import Matrix
from hyperkernels.runtime.progress import stage
from hyperkernels.runtime.threads import parallel_map

_BATCH_ROWS = 256
# The steps grow with the training rows, as do a teacher's detail and the time of its fit.
_FIRST_STEPS, _STEPS_PER_ROW, _MOST_STEPS = 4000, 0.5, 24_000
# A text of so many n-grams about doubles the time of a step, and so long texts get fewer steps.
_NGRAMS_OF_A_STEP = 100
# Training has two rounds, which take these shares of the steps. The second is left out if the
# student of the first would raise the teacher's error by less than this.
_ROUNDS, _CLOSE_ENOUGH = (0.25, 0.75), 0.005
_EPOCHS = 15  # each round adds a blend for every so many rows that it trains on
_CHECKED_BLENDS = 2000
# Blends are answered in long chunks, for each of which a teacher prepares its local experts again.
# Quantiles cost far more than means, so only the first rows of a chunk have them.
_CHUNK_ROWS, _SPREAD_ROWS = 16_384, 2048
_ROUND_MEMORY, _CHUNK_MEMORY = 0.25, 0.02  # shares of the limit, for the student's inputs


class Taught(NamedTuple):
    """A `student`, with the `targets` and its `outputs` for blends that it was not taught with."""

    student: Student
    targets: Matrix
    outputs: Matrix


@dataclass(frozen=True)
class Course:
    """Blends, which `slots` encode for the teacher's `lessons`, and `redaction` for the student.

    Its network learns what any `terms` of monotone columns leave.
    """

    lessons: Lessons
    blender: Blender
    slots: Slots
    redaction: Redaction
    terms: MonotoneTerms | None
    random: np.random.Generator

    def teach(self, n_training_rows: int, memory_limit: int) -> Taught:
        lessons, inputs, random = self.lessons, self.redaction.inputs, self.random
        checked = self.blender.blends(_CHECKED_BLENDS, random)
        rows, targets = self.redaction.encode(checked), self._targets(checked, n_spreads=0)
        example = inputs(rows[:_BATCH_ROWS])
        network, batches = None, []
        for share in _ROUNDS:
            n_steps = int(share * _most_steps(n_training_rows, rows))
            batches += self._batches(n_steps, memory_limit / example.row_bytes)
            if network is None:
                intercepts = lessons.intercepts(np.vstack([each[0] for _, each in batches]))
                network = StudentNetwork(inputs, example.dense.shape[1], intercepts, random)
            with stage("Training the compact model", n_steps) as advance:
                student = train_student(network, batches, self._gradient, n_steps, random, advance)
            student = self._with_terms(student)
            outputs = student(rows)
            if lessons.excess_error(targets, outputs) < _CLOSE_ENOUGH:
                break
        return Taught(student, targets, outputs)

    def _gradient(self, given: Floats, outputs: Floats) -> Floats:
        """`given` holds a batch's targets, and then the sum of any terms."""
        return self.lessons.gradient(given[0], outputs + given[1:].sum(axis=0))

    def _with_terms(self, student: Student) -> Student:
        """Its network ignores their columns, which it saw only as zeros."""
        if self.terms is None:
            return student
        of_dense = student.of_dense.copy()
        of_dense[self.terms.places] = 0
        return replace(student, of_dense=of_dense, terms=self.terms)

    def _targets(self, cells: Cells, n_spreads: int) -> Matrix:
        # Probabilities may be averaged over many rare levels, but an interval must span them all.
        pooled = self.redaction.pooled(cells, unless_many=isinstance(self.lessons, ClassLessons))
        return self.lessons.targets(self.slots.encode(pooled), n_spreads=n_spreads)

    def _batches(self, n_steps: int, room: float) -> list[tuple[Batch, Floats]]:
        """New blends and their targets, where `room` of them would fill the memory limit."""
        n_rows = min(n_steps * _BATCH_ROWS / _EPOCHS, max(_ROUND_MEMORY * room, _CHUNK_ROWS / 2))
        n_chunks = int(np.ceil(n_rows / np.clip(_CHUNK_MEMORY * room, _BATCH_ROWS, _CHUNK_ROWS)))
        size = _BATCH_ROWS * int(np.ceil(n_rows / n_chunks / _BATCH_ROWS))

        def of_chunk(random: np.random.Generator) -> list[tuple[Batch, Floats]]:
            cells = self.blender.with_oddities(self.blender.blends(size, random), random)
            targets, rows = self._targets(cells, _SPREAD_ROWS), self.redaction.encode(cells)
            given = np.array([targets, *([self.terms(rows)] if self.terms else [])], np.float32)
            if self.terms:
                rows.numbers[:, self.terms.places] = 0
            advance()
            return [
                (self.redaction.inputs(rows[at]), given[:, at])
                for at in random.permutation(size).reshape(-1, _BATCH_ROWS)
            ]

        with stage("Asking the full model", n_chunks) as advance:
            chunks = parallel_map(of_chunk, self.random.spawn(n_chunks))
        return [batch for chunk in chunks for batch in chunk]


def _most_steps(n_training_rows: int, rows: Rows) -> float:
    steps = min(_FIRST_STEPS + _STEPS_PER_ROW * n_training_rows, _MOST_STEPS)
    n_ngrams = sum(len(text.entries) for text in rows.texts) / len(rows)
    return float(steps / np.sqrt(1 + n_ngrams / _NGRAMS_OF_A_STEP))
