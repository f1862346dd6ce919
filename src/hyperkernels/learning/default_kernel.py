"""Learning the default kernel by the evidence, on blocks of rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from hyperkernels.data.rows import Layout, Rows
from hyperkernels.data.sample import Sample
from hyperkernels.learning.blocks import halved
from hyperkernels.learning.default_span import DefaultSpan
from hyperkernels.learning.descent import minimise
from hyperkernels.learning.objective import Objective
from hyperkernels.learning.prior import SPREAD, DefaultPrior, Prior
from hyperkernels.learning.qualities.base import Quality
from hyperkernels.learning.qualities.evidence import Evidence
from hyperkernels.learning.qualities.noise import NoisyQuality
from hyperkernels.learning.result import Curvature
from hyperkernels.learning.text import idle_texts
from hyperkernels.learning.warm_start import Hyperparameters, WarmStart
from hyperkernels.runtime.arrays import Vector

MAX_STEPS = 40
# After these steps the kernel is good enough to tell which transform suits the target.
PILOT_STEPS = 10
_SCREENING_STEPS = 4
# In fewer rows even a text that matters seems idle, and a search would never try another molecule.
_LEAST_SCREENED_ROWS = 50
# In nats, at least and for each row. Smaller gains change no prediction that a test could tell.
_TOLERANCE = 0.1
TOLERANCE_PER_ROW = 4e-4
# Enough for a kernel that is learned further, or that is one voice among several.
ROUGH_TOLERANCE_PER_ROW = 3e-3
_STEPS_WITH_HALVES = 22  # on the halves of the blocks, and again on the whole
_FAINT = 0.25  # of the variance

# Finding a few relevant columns among very many takes a wider prior, which also fits noise.
_WIDE_SPREAD = 1.5
_WIDE_COLUMNS_PER_ROW = 0.25
_WIDE_MARGIN = 0.1


def evidence(block: Sample) -> Quality:
    return Evidence(block.targets, block.weights, block.copies)


@dataclass(frozen=True, eq=False)
class LearningState(Hyperparameters):
    """A kernel and its noise σ², or 0 if the `quality` has none. The rest lets learning go on."""

    prior: Prior
    quality: Callable[[Sample], Quality]
    params: Vector
    value: float
    curvature: Curvature = ()

    @classmethod
    def at(
        cls,
        params: Vector,
        value: float,
        objective: Objective,
        prior: Prior,
        quality: Callable[[Sample], Quality],
    ) -> Self:
        of_kernel, of_noise = objective.split(params)
        judge = objective.quality
        noise = judge.noise(of_noise) if isinstance(judge, NoisyQuality) else 0.0
        return cls(prior.kernel(of_kernel), noise, prior, quality, params, value)


def learn_kernel(
    blocks: Sequence[Sample],
    layout: Layout,
    *,
    quality: Callable[[Sample], Quality] = evidence,
    mixed: bool = False,
    max_steps: int = MAX_STEPS,
    per_row: float = TOLERANCE_PER_ROW,
    start: WarmStart | None = None,
) -> LearningState:
    """Minimise the blocks' summed evidence plus the prior, to within `per_row` nats a row.

    With `mixed`, the metric may turn.
    """
    rows = Rows.concatenate([block.rows for block in blocks])
    prior = DefaultPrior(rows, layout, spread=SPREAD, mixed=mixed)
    if rows.texts and len(rows) >= _LEAST_SCREENED_ROWS:
        prior = _screened(blocks, prior, quality)
    if start and start.kernel.more:  # it has seen more rows than the blocks hold
        params = _params(start, prior, quality(blocks[0]))
        return LearningState.at(params, np.nan, _objective(blocks, prior, quality), prior, quality)

    def descend(prior: DefaultPrior, steps: int) -> LearningState:
        first = _first(start, blocks, prior, quality)
        return _descend(blocks, prior, quality, steps, per_row, first)

    learned = descend(prior, max_steps)
    if len(np.unique(layout.variables)) <= _WIDE_COLUMNS_PER_ROW * len(rows):
        return learned
    wide_prior = DefaultPrior(rows, layout, spread=_WIDE_SPREAD, mixed=mixed)
    return _wide_if_better(learned, partial(descend, wide_prior, MAX_STEPS), blocks, per_row)


def _wide_if_better(
    learned: LearningState,
    learn_wide: Callable[[], LearningState],
    blocks: Sequence[Sample],
    per_row: float,
) -> LearningState:
    """The wide prior must beat the usual one clearly, when both have converged."""
    wide, usual = learn_wide(), _go_on(learned, blocks, MAX_STEPS, per_row)
    return wide if wide.value < usual.value - _WIDE_MARGIN * sum(map(len, blocks)) else learned


def learn_faint_kernel(blocks: Sequence[Sample], layout: Layout) -> LearningState:
    """For targets that are mostly noise. Learning starts there, and is brief."""
    prior = DefaultPrior(Rows.concatenate([block.rows for block in blocks]), layout)
    noise = Evidence(blocks[0].targets)._params_of(1 - _FAINT)
    first = np.append(prior.scaled_start(_FAINT), noise)
    return _descend(blocks, prior, evidence, PILOT_STEPS, ROUGH_TOLERANCE_PER_ROW, first)


def refine(learned: LearningState, blocks: Sequence[Sample]) -> LearningState:
    """Go on from `learned`, on other rows or other targets, and first on the blocks' halves."""
    if len(halves := halved(blocks)) == len(blocks):
        return _go_on(learned, blocks, MAX_STEPS, TOLERANCE_PER_ROW)
    rough = _go_on(learned, halves, _STEPS_WITH_HALVES, ROUGH_TOLERANCE_PER_ROW)
    return _go_on(rough, blocks, _STEPS_WITH_HALVES, TOLERANCE_PER_ROW)


