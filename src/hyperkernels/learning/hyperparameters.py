"""What learning hands to a fit: a kernel, its noise, and how far they have fitted the targets."""

from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np

from hyperkernels.data.sample import Sample
from hyperkernels.data.weights import tempered
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.runtime.arrays import Indices, Vector

_LEAST_OWN_SHARE = 1e-6

Folds: TypeAlias = tuple[tuple[Indices, "Hyperparameters"], ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class Hyperparameters:
    """A kernel and its noise σ², or 0 if it was learned without any.

    known_noise: the part of σ² that is a typical row's known error of measurement.
    tempering: 0 if a row's weight divides its noise, and 1 if it leaves the noise as it is.
    optimism: by what share the residuals are larger on rows that the kernel never learned from.
    ridges, optimisms: if each of several targets has its own noise, that over its amplitude,
        and its optimism.
    folds: of a short and wide table, each fold's rows and what was learned without them. Held-out
        answers then come from those kernels, and need no correction by the `optimism`.
    """

    kernel: LearnedKernel
    noise: float
    known_noise: float = 0.0
    tempering: float = 0.0
    optimism: float = 0.0
    ridges: Vector | None = None
    optimisms: Vector | None = None
    folds: Folds = ()

    def weighted(self, sample: Sample) -> Sample:
        """With the weights under which each row has the noise σ² / weight."""
        sample = with_tempered_weights(self.tempering, sample)
        if sample.variances is None:
            return sample
        own = own_noise(self.noise, self.known_noise) / sample.weights
        return replace(sample, weights=self.noise / (own + sample.variances / sample.copies))

    def rescaled(self, amplitude: float, noise: float) -> Self:
        """For other targets: with the kernels times `amplitude`, and this `noise`."""
        folds = tuple((rows, each.rescaled(amplitude, noise)) for rows, each in self.folds)
        return replace(
            self, kernel=self.kernel.scaled(amplitude), noise=noise, ridges=None, folds=folds
        )


def own_noise(noise: float, known_noise: float) -> float:
    """What a typical row's `noise` has beside its known error."""
    return max(noise - known_noise, _LEAST_OWN_SHARE * noise)


def with_tempered_weights(tempering: float, sample: Sample) -> Sample:
    """No row counts for more than its noise justifies.

    A light row stays light, as the caller may want it all but ignored.
    """
    heavy = tempered(np.maximum(sample.weights, sample.copies), sample.copies, tempering)
    return replace(sample, weights=np.minimum(sample.weights, heavy))
