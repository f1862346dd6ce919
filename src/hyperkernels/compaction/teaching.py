"""From a model and some rows to its compact copy."""

from dataclasses import dataclass, replace

import numpy as np

from hyperkernels.compaction.blends import Blender
from hyperkernels.compaction.cells import Slots
from hyperkernels.compaction.lessons import ClassLessons, Lessons, NumberLessons
from hyperkernels.compaction.redaction import Redaction
from hyperkernels.data.rows import UNSEEN_LEVEL, Rows
from hyperkernels.data.vectors import N_BUCKETS
from hyperkernels.learning.embedding.student import StudentNetwork, train_student
from hyperkernels.model.compact.model import CompactModel
from hyperkernels.model.compact.student import Batch, Student
from hyperkernels.model.embedding import Floats
from hyperkernels.model.model import ClassificationModel, SupervisedModel
from hyperkernels.model.recall import row_keys
from hyperkernels.runtime.arrays import Matrix
from hyperkernels.runtime.progress import stage
from hyperkernels.runtime.threads import parallel_map
from hyperkernels.solvers.budget import Budget
from hyperkernels.tables.table import Table

_BATCH_ROWS, _CHUNK_ROWS = 256, 16_384
# The steps grow with the training rows, as do a teacher's detail and the time of its fit.
_FIRST_STEPS, _STEPS_PER_ROW, _MOST_STEPS = 3500, 0.55, 24_000
# Training comes in rounds, which take these shares of the steps. It ends after the first round
# whose student would raise the teacher's error by less than this.
_ROUNDS, _CLOSE_ENOUGH = (0.15, 0.25, 0.6), 0.004
_EPOCHS = 15  # each round adds a blend for every so many rows that it trains on
# Quantiles cost far more than means, so only so many rows of a chunk have them.
_SPREAD_ROWS = 2048
_CHECKED_BLENDS = 2000
# So many of the rows are held out to measure the agreement. More would cost the copy detail.
_HELD_SHARE, _HELD_LIMITS = 0.02, (20, 200)
_MOST_SEEDS = 100_000  # of the caller's rows, and of the model's
# Each of those may take this share of the memory limit, and so may each round's blends.
_SHARE_OF_MEMORY = 0.12


def compact_model(
    teacher: SupervisedModel, table: Table, budget: Budget, *, found_bounds: bool
) -> CompactModel:
    """A student of `teacher`, taught with blends of the rows of `table` and of the training rows.

    `found_bounds` says whether a regression's bounds came from its targets.
    """
    encoder, training, random = teacher.encoder, teacher.neighbours.rows, budget.random
    room = max(
        int(_SHARE_OF_MEMORY * budget.memory_limit / max(training.row_bytes, 1)), _CHECKED_BLENDS
    )
    chosen = random.permutation(len(table))[: min(room, _MOST_SEEDS)]
    given = _ungrouped(teacher, encoder.assemble(teacher.reader.values(table), chosen, new=True))
    seeds, n_held = _seeds(given, _ungrouped(teacher, training[:_MOST_SEEDS]))
    slots = Slots(encoder)
    redaction = Redaction(teacher, slots, slots.decode(training))
    lessons = (
        ClassLessons(teacher)
        if isinstance(teacher, ClassificationModel)
        else NumberLessons(teacher, found_bounds=found_bounds)
    )
    course = _Course(lessons, Blender(slots.decode(seeds), slots), slots, redaction, random)
    n_steps = _FIRST_STEPS + _STEPS_PER_ROW * teacher.neighbours.n_distinct
    student, targets, outputs = course.teach(min(n_steps, _MOST_STEPS), room)
    model = lessons.model(
        targets,
        outputs,
        reader=redaction.reader,
        student=student,
        importances=teacher.importances,
        target_names=teacher.target_names,
        id_names=teacher.id_names,
        agreement={},
    )
    held = given[:n_held]
    answers = teacher.outputs(held), model.outputs(redaction.encode(slots.decode(held)))
    return replace(model, agreement={"rows": n_held, **lessons.agreement(*answers)})


@dataclass(frozen=True)
class _Course:
    """Blends, which `slots` encode for the teacher's `lessons`, and `redaction` for the student."""

    lessons: Lessons
    blender: Blender
    slots: Slots
    redaction: Redaction
    random: np.random.Generator

    def teach(self, most_steps: float, most_rows: int) -> tuple[Student, Matrix, Matrix]:
        """The student; and for blends that it was not taught with, their targets and its outputs.

        No round adds more than `most_rows` blends.
        """
        lessons, random, network = self.lessons, self.random, None
        checked, batches = self.blender.blends(_CHECKED_BLENDS, random), []
        targets = lessons.targets(self.slots.encode(checked), n_spreads=0)
        for n_steps in (int(share * most_steps) for share in _ROUNDS):
            batches += self._batches(min(n_steps * _BATCH_ROWS // _EPOCHS, most_rows))
            if network is None:
                intercepts = lessons.intercepts(np.vstack([each for _, each in batches]))
                n_dense = batches[0][0].dense.shape[1]
                network = StudentNetwork(self.redaction.inputs, n_dense, intercepts, random)
            with stage("Training the compact model", n_steps) as advance:
                student = train_student(
                    network, batches, lessons.gradient, n_steps, random, advance
                )
            outputs = student(self.redaction.encode(checked))
            if lessons.excess_error(targets, outputs) < _CLOSE_ENOUGH:
                break
        return student, targets, outputs

    def _batches(self, n_rows: int) -> list[tuple[Batch, Floats]]:
        """About `n_rows` blends as the student sees them, with the teacher's answers."""
        generators = self.random.spawn(-(-n_rows // _CHUNK_ROWS))
        size = _BATCH_ROWS * -(-n_rows // (_BATCH_ROWS * len(generators)))

        def of_chunk(random: np.random.Generator) -> list[tuple[Batch, Floats]]:
            cells = self.blender.with_oddities(self.blender.blends(size, random), random)
            targets = self.lessons.targets(self.slots.encode(cells), n_spreads=_SPREAD_ROWS)
            rows, inputs = self.redaction.encode(cells), self.redaction.inputs
            advance()
            parts = random.permutation(size).reshape(-1, _BATCH_ROWS)
            return [(inputs(rows[at]), targets[at].astype(np.float32)) for at in parts]

        with stage("Asking the full model", len(generators)) as advance:
            chunks = parallel_map(of_chunk, generators)
        return [batch for chunk in chunks for batch in chunk]


def _ungrouped(teacher: SupervisedModel, rows: Rows) -> Rows:
    """The student knows no group, so it learns the answers for new ones."""
    if (group := teacher.encoder.layout.group) is None:
        return rows
    codes = rows.codes.copy()
    codes[:, group] = UNSEEN_LEVEL
    return replace(rows, codes=codes)


def _seeds(given: Rows, training: Rows) -> tuple[Rows, int]:
    """The distinct rows to blend, and how many of the first `given` rows are held out of them."""
    rows = Rows.concatenate([given, training])
    # The keys ignore texts, so each text adds a number that tells it from others.
    of_texts = [text.matrix() @ np.cos(np.arange(N_BUCKETS)) for text in rows.texts]
    keys = row_keys(replace(rows, numbers=np.column_stack([rows.numbers, *of_texts])))
    firsts = np.unique(keys, return_index=True)[1]
    wanted = np.clip(_HELD_SHARE * len(firsts), *_HELD_LIMITS)
    n_held = int(max(min(wanted, len(given) / 2, len(firsts) / 20), 1))
    others = firsts[firsts >= n_held]
    return rows[np.sort(others if len(others) else firsts)], n_held
