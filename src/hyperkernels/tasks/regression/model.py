"""The default regression: learn the kernel, fit ridge regression, calibrate its uncertainty."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from hyperkernels.data.rows import Rows
from hyperkernels.encoding.training import Training
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.learning.warm_start import EarlierFit, Hyperparameters
from hyperkernels.model.expansion import Predictor
from hyperkernels.model.groups import KnownGroups, by_group
from hyperkernels.model.held_out import HeldOut
from hyperkernels.model.variance import NOISE_FLOOR
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.solvers.budget import Budget
from hyperkernels.storage.registry import storable
from hyperkernels.tasks.long_tables import StackedFit
from hyperkernels.tasks.regression.bounds import Bounds, check_within, find_bounds
from hyperkernels.tasks.regression.extremes import Extremes, are_extreme, ordinary_rows
from hyperkernels.tasks.regression.fitting import (
    TransformsAndKernel,
    fit_predictor,
    learn_regression_kernel,
)
from hyperkernels.tasks.regression.mean_curve import MeanCurve
from hyperkernels.tasks.regression.summary import TargetSummary
from hyperkernels.tasks.regression.transform import TargetTransform
from hyperkernels.tasks.regression.transform_choice import (
    fit_transforms,
    root_mean_square,
)
from hyperkernels.tasks.regression.uncertainty import Uncertainty


@storable("Regression")
@dataclass(frozen=True, eq=False)
class Regression:
    """`latent` predicts the q transformed targets, and misses them by `residual_sizes` on average.

    `curves` correct the means; a model of format 1 has none. They include the `extremes` of each
    target, if the table had any.
    Every method returns one row for each of `rows`, and one column for each target.
    """

    kernel: LearnedKernel
    transforms: tuple[TargetTransform, ...]
    latent: Predictor
    residual_sizes: Vector
    uncertainty: Uncertainty
    leave_one_out: HeldOut
    curves: tuple[MeanCurve, ...] = ()
    known: KnownGroups | None = None
    extremes: tuple[Extremes, ...] = ()

    @property
    def noise(self) -> float:
        """The σ² that was learned with the kernel."""
        return self.uncertainty.noise - NOISE_FLOOR

    @by_group
    def means(self, rows: Rows) -> Matrix:
        return self.means_of(self.latent(rows))

    @by_group
    def means_and_deviations(self, rows: Rows) -> Matrix:
        """Shape (m, q, 2)."""
        latent = self.latent(rows)
        means = self.means_of(latent)
        return np.stack([means, self._deviations(rows, latent, means)], axis=-1)

    @by_group
    def quantiles(self, rows: Rows, levels: Vector) -> Matrix:
        """Shape (m, q, len(levels))."""
        return np.moveaxis(
            np.concatenate(list(self._quantiles(rows, self.latent(rows), levels))), 0, -1
        )

    def means_of(self, latent: Matrix) -> Matrix:
        return _corrected(_guessed(latent, self.transforms, self.residual_sizes), self.curves)

    def _quantiles(self, rows: Rows, latent: Matrix, levels: Vector) -> Iterator[Matrix]:
        latent = _confined(latent, self.transforms)
        for offsets in self.uncertainty.offsets(rows, latent, levels):
            own, levels = levels[: len(offsets)], levels[len(offsets) :]
            parts = zip(self.transforms, latent.T, offsets.transpose(2, 0, 1), strict=True)
            found = [transform.shifted(t, offset) for transform, t, offset in parts]
            for j, extremes in enumerate(self.extremes):
                found[j] = found[j].T.clip(*extremes.limits(own)).T
            yield np.stack(found, -1)

    def _deviations(self, rows: Rows, latent: Matrix, means: Matrix) -> Matrix:
        """The root mean square distance of the quantiles from the means."""
        if not self.uncertainty.shapes:
            spreads = self.uncertainty.deviations(rows, latent)
            parts = zip(self.transforms, latent.T, spreads.T, strict=True)
            return np.column_stack([transform.deviation(t, each) for transform, t, each in parts])
        grid = self.uncertainty.shapes[0].deviations
        masses, deviations = np.exp(-(grid**2) / 2), np.zeros_like(means)
        roots = np.sqrt(masses / masses.sum())[:, None, None]
        for quantiles in self._quantiles(rows, latent, ndtr(grid)):
            own, roots = roots[: len(quantiles)], roots[len(quantiles) :]
            deviations = np.hypot(deviations, np.hypot.reduce(own * (quantiles - means)))
        return deviations


def fit_regression(
    training: Training,
    budget: Budget,
    power: float | None = None,
    bounds: Bounds | None = None,
    earlier: EarlierFit | None = None,
) -> Regression:
    """The `power` of the transforms and the `bounds` are found for each target, unless given."""
    summary = training.sum(TargetSummary.of)
    if bounds is not None:
        check_within(bounds, np.stack([summary.least, summary.most]))
    whole, training = training, ordinary_rows(training)
    if training is not whole:
        summary = replace(summary, mean=training.sum(TargetSummary.of).mean)
    kept: Regression | None = earlier.model if earlier and earlier.fixed else None
    if kept is None:
        kernel = learn_regression_kernel(training, budget, power, earlier)
    else:  # the targets are standardised anew, as a new one may lie below a logarithm's origin
        powers = [each.power if power is None else power for each in kept.transforms]
        transforms = fit_transforms(training.as_sample(), powers)
        kernel = TransformsAndKernel(transforms, Hyperparameters(kept.kernel, kept.noise))
    training = training.keeping_texts(kernel.learned.kernel.used_features)

    def fitted(training: Training, bounds: Sequence[Bounds | None]) -> Regression:
        fit, n_scored = fit_predictor(training, kernel, budget)
        head = kept.known.model if kept and kept.known and training.group is None else kept
        model = calibrate(
            fit, n_scored, kernel, training, summary, bounds, head.uncertainty if head else None
        )
        return _with_extremes(model, whole) if len(whole.extremes) else model

    by_rows = fitted(training.ungrouped(), [bounds] * training.n_outputs)
    if training.group is None:
        return by_rows
    by_groups = fitted(training, [(each.low, each.high) for each in by_rows.transforms])
    return replace(by_groups, known=KnownGroups(by_rows, training.group))


def calibrate(
    fit: StackedFit,
    n_scored: int,
    kernel: TransformsAndKernel,
    training: Training,
    summary: TargetSummary,
    bounds: Sequence[Bounds | None],
    kept: Uncertainty | None = None,
) -> Regression:
    """Learn from the leave-one-out answers the targets' bounds, means and quantiles."""
    checked, latent, sample = fit.validation, fit.held_out, training.as_sample()
    sizes = root_mean_square(checked.targets - latent, checked)
    truth = np.column_stack(
        [
            transform.inverse(t)
            for transform, t in zip(kernel.transforms, checked.targets.T, strict=True)
        ]
    )
    transforms, curves = [], []
    for j, unbounded in enumerate(kernel.transforms):
        guessed = unbounded.mean(latent[:, j], sizes[j])
        miss = np.hypot.reduce((truth[:, j] - guessed) / np.sqrt(len(checked)))
        extremes = float(summary.least[j]), float(summary.most[j])
        low, high = bounds[j] or find_bounds(
            sample.targets[:, j], sample.copies, extremes, guessed, miss
        )
        transform = replace(unbounded, low=low, high=high)
        guessed = transform.mean(latent[:, j], sizes[j])
        curves.append(
            MeanCurve.fit(guessed, truth[:, j], checked.weights, summary.mean[j], transform)
        )
        transforms.append(transform)
    means = _corrected(_guessed(latent, transforms, sizes), curves)
    few = np.arange(min(n_scored, len(checked)))
    uncertainty = Uncertainty.fit(
        kernel.learned,
        training.encoder.layout,
        checked[few],
        _confined(latent[few], transforms),
        transforms,
        kept,
    )
    return Regression(
        kernel=kernel.learned.kernel,
        transforms=tuple(transforms),
        latent=fit.function,
        residual_sizes=sizes,
        uncertainty=uncertainty,
        leave_one_out=HeldOut.of_numbers(truth, means, checked.weights),
        curves=tuple(curves),
    )


