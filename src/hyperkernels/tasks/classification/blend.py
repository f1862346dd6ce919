"""The blend of calibrated machines, whose log odds are summed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hyperkernels.data.sample import Sample
from hyperkernels.kernels.base import Kernel
from hyperkernels.kernels.metric import MetricGaussian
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

    @property
    def is_plain_gaussian(self) -> bool:
        """All of those have one metric, so a prediction computes their distances once."""
        return isinstance(self.fitted, PairwiseFit) and isinstance(self.kernel, MetricGaussian)


def passes(machines: Sequence[FittedMachine], first_place: int) -> list[Option]:
    """The passes over the training rows that a prediction takes."""
    places = list(enumerate(machines, first_place))
    together = Option(tuple(place for place, each in places if each.is_plain_gaussian))
    return [together, *(Option((place,)) for place, each in places if not each.is_plain_gaussian)]


def merged(
    machines: Sequence[FittedMachine], shares: Vector, sample: Sample, n_classes: int
) -> tuple[Predictor, ...]:
    """The machines times their shares and slopes. The plain Gaussians become one function."""
    gaussians: dict[MetricGaussian, Matrix] = {}
    functions: list[Predictor] = []
    for each, share in zip(machines, shares, strict=True):
        kernel, fitted, factor = each.kernel, each.fitted, share * each.scores.slope
        if factor == 0:
            continue
        if not isinstance(fitted, PairwiseFit):
            functions.append(Stack((fitted,), np.array([factor])))
        elif isinstance(kernel, MetricGaussian):
            gaussians[kernel] = gaussians.get(kernel, 0) + factor * fitted.coefficients
        else:
            functions.append(Stack((fitted.as_function(kernel, sample),), np.array([factor])))
    if gaussians:
        functions.insert(0, summed_gaussians(gaussians, sample, n_classes))
    return tuple(functions)
