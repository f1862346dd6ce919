"""The default regression: learn the kernel, fit ridge regression, calibrate its uncertainty."""

from dataclasses import dataclass, replace

import numpy as np

from hyperkernels.data.rows import Layout, Rows
from hyperkernels.data.sample import Sample
from hyperkernels.data.training import Training
from hyperkernels.default.held_out import HeldOut
from hyperkernels.default.kernel import PILOT_STEPS, Learned, learn_kernel, random_blocks, refine
from hyperkernels.default.large.experts import LocalMachine
from hyperkernels.default.large.fit import Fit, fit_large
from hyperkernels.default.regression.transform import TargetTransform
from hyperkernels.default.regression.transform_choice import (
    choose_powers,
    fit_transforms,
    guess_powers,
    root_mean_square,
    transformed,
)
from hyperkernels.default.regression.uncertainty import CHECKED_ROWS, Uncertainty
from hyperkernels.default.settings import Settings
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.predictors.blending import shares_for_numbers
from hyperkernels.predictors.ridge import Predictor, fit_ridge
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.progress import stage
from hyperkernels.storage.registry import storable

_MATRICES = 1.2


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


@dataclass(frozen=True, eq=False)
class RegressionKernel:
    """The transform of each target, and the kernel for the results. It is a large `Problem`."""

    transforms: tuple[TargetTransform, ...]
    learned: Learned

    def coded(self, sample: Sample) -> Sample:
        return transformed(sample, self.transforms)

    def local_machines(self, blocks: list[Sample]) -> list[LocalMachine]:
        local = refine(self.learned, list(map(self.coded, blocks)))
        return [LocalMachine("local experts", local.kernel, local.noise)]

    def weigh(self, leave_one_out: Matrix, sample: Sample) -> tuple[Vector, float]:
        return shares_for_numbers(leave_one_out, sample)


def fit_regression(training: Training, settings: Settings) -> Regression:
    kernel = learn_regression_kernel(training, settings)
    return calibrate(fit_predictor(training, kernel, settings), kernel, training.encoder.layout)


def learn_regression_kernel(training: Training, settings: Settings) -> RegressionKernel:
    """A few steps under a guessed transform tell which suits each target; the rest follow it."""
    sample = training.as_sample()
    blocks = random_blocks(sample, settings)
    guessed = fit_transforms(sample, guess_powers(blocks[0]))
    pilot = learn_kernel(
        [transformed(block, guessed) for block in blocks],
        training.encoder.layout,
        mixed=True,
        max_steps=PILOT_STEPS,
    )
    chosen = fit_transforms(sample, choose_powers(blocks[0], pilot))
    return RegressionKernel(chosen, refine(pilot, [transformed(block, chosen) for block in blocks]))


def fit_predictor(training: Training, kernel: RegressionKernel, settings: Settings) -> Fit:
    """Ridge regression of the transformed targets: exact, if that fits."""
    n_checked = min(CHECKED_ROWS, settings.checked_rows)
    if not (training.is_whole and settings.fits_exactly(len(training.rows), _MATRICES)):
        fit = fit_large(training, kernel, settings)
        few = np.arange(min(n_checked, settings.expert_rows, len(fit.checked)))
        return replace(fit, checked=fit.checked[few], leave_one_out=fit.leave_one_out[few])
    sample, learned = kernel.coded(training.as_sample()), kernel.learned
    with stage("Fitting"):
        expansion, leave_one_out = fit_ridge(learned.kernel, sample, learned.noise, n_checked)
    return Fit(expansion, sample[-len(leave_one_out) :], leave_one_out, {})


def calibrate(fit: Fit, kernel: RegressionKernel, layout: Layout) -> Regression:
    """Learn from the leave-one-out residuals how far predictions miss."""
    return Regression(
        kernel=kernel.learned.kernel,
        transforms=kernel.transforms,
        latent=fit.predictor,
        residual_sizes=root_mean_square(fit.checked.targets - fit.leave_one_out, fit.checked),
        uncertainty=Uncertainty.fit(kernel.learned, layout, fit.checked, fit.leave_one_out),
        leave_one_out=HeldOut.of_numbers(fit.checked, fit.leave_one_out, kernel.transforms),
    )
