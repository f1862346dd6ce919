"""The blend of calibrated machines, whose log odds are summed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hyperkernels.data.sample import Sample
from hyperkernels.kernels.base import Kernel
from hyperkernels.kernels.metric import Metric, MetricGaussian
from hyperkernels.model.expansion import Predictor, Stack
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.solvers.one_vs_one import PairwiseFit, summed_gaussians
from hyperkernels.tasks.selection import Option
from hyperkernels.tasks.stacking import HeldOutScores


@dataclass(frozen=True, eq=False)
class FittedMachine:
    """Fitted pairwise machines: local experts, or a fit to the rows that all others share."""

    name: str
    scores: HeldOutScores
    kernel: Kernel
    fitted: Predictor | PairwiseFit


def passes(machines: Sequence[FittedMachine], first_place: int) -> list[Option]:
    """The passes over the rows that a prediction takes. Gaussians on one metric share theirs."""
    places: dict[object, tuple[int, ...]] = {}
    for place, each in enumerate(machines, first_place):
        kernel, is_global = each.kernel, isinstance(each.fitted, PairwiseFit)
        key = kernel.metric if is_global and isinstance(kernel, MetricGaussian) else each
        places[key] = (*places.get(key, ()), place)
    return [Option(each) for each in places.values()]


def merged(
    machines: Sequence[FittedMachine], shares: Vector, sample: Sample, n_classes: int
) -> tuple[Predictor, ...]:
    """The machines times their shares and slopes. Those on one metric become one, for speed."""
    by_metric: dict[Metric, dict[float, Matrix]] = {}
    others: list[Predictor] = []
    for each, share in zip(machines, shares, strict=True):
        kernel, fitted, factor = each.kernel, each.fitted, share * each.scores.slope
        if factor == 0:
            continue
        if isinstance(fitted, PairwiseFit) and isinstance(kernel, MetricGaussian):
            by_rate = by_metric.setdefault(kernel.metric, {})
            by_rate[kernel.rate] = by_rate.get(kernel.rate, 0) + factor * fitted.coefficients
            continue
        if isinstance(fitted, PairwiseFit):
            fitted = fitted.as_function(kernel, sample)
        others.append(Stack((fitted,), np.array([factor])))
    gaussians = (summed_gaussians(*part, sample, n_classes) for part in by_metric.items())
    return *gaussians, *others
