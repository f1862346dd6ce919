"""What a target may look like near a point, given as a random local function ψ(t), t ≥ 0."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.options import check_count
from hyperkernels.runtime.threads import slices
from hyperkernels.storage.registry import storable

# The support covers this share of the local functions. Covering the rarest would coarsen the grid.
COVERED_SHARE = 0.999
_DRAWS_AT_ONCE = 1024


class Moments(NamedTuple):
    """E[ψ(s) ψ(t)] on a grid in [0, 1], and the distance in the prior's own units that 1 means."""

    correlation: Matrix
    radius: float = 1.0


class Prior(ABC):
    """A distribution of local functions."""

    @abstractmethod
    def moments(self, t: Vector) -> Moments:
        """The second moments of the local functions.

        Parameters
        ----------
        t : ndarray of shape (n,)
            Points of [0, 1].

        Returns
        -------
        correlation : ndarray of shape (n, n)
            E[ψ(s) ψ(t)] for each two of the points.
        radius : float
            The distance, in the prior's own units, that t = 1 means.
        """


def mean_products(functions: Matrix, weights: Vector) -> Matrix:
    """The weighted mean of ψψ' over the rows ψ of `functions`."""
    scaled = functions * np.sqrt(weights / weights.sum())[:, None]
    return scaled.T @ scaled


@storable("Correlation")
@dataclass(frozen=True)
class Correlation(Prior):
    """A prior given by the second moments of its local functions ψ.

    Parameters
    ----------
    function : callable
        `function(x, y)` is E[ψ(x) ψ(y)], elementwise on arrays in [0, 1].

    Examples
    --------
    >>> import numpy as np
    >>> from hyperkernels.design import Correlation, design_kernel
    >>> rectangles = Correlation(lambda x, y: 1 - np.maximum(x, y))
    >>> design_kernel(rectangles).profile([0, 0.5]).round(2)
    array([1.  , 0.71])
    """

    function: Callable[[Matrix, Matrix], ArrayLike]

    def moments(self, t: Vector) -> Moments:
        x, y = np.meshgrid(t, t, indexing="ij")
        try:
            return Moments(np.broadcast_to(np.asarray(self.function(x, y), np.float64), x.shape))
        except (TypeError, ValueError) as error:
            raise InputError(
                "a correlation takes two arrays and returns one of the same shape; write it with "
                "NumPy's functions, such as np.maximum, or wrap it in np.vectorize"
            ) from error


@storable("Sampler")
@dataclass(frozen=True)
class Sampler(Prior):
    """A prior given by a simulation of its local functions.

    Parameters
    ----------
    draw : callable
        `draw(t, rng)` gives the values of one random local function. `t` is a vector of points in
        [0, 1] and `rng` a `numpy.random.Generator`.
    n_draws : int, default=10000
        How many are drawn. The profile's sampling error is about 0.5 / √n_draws.
    random_state : int or None, default=0
        The seed of `rng`.

    Examples
    --------
    >>> from hyperkernels.design import Sampler, design_kernel
    >>> rectangles = Sampler(lambda t, rng: t < rng.uniform(), n_draws=2000)
    >>> design_kernel(rectangles).profile([0, 0.5]).round(1)
    array([1. , 0.7])
    """

    draw: Callable[[Vector, np.random.Generator], ArrayLike]
    _: KW_ONLY
    n_draws: int = 10_000
    random_state: int | None = 0

    def moments(self, t: Vector) -> Moments:
        check_count("n_draws", self.n_draws)
        rng = np.random.default_rng(self.random_state)
        total = np.zeros((len(t), len(t)))
        for batch in slices(self.n_draws, _DRAWS_AT_ONCE):
            functions = np.array([self._draw_one(t, rng) for _ in range(batch.start, batch.stop)])
            with np.errstate(invalid="ignore", over="ignore"):  # `design_kernel` reports them
                total += functions.T @ functions
        return Moments(total / self.n_draws)

    def _draw_one(self, t: Vector, rng: np.random.Generator) -> Vector:
        # Copies both ways, since a sampler may work in place or reuse its buffer.
        values = np.array(self.draw(t.copy(), rng), dtype=np.float64)
        if values.shape != t.shape:
            raise InputError(
                f"the sampler returned shape {values.shape}; return one value for each point "
                f"of t, shape {t.shape}"
            )
        return values
