"""Kernels whose shape comes from a prior."""

from abc import abstractmethod
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from hyperkernels.kernels.radial import RadialKernel
from hyperkernels.kernels.tabulated import Tabulated
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.storage.registry import storable

# Errors fall as the square of the step; this one leaves 3e-4 in rectangles' fifth eigenvalue.
NODES = np.linspace(0.0, 1.0, 257)
NODES.flags.writeable = False


class CompactKernel(RadialKernel):
    """k(x, x') = profile(‖x − x'‖ / width), which is 0 for rows more than `width` apart."""

    @abstractmethod
    def profile(self, t: ArrayLike) -> Matrix:
        """The kernel's shape: even, 1 at its peak, and 0 beyond |t| = 1.

        Parameters
        ----------
        t : array-like
            Distances, in units of the width.

        Returns
        -------
        values : ndarray
            Of the same shape.
        """

    @property
    def positive_definite(self) -> bool:
        """False: no radial function of bounded support is so in every dimension (Schoenberg)."""
        return False

    def of_squared_distances(self, squares: Matrix) -> Matrix:
        return self.profile(np.sqrt(squares) / self.width)

    def as_base(self) -> Tabulated:
        """The profile convolved with itself, as a base for `TranslationInvariant`.

        Its Fourier transform is the square of the profile's, so it is positive definite in one
        dimension, as is its product over columns in any. Joining the values by straight lines
        multiplies that transform by a squared sinc, so the table is no less valid.

        It is 1 at t = 0 and about 1/e at t = 1, so that the default scales suit every shape.

        Returns
        -------
        base : callable
            A function of an array of distances.
        """
        half = self.profile(NODES)
        whole = np.concatenate([half[:0:-1], half])
        overlaps = np.append(np.convolve(whole, whole)[len(whole) - 1 :], 0.0)
        values = overlaps / overlaps[0]
        return Tabulated(values, radius=len(whole) / int(np.argmax(values < np.exp(-1))))


@storable("PrincipalComponentKernel")
@dataclass(frozen=True)
class PrincipalComponentKernel(CompactKernel):
    """k(x, x') = cos(π‖x − x'‖ / (2 width)) within `width`, and 0 beyond.

    This is the design for `Rectangles()`, which describes a binary target, in closed form.

    Parameters
    ----------
    width : float, default=1.0
        The radius of the kernel's support.

    Attributes
    ----------
    eigenvalues : ndarray
        The leading eigenvalues of the prior's correlation operator, 4 / ((2k + 1)π)².
    explained : float
        The share of the local functions' energy that the profile captures.
    positive_definite : bool
        False; see `as_base` for a relative that is.

    Examples
    --------
    >>> from hyperkernels.design import PrincipalComponentKernel
    >>> PrincipalComponentKernel(width=3.0)([[0.0]], [[0.0], [2.0], [4.0]]).round(2)
    array([[1. , 0.5, 0. ]])
    """

    width: float = 1.0

    def profile(self, t: ArrayLike) -> Matrix:
        # As a sine, the cosine is exactly 0 at the edge.
        return np.sin(np.pi / 2 * np.maximum(1.0 - np.abs(np.asarray(t, dtype=np.float64)), 0.0))

    @property
    def eigenvalues(self) -> Vector:
        """The leading eigenvalues of the prior's correlation operator, 4 / ((2k + 1)π)²."""
        return 4 / ((2 * np.arange(len(NODES)) + 1) * np.pi) ** 2

    @property
    def explained(self) -> float:
        """The share of the local functions' energy that the profile captures, 8 / π²."""
        return 8 / np.pi**2


@storable("DesignedKernel")
@dataclass(frozen=True, eq=False, kw_only=True)
class DesignedKernel(CompactKernel):
    """What `design_kernel` returns: k(x, x') = profile(‖x − x'‖ / width).

    Parameters
    ----------
    width : float, default=1.0
        The radius of the kernel's support.
    table : callable
        The profile, as the table of values that `design_kernel` makes.
    eigenvalues : ndarray
        Those of the prior's correlation operator on [0, 1], in descending order.

    Attributes
    ----------
    explained : float
        The share of the local functions' energy that the profile captures.
    positive_definite : bool
        False; see `as_base` for a relative that is.

    Examples
    --------
    >>> from hyperkernels.design import DesignedKernel, Rectangles, design_kernel
    >>> kernel = design_kernel(Rectangles())
    >>> isinstance(kernel, DesignedKernel), round(kernel.explained, 2)
    (True, 0.81)
    >>> kernel.with_width(2.0)([[0.0]], [[1.0]]).round(2)
    array([[0.71]])
    """

    table: Tabulated = field(repr=False)
    eigenvalues: Vector = field(repr=False)

    def profile(self, t: ArrayLike) -> Matrix:
        return self.table(t)

    @property
    def explained(self) -> float:
        """The share of the local functions' energy that the profile captures."""
        return float(self.eigenvalues[0] / self.eigenvalues.sum())
