"""The regression of exact numbers: a kernel, ridge regression, and its calibrated uncertainty."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from hyperkernels.encoding.training import Training
from hyperkernels.learning.hyperparameters import Hyperparameters
from hyperkernels.learning.warm_start import EarlierFit
from hyperkernels.model.groups import KnownGroups
from hyperkernels.model.held_out import HeldOut
from hyperkernels.model.recall import ListedTargets
from hyperkernels.model.regression.extremes import Extremes
from hyperkernels.model.regression.fitted import Regression, calibrated_means, confined
from hyperkernels.model.regression.mean_curve import MeanCurve
from hyperkernels.model.regression.predictive import Predictive
from hyperkernels.model.regression.several import AnyRegression, SeveralRegressions, parts_of
from hyperkernels.model.unknowns import Unknowns
from hyperkernels.runtime.arrays import Vector
from hyperkernels.solvers.budget import Budget
from hyperkernels.tasks.regression.bounds import Bounds, check_within, find_bounds
from hyperkernels.tasks.regression.count_candidate import CountCandidate, best_share
from hyperkernels.tasks.regression.extremes import are_extreme, extremes_of, ordinary_rows
from hyperkernels.tasks.regression.fitting import (
    TransformsAndKernel,
    fit_predictor,
    fixed_kernel,
    learn_regression_kernel,
)
from hyperkernels.tasks.regression.mean_curve import fit_mean_curve
from hyperkernels.tasks.regression.summary import TargetSummary
from hyperkernels.tasks.regression.transform_choice import (
    root_mean_square,
)
from hyperkernels.tasks.regression.uncertainty import fit_uncertainty
from hyperkernels.tasks.validated import Validated


def fit_gaussian_regression(
    training: Training,
    budget: Budget,
    power: float | None,
    bounds: Bounds | None,
    earlier: EarlierFit | None,
) -> AnyRegression:
    """The `power` of the transforms and the `bounds` are found for each target, unless given."""
    summary = training.sum(TargetSummary.of)
    if bounds is not None:
        check_within(bounds, np.stack([summary.least, summary.most]))
    whole, training = training, ordinary_rows(training)
    if training is not whole:
        summary = replace(summary, mean=training.sum(TargetSummary.of).mean)
    given = [] if power is None else [power] * training.n_outputs
    fixed: AnyRegression | None = earlier.model if earlier and earlier.fixed else None
    if earlier and earlier.fixed:
        kernel = fixed_kernel(training, budget, given, earlier)
    else:
        kernel = learn_regression_kernel(training, budget, given, earlier)
    training = training.keeping_texts(kernel.learned.kernel.used_features)
    sample, layout = training.as_sample(), training.encoder.layout
    unknowns = Unknowns.of(kernel.learned.kernel, sample.rows, sample.weights, layout)
    before = (
        {tuple(places): cast(Regression, each) for each, places in parts_of(fixed)} if fixed else {}
    )
    groups, parts = kernel.by_noise(sample, budget, fixed=fixed is not None), []
    counts = None if given else CountCandidate.of(training, budget, earlier)
    for places, own in groups:
        fitter = _Fitter(own, summary[places], unknowns.without_levels(), counts, budget)
        fit = partial(fitter.fit, before.get(tuple(places)), whole.of_targets(places))
        parts.append(_with_known_groups(fit, training.of_targets(places), bounds))
    if len(parts) == 1:
        return parts[0]
    return SeveralRegressions(kernel.learned.kernel, tuple(parts), tuple(at for at, _ in groups))


def _with_known_groups(
    fit: Callable[[Training, Sequence[Bounds | None]], Regression],
    training: Training,
    bounds: Bounds | None,
) -> Regression:
    by_rows = fit(training.ungrouped(), [bounds] * training.n_outputs)
    if training.group is None:
        return by_rows
    by_groups = fit(training, [(each.low, each.high) for each in by_rows.transforms])
    return replace(by_groups, known=KnownGroups(by_rows, training.group))


@dataclass(frozen=True, eq=False)
class _Fitter:
    """For the targets that share a noise."""

    kernel: TransformsAndKernel
    summary: TargetSummary
    unknowns: Unknowns
    counts: CountCandidate | None
    budget: Budget

    def fit(
        self,
        fixed: Regression | None,
        whole: Training,
        training: Training,
        bounds: Sequence[Bounds | None],
    ) -> Regression:
        """To `training`, which is the `whole` table without its extreme rows."""
        fit, weights, n_scored = fit_predictor(training, self.kernel, self.budget)
        head = fixed
        if fixed and fixed.known and training.group is None:
            head = cast(Regression, fixed.known.model)
        model = self._calibrated(fit, weights, n_scored, training, bounds, head)
        if whole.recalls:
            model = replace(model, listed=ListedTargets.of(whole.rows, whole.targets))
        return _with_extremes(model, whole) if len(whole.extremes) else model

    def _calibrated(
        self,
        fit: Validated,
        weights: Vector,
        n_scored: int,
        training: Training,
        bounds: Sequence[Bounds | None],
        fixed: Regression | None,
    ) -> Regression:
        """Learn from the leave-one-out answers the targets' bounds, means and quantiles.

        The kernel of the residuals' local scale is that of the `fixed` fit, if there is one.
        """
        kernel, summary = self.kernel, self.summary
        validation, latent, sample = fit.validation, fit.scores, training.as_sample()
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
            curve = MeanCurve.straight(summary.mean[j])
            if validation.variances is None:  # a total would count the largest errors in full
                curve = fit_mean_curve(guessed, truth[:, j], weights, summary.mean[j], transform)
            curves.append(curve)
            transforms.append(transform)
        means = calibrated_means(latent, transforms, sizes, curves)
        counts = None
        if self.counts and transforms[0].high == np.inf:  # a rate knows no ceiling
            machine, of_counts = self.counts.fit(training, self.budget)
            own = of_counts[fit.holdout.rows]
            if share := best_share(truth[:, 0], weights, means[:, 0], own):
                counts = replace(machine, share=share)
                means += share * np.nan_to_num(own[:, None] - means)
        few = np.arange(min(n_scored, len(validation)))
        local_kernel = fixed.local_kernel() if fixed else None
        uncertainty = fit_uncertainty(
            kernel.learned,
            training.encoder.layout,
            validation[few],
            confined(latent[few], transforms),
            transforms,
            Hyperparameters(kernel=local_kernel[0], noise=local_kernel[1])
            if local_kernel
            else None,
            summary.weight / weights[few].sum(),
        )
        return Regression(
            kernel=kernel.learned.kernel,
            transforms=tuple(transforms),
            latent=fit.function,
            residual_sizes=sizes,
            uncertainty=uncertainty,
            leave_one_out=HeldOut.of_numbers(truth, means, weights, self.budget.n_outputs),
            curves=tuple(curves),
            unknowns=self.unknowns,
            tempering=kernel.learned.tempering,
            known_noise=kernel.learned.known_noise,
            counts=counts,
            embedding_share=fit.share,
            optimism=kernel.learned.optimism,
            cross_fitted=bool(kernel.learned.folds),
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
