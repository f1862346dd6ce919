"""What a machine is fitted to."""

from dataclasses import dataclass, replace
from typing import Any, Self

from numpy.typing import NDArray

from hyperkernels.data.rows import Rows
from hyperkernels.runtime.arrays import Indices, Matrix, Vector


@dataclass(frozen=True, eq=False)
class Sample:
    """n distinct rows with their targets.

    targets, shape (n, q): numbers, or coded labels.
    weights, shape (n,): row i has noise σ² / weights[i]; a typical row weighs 1.
    copies, shape (n,): how many independent observations a row holds. Repeats of a row whose
        target never varies may be mere duplicates, so they count once and are left out together.
    labels, shape (n,): classes numbered from 0, or all 0 in regression.
    """

    rows: Rows
    targets: Matrix
    weights: Vector
    copies: Vector
    labels: Indices

    def with_targets(self, targets: Matrix) -> Self:
        return replace(self, targets=targets)

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, which: slice | NDArray[Any]) -> Self:
        return type(self)(*(field[which] for field in vars(self).values()))
