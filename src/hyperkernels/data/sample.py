"""What a machine is fitted to."""

from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hyperkernels.data.rows import Rows
from hyperkernels.runtime.arrays import Indices, Matrix, Vector

Sides: TypeAlias = NDArray[np.int8]
"""For each target: 1 if the true value lies above it, −1 if below, and 0 if it is exact."""


@dataclass(frozen=True, eq=False)
class Observations:
    """What a likelihood sees of a `Sample`."""

    targets: Matrix
    weights: Vector
    copies: Vector
    offsets: Vector | None = None
    variances: Vector | None = None
    sides: Sides | None = None

    def __getitem__(self, which: Indices) -> Self:
        fields = vars(self).items()
        return type(self)(**{name: each[which] for name, each in fields if each is not None})


@dataclass(frozen=True, eq=False)
class Sample:
    """n distinct rows with their targets.

    targets, shape (n, q): numbers, or coded labels.
    weights, shape (n,): row i has noise σ² / weights[i]; a typical row weighs 1.
    copies, shape (n,): how many independent observations a row holds. Repeats of a row whose
        target never varies may be mere duplicates, so they count once and are left out together.
    labels, shape (n,): classes numbered from 0, or all 0 in regression.
    groups, shape (n,), or None: what ties rows together. With groups, every leave-one-out answer
        comes from a fit without the row's whole fold, and so speaks of a new group.
    offsets, shape (n,), or None: a known part of each latent value, such as a log exposure.
    folds, shape (n,), or None: the folds without which the kernel is learned again.
    variances, shape (n,), or None: of each row's known error of measurement, in the coded units.
    sides, shape (n, q), or None: of censored targets.
    """

    rows: Rows
    targets: Matrix
    weights: Vector
    copies: Vector
    labels: Indices
    groups: Indices | None = None
    offsets: Vector | None = None
    folds: Indices | None = None
    variances: Vector | None = None
    sides: Sides | None = None

    def with_targets(self, targets: Matrix) -> Self:
        return replace(self, targets=targets)

    @property
    def observed(self) -> Observations:
        return Observations(
            self.targets, self.weights, self.copies, self.offsets, self.variances, self.sides
        )

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, which: slice | NDArray[Any]) -> Self:
        fields = vars(self).items()
        return type(self)(**{name: each[which] for name, each in fields if each is not None})
