"""The leave-one-out means of every row of a table. A fit needs those of only some rows."""

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.encoding.training import Training
from hyperkernels.learning.warm_start import Hyperparameters
from hyperkernels.model.regression.fitted import Regression
from hyperkernels.runtime.arrays import Matrix
from hyperkernels.solvers.budget import Budget
from hyperkernels.tasks.regression.fitting import TransformsAndKernel, fit_predictor


def leave_one_out_means(
    model: Regression, training: Training, unused: Rows | None, budget: Budget
) -> Matrix:
    """For each of the caller's rows; shape (n, q). Those not in `training` are the `unused`."""
    model = model.known.model if model.known else model
    kernel = TransformsAndKernel(model.transforms, Hyperparameters(model.kernel, model.noise))
    order = np.arange(len(training.rows))
    latent, n_done = np.empty((len(order), training.n_outputs)), 0
    # The experts of a table that is too long to keep hold only its first rows, so rows take turns.
    while n_done < len(order):
        turn = np.roll(order, -n_done)
        shifted = training.taking(turn).ungrouped()
        fit, _ = fit_predictor(shifted, kernel, budget, validates_all=True)
        answered = turn[: min(len(fit.validation), len(order) - n_done)]
        latent[answered], n_done = fit.held_out[: len(answered)], n_done + len(answered)
    given = latent[training.merged_into]
    if unused is not None:
        given[training.merged_into < 0] = fit.function(unused)
    return model.means_of(given)