def _with_extremes(model: Regression, training: Training) -> Regression:
    """From a `model` of the ordinary rows of `training` to one of all."""
    aside = are_extreme(training)
    extremes = tuple(Extremes.of(y, training.weights, aside) for y in training.targets.T)
    curves = tuple(map(Extremes.added_to, extremes, model.curves, model.transforms))
    model, held = replace(model, curves=curves, extremes=extremes), model.leave_one_out
    # The report scores these rows too, and each with its share of the table's weight.
    unit = held.weights.sum() / training.weights[~aside].sum()
    shifts = [
        each.shares @ each.values - each.shares.sum() * means
        for each, means in zip(extremes, held.predicted.T, strict=True)
    ]
    held = HeldOut(
        np.vstack([held.truth, training.targets[aside]]),
        np.vstack([held.predicted + np.column_stack(shifts), model.means(training.rows[aside])]),
        np.append(held.weights, unit * training.weights[aside]),
    )
    return replace(model, leave_one_out=held)


def _guessed(latent: Matrix, transforms: Sequence[TargetTransform], sizes: Vector) -> Matrix:
    """The means, if the residuals were Gaussian and all of one size."""
    parts = zip(transforms, latent.T, sizes, strict=True)
    return np.column_stack([transform.mean(t, size) for transform, t, size in parts])


def _corrected(guessed: Matrix, curves: Sequence[MeanCurve]) -> Matrix:
    if not curves:
        return guessed
    return np.column_stack([curve(each) for curve, each in zip(curves, guessed.T, strict=True)])


def _confined(latent: Matrix, transforms: Sequence[TargetTransform]) -> Matrix:
    parts = zip(transforms, latent.T, strict=True)
    return np.column_stack([transform.confined(t) for transform, t in parts])
