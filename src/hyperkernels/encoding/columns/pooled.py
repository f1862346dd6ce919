"""What a column of categories becomes in a compact model."""

from dataclasses import dataclass

from hyperkernels.encoding.columns.categories import CategoryEncoder
from hyperkernels.storage.registry import storable


@storable("PooledLevels")
@dataclass(frozen=True, eq=False)
class PooledEncoder(CategoryEncoder):
    """Its `names` are the common levels, and all others count as unseen.

    It gives a code however few the names are, since even one differs from the pooled levels.
    """

    @property
    def widths(self) -> tuple[int, int, int]:
        return 0, 0, 1
