"""The leave-one-out means of every row of a table. A fit needs those of only some rows."""

from dataclasses import replace
from typing import cast

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.encoding.training import Training
from hyperkernels.learning.hyperparameters import Folds, Hyperparameters
from hyperkernels.model.regression.fitted import Regression
from hyperkernels.model.regression.several import AnyRegression, parts_of
from hyperkernels.runtime.arrays import Matrix
from hyperkernels.solvers.budget import Budget
from hyperkernels.tasks.regression.count_candidate import CountCandidate
from hyperkernels.tasks.regression.fitting import (
    TransformsAndKernel,
    fit_predictor,
    hyperparameters_of,
    learn_regression_kernel,
)


def leave_one_out_means(
    model: AnyRegression, training: Training, unused: Rows | None, budget: Budget
) -> Matrix:
    """For each of the caller's rows; shape (n, q). Those not in `training` are the `unused`."""
    parts = parts_of(model)
    folds: Folds = ()
    if model.cross_fitted:  # a model does not keep the kernels of its folds
        powers = [each.power for each in model.transforms]
        folds = learn_regression_kernel(training, budget, powers).learned.folds
    means = np.empty((len(training.merged_into), training.n_outputs))
    for part, places in parts:
        learned = hyperparameters_of(part)
        learned = replace(
            learned, folds=folds if len(parts) == 1 else _scaled(folds, learned, model)
        )
        own = cast(Regression, part.known.model if part.known else part)
        means[:, places] = _means(own, learned, training.of_targets(places), unused, budget)
    return means


def _scaled(folds: Folds, learned: Hyperparameters, model: AnyRegression) -> Folds:
    """The `folds` of the model's kernel, with the amplitude and the noise of one of its parts."""
    amplitude = learned.kernel.series.sum() / model.kernel.series.sum()
    return replace(learned, folds=folds).rescaled(amplitude, learned.noise).folds


def _means(
    model: Regression,
    learned: Hyperparameters,
    training: Training,
    unused: Rows | None,
    budget: Budget,
) -> Matrix:
    kernel = TransformsAndKernel(model.transforms, learned)
    order = np.arange(len(training.rows))
    latent, n_done = np.empty((len(order), training.n_outputs)), 0
    # The experts of a table that is too long to keep hold only its first rows, so rows take turns.
    while n_done < len(order):
        turn = np.roll(order, -n_done)
        shifted = training.taking(turn).ungrouped()
        fit, _, _ = fit_predictor(
            shifted, kernel, budget, embeds=model.embedding_share > 0, validates_all=True
        )
        answered = turn[: min(len(fit.validation), len(order) - n_done)]
        latent[answered], n_done = fit.scores[: len(answered)], n_done + len(answered)
    given = latent[training.merged_into]
    if unused is not None:
        given[training.merged_into < 0] = fit.function(unused)
    if model.counts is None:
        return model.means_of(given)
    machine, of_counts = CountCandidate.kept(model.counts, training).fit(
        training.ungrouped(), budget
    )
    of_counts = of_counts[training.merged_into, None]
    if unused is not None:
        of_counts[training.merged_into < 0] = machine.curve(machine.latent(unused))
    return model.shared_with_counts(model.means_of(given), of_counts)
