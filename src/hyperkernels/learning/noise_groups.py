"""Several targets share a kernel, but each has its own noise. Those with like noise share a fit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hyperkernels.data.sample import Sample
from hyperkernels.learning.hyperparameters import Hyperparameters
from hyperkernels.learning.qualities.regression import target_scales
from hyperkernels.runtime.arrays import Indices, Vector

# The error of ridge regression hardly changes while its ridge is off by the root of this factor.
_WIDEST_RATIO = 3.0
_MOST_GROUPS = 6  # each takes a fit of its own


def noise_groups(
    learned: Hyperparameters, blocks: Sequence[Sample], *, fixed: bool
) -> list[tuple[Indices, Hyperparameters]]:
    """The places of each group's targets, and `learned` with their amplitude and noise.

    If all make one group, a `fixed` kernel stays as it is.
    """
    scales = [target_scales(learned.kernel(each.rows), learned.weighted(each)) for each in blocks]
    log_amplitudes, log_ridges = np.log(scales).mean(axis=0)
    groups = []
    for places, ridge in like_ridges(np.exp(log_ridges)):
        amplitude = float(np.exp(log_amplitudes[places]).mean())
        if fixed and len(places) == len(log_ridges):
            amplitude = 1.0
        own = learned.rescaled(amplitude, amplitude * ridge)
        if learned.optimisms is not None:
            own = replace(own, optimism=float(learned.optimisms[places].mean()))
        groups.append((places, own))
    return groups


def like_ridges(ridges: Vector) -> Iterator[tuple[Indices, float]]:
    """The places of each group of like ridges, and their typical one, from the least on."""
    left = np.argsort(ridges, kind="stable")
    widest = max(_WIDEST_RATIO, (ridges.max() / ridges.min()) ** (1 / _MOST_GROUPS))
    while len(left):
        count = np.sum(ridges[left] <= widest * ridges[left[0]])
        places, left = np.sort(left[:count]), left[count:]
        yield places, float(np.exp(np.log(ridges[places]).mean()))
