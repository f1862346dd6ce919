"""The blend of calibrated machines, whose log odds are summed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hyperkernels.data.labels import class_scores
from hyperkernels.data.rows import Rows
from hyperkernels.data.sample import Sample
from hyperkernels.default.classification.weighing import Entry
from hyperkernels.kernels.base import Kernel
from hyperkernels.kernels.metric import Metric, MetricGaussian
from hyperkernels.predictors.blending import Stack
from hyperkernels.predictors.pairwise import PairwiseFit
from hyperkernels.predictors.pulls import PairwiseGaussians, PairwiseMachines
from hyperkernels.predictors.ridge import Predictor
from hyperkernels.predictors.rivals import Rivals
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.threads import slices
from hyperkernels.storage.registry import storable

_SLOTS_AT_ONCE = 2**18


@dataclass(frozen=True, eq=False)
class Machine:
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


@storable("Blend")
@dataclass(frozen=True, eq=False)
class Blend:
    """Between rivals, the log odds are those of `offsets`, `share` × `least_squares`, and the
    `pairwise` machines. Between other classes, `least_squares` decides alone.

    `rivals` of None gives each class a slot for every class.
    """

    offsets: Vector
    least_squares: Predictor | None
    pairwise: tuple[Predictor, ...]
    weights: dict[str, float]
    share: float = 1.0
    rivals: Rivals | None = None

    def __call__(self, rows: Rows) -> Matrix:
        """Log probabilities, up to a constant for each row; shape (m, q)."""
        alone = np.zeros((len(rows), len(self.offsets)))
        if self.least_squares is not None:
            alone += class_scores(self.least_squares(rows))
        scores = self.offsets + self.share * alone
        slots = self._rivals.table.shape
        for chunk in slices(len(rows), _SLOTS_AT_ONCE // self._rivals.table.size + 1):
            pulls = np.zeros((len(scores[chunk]), *slots))
            for machines in self.pairwise:
                pulls += machines(rows[chunk]).reshape(pulls.shape)
            scores[chunk] = self._rivals.coupled(scores[chunk], pulls, alone[chunk])
        return scores

    @cached_property
    def _rivals(self) -> Rivals:
        return self.rivals or Rivals(np.tile(np.arange(len(self.offsets)), (len(self.offsets), 1)))


def merged(
    machines: Sequence[Machine], shares: Vector, sample: Sample, n_classes: int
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
            fitted = PairwiseMachines.of(kernel, fitted, sample)
        others.append(Stack((fitted,), np.array([factor])))
    gaussians = (PairwiseGaussians.of(*part, sample, n_classes) for part in by_metric.items())
    return *gaussians, *others
