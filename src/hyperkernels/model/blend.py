"""The log probabilities of the classes, from several machines."""

from dataclasses import dataclass

import numpy as np

from hyperkernels.data.labels import class_scores
from hyperkernels.data.rows import Rows
from hyperkernels.model.class_pairs import ClassPairs
from hyperkernels.model.expansion import Predictor
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.threads import slices
from hyperkernels.storage.registry import storable

_SIDES_AT_ONCE = 2**18


@storable("Blend")
@dataclass(frozen=True, eq=False)
class Blend:
    """Within `pairs`, the log odds are those of `offsets`, `share` × `least_squares`, and the
    `pairwise` machines. Between other classes, `least_squares` decides alone.
    """

    offsets: Vector
    least_squares: Predictor | None
    pairwise: tuple[Predictor, ...]
    share: float
    pairs: ClassPairs

    def __call__(self, rows: Rows) -> Matrix:
        """Log probabilities, up to a constant for each row; shape (m, q)."""
        alone = np.zeros((len(rows), len(self.offsets)))
        if self.least_squares is not None:
            alone += class_scores(self.least_squares(rows))
        scores = self.offsets + self.share * alone
        for chunk in slices(len(rows), _SIDES_AT_ONCE // self.pairs.table.size + 1):
            sides = np.zeros((len(scores[chunk]), *self.pairs.table.shape))
            for machines in self.pairwise:
                sides += machines(rows[chunk]).reshape(sides.shape)
            scores[chunk] = self.pairs.coupled(scores[chunk], sides, alone[chunk])
        return scores
