"""A level for each group, added to a function whose landmarks are too few to tell all apart."""

from dataclasses import dataclass

from hyperkernels.data.rows import Rows
from hyperkernels.model.expansion import Expansion
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.storage.registry import storable


@storable("GroupOffsets")
@dataclass(frozen=True, eq=False)
class GroupOffsets:
    """`smooth` plus each group's mean residual, shrunk as if `sizes` held some rows with none.

    `group` is the place among the codes. It answers only for groups that it was fitted to.
    """

    smooth: Expansion
    group: int
    offsets: Matrix
    sizes: Vector

    def __call__(self, rows: Rows) -> Matrix:
        codes = rows.codes[:, self.group]
        known = (codes >= 0) & (codes < len(self.sizes))
        return self.smooth(rows) + known[:, None] * self.offsets[codes * known]
