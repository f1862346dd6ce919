"""Learning the kernel of a regression, and fitting ridge regression with it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from hyperkernels.data.holdout import Holdout
from hyperkernels.data.sample import Sample
from hyperkernels.encoding.training import Training
from hyperkernels.learning.blocks import halved, random_blocks
from hyperkernels.learning.default_kernel import (
    MAX_STEPS,
    PILOT_STEPS,
    learn_kernel,
    refine,
    regression_evidence,
)
from hyperkernels.learning.embedding.training import Loss
from hyperkernels.learning.hyperparameters import Hyperparameters
from hyperkernels.learning.judging import finish_learning
from hyperkernels.learning.noise_groups import noise_groups
from hyperkernels.learning.qualities.base import Quality
from hyperkernels.learning.qualities.regression import SharedNoiseEvidence
from hyperkernels.learning.text import raised_noise
from hyperkernels.learning.warm_start import EarlierFit
from hyperkernels.likelihoods.gaussian import GAUSSIAN
from hyperkernels.model.embedding import Floats
from hyperkernels.model.regression.several import AnyRegression, parts_of
from hyperkernels.model.regression.transform import TargetTransform
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.solvers.base import Machine, Source
from hyperkernels.solvers.budget import Budget
from hyperkernels.tasks.embedding import stack_with_embedding
from hyperkernels.tasks.monotone import made_monotone
from hyperkernels.tasks.regression.transform_choice import (
    choose_powers,
    fit_transforms,
    guess_powers,
    transformed,
)
from hyperkernels.tasks.regression.uncertainty import MOST_VALIDATION_ROWS
from hyperkernels.tasks.stacked_fit import StackedFit, fit_exactly, fit_in_parts
from hyperkernels.tasks.stacking import NumberStacker
from hyperkernels.tasks.validated import Validated


@dataclass(frozen=True, eq=False)
class TransformsAndKernel:
    """The transform of each target, and the kernel for the results."""

    transforms: tuple[TargetTransform, ...]
    learned: Hyperparameters

    def coded(self, sample: Sample) -> Sample:
        return self.learned.weighted(transformed(sample, self.transforms))

    def by_noise(
        self, sample: Sample, budget: Budget, *, fixed: bool
    ) -> list[tuple[Indices, Self]]:
        """For each group of the targets of `sample` that have like noise, with their places."""
        if len(self.transforms) == 1:
            return [(np.arange(1), self)]
        blocks = [transformed(each, self.transforms) for each in random_blocks(sample, budget)]
        return [
            (places, type(self)(tuple(self.transforms[j] for j in places), learned))
            for places, learned in noise_groups(self.learned, blocks, fixed=fixed)
        ]


def hyperparameters_of(model: AnyRegression) -> Hyperparameters:
    """Those of a fitted model. Of several noises, the least."""
    first, optimisms = parts_of(model)[0][0], np.empty(len(model.transforms))
    for part, places in parts_of(model):
        optimisms[places] = part.optimism
    return Hyperparameters(
        kernel=model.kernel,
        noise=first.noise,
        known_noise=getattr(first, "known_noise", 0.0),
        tempering=getattr(first, "tempering", 0.0),
        optimism=first.optimism,
        optimisms=optimisms,
    )


def learn_regression_kernel(
    training: Training,
    budget: Budget,
    given: Sequence[float] = (),
    earlier: EarlierFit | None = None,
) -> TransformsAndKernel:
    """A few steps under a guessed transform tell which suits each target; the rest follow it.

    The powers of the transforms are chosen, unless they are `given`.
    """
    sample, layout = training.as_sample(), training.encoder.layout
    blocks = random_blocks(sample, budget)
    start, before = None, []
    if earlier and len(earlier.model.transforms) == training.n_outputs:
        start = earlier.start(hyperparameters_of(earlier.model), training.encoder, len(sample))
        before = [each.power for each in earlier.model.transforms] if start else []
    guessed = fit_transforms(sample, given or before or guess_powers(blocks[0]))
    quality: Callable[[Sample], Quality] = regression_evidence(training.n_outputs)
    if (known := transformed(blocks[0], guessed).variances) is not None:
        quality = partial(SharedNoiseEvidence, known_noise=float(np.median(known)))
    pilot = learn_kernel(
        [transformed(block, guessed) for block in (blocks if start else halved(blocks))],
        layout,
        quality=quality,
        mixed=True,
        max_steps=MAX_STEPS if start else PILOT_STEPS,
        start=start,
    )
    held = sum(map(len, blocks)) / len(sample)
    settled = before if start and start.kernel.more else []
    chosen = fit_transforms(sample, given or settled or choose_powers(blocks, pilot, held))
    coded = partial(transformed, transforms=chosen)
    learned = pilot if start and chosen == guessed else refine(pilot, list(map(coded, blocks)))
    learned = finish_learning(learned, blocks, sample, layout, coded, budget, start=start)
    if len(blocks) > 1 and learned.kernel.uses_texts(sample.rows).any():
        many = learned.weighted(coded(sample[: budget.expert_rows]))
        learned = replace(learned, noise=raised_noise(learned.kernel, learned.noise, many))
    return TransformsAndKernel(chosen, learned)


def fixed_kernel(
    training: Training, budget: Budget, given: Sequence[float], earlier: EarlierFit
) -> TransformsAndKernel:
    """The earlier fit's. The targets are standardised anew, as one may lie below an origin."""
    model, sample = earlier.model, training.as_sample()
    powers = given or [each.power for each in model.transforms]
    learned = earlier.kept(hyperparameters_of(model), len(sample))
    if earlier.cross_fitted:  # only the kernels of folds can judge such a kernel
        folds = learn_regression_kernel(training, budget, powers).learned.folds
        learned = replace(learned, folds=folds)
    return TransformsAndKernel(fit_transforms(sample, powers), learned)


