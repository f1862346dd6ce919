"""Priors whose local functions are one outline, stretched to a random reach."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from hyperkernels.papers.design.priors import COVERED_SHARE, Moments, Prior, mean_products
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.storage.registry import storable

# A multiple of the design's steps, so that rectangles' moments are exact at its nodes.
_REACH_BINS = 1024
# The radius is the upper bound of the reach, unless that is this many times its 99.9% quantile.
_LOOSE_BOUND = 2.0


@dataclass(frozen=True)
class Dilations(Prior):
    """ψ(t) = outline(t / a), where a follows the SciPy distribution `reach` (None: uniform)."""

    reach: Any = None

    @abstractmethod
    def outline(self, u: Matrix) -> Matrix:
        """The local function of reach 1.

        Parameters
        ----------
        u : ndarray
            Distances, none negative.

        Returns
        -------
        values : ndarray
            Of the same shape.
        """

    def moments(self, t: Vector) -> Moments:
        edges = np.linspace(0.0, 1.0, _REACH_BINS + 1)
        radius, below = 1.0, edges
        if self.reach is not None:
            radius = _radius(self.reach)
            below = np.append(self.reach.cdf(radius * edges[:-1]), 1.0)
        reaches = (edges[:-1] + edges[1:]) / 2
        functions = self.outline(t / reaches[:, None])
        return Moments(mean_products(functions, np.maximum(np.diff(below), 0.0)), radius)


@storable("Rectangles")
class Rectangles(Dilations):
    """For a binary or piecewise constant target: ψ(t) = 1 up to the reach a, then 0.

    Parameters
    ----------
    reach : SciPy distribution, default=None
        The distribution of a, such as `scipy.stats.beta(2, 5)`. None is uniform on (0, 1).

    Examples
    --------
    >>> from hyperkernels.design import Rectangles, design_kernel
    >>> design_kernel(Rectangles()).profile([0, 0.5, 1]).round(2)  # cos(πt / 2)
    array([1.  , 0.71, 0.  ])
    """

    def outline(self, u: Matrix) -> Matrix:
        return (u < 1).astype(np.float64)


@storable("Ramps")
class Ramps(Dilations):
    """For a continuous, piecewise linear target: ψ(t) = 1 − t/a up to the reach a, then 0.

    Parameters
    ----------
    reach : SciPy distribution, default=None
        The distribution of a, such as `scipy.stats.beta(2, 5)`. None is uniform on (0, 1).

    Examples
    --------
    >>> from hyperkernels.design import Ramps, design_kernel
    >>> from scipy import stats
    >>> design_kernel(Ramps(stats.uniform(0, 5))).width
    5.0
    """

    def outline(self, u: Matrix) -> Matrix:
        return np.maximum(1 - u, 0.0)


@storable("Bumps")
class Bumps(Dilations):
    """For a smooth target: ψ(t) = (1 − t²/a²)³ up to the reach a, then 0.

    Parameters
    ----------
    reach : SciPy distribution, default=None
        The distribution of a, such as `scipy.stats.beta(2, 5)`. None is uniform on (0, 1).

    Examples
    --------
    >>> from hyperkernels.design import Bumps, design_kernel
    >>> design_kernel(Bumps()).profile([0, 1]).round(2)
    array([1., 0.])
    """

    def outline(self, u: Matrix) -> Matrix:
        return np.maximum(1 - u**2, 0.0) ** 3


def _radius(reach: Any) -> float:
    try:
        # SciPy has two generations of distributions, which name the quantile differently.
        quantile = reach.icdf if hasattr(reach, "icdf") else reach.ppf
        shortest, longest = float(quantile(1 - COVERED_SHARE)), float(quantile(COVERED_SHARE))
        bound = float(reach.support()[1])
    except (AttributeError, TypeError) as error:
        raise InputError(
            "reach must be one SciPy distribution with its parameters, such as "
            f"scipy.stats.beta(2, 5), not this {type(reach).__name__}"
        ) from error
    if not (shortest >= 0 and 0 < longest < np.inf):
        raise InputError(
            f"a reach is a positive distance, but this distribution runs from {shortest:.3g} to "
            f"{longest:.3g}; check its parameters, or use one such as scipy.stats.expon()"
        )
    return bound if bound <= _LOOSE_BOUND * longest else longest
