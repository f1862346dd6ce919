"""Learning the default kernel by the evidence, on blocks of rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from hyperkernels.data.rows import Layout, Rows
from hyperkernels.data.sample import Sample
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.learning.blocks import halved
from hyperkernels.learning.default_span import DefaultSpan
from hyperkernels.learning.descent import minimise
from hyperkernels.learning.hyperparameters import Hyperparameters
from hyperkernels.learning.objective import Evaluation, Objective
from hyperkernels.learning.prior import DefaultPrior, Prior
from hyperkernels.learning.qualities.base import Quality
from hyperkernels.learning.qualities.noise import NoisyQuality
from hyperkernels.learning.qualities.regression import SeparateNoiseEvidence, SharedNoiseEvidence
from hyperkernels.learning.result import Curvature
from hyperkernels.learning.schedule import affordable_steps
from hyperkernels.learning.text import idle_texts
from hyperkernels.learning.warm_start import WarmStart
from hyperkernels.runtime.arrays import Mask, Vector
from hyperkernels.runtime.threads import parallel_map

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
_RELEARNING_STEPS = 4  # which start with the curvature that is already known
_FAINT = 0.25  # of the variance


def regression_evidence(n_targets: int) -> type[SharedNoiseEvidence]:
    return SharedNoiseEvidence if n_targets == 1 else SeparateNoiseEvidence


@dataclass(frozen=True, eq=False, kw_only=True)
class LearningState(Hyperparameters):
    """What lets learning go on: the `params` that give the kernel and the `quality`'s noise."""

    prior: Prior
    quality: Callable[[Sample], Quality]
    params: Vector
    value: float
    curvature: Curvature = ()

    @classmethod
    def at(
        cls,
        found: Evaluation,
        objective: Objective,
        prior: Prior,
        quality: Callable[[Sample], Quality],
    ) -> Self:
        of_kernel, of_noise = objective.split(found.params)
        judge, known, tempering, ridges = objective.quality, 0.0, 0.0, None
        if isinstance(judge, SharedNoiseEvidence):
            known, tempering = judge.known_noise, judge.tempering(of_noise)
        noise = judge.noise(of_noise) + known if isinstance(judge, NoisyQuality) else 0.0
        if isinstance(judge, SeparateNoiseEvidence):
            log_ridges = np.mean([np.log(each.ridges) for each in found.solutions], axis=0)
            noise, ridges = float(np.exp(log_ridges.mean())), np.exp(log_ridges)
        return cls(
            kernel=prior.kernel(of_kernel),
            noise=noise,
            known_noise=known,
            tempering=tempering,
            ridges=ridges,
            prior=prior,
            quality=quality,
            params=found.params,
            value=found.value,
        )

    def moved_to(self, kernel: LearnedKernel, noise: float, block: Sample) -> Self:
        """From where learning can go on, on rows like those of `block`."""
        moved = replace(self, kernel=kernel, noise=noise, value=np.nan, curvature=())
        prior = cast(DefaultPrior, self.prior)
        return replace(moved, params=_params(moved, prior, self.quality(block)))


def learn_kernel(
    blocks: Sequence[Sample],
    layout: Layout,
    *,
    quality: Callable[[Sample], Quality] = SharedNoiseEvidence,
    features: Mask | None = None,
    mixed: bool = False,
    max_steps: int = MAX_STEPS,
    per_row: float = TOLERANCE_PER_ROW,
    start: WarmStart | None = None,
) -> LearningState:
    """Minimise the blocks' summed evidence plus the prior, to within `per_row` nats a row.

    Only the given `features` get a weight. With `mixed`, the metric may turn.
    """
    rows = Rows.concatenate([block.rows for block in blocks])
    prior = DefaultPrior(rows, layout, features=features, mixed=mixed)
    if rows.texts and len(rows) >= _LEAST_SCREENED_ROWS:
        prior = _screened(blocks, prior, quality)
    if start and start.kernel.more:  # it has seen more rows than the blocks hold
        objective = _objective(blocks[:1], prior, quality)
        found = objective(_params(start, prior, objective.quality))
        return LearningState.at(found, objective, prior, quality)
    return _descend(
        blocks, prior, quality, max_steps, per_row, _first(start, blocks, prior, quality)
    )


def learn_faint_kernel(blocks: Sequence[Sample], layout: Layout) -> LearningState:
    """For targets that are mostly noise. Learning starts there, and is brief."""
    prior = DefaultPrior(Rows.concatenate([block.rows for block in blocks]), layout)
    noise = SharedNoiseEvidence(blocks[0]).params_of(1 - _FAINT, 0.0)
    first = np.append(prior.scaled_start(_FAINT), noise)
    return _descend(blocks, prior, SharedNoiseEvidence, PILOT_STEPS, ROUGH_TOLERANCE_PER_ROW, first)


def refine(learned: LearningState, blocks: Sequence[Sample]) -> LearningState:
    """Go on from `learned`, on other rows or other targets, and first on the blocks' halves."""
    if len(halves := halved(blocks)) == len(blocks):
        return _go_on(learned, blocks, MAX_STEPS, TOLERANCE_PER_ROW)
    rough = _go_on(learned, halves, _STEPS_WITH_HALVES, ROUGH_TOLERANCE_PER_ROW)
    return _go_on(rough, blocks, _STEPS_WITH_HALVES, TOLERANCE_PER_ROW)


def relearn(
    learned: LearningState, blocks: Sequence[Sample], steps: int = _RELEARNING_STEPS
) -> LearningState:
    """Go on from `learned` on a part of its rows, until it has forgotten the others.

    In a very short table, all that it has to forget is less than the usual tolerance.
    """
    return _go_on(learned, blocks, steps, TOLERANCE_PER_ROW, least_tolerance=0.0)


def evidence_of(learned: LearningState, blocks: Sequence[Sample]) -> Vector:
    """The quality of `learned` on each of these `blocks`, without the prior."""
    of_noise = learned.params[len(learned.prior.start) :]

    def of_block(block: Sample) -> float:
        return learned.quality(block)(learned.kernel(block.rows), of_noise).value

    return np.array(parallel_map(of_block, blocks))


def _go_on(
    learned: LearningState,
    blocks: Sequence[Sample],
    steps: int,
    per_row: float,
    least_tolerance: float = _TOLERANCE,
) -> LearningState:
    prior, quality = learned.prior, learned.quality
    return _descend(
        blocks, prior, quality, steps, per_row, learned.params, learned.curvature, least_tolerance
    )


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


def _params(start: Hyperparameters, prior: DefaultPrior, quality: Quality) -> Vector:
    own = quality.start
    if isinstance(quality, SharedNoiseEvidence):
        own = quality.params_of(start.noise, start.tempering)
    elif isinstance(quality, NoisyQuality):
        own = quality._params_of(start.noise)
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
    least_tolerance: float = _TOLERANCE,
) -> LearningState:
    objective, n_rows = _objective(blocks, prior, quality), sum(map(len, blocks))
    n_features = int(prior.kernel(prior.start).used_features.sum())
    max_steps = affordable_steps(max_steps, list(map(len, blocks)), n_features)
    tolerance = max(least_tolerance, per_row * n_rows)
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
    learned = LearningState.at(best, objective, prior, quality)
    return replace(learned, curvature=result.curvature)
