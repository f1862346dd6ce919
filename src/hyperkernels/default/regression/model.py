"""The default regression: a warp, a learned kernel, ridge regression and its uncertainty."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hyperkernels.data.partitions import SampledTraining, sums_elsewhere
from hyperkernels.data.rows import Layout, Rows
from hyperkernels.data.sample import Sample
from hyperkernels.data.training import Training
from hyperkernels.default.held_out import LeftOut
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
from hyperkernels.default.regression.transform import Warp
from hyperkernels.default.regression.uncertainty import CHECKED_ROWS, Uncertainty
from hyperkernels.default.settings import Settings
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.predictors.blending import shares_for_numbers
from hyperkernels.predictors.ridge import Predictor, fit_ridge
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.progress import stage
from hyperkernels.storage.codec import storable

_MATRICES = 1.2
_DEVIATIONS_BELOW = 3.0


@storable("Regression")
@dataclass(frozen=True, eq=False)
class Regression:
    """`latent` predicts the q warped targets, and misses them by `misses` on average.

    Every method returns one row for each of `rows`, and one column for each target.
    """

    kernel: LearnedKernel
    warps: tuple[Warp, ...]
    latent: Predictor
    misses: Vector
    uncertainty: Uncertainty
    left_out: LeftOut

    def means(self, rows: Rows) -> Matrix:
        return self._means(self.latent(rows))

    def means_and_deviations(self, rows: Rows) -> Matrix:
        """Shape (m, q, 2)."""
        latent = self.latent(rows)
        parts = zip(self.warps, latent.T, self.uncertainty.deviations(rows, latent).T, strict=True)
        deviations = np.column_stack([warp.deviation(t, spread) for warp, t, spread in parts])
        return np.stack([self._means(latent), deviations], axis=-1)

    def intervals(self, rows: Rows, coverage: float) -> Matrix:
        """Shape (m, q, 2)."""
        latent = self.latent(rows)
        reach = self.uncertainty.half_widths(rows, latent, coverage)
        parts = zip(self.warps, latent.T, reach.T, strict=True)
        return np.stack([warp.interval(t, each) for warp, t, each in parts], axis=1)

    def _means(self, latent: Matrix) -> Matrix:
        parts = zip(self.warps, latent.T, self.misses, strict=True)
        return np.column_stack([warp.mean(t, miss) for warp, t, miss in parts])


def fit_regression(training: Training, settings: Settings) -> Regression:
    layout = training.encoder.layout
    settings = replace(settings, n_outputs=training.targets.shape[1])
    raw = Sample.of(training, training.targets)
    warps, learned = learn_for_numbers(raw, layout, settings)
    sample, n_checked = targets.warped(raw, warps), min(CHECKED_ROWS, settings.checked_rows)
    latent: Predictor
    spread_out = isinstance(training, SampledTraining)
    if not spread_out and settings.fits_exactly(len(sample), _MATRICES):
        with stage("Fitting"):
            latent, left_out = fit_ridge(learned.kernel, sample, learned.noise, n_checked)
        checked = sample[-len(left_out) :]
    else:
        coded = partial(_warped_elsewhere, warps)
        large = fit_large(sample, _Numbers(learned), settings, sums_elsewhere(training, coded))
        few = np.arange(min(n_checked, settings.side, len(large.checked)))
        latent, checked, left_out = large.stack, large.checked[few], large.left_out[few]
    return Regression(
        kernel=learned.kernel,
        warps=tuple(warps),
        latent=latent,
        misses=targets.root_mean_square(checked.targets - left_out, checked),
        uncertainty=Uncertainty.fit(learned, layout, checked, left_out),
        left_out=LeftOut.of_numbers(checked, left_out, warps),
    )


@dataclass(frozen=True, eq=False)
class _Numbers:
    """The `Goal` of a large regression, whose targets are already warped."""

    learned: Learned

    def coded(self, sample: Sample) -> Sample:
        return sample

    def local_machines(self, blocks: list[Sample]) -> list[LocalMachine]:
        local = refine(self.learned, blocks)
        return [LocalMachine("cells, local kernel", local.kernel, local.noise)]

    def weigh(self, left_out: Matrix, sample: Sample) -> tuple[Vector, float]:
        return shares_for_numbers(left_out, sample)


def _warped_elsewhere(warps: list[Warp], raw: Sample) -> Sample:
    """A target below all of the sample's may lie where the logarithm falls without end."""
    floors = [warp.floor - _DEVIATIONS_BELOW for warp in warps]
    return raw.with_targets(np.maximum(targets.warped(raw, warps).targets, floors))


def learn_for_numbers(
    raw: Sample, layout: Layout, settings: Settings
) -> tuple[list[Warp], Learned]:
    """The warp of each target, and the kernel for the warped targets."""
    blocks = random_blocks(raw, replace(settings, n_outputs=raw.targets.shape[1]))
    guessed = targets.fit_warps(raw, targets.guess_powers(blocks[0]))
    pilot = learn_kernel(
        [targets.warped(block, guessed) for block in blocks],
        layout,
        mixed=True,
        max_steps=PILOT_STEPS,
    )
    warps = targets.fit_warps(raw, targets.choose_powers(blocks[0], pilot))
    return warps, refine(pilot, [targets.warped(block, warps) for block in blocks])
