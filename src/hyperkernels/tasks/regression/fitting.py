"""Learning the kernel of a regression, and fitting ridge regression with it."""

from dataclasses import dataclass, replace
from functools import partial

from hyperkernels.data.holdout import Holdout
from hyperkernels.data.sample import Sample
from hyperkernels.encoding.training import Training
from hyperkernels.learning.blocks import halved, random_blocks
from hyperkernels.learning.default_kernel import MAX_STEPS, PILOT_STEPS, learn_kernel, refine
from hyperkernels.learning.long_kernel import learn_from_all_rows
from hyperkernels.learning.text import raised_noise
from hyperkernels.learning.warm_start import EarlierFit, Hyperparameters
from hyperkernels.likelihoods.gaussian import GAUSSIAN
from hyperkernels.model.regression.transform import TargetTransform
from hyperkernels.solvers.base import Machine, Source
from hyperkernels.solvers.budget import Budget
from hyperkernels.tasks.regression.transform_choice import (
    choose_powers,
    fit_transforms,
    guess_powers,
    transformed,
)
from hyperkernels.tasks.regression.uncertainty import MOST_VALIDATION_ROWS
from hyperkernels.tasks.stacked_fit import StackedFit, fit_exactly, fit_in_parts
from hyperkernels.tasks.stacking import NumberStacker

_MATRICES = 1.2


@dataclass(frozen=True, eq=False)
class TransformsAndKernel:
    """The transform of each target, and the kernel for the results."""

    transforms: tuple[TargetTransform, ...]
    learned: Hyperparameters

    def coded(self, sample: Sample) -> Sample:
        return transformed(sample, self.transforms)


def learn_regression_kernel(
    training: Training,
    budget: Budget,
    power: float | None = None,
    earlier: EarlierFit | None = None,
) -> TransformsAndKernel:
    """A few steps under a guessed transform tell which suits each target; the rest follow it."""
    sample = training.as_sample()
    blocks = random_blocks(sample, budget)
    given = [] if power is None else [power] * training.n_outputs
    start, before = None, []
    if earlier and len(earlier.model.transforms) == training.n_outputs:
        old = Hyperparameters(earlier.model.kernel, earlier.model.noise)
        if start := earlier.start(old, training.encoder, len(sample)):
            before = [each.power for each in earlier.model.transforms]
    guessed = fit_transforms(sample, given or before or guess_powers(blocks[0]))
    pilot = learn_kernel(
        [transformed(block, guessed) for block in (blocks if start else halved(blocks))],
        training.encoder.layout,
        mixed=True,
        max_steps=MAX_STEPS if start else PILOT_STEPS,
        start=start,
    )
    held = sum(map(len, blocks)) / len(sample)
    settled = before if start and start.kernel.more else []
    chosen = fit_transforms(sample, given or settled or choose_powers(blocks, pilot, held))
    coded = partial(transformed, transforms=chosen)
    learned = pilot if start and chosen == guessed else refine(pilot, list(map(coded, blocks)))
    learned = learn_from_all_rows(learned, sample, coded, budget, start=start)
    if len(blocks) > 1 and learned.kernel.uses_texts(sample.rows).any():
        many = coded(sample[: budget.expert_rows])
        learned = replace(learned, noise=raised_noise(learned.kernel, learned.noise, many))
    return TransformsAndKernel(chosen, learned)


def fit_predictor(
    training: Training, kernel: TransformsAndKernel, budget: Budget, *, validates_all: bool = False
) -> tuple[StackedFit, int]:
    """Ridge regression of the transformed targets: exact, if that fits.

    Also on how many of its validation rows the uncertainty may be learned.
    """
    learned, n_validation = kernel.learned, min(MOST_VALIDATION_ROWS, budget.validation_rows)
    machine = Machine(learned.kernel, GAUSSIAN, learned.noise)
    if not (training.is_whole and budget.fits_exactly(len(training.rows), _MATRICES)):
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
        return in_parts, min(n_validation, budget.expert_rows)
    sample = kernel.coded(training.as_sample())
    holdout = Holdout.last(sample, len(sample) if validates_all else n_validation)
    return fit_exactly(machine, Source(sample), holdout), n_validation
