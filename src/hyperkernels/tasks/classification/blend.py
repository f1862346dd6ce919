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
from hyperkernels.tasks.classification.weighing import Entry


@dataclass(frozen=True, eq=False)
class FittedMachine:
    """Fitted pairwise machines: local experts, or a fit to the rows that all others share."""

    name: str
    entry: Entry
    kernel: Kernel
    fitted: Predictor | PairwiseFit

    @property
    def costs(self) -> object:
        """What a prediction computes for it. Gaussians on one metric share their distances."""
        if isinstance(self.fitted, PairwiseFit) and isinstance(self.kernel, MetricGaussian):
            return self.kernel.metric
        return self


def merged(
    machines: Sequence[FittedMachine], shares: Vector, sample: Sample, n_classes: int
) -> tuple[Predictor, ...]:
    """The machines times their shares and slopes. Those on one metric become one, for speed."""
    by_metric: dict[Metric, dict[float, Matrix]] = {}
    others: list[Predictor] = []
    for each, share in zip(machines, shares, strict=True):
        kernel, fitted, factor = each.kernel, each.fitted, share * each.entry.calibration.slope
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
