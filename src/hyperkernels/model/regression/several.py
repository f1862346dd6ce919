"""A regression of several targets whose noises, rows or likelihoods differ."""

from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import TypeAlias

import numpy as np

from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.model.held_out import HeldOut
from hyperkernels.model.regression.base import FittedRegression
from hyperkernels.model.regression.transform import TargetTransform
from hyperkernels.runtime.arrays import Indices
from hyperkernels.storage.registry import storable


@storable("SeveralRegressions")
@dataclass(frozen=True, eq=False)
class SeveralRegressions:
    """Each of the `parts` has the `targets` that share its noise.

    If they all have the same rows and likelihood, each has a multiple of `kernel`. Otherwise they
    were learned apart, and `kernel` has the mean of their weights.
    """

    kernel: LearnedKernel
    parts: tuple[FittedRegression, ...]
    targets: tuple[Indices, ...]
    learned_apart: bool = False

    @cached_property
    def order(self) -> Indices:
        """Where each target is, once those of the parts stand side by side."""
        return np.argsort(np.concatenate(self.targets))

    @cached_property
    def transforms(self) -> tuple[TargetTransform, ...]:
        side_by_side = [each for part in self.parts for each in part.transforms]
        return tuple(side_by_side[j] for j in self.order)

    @property
    def cross_fitted(self) -> bool:
        return self.parts[0].cross_fitted

    @property
    def leave_one_out(self) -> HeldOut:
        held = [part.leave_one_out for part in self.parts]
        if self.learned_apart:  # each part has rows of its own
            n_targets = len(self.transforms)
            return HeldOut.concatenate(
                list(map(HeldOut.among, held, self.targets, repeat(n_targets)))
            )
        truth = np.hstack([each.truth for each in held])[:, self.order]
        predicted = np.hstack([each.predicted for each in held])[:, self.order]
        return HeldOut(truth, predicted, held[0].weights)


AnyRegression: TypeAlias = FittedRegression | SeveralRegressions


def parts_of(task: AnyRegression) -> list[tuple[FittedRegression, Indices]]:
    """Each regression, with the places of its targets among all."""
    if isinstance(task, SeveralRegressions):
        return list(zip(task.parts, task.targets, strict=True))
    return [(task, np.arange(len(task.transforms)))]