def _go_on(
    learned: LearningState, blocks: Sequence[Sample], steps: int, per_row: float
) -> LearningState:
    prior, quality = learned.prior, learned.quality
    return _descend(blocks, prior, quality, steps, per_row, learned.params, learned.curvature)


def _first(
    start: WarmStart | None,
    blocks: Sequence[Sample],
    prior: DefaultPrior,
    quality: Callable[[Sample], Quality],
) -> Vector | None:
    """The parameters of `start`, unless the prior's own suit these rows better.

    A few rows may have shown no noise or no bend, and a weight that is all but 0 never recovers.
    """
    if start is None:
        return None
    objective = _objective(blocks, prior, quality)
    params = _params(start, prior, objective.quality)
    try:
        return params if objective(params).value < objective(objective.start).value else None
    except np.linalg.LinAlgError:  # too little noise for the closest new rows
        return None


def _params(start: WarmStart, prior: DefaultPrior, quality: Quality) -> Vector:
    own = quality._params_of(start.noise) if isinstance(quality, NoisyQuality) else quality.start
    return np.append(prior.params_of(start.kernel), own)


def _screened(
    blocks: Sequence[Sample], prior: DefaultPrior, quality: Callable[[Sample], Quality]
) -> DefaultPrior:
    """Without the texts that a few steps show to be idle, before they take the noise's place."""
    objective = _objective(blocks, prior, quality)
    best = minimise(objective, tolerance=_TOLERANCE, max_steps=_SCREENING_STEPS).best
    return prior.without(idle_texts(objective, best, prior.layout))


def _objective(
    blocks: Sequence[Sample], prior: Prior, quality: Callable[[Sample], Quality]
) -> Objective:
    return Objective([(DefaultSpan(block.rows, prior), quality(block)) for block in blocks])


def _descend(
    blocks: Sequence[Sample],
    prior: Prior,
    quality: Callable[[Sample], Quality],
    max_steps: int,
    per_row: float,
    start: Vector | None,
    curvature: Curvature = (),
) -> LearningState:
    objective, n_rows = _objective(blocks, prior, quality), sum(map(len, blocks))
    tolerance = max(_TOLERANCE, per_row * n_rows)
    result = minimise(
        objective, tolerance=tolerance, max_steps=max_steps, start=start, curvature=curvature
    )
    best, screens = result.best, n_rows >= _LEAST_SCREENED_ROWS
    if (
        screens
        and isinstance(prior, DefaultPrior)
        and (idle := idle_texts(objective, best, prior.layout))
    ):
        del objective  # its inner products make room for the next one's
        return _descend(blocks, prior.without(idle), quality, max_steps, per_row, best.params)
    learned = LearningState.at(best.params, best.value, objective, prior, quality)
    return replace(learned, curvature=result.curvature)
