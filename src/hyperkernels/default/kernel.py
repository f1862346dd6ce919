"""Learning the default kernel by the evidence, on blocks of rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hyperkernels.data.rows import Layout, Rows
from hyperkernels.data.sample import Sample
from hyperkernels.data.sampling import by_class, deal, subsample
from hyperkernels.default.settings import MAX_EXACT_ROWS, Settings
from hyperkernels.families.default import DefaultSpan
from hyperkernels.families.default_prior import SPREAD, DefaultPrior
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.learning.descent import minimise
from hyperkernels.learning.objective import Objective
from hyperkernels.quality.evidence import Evidence
from hyperkernels.runtime.arrays import Indices, Vector

# The evidence costs n³, so a longer table is represented by a few independent blocks.
MAX_SINGLE_BLOCK = 1000
# Up to so many rows in the table: how many blocks, and the most rows in each. Larger blocks lower
# the error by about 1%, which is worth their time only where the rest of the fit dwarfs it.
_BLOCKS = {1500: (2, 750), MAX_EXACT_ROWS: (4, 500), np.inf: (4, 750)}

MAX_STEPS = 40
# After these steps the kernel is good enough to tell which transform suits the target.
PILOT_STEPS = 8
# In nats, at least and for each row. Smaller gains change no prediction that a test could tell.
_TOLERANCE = 0.1
_TOLERANCE_PER_ROW = 3e-4

# Finding a few relevant columns among very many takes a wider prior, which also fits noise.
_WIDE_SPREAD = 1.5
_WIDE_COLUMNS_PER_ROW = 0.25
_WIDE_MARGIN = 0.1


@dataclass(frozen=True, eq=False)
class Learned:
    """A kernel and its noise σ². The rest lets `learn_kernel` go on from here."""

    kernel: LearnedKernel
    noise: float
    prior: DefaultPrior
    params: Vector
    value: float


def learn_kernel(
    blocks: Sequence[Sample],
    layout: Layout,
    *,
    mixed: bool = False,
    may_widen: bool = True,
    max_steps: int = MAX_STEPS,
) -> Learned:
    """Minimise the blocks' summed evidence plus the prior. With `mixed`, the metric may turn."""
    rows = Rows.concatenate([block.rows for block in blocks])
    learned = _descend(blocks, DefaultPrior(rows, layout, spread=SPREAD, mixed=mixed), max_steps)
    if may_widen and len(np.unique(layout.owners)) > _WIDE_COLUMNS_PER_ROW * len(rows):
        prior = DefaultPrior(rows, layout, spread=_WIDE_SPREAD, mixed=mixed)
        wide = _descend(blocks, prior, MAX_STEPS)
        if wide.value < refine(learned, blocks).value - _WIDE_MARGIN * len(rows):
            return wide
    return learned


def refine(learned: Learned, blocks: Sequence[Sample], max_steps: int = MAX_STEPS) -> Learned:
    """Go on from `learned`, on other rows or other targets."""
    return _descend(blocks, learned.prior, max_steps, learned.params)


def _descend(
    blocks: Sequence[Sample], prior: DefaultPrior, max_steps: int, start: Vector | None = None
) -> Learned:
    evidences = [Evidence(block.targets, block.weights, block.copies) for block in blocks]
    spans = [DefaultSpan(block.rows, prior) for block in blocks]
    objective = Objective(list(zip(spans, evidences, strict=True)))
    tolerance = max(_TOLERANCE, _TOLERANCE_PER_ROW * sum(map(len, blocks)))
    best = minimise(objective, tolerance=tolerance, max_steps=max_steps, start=start).best
    of_kernel, of_noise = objective.split(best.params)
    noise = evidences[0].noise(of_noise)
    return Learned(prior.kernel(of_kernel), noise, prior, best.params, best.value)


def random_blocks(sample: Sample, settings: Settings) -> list[Sample]:
    """The blocks on which to learn a kernel for `sample`. A short table is one block, as it is."""
    if len(sample) <= MAX_SINGLE_BLOCK:
        return [sample]
    count, size = next(blocks for most, blocks in _BLOCKS.items() if len(sample) <= most)
    chosen = subsample(sample.labels, min(count * size, settings.learning_rows), settings.random)
    return blocks_of(sample, by_class(sample.labels, chosen), size)


def blocks_of(sample: Sample, rows: Indices, most_rows: int) -> list[Sample]:
    """The `rows`, dealt to as few blocks of at most `most_rows` as will do."""
    return [sample[block] for block in deal(rows, -(-len(rows) // most_rows))]