def fit_predictor(
    training: Training,
    kernel: TransformsAndKernel,
    budget: Budget,
    *,
    embeds: bool = True,
    validates_all: bool = False,
) -> tuple[Validated, Vector, int]:
    """Ridge regression, stacked with an embedding if it `embeds` and that gains.

    Also the given weights of its validation rows, and how many of them may teach the uncertainty.
    """
    ridge, n_scored = _fit_ridge(training, kernel, budget, validates_all)
    fit, sample = Validated.of(ridge), ridge.sample
    coded, layout = kernel.coded(sample), training.encoder.layout
    fit = made_monotone(fit, coded, layout)
    if embeds:

        def gradient(at: Indices, outputs: Floats) -> Matrix:
            return coded.weights[at, None] * (outputs - coded.targets[at])

        fit = stack_with_embedding(
            fit,
            coded,
            layout,
            kernel.learned.kernel,
            Loss(gradient, np.zeros(training.n_outputs)),
            NumberStacker,
            budget,
            validates_all=validates_all,
        )
    return fit, sample.weights[fit.holdout.rows], n_scored


def _fit_ridge(
    training: Training, kernel: TransformsAndKernel, budget: Budget, validates_all: bool
) -> tuple[StackedFit, int]:
    """Ridge regression of the transformed targets: exact, if that fits."""
    learned, n_validation = kernel.learned, min(MOST_VALIDATION_ROWS, budget.validation_rows)
    machine = Machine(learned.kernel, GAUSSIAN, learned.noise)
    if not (training.is_whole and budget.fits_exactly(len(training.rows))):
        # The uncertainty takes about as much room as the experts' coefficients.
        in_parts = fit_in_parts(
            training,
            machine,
            kernel.coded,
            NumberStacker,
            learned.kernel.local_metric(training.rows),
            budget,
            spare_values=budget.n_outputs,
            validates_all=validates_all,
        )
        return in_parts.with_optimism(learned.optimism, kernel.coded), min(
            n_validation, budget.expert_rows
        )
    sample = training.as_sample()
    holdout = Holdout.last(sample, len(sample) if validates_all else n_validation)
    return fit_exactly(machine, Source(sample, kernel.coded), holdout, learned), n_validation
