"""The regression of a censored target.

A Gaussian process with a censored likelihood is fitted on the plain scale, a root or a logarithm;
the last is a log-normal accelerated failure time model. Held-out rows then correct the shape.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import scipy
from scipy.special import log_ndtr

from hyperkernels.data.sample import Sample
from hyperkernels.data.weights import weighted_quantile
from hyperkernels.encoding.training import Training
from hyperkernels.learning.blocks import halved, random_blocks
from hyperkernels.learning.default_kernel import PILOT_STEPS, LearningState, learn_kernel, refine
from hyperkernels.learning.hyperparameters import Hyperparameters
from hyperkernels.learning.warm_start import WarmStart
from hyperkernels.likelihoods.censored import Censored
from hyperkernels.model.held_out import HeldOut, kept_rows
from hyperkernels.model.regression.censored import CensoredRegression, WarpedNoise, censored_means
from hyperkernels.model.regression.transform import TargetTransform
from hyperkernels.model.unknowns import Unknowns
from hyperkernels.runtime.arrays import Mask, Matrix, Vector
from hyperkernels.runtime.threads import parallel_map
from hyperkernels.solvers.budget import Budget
from hyperkernels.tasks.regression.bounds import Bounds
from hyperkernels.tasks.regression.latent import LatentProblem
from hyperkernels.tasks.regression.transform_choice import NAMED_POWERS, fit_transform, transformed

# True values may lie far above every limit, so a logarithm turns into a line only this far up.
_HEADROOM = 10.0
_MEASURED_ROWS = 5000
# The warp has a piece for so many exact rows, and so many pieces at most.
_ROWS_PER_PIECE, _MOST_PIECES = 20, 8
# Prior deviations: of the step between the log slopes of two pieces, of the factor of the latent
# value over the warp's mean slope, of the skew, and of the log of the tail.
_BEND, _SLOPE, _SKEW, _TAIL = 0.3, 0.2, 0.3, 0.15


@dataclass(frozen=True, eq=False)
class CensoredProblem(LatentProblem):
    """For one target, on the scale of this `transform`."""

    transform: TargetTransform

    @classmethod
    def of(cls, training: Training, power: float) -> Self:
        transform = _fit_transform(training.as_sample(), power)
        return cls(Censored, partial(transformed, transforms=[transform]), 1.0, transform)

    @classmethod
    def learn(
        cls, training: Training, budget: Budget, power: float | None, start: WarmStart | None
    ) -> tuple[Self, Hyperparameters]:
        """Unless a `power` is given, each is tried for a few steps, and the evidence chooses."""
        blocks, layout = random_blocks(training.as_sample(), budget), training.encoder.layout
        if power is not None:
            best = cls.of(training, power)
            first = best.first_kernel(blocks, layout, start)
            return best, best.finished_kernel(first, blocks, training, budget, start)

        def pilot(problem: CensoredProblem) -> LearningState:
            coded = halved(list(map(problem.coded, blocks)))
            return learn_kernel(coded, layout, quality=problem.quality, max_steps=PILOT_STEPS)

        problems = [cls.of(training, each) for each in NAMED_POWERS.values()]
        tried = zip(problems, parallel_map(pilot, problems), strict=True)
        best, first = min(tried, key=lambda each: each[1].value - each[0]._log_jacobian(blocks))
        first = refine(first, halved(list(map(best.coded, blocks))))
        return best, best.finished_kernel(first, blocks, training, budget)

    def _log_jacobian(self, blocks: Sequence[Sample]) -> float:
        """The scale changes the density of an exact target, and not the probability of a limit."""
        total, transform = 0.0, self.transform
        for block in blocks if transform.unit else ():
            exact = block[_are_exact(block)]
            slopes = transform.log_slope(exact.targets[:, 0]) - np.log(transform.unit)
            total += self.learning_weights(exact) @ slopes
        return total

    def regression(
        self,
        learned: Hyperparameters,
        budget: Budget,
        bounds: Bounds,
        unknowns: Unknowns,
        training: Training,
    ) -> CensoredRegression:
        fit = self.fit(training, learned, budget)
        validation, transform = (
            fit.validation,
            replace(self.transform, low=bounds[0], high=bounds[1]),
        )
        variance, variances = self.variance(fit, learned, training)
        typical = float(np.sqrt(np.median(variances) + learned.noise))
        known = 0.0 if validation.variances is None else validation.variances
        deviations = np.sqrt(variances + learned.noise + known)[:, None]
        judged = slice(_MEASURED_ROWS)
        shape = _fit_shape(validation[judged], fit.scores[judged], deviations[judged])
        means = censored_means(fit.scores, typical, shape, transform)
        truth = training.targets[fit.holdout.rows]
        return CensoredRegression(
            kernel=learned.kernel,
            transforms=(transform,),
            latent=fit.function,
            leave_one_out=HeldOut.of_numbers(
                truth, means, validation.weights, budget.n_outputs, sides=validation.sides
            ),
            unknowns=unknowns,
            optimism=learned.optimism,
            cross_fitted=bool(learned.folds),
            embedding_share=fit.share,
            shape=shape,
            latent_variance=variance,
            noise_variance=learned.noise,
            typical_deviation=typical,
            held_out_latent=fit.scores[kept_rows(len(truth), budget.n_outputs)],
        )


def _are_exact(sample: Sample) -> Mask:
    return np.ones(len(sample), bool) if sample.sides is None else sample.sides[:, 0] == 0


def _fit_transform(sample: Sample, power: float) -> TargetTransform:
    """Standardised by the Gaussian that is most likely for the true values."""
    y = sample.targets[:, 0]
    transform = fit_transform(y, sample.weights, power)
    if not transform.unit:
        return transform
    # A time or a concentration starts at 0, however near to that the table comes.
    origin = 0.0 if y.min() > 0 else transform.origin
    plain = TargetTransform(power, origin, _HEADROOM * (y.max() - origin))
    values = plain(y)
    rough = replace(plain, centre=float(values.mean()), scale=float(values.std()))
    observed = replace(transformed(sample[:_MEASURED_ROWS], [rough]).observed, variances=None)

    def loss(params: Vector) -> float:
        likelihood = Censored(np.exp(2 * params[1]))
        latent = np.full_like(observed.targets, params[0])
        losses = likelihood.terms(observed, latent).loss + likelihood.normaliser(observed)
        return float(observed.weights @ losses[:, 0] + params @ params / 2) / len(losses)

    mean, log_deviation = scipy.optimize.minimize(loss, np.zeros(2), bounds=[(-5, 5)] * 2).x
    centre, scale = rough.centre + mean * rough.scale, rough.scale * np.exp(log_deviation)
    floor = -np.inf if power == 1 else float((values.min() - centre) / scale)
    return replace(plain, centre=float(centre), scale=float(scale), floor=floor)


def _fit_shape(validation: Sample, scores: Matrix, deviations: Matrix) -> WarpedNoise:
    """The most probable one for held-out rows. Its prior is centred on the Gaussian process."""
    t, exact, weights = validation.targets[:, 0], _are_exact(validation), validation.copies
    sides = 1.0 * ~exact if validation.sides is None else validation.sides[:, 0]
    knots = np.unique([t.min() - 1e-9, t.max() + 1e-9])
    if (count := min(int(exact.sum()) // _ROWS_PER_PIECE, _MOST_PIECES)) > 1:
        inner = weighted_quantile(t[exact], weights[exact], np.arange(1, count) / count)
        # A piece past the last event lets the curve stay level up to far later limits.
        knots = np.union1d(knots, [*inner, t[exact].max() + 1e-9])
    pieces = np.searchsorted(knots, t, "right") - 1
    shares = np.bincount(pieces, weights, len(knots) - 1) / weights.sum()
    centre = float(np.average(t, weights=weights))

    def shape(params: Vector) -> WarpedNoise:
        shift, log_slope, skew, log_tail = params[:4].tolist()
        heights = np.append(0, np.cumsum(np.exp(params[4:]) * np.diff(knots)))
        heights += centre + shift - np.interp(centre, knots, heights)
        return WarpedNoise(knots, heights, float(np.exp(log_slope)), skew, float(np.exp(log_tail)))

    def loss(params: Vector) -> float:
        tried, log_slopes = shape(params), params[4:]
        z = tried.scores(scores, deviations, t[:, None])[:, 0]
        # dz/dt is the product of the slopes of the warp and of the two hyperbolic functions.
        inner = tried.tail * np.arcsinh(z) + tried.skew
        log_rise = log_slopes[pieces] + np.log1p(z**2) / 2 - np.logaddexp(inner, -inner) - params[3]
        losses = np.where(exact, z**2 / 2 - log_rise, -log_ndtr(-sides * z))
        strays = [(params[1] - shares @ log_slopes) / _SLOPE, params[2] / _SKEW, params[3] / _TAIL]
        strays += [params[0], shares @ log_slopes, *(np.diff(log_slopes) / _BEND)]
        return float(weights @ losses + np.sum(np.square(strays)) / 2) / weights.sum()

    limits = [(-10, 10), (-5, 5), (-2, 2), (-1, 1), *[(-5, 5)] * (len(knots) - 1)]
    return shape(scipy.optimize.minimize(loss, np.zeros(len(limits)), bounds=limits).x)
