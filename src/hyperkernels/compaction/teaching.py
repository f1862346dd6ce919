"""From a model and some rows to its compact copy."""

from dataclasses import replace

import numpy as np

from hyperkernels.compaction.blends import Blender
from hyperkernels.compaction.cells import Slots
from hyperkernels.compaction.count_lessons import CountLessons
from hyperkernels.compaction.counts import FEWEST_ROWS, row_counts
from hyperkernels.compaction.course import Course
from hyperkernels.compaction.lessons import ClassLessons, Lessons
from hyperkernels.compaction.number_lessons import NumberLessons
from hyperkernels.compaction.redaction import Redaction
from hyperkernels.compaction.terms import monotone_terms
from hyperkernels.data.rows import UNSEEN_LEVEL, Rows
from hyperkernels.data.vectors import N_BUCKETS
from hyperkernels.model.compact.model import IN_GROUPS, CompactModel
from hyperkernels.model.model import ClassificationModel, SupervisedModel
from hyperkernels.model.recall import row_keys
from hyperkernels.model.regression.counts import CountRegression
from hyperkernels.solvers.budget import Budget
from hyperkernels.tables.table import Table

# This share of the rows is held out to measure the agreement. More would cost the copy detail.
_HELD_SHARE, _HELD_LIMITS = 0.02, (20, 200)
# Of the caller's rows, as many are blended as fill this share of the memory, within these limits.
_SHARE_OF_MEMORY, _SEED_LIMITS = 0.1, (1000, 100_000)


def compact_model(
    teacher: SupervisedModel, table: Table, budget: Budget, *, found_bounds: bool
) -> CompactModel:
    """A student of `teacher`, taught with blends of the rows of `table` and of the training rows.

    `found_bounds` says whether a regression's bounds came from its targets.
    """
    encoder, training, random = teacher.encoder, teacher.neighbours.rows, budget.random
    room = _SHARE_OF_MEMORY * budget.memory_limit / max(training.row_bytes, 1)
    chosen = random.permutation(len(table))[: int(np.clip(room, *_SEED_LIMITS))]
    given = encoder.assemble(teacher.reader.values(table), chosen, new=True)
    seeds, n_held = _seeds(*(_ungrouped(teacher, x) for x in (given, training[: _SEED_LIMITS[1]])))
    slots = Slots(encoder)
    counts = row_counts(cells := slots.decode(training), teacher.neighbours.weights)
    redaction, common = Redaction(teacher, slots, cells, counts), training[counts >= FEWEST_ROWS]
    lessons = _lessons(teacher, common, found_bounds)
    terms = monotone_terms(lessons, slots, redaction, cells, counts)
    course = Course(lessons, Blender(slots.decode(seeds), slots), slots, redaction, terms, random)
    student, targets, outputs = course.teach(teacher.neighbours.n_distinct, budget.memory_limit)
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
    held = _ungrouped(teacher, given[:n_held])
    own = model.outputs(replace(redaction.encode(slots.decode(held)), auxiliary=held.auxiliary))
    agreement = {"rows": n_held, **lessons.agreement(teacher.outputs(held), own)}
    if encoder.layout.group is not None:
        in_groups = lessons.agreement(teacher.outputs(given[:n_held]), own)
        agreement |= {name + IN_GROUPS: value for name, value in in_groups.items()}
    return replace(model, agreement=agreement)


def _lessons(teacher: SupervisedModel, common: Rows, found_bounds: bool) -> Lessons:
    if isinstance(teacher, ClassificationModel):
        return ClassLessons(teacher, common)
    if isinstance(teacher.task, CountRegression):
        return CountLessons(teacher, teacher.task)
    return NumberLessons(teacher, common, found_bounds=found_bounds)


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
