"""The default regression: a transform, a learned kernel, ridge regression and its uncertainty."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hyperkernels.data.partitions import SampledTraining, sums_elsewhere
from hyperkernels.data.rows import Layout, Rows
from hyperkernels.data.sample import Sample
from hyperkernels.data.training import Training
from hyperkernels.default.held_out import HeldOut
from hyperkernels.default.kernel import (
    PILOT_STEPS,
    Learned,
    learn_kernel,
    random_blocks,
    refine,
)
from hyperkernels.default.large.experts import LocalMachine
from hyperkernels.default.large.fit import fit_large
from hyperkernels.default.regression import transform_choice as targets
from hyperkernels.default.regression.transform import TargetTransform
from hyperkernels.default.regression.uncertainty import CHECKED_ROWS, Uncertainty
from hyperkernels.default.settings import Settings
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.predictors.blending import shares_for_numbers
from hyperkernels.predictors.ridge import Predictor, fit_ridge
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.progress import stage
from hyperkernels.storage.registry import storable

_MATRICES = 1.2
_DEVIATIONS_BELOW = 3.0


@storable("Regression")
@dataclass(frozen=True, eq=False)
class Regression:
    """`latent` predicts the q transformed targets, and misses them by `residual_sizes` on average.

    Every method returns one row for each of `rows`, and one column for each target.
    """

    kernel: LearnedKernel
    transforms: tuple[TargetTransform, ...]
    latent: Predictor
    residual_sizes: Vector
    uncertainty: Uncertainty
    leave_one_out: HeldOut

    def means(self, rows: Rows) -> Matrix:
        return self._means(self.latent(rows))

    def means_and_deviations(self, rows: Rows) -> Matrix:
        """Shape (m, q, 2)."""
        latent = self.latent(rows)
        parts = zip(
            self.transforms, latent.T, self.uncertainty.deviations(rows, latent).T, strict=True
        )
        deviations = np.column_stack(
            [transform.deviation(t, spread) for transform, t, spread in parts]
        )
        return np.stack([self._means(latent), deviations], axis=-1)

    def intervals(self, rows: Rows, coverage: float) -> Matrix:
        """Shape (m, q, 2)."""
        latent = self.latent(rows)
        reach = self.uncertainty.half_widths(rows, latent, coverage)
        parts = zip(self.transforms, latent.T, reach.T, strict=True)
        return np.stack([transform.interval(t, each) for transform, t, each in parts], axis=1)

    def _means(self, latent: Matrix) -> Matrix:
        parts = zip(self.transforms, latent.T, self.residual_sizes, strict=True)
        return np.column_stack([transform.mean(t, size) for transform, t, size in parts])


def fit_regression(training: Training, settings: Settings) -> Regression:
    layout = training.encoder.layout
    settings = replace(settings, n_outputs=training.targets.shape[1])
    raw = Sample.of(training, training.targets)
    transforms, learned = learn_for_numbers(raw, layout, settings)
    sample, n_checked = (
        targets.transformed(raw, transforms),
        min(CHECKED_ROWS, settings.checked_rows),
    )
    latent: Predictor
    spread_out = isinstance(training, SampledTraining)
    if not spread_out and settings.fits_exactly(len(sample), _MATRICES):
        with stage("Fitting"):
            latent, leave_one_out = fit_ridge(learned.kernel, sample, learned.noise, n_checked)
        checked = sample[-len(leave_one_out) :]
    else:
        coded = partial(_transformed_elsewhere, transforms)
        large = fit_large(sample, _Numbers(learned), settings, sums_elsewhere(training, coded))
        few = np.arange(min(n_checked, settings.expert_rows, len(large.checked)))
        latent, checked, leave_one_out = large.stack, large.checked[few], large.leave_one_out[few]
    return Regression(
        kernel=learned.kernel,
        transforms=tuple(transforms),
        latent=latent,
        residual_sizes=targets.root_mean_square(checked.targets - leave_one_out, checked),
        uncertainty=Uncertainty.fit(learned, layout, checked, leave_one_out),
        leave_one_out=HeldOut.of_numbers(checked, leave_one_out, transforms),
    )


@dataclass(frozen=True, eq=False)
class _Numbers:
    """The `Problem` of a large regression, whose targets are already transformed."""

    learned: Learned

    def coded(self, sample: Sample) -> Sample:
        return sample

    def local_machines(self, blocks: list[Sample]) -> list[LocalMachine]:
        local = refine(self.learned, blocks)
        return [LocalMachine("experts, local kernel", local.kernel, local.noise)]

    def weigh(self, leave_one_out: Matrix, sample: Sample) -> tuple[Vector, float]:
        return shares_for_numbers(leave_one_out, sample)


def _transformed_elsewhere(transforms: list[TargetTransform], raw: Sample) -> Sample:
    """A target below all of the sample's may lie where the logarithm falls without end."""
    floors = [transform.floor - _DEVIATIONS_BELOW for transform in transforms]
    return raw.with_targets(np.maximum(targets.transformed(raw, transforms).targets, floors))


def learn_for_numbers(
    raw: Sample, layout: Layout, settings: Settings
) -> tuple[list[TargetTransform], Learned]:
    """The transform of each target, and the kernel for the transformed targets."""
    blocks = random_blocks(raw, replace(settings, n_outputs=raw.targets.shape[1]))
    guessed = targets.fit_transforms(raw, targets.guess_powers(blocks[0]))
    pilot = learn_kernel(
        [targets.transformed(block, guessed) for block in blocks],
        layout,
        mixed=True,
        max_steps=PILOT_STEPS,
    )
    transforms = targets.fit_transforms(raw, targets.choose_powers(blocks[0], pilot))
    return transforms, refine(pilot, [targets.transformed(block, transforms) for block in blocks])
