"""The polynomial kernel."""

from dataclasses import KW_ONLY, dataclass

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.base import Kernel
from hyperkernels.runtime.arrays import Matrix
from hyperkernels.runtime.options import check_count, check_positive
from hyperkernels.storage.registry import storable


@storable("Polynomial")
@dataclass(frozen=True)
class Polynomial(Kernel):
    """k(x, x') = (scale ⟨x, x'⟩ + offset)^degree. An even degree is never negative.

    Parameters
    ----------
    degree : int, default=2
        The power; at least 1.
    scale : float, default=1.0
        The factor of the inner product; positive.
    offset : float, default=1.0
        What is added to it; not negative.

    Examples
    --------
    >>> from hyperkernels.kernels import Polynomial
    >>> Polynomial(2)([[1.0, 2.0]], [[3.0, 4.0]])
    array([[144.]])
    """

    degree: int = 2
    _: KW_ONLY
    scale: float = 1.0
    offset: float = 1.0

    def __post_init__(self) -> None:
        check_count("degree", self.degree)
        check_positive("scale", self.scale)
        if self.offset != 0:
            check_positive("an offset other than 0", self.offset)

    def gram(self, x: Rows, y: Rows) -> Matrix:
        return (self.scale * (x.numbers @ y.numbers.T) + self.offset) ** self.degree
