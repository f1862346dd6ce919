"""The blocks of rows on which a default kernel is learned."""

from collections.abc import Sequence

import numpy as np

from hyperkernels.data.sample import Sample
from hyperkernels.data.sampling import CLASS_RUN, by_class, deal, in_runs, subsample
from hyperkernels.learning.schedule import Schedule
from hyperkernels.runtime.arrays import Indices
from hyperkernels.solvers.budget import Budget

# Most steps are taken on the halves of longer blocks than this, at a third of the cost.
_MOST_UNHALVED = 360


def halved(blocks: Sequence[Sample]) -> list[Sample]:
    """Each block that is worth it, in two."""
    return [
        half
        for block in blocks
        for half in (dealt(block, -(-len(block) // 2)) if len(block) > _MOST_UNHALVED else [block])
    ]


def dealt(block: Sample, most_rows: int) -> list[Sample]:
    """Dealt by their sizes, the rows meet in the same blocks whatever the order of the columns."""
    sizes = np.round(np.abs(block.rows.numbers).sum(axis=1), 8)
    return blocks_of(block, by_class(block.labels, np.argsort(sizes, kind="stable")), most_rows)


def random_blocks(sample: Sample, budget: Budget) -> list[Sample]:
    """The blocks on which to learn a kernel for `sample`. A short table is one block, as it is."""
    schedule = Schedule.of(len(sample), budget.effort)
    if len(sample) <= schedule.block_rows:
        return [sample]
    chosen = random_rows(sample, min(schedule.total_rows, budget.learning_rows), budget.random)
    return blocks_of(sample, by_class(sample.labels, chosen), schedule.block_rows, CLASS_RUN)


def random_rows(sample: Sample, count: int, random: np.random.Generator) -> Indices:
    """Rows to learn from: several of each class, and of each group, that gives any."""
    if sample.groups is None:
        return subsample(sample.labels, count, random, run=CLASS_RUN)
    order = in_runs(sample.groups, random)
    return order[subsample(sample.labels[order], count, run=CLASS_RUN)]


def blocks_of(sample: Sample, rows: Indices, most_rows: int, run: int = 1) -> list[Sample]:
    """The `rows`, dealt to as few blocks of about `most_rows` as will do; groups whole."""
    count = -(-len(rows) // most_rows)
    if sample.groups is None:
        return [sample[block] for block in deal(rows, count, run)]
    # Ordered by their first rows, the groups owe nothing to their names.
    _, firsts, places = np.unique(sample.groups, return_index=True, return_inverse=True)
    together = rows[np.argsort(firsts[places][rows], kind="stable")]
    return [sample[block] for block in np.array_split(together, count)]
