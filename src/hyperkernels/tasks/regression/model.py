"""The default regression: learn the kernel, fit ridge regression, calibrate its uncertainty."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hyperkernels.encoding.training import Training
from hyperkernels.learning.warm_start import EarlierFit, Hyperparameters
from hyperkernels.model.groups import KnownGroups
from hyperkernels.model.held_out import HeldOut
from hyperkernels.model.regression.extremes import Extremes
from hyperkernels.model.regression.fitted import Regression, calibrated_means, confined
from hyperkernels.model.regression.predictive import Predictive
from hyperkernels.solvers.budget import Budget
from hyperkernels.tasks.regression.bounds import Bounds, check_within, find_bounds
from hyperkernels.tasks.regression.extremes import are_extreme, extremes_of, ordinary_rows
from hyperkernels.tasks.regression.fitting import (
    TransformsAndKernel,
    fit_predictor,
    learn_regression_kernel,
)
from hyperkernels.tasks.regression.mean_curve import fit_mean_curve
from hyperkernels.tasks.regression.summary import TargetSummary
from hyperkernels.tasks.regression.transform_choice import (
    fit_transforms,
    root_mean_square,
)
from hyperkernels.tasks.regression.uncertainty import fit_uncertainty
from hyperkernels.tasks.stacked_fit import StackedFit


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
    fixed: Regression | None = earlier.model if earlier and earlier.fixed else None
    if fixed is None:
        kernel = learn_regression_kernel(training, budget, power, earlier)
    else:  # the targets are standardised anew, as a new one may lie below a logarithm's origin
        powers = [each.power if power is None else power for each in fixed.transforms]
        transforms = fit_transforms(training.as_sample(), powers)
        kernel = TransformsAndKernel(transforms, Hyperparameters(fixed.kernel, fixed.noise))
    training = training.keeping_texts(kernel.learned.kernel.used_features)

    def fitted(training: Training, bounds: Sequence[Bounds | None]) -> Regression:
        fit, n_scored = fit_predictor(training, kernel, budget)
        head = fixed.known.model if fixed and fixed.known and training.group is None else fixed
        model = calibrate(fit, n_scored, kernel, training, summary, bounds, head)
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
    fixed: Regression | None,
) -> Regression:
    """Learn from the leave-one-out answers the targets' bounds, means and quantiles.

    The kernel of the residuals' local scale is that of the `fixed` fit, if there is one.
    """
    validation, latent, sample = fit.validation, fit.held_out, training.as_sample()
    sizes = root_mean_square(validation.targets - latent, validation)
    truth = np.column_stack(
        [
            transform.inverse(t)
            for transform, t in zip(kernel.transforms, validation.targets.T, strict=True)
        ]
    )
    transforms, curves = [], []
    for j, unbounded in enumerate(kernel.transforms):
        guessed = unbounded.mean(latent[:, j], sizes[j])
        miss = np.hypot.reduce((truth[:, j] - guessed) / np.sqrt(len(validation)))
        extremes = float(summary.least[j]), float(summary.most[j])
        low, high = bounds[j] or find_bounds(
            sample.targets[:, j], sample.copies, extremes, guessed, miss
        )
        transform = replace(unbounded, low=low, high=high)
        guessed = transform.mean(latent[:, j], sizes[j])
        curves.append(
            fit_mean_curve(guessed, truth[:, j], validation.weights, summary.mean[j], transform)
        )
        transforms.append(transform)
    means = calibrated_means(latent, transforms, sizes, curves)
    few = np.arange(min(n_scored, len(validation)))
    local_kernel = fixed.local_kernel() if fixed else None
    uncertainty = fit_uncertainty(
        kernel.learned,
        training.encoder.layout,
        validation[few],
        confined(latent[few], transforms),
        transforms,
        Hyperparameters(*local_kernel) if local_kernel else None,
    )
    return Regression(
        kernel=kernel.learned.kernel,
        transforms=tuple(transforms),
        latent=fit.function,
        residual_sizes=sizes,
        uncertainty=uncertainty,
        leave_one_out=HeldOut.of_numbers(truth, means, validation.weights),
        curves=tuple(curves),
    )


def _with_extremes(model: Regression, training: Training) -> Regression:
    """From a `model` of the ordinary rows of `training` to one of all."""
    aside = are_extreme(training)
    extremes = tuple(extremes_of(y, training.weights, aside) for y in training.targets.T)
    curves = tuple(map(Extremes.added_to, extremes, model.curves, model.transforms))
    model, held = replace(model, curves=curves, extremes=extremes), model.leave_one_out
    # The report scores these rows too, and each with its share of the table's weight.
    unit = held.weights.sum() / training.weights[~aside].sum()
    shifts = [
        each.shares @ each.values - each.shares.sum() * means
        for each, means in zip(extremes, held.predicted.T, strict=True)
    ]
    of_extremes = Predictive(model, training.rows[aside]).mean()
    held = HeldOut(
        np.vstack([held.truth, training.targets[aside]]),
        np.vstack([held.predicted + np.column_stack(shifts), of_extremes]),
        np.append(held.weights, unit * training.weights[aside]),
    )
    return replace(model, leave_one_out=held)
