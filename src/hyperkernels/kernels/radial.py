"""Kernels that depend on the distance between two rows alone."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.base import Kernel
from hyperkernels.kernels.distances import squared_distances_to
from hyperkernels.runtime.arrays import Matrix
from hyperkernels.runtime.options import check_positive


@dataclass(frozen=True, eq=False)
class RadialKernel(Kernel):
    """k(x, x') = φ(‖x − x'‖ / width), on the rows' numbers."""

    width: float = 1.0

    def __post_init__(self) -> None:
        check_positive("width", self.width)

    @abstractmethod
    def of_squared_distances(self, squares: Matrix) -> Matrix:
        """The kernel's values at given distances.

        Parameters
        ----------
        squares : ndarray
            Values of ‖x − x'‖².

        Returns
        -------
        values : ndarray
            A new array of the same shape.
        """

    def with_width(self, width: float) -> Self:
        """The same shape at another width.

        Parameters
        ----------
        width : float
            The new width; positive.

        Returns
        -------
        kernel : Kernel
            A copy, of the same class.
        """
        return replace(self, width=width)

    def gram(self, x: Rows, y: Rows) -> Matrix:
        return self.against(y)(x)

    def against(self, y: Rows) -> Callable[[Rows], Matrix]:
        distances_from = squared_distances_to(y.numbers)
        return lambda x: self.of_squared_distances(distances_from(x.numbers))
