"""The default regression: each target gets the likelihood that suits what was observed of it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from hyperkernels.encoding.training import Training
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.kernels.metric import Metric
from hyperkernels.learning.hyperparameters import Hyperparameters
from hyperkernels.learning.warm_start import EarlierFit, WarmStart
from hyperkernels.model.groups import KnownGroups
from hyperkernels.model.regression.base import FittedRegression
from hyperkernels.model.regression.censored import CensoredRegression
from hyperkernels.model.regression.counts import CountRegression
from hyperkernels.model.regression.fitted import Regression
from hyperkernels.model.regression.several import AnyRegression, SeveralRegressions, parts_of
from hyperkernels.model.unknowns import Unknowns
from hyperkernels.runtime.arrays import Indices
from hyperkernels.runtime.errors import InputError
from hyperkernels.solvers.budget import Budget
from hyperkernels.tasks.regression.bounds import OPEN, Bounds, check_within
from hyperkernels.tasks.regression.censored import CensoredProblem
from hyperkernels.tasks.regression.counts import CountProblem
from hyperkernels.tasks.regression.fitting import hyperparameters_of
from hyperkernels.tasks.regression.gaussian import fit_gaussian_regression
from hyperkernels.tasks.regression.summary import TargetSummary


def fit_regression(
    training: Training,
    budget: Budget,
    power: float | None = None,
    bounds: Bounds | None = None,
    earlier: EarlierFit | None = None,
) -> AnyRegression:
    """The `power` of the transforms and the `bounds` are found for each target, unless given."""
    sets, parts = training.separate_targets(), []
    if len(sets) == 1:
        return _fit_together(training, budget, power, bounds, _of_targets(earlier, sets[0]))
    for places in sets:
        own = training.of_targets(places)
        found = _fit_together(own, budget, power, bounds, _of_targets(earlier, places))
        parts += [(part, places[at]) for part, at in parts_of(found)]
    regressions, targets = zip(*parts, strict=True)
    kernel = _mean_kernel([each.kernel for each in regressions])
    return SeveralRegressions(kernel, regressions, targets, learned_apart=True)


def _fit_together(
    training: Training,
    budget: Budget,
    power: float | None,
    bounds: Bounds | None,
    earlier: EarlierFit | None,
) -> AnyRegression:
    kind: type[FittedRegression] = Regression if training.sides is None else CensoredRegression
    kind = CountRegression if training.encoder.auxiliary_kind == "exposure" else kind
    if earlier and not isinstance(parts_of(earlier.model)[0][0], kind):
        _refuse_if_fixed(earlier)
        earlier = None
    if (
        training.encoder.auxiliary_kind == "error" and power is None
    ):  # the errors are in the target's units
        power = 1.0
    if kind is Regression:
        return fit_gaussian_regression(training, budget, power, bounds, earlier)
    learned, start = _earlier_kernel(earlier, training)
    fit: Callable[[Unknowns, Training], FittedRegression]
    if kind is CountRegression:
        if power not in (None, 0) or bounds not in (None, (0, np.inf)):
            raise InputError(
                "a count with an exposure is modelled on the log scale, from 0 upwards; leave out "
                "target_transform and bounds"
            )
        counts = CountProblem.of(training)
        learned = learned or counts.learn(training, budget, start)
        fit = partial(counts.regression, learned, budget)
    else:
        bounds = _bounds_of_censored(training, bounds)
        if earlier and power is None:
            power = earlier.model.transforms[0].power
        if learned and power is not None:
            censored = CensoredProblem.of(training, power)
        else:
            censored, learned = CensoredProblem.learn(training, budget, power, start)
        fit = partial(censored.regression, learned, budget, bounds)
    training = training.keeping_texts(learned.kernel.used_features)
    sample, layout = training.as_sample(), training.encoder.layout
    unknowns = Unknowns.of(learned.kernel, sample.rows, sample.weights, layout).without_levels()
    by_rows = fit(unknowns, training.ungrouped())
    if training.group is None:
        return by_rows
    return replace(fit(unknowns, training), known=KnownGroups(by_rows, training.group))


def _bounds_of_censored(training: Training, given: Bounds | None) -> Bounds:
    """A limit is no bound. Times and concentrations, which are never negative, start at 0."""
    summary = training.sum(TargetSummary.of)
    if given is not None:
        check_within(given, np.stack([summary.least, summary.most]))
        return given
    may_be_negative = np.any((training.sides == -1) & (training.targets <= 0))
    return OPEN if may_be_negative or summary.least[0] < 0 else (0.0, np.inf)


def _earlier_kernel(
    earlier: EarlierFit | None, training: Training
) -> tuple[Hyperparameters | None, WarmStart | None]:
    """The kernel to keep, or the one to go on from."""
    if earlier is None:
        return None, None
    before, n_rows = hyperparameters_of(earlier.model), len(training.rows)
    if earlier.fixed:
        return earlier.kept(before, n_rows), None
    return None, earlier.start(before, training.encoder, n_rows)


def _of_targets(earlier: EarlierFit | None, places: Indices) -> EarlierFit | None:
    """What the earlier fit learned of just these targets."""
    if earlier is None:
        return None
    model = earlier.model
    if len(places) == len(model.transforms) and not getattr(model, "learned_apart", False):
        return earlier
    own = [(part, at) for part, at in parts_of(model) if np.isin(at, places).all()]
    if sum(len(at) for _, at in own) < len(places):
        _refuse_if_fixed(earlier)
        return None
    parts, targets = zip(*((part, np.searchsorted(places, at)) for part, at in own), strict=True)
    several = SeveralRegressions(parts[0].kernel, parts, targets)
    return replace(earlier, model=parts[0] if len(parts) == 1 else several)


def _refuse_if_fixed(earlier: EarlierFit) -> None:
    if earlier.fixed:
        raise InputError(
            "the kernel was learned when other targets had gaps or were censored; "
            "fit with fixed_kernel=False"
        )


def _mean_kernel(kernels: list[LearnedKernel]) -> LearnedKernel:
    """With the mean of their weights, so that it uses every feature that any of them does."""
    metrics = [series.metric.weights for each in kernels for series in each.all_series]
    return LearnedKernel(
        Metric(np.mean(metrics, axis=0)),
        np.mean([each.series_weights.sum(axis=0) for each in kernels], axis=0),
        np.mean([each.additive for each in kernels], axis=0),
    )
