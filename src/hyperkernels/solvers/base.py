"""What every solver is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from hyperkernels.data.sample import Sample
from hyperkernels.kernels.base import Kernel
from hyperkernels.likelihoods.base import Likelihood
from hyperkernels.model.expansion import Predictor
from hyperkernels.runtime.arrays import Matrix

Summand = TypeVar("Summand")


@dataclass(frozen=True, eq=False)
class Machine:
    """The function f that minimises Σ_i weights[i] loss(y_i, f(x_i)) + ½ ridge ‖f − intercept‖².

    That is the mode of a Gaussian process whose covariance is `kernel` over `ridge`. Newton's
    method ends once the curvatures change by the share `tolerance`, as its next step is then tiny.
    """

    kernel: Kernel
    likelihood: Likelihood
    ridge: float
    tolerance: float = field(default=0.03, kw_only=True)


def _as_it_is(sample: Sample) -> Sample:
    return sample


@dataclass(frozen=True, eq=False)
class Source:
    """The rows of a fit, of which those of `sample` are at hand, in random order.

    `coded` gives any rows their targets, which for many classes are too large to hold for all.
    If there are more rows, `sum_over_all` adds up some work on each part of the whole table.
    """

    sample: Sample
    coded: Callable[[Sample], Sample] = _as_it_is
    sum_over_all: Callable[[Callable[[Sample], Any]], Any] | None = None

    def sum(self, work: Callable[[Sample], Summand]) -> Summand:
        """The parts are not coded yet. `work` may be sent to another process."""
        return work(self.sample) if self.sum_over_all is None else self.sum_over_all(work)

    @property
    def n_outputs(self) -> int:
        return self.coded(self.sample[:1]).targets.shape[1]


Function = TypeVar("Function", bound=Predictor, covariant=True)


@dataclass(frozen=True, eq=False)
class Fit(Generic[Function]):
    """A fitted `function`, and its `held_out` latent values for the rows of a holdout."""

    function: Function
    held_out: Matrix
