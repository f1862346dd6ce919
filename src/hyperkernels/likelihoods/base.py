"""What every solver, and the evidence, need to know of a likelihood."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from hyperkernels.data.sample import Observations
from hyperkernels.runtime.arrays import Matrix


class Terms(NamedTuple):
    """Each row's loss, −log p(y | f) up to a constant, and its two derivatives by f; unweighted."""

    loss: Matrix
    gradient: Matrix
    curvature: Matrix


class Likelihood(ABC):
    """Latent values and targets have shape (n, 1). Only a quadratic loss may have more columns.

    The loss must be convex in the latent value. Where its curvature is 0, its gradient is 0 too.
    """

    name: ClassVar[str]
    is_quadratic: ClassVar[bool] = False
    """Whether the loss is ½ (y − f)², so that one Newton step solves it."""

    @abstractmethod
    def terms(self, observed: Observations, latent: Matrix) -> Terms: ...

    def curvature_slope(self, observed: Observations, latent: Matrix) -> Matrix | float:
        """The loss's third derivative, which only the gradient of the evidence needs."""
        return 0.0

    def normaliser(self, observed: Observations) -> Matrix | float:
        """What the loss lacks of −log p(y | f). Only the learning of a noise needs it."""
        return 0.0

    def intercept(self, observed: Observations) -> float:
        """The prior mean of the latent value, to which a fit returns far from its rows."""
        return 0.0
