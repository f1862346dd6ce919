"""Learning how far a regression's predictions miss, from its leave-one-out residuals.

A second default kernel learns the local factor of a residual's scale from the columns and the
prediction. The residuals over their scales then give the quantiles.
"""

from collections.abc import Sequence

import numpy as np

from hyperkernels.data.rows import Layout
from hyperkernels.data.sample import Sample
from hyperkernels.learning.blocks import blocks_of
from hyperkernels.learning.default_kernel import learn_faint_kernel
from hyperkernels.learning.hyperparameters import Hyperparameters, own_noise
from hyperkernels.model.regression.transform import TargetTransform
from hyperkernels.model.regression.uncertainty import Uncertainty, local_factors, with_predictions
from hyperkernels.model.variance import NOISE_FLOOR, Variance, row_noise
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.solvers.exact import fit_ridge, held_out_variances
from hyperkernels.tasks.regression.score_quantiles import fit_score_quantiles

# Enough residuals to place a 90% interval within a point; a prediction costs their square.
MOST_VALIDATION_ROWS = 2000
# The size of residuals is a weak signal, for which small blocks are enough.
_BLOCK_ROWS = 250
# The root of a local factor stays above this share of its mean.
_LEAST_ROOT = 0.4
_ROOT_DEVIATION = 0.42  # of √|z| over its mean, for a Gaussian z
# A user has one sample, whose residuals may be small by chance. Narrow intervals then lose more
# coverage than wide ones would gain, so their scale is raised by so many of its standard errors.
_STANDARD_ERRORS = 0.8
# Some heavy rows leave gaps that all the rows would fill, and so a larger variance. With this power
# of their multiplicity, the function's deviation on long tables is about 1.1 of its true error.
MULTIPLICITY_POWER = 1.15
# Where most targets are zero, the local factor tells how often one is not, and not how large it is
# then. So the factor is raised to whichever of these powers places these quantiles best.
_POWERS = (1.0, 0.5, 0.0)
_JUDGED_LEVELS = (0.005, 0.05, 0.95, 0.995)
_LEAST_LOSS = 1e-6  # a quantile that lies on a bound may lose nothing


def fit_uncertainty(
    learned: Hyperparameters,
    layout: Layout,
    validation: Sample,
    leave_one_out: Matrix,
    transforms: Sequence[TargetTransform],
    local_kernel: Hyperparameters | None,
    multiplicity: float,
) -> Uncertainty:
    """From at most `MOST_VALIDATION_ROWS` rows and their leave-one-out predictions.

    The kernel of the local factor is learned, unless a `local_kernel` is given. Each row stands
    for `multiplicity` times its weight in the table, so that the function's variance goes on
    shrinking as the table grows.
    """
    ridges = row_noise(learned.noise, multiplicity**MULTIPLICITY_POWER * validation.weights)
    variance = Variance(learned.kernel, validation.rows, ridges)
    noise = own_noise(learned.noise, learned.known_noise) + NOISE_FLOOR
    of_function, known = held_out_variances(variance, validation), validation.variances
    if known is not None:  # errors that large may hide a standard error more of the noise
        noise += np.sqrt(2 / np.sum(validation.copies / (noise + of_function + known) ** 2))
    variances = noise + of_function + (0.0 if known is None else known)
    residuals = validation.targets - leave_one_out
    sizes = np.abs(residuals) / np.sqrt(variances)[:, None]
    roots = np.sqrt(sizes)
    roots /= np.maximum(np.average(roots, 0, validation.copies), 1e-150)
    sample = Sample(
        with_predictions(validation.rows, leave_one_out),
        (roots - 1) / _ROOT_DEVIATION,
        validation.copies,
        validation.copies,
        validation.labels,
        validation.groups,
    )
    # Dealt by size, the blocks do not depend on the order of rows or columns.
    blocks = blocks_of(sample, np.argsort(roots.sum(axis=1), kind="stable"), _BLOCK_ROWS)
    wider = layout.with_more_numbers(leave_one_out.shape[1])
    of_sizes = local_kernel or learn_faint_kernel(blocks, wider)
    local = fit_ridge(of_sizes.kernel, sample, of_sizes.noise)
    factors = local_factors(local.held_out, _ROOT_DEVIATION, _LEAST_ROOT)
    scale = np.sqrt(variances)
    parts = zip(transforms, leave_one_out.T, residuals.T, factors.T, strict=True)
    powers = np.array([_best_power(*part, scale, validation.copies) for part in parts])
    n_independent = validation.copies.sum()
    if validation.groups is not None:
        n_independent = len(np.unique(validation.groups))
    scores = (1 + _STANDARD_ERRORS / np.sqrt(2 * n_independent)) * sizes / factors**powers
    shapes = tuple(
        fit_score_quantiles(np.copysign(each, r), validation.copies, t, r.std())
        for each, r, t in zip(scores.T, residuals.T, leave_one_out.T, strict=True)
    )
    is_weighted = known is None and bool(np.ptp(validation.weights / validation.copies) > 0)
    return Uncertainty(
        variance=variance,
        noise=noise,
        familiar=float(noise + of_function.max()),
        least=float(variances.min()) * is_weighted,
        n_residuals=float(validation.copies.sum()),
        local=local.function,
        local_noise=of_sizes.noise,
        local_powers=powers,
        root_deviation=_ROOT_DEVIATION,
        least_root=_LEAST_ROOT,
        shapes=shapes,
    )


def _best_power(
    transform: TargetTransform,
    predicted: Vector,
    residuals: Vector,
    factors: Vector,
    scale: Vector,
    copies: Vector,
) -> float:
    """Of the local `factors`. Quantiles are judged in the target's own units."""
    if transform.unit == 0:
        return _POWERS[0]
    y = transform.inverse(predicted + residuals)

    def loss(power: float) -> float:
        """The product of the levels' pinball losses."""
        scales, product = scale * factors**power, 1.0
        shape = fit_score_quantiles(residuals / scales, copies, predicted, residuals.std())
        for level in _JUDGED_LEVELS:
            over = (
                y - transform.shifted(predicted, scales * shape(predicted, level))
            ) / transform.unit
            product *= np.average(over * (level - (over < 0)), weights=copies) + _LEAST_LOSS
        return product

    return min(_POWERS, key=loss)
