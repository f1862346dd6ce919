"""The regression of counts: a Poisson likelihood with a log offset and a learned dispersion."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import scipy
from scipy.special import betaln

from hyperkernels.data.sample import Sample
from hyperkernels.data.weights import weighted_quantile
from hyperkernels.encoding.training import Training
from hyperkernels.learning.blocks import random_blocks
from hyperkernels.learning.hyperparameters import Hyperparameters
from hyperkernels.learning.warm_start import WarmStart
from hyperkernels.likelihoods.poisson import Poisson
from hyperkernels.model.expansion import Predictor
from hyperkernels.model.held_out import HeldOut
from hyperkernels.model.regression.counts import CountNoise, CountRegression, RateCurve
from hyperkernels.model.regression.transform import TargetTransform
from hyperkernels.model.unknowns import Unknowns
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.solvers.base import Machine
from hyperkernels.solvers.budget import Budget
from hyperkernels.tasks.regression.latent import LatentProblem
from hyperkernels.tasks.validated import Validated

_LOG_RATE_SCALE = 0.25  # log rates vary less than standardised targets
# Amounts that are not whole are counted in units, of which a typical one above 0 has so many.
_UNITS_IN_AN_AMOUNT = 100
_LEAST_EXPOSURE = 1e-100
# The prior deviation of the factor by which held-out log rates are stretched.
_SLOPE_DEVIATION = 0.25
_LOGARITHM = TargetTransform(power=0.0, origin=0.0, unit=1.0, low=0.0)


@dataclass(frozen=True, eq=False)
class CountProblem(LatentProblem):
    """For one target, which is counted in this `unit`, and has this `mean` in those.

    `typical` is the logarithm of the median exposure.
    """

    unit: float
    mean: float
    typical: float

    @classmethod
    def of(cls, training: Training) -> Self:
        y, unit = training.targets[:, 0], 1.0
        if (y % 1).any():
            unit = (
                float(np.average(y[y > 0], weights=training.weights[y > 0])) / _UNITS_IN_AN_AMOUNT
            )
        mean = float(np.average(y, weights=training.weights)) / unit
        exposures = training.rows.auxiliary_or(1.0)
        given = exposures > 0
        typical = float(np.log(weighted_quantile(exposures[given], training.weights[given], 0.5)))
        family = partial(Poisson, typical=typical)
        return cls(family, partial(_as_counts, unit), _LOG_RATE_SCALE, unit, mean, typical)

    def machine(self, learned: Hyperparameters) -> Machine:
        """With the variance that was learned for a typical count, but partly as an inflation.

        Under a large dispersion, rows of 0 would count for next to nothing in the fit.
        """
        dispersion = min(learned.noise, 1 / self.mean)
        inflation = (1 + learned.noise * self.mean) / (1 + dispersion * self.mean)
        return Machine(learned.kernel, Poisson(dispersion, inflation, self.typical), 1 / self.scale)

    def learn(self, training: Training, budget: Budget, start: WarmStart | None) -> Hyperparameters:
        blocks = random_blocks(training.as_sample(), budget)
        first = self.first_kernel(blocks, training.encoder.layout, start)
        return self.finished_kernel(first, blocks, training, budget, start)

    def rates(self, training: Training, fit: Validated) -> RateCurve:
        """The slope suits the held-out rows, and the shift gives the whole table its total."""
        slope = _calibrated_slope(fit.validation, fit.scores)
        fitted = fit.function(fit.validation.rows)
        highest = float(max(fit.scores.max(), fitted.max()))
        curve = RateCurve(-slope * highest, slope, highest)
        events, expected = training.sum(partial(_totals, fit.function, curve))
        return replace(curve, shift=curve.shift + float(np.log(events / expected)))

    def regression(
        self, learned: Hyperparameters, budget: Budget, unknowns: Unknowns, training: Training
    ) -> CountRegression:
        fit = self.fit(training, learned, budget)
        curve, validation = self.rates(training, fit), fit.validation
        exposures = validation.rows.auxiliary_or(1.0)
        means = exposures[:, None] * curve(fit.scores)
        variance, variances = self.variance(fit, learned, training)
        truth = self.unit * validation.targets
        return CountRegression(
            kernel=learned.kernel,
            transforms=(_LOGARITHM,),
            latent=fit.function,
            leave_one_out=HeldOut.of_numbers(
                truth, means, validation.weights, budget.n_outputs, exposures=exposures
            ),
            unknowns=unknowns,
            optimism=learned.optimism,
            cross_fitted=bool(learned.folds),
            embedding_share=fit.share,
            curve=curve,
            spread=_fit_spread(validation, means, variances[:, None], self.unit),
            latent_variance=variance,
            dispersion=learned.noise,
            typical_count=self.mean,
        )


def _as_counts(unit: float, sample: Sample) -> Sample:
    offsets = np.log(np.maximum(sample.rows.auxiliary_or(1.0), _LEAST_EXPOSURE))
    return replace(sample, targets=sample.targets / unit, offsets=offsets)


def _totals(function: Predictor, curve: RateCurve, sample: Sample) -> Vector:
    """That of the targets, and that of their means."""
    means = sample.rows.auxiliary_or(1.0) * curve(function(sample.rows))[:, 0]
    return np.array([sample.targets[:, 0], means]) @ sample.weights


def _calibrated_slope(validation: Sample, scores: Matrix) -> float:
    """By quasi-Poisson regression on the held-out log rates, with a prior round 1."""
    y, weights, f = validation.targets[:, 0], validation.weights, scores[:, 0] - scores.max()
    exposures = validation.rows.auxiliary_or(1.0)
    if not (events := weights @ y):
        return 1.0

    def means_at(slope: float) -> Vector:
        means = exposures * np.exp(slope * f)
        return means * events / (weights @ means)

    means = means_at(1.0)
    centred = f - (weights * means) @ f / events
    # The sandwich estimate of the dispersion, which holds whatever the variance of the counts.
    information = (weights * means) @ centred**2
    dispersion = weights @ ((y - means) * centred) ** 2 / max(information, 1e-300)

    def loss(slope: float) -> float:
        fit = -weights @ scipy.special.xlogy(y, means_at(slope))
        return float(fit + dispersion * ((slope - 1) / _SLOPE_DEVIATION) ** 2 / 2)

    return float(scipy.optimize.minimize_scalar(loss, bounds=(0, 2)).x) if information else 1.0


def _fit_spread(
    validation: Sample, means: Matrix, log_variances: Matrix, unit: float
) -> CountNoise:
    """The most likely one for the held-out rows."""
    y, counts = validation.targets, np.maximum(means / unit, 1e-100)

    def spread(params: Vector) -> CountNoise:
        return CountNoise(float(np.exp(params[0])), float(np.exp(params[1])), unit)

    def loss(params: Vector) -> float:
        excess = spread(params).excess(means, log_variances)
        size = counts / excess
        losses = betaln(y + 1, size) + np.log(y + size) + size * np.log1p(excess)
        return float(
            np.average(losses + y * np.log1p(1 / excess), weights=validation.weights[:, None])
        )

    best = scipy.optimize.minimize(loss, np.full(2, -1.0), bounds=[(-20, 20)] * 2)
    return spread(best.x)
