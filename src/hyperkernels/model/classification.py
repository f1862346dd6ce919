"""A fitted classification."""

from dataclasses import dataclass

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.model.expansion import Predictor
from hyperkernels.model.groups import KnownGroups, merge_groups, split_by_group
from hyperkernels.model.held_out import HeldOut
from hyperkernels.runtime.arrays import Indices, Matrix
from hyperkernels.storage.registry import storable


@storable("Classification")
@dataclass(frozen=True, eq=False)
class Classification:
    """`scores` gives log probabilities, up to a constant, of the classes that are `present`.

    `blend` has each machine's name and weight. The `noise` of `kernel`, and the `logistic` kernel,
    let a later fit go on from this one. They are not set in the fit for `known` groups.
    """

    kernel: LearnedKernel
    present: Indices
    scores: Predictor
    blend: dict[str, float]
    leave_one_out: HeldOut
    known: KnownGroups["Classification"] | None = None
    noise: float = 0.0
    logistic: LearnedKernel | None = None

    def logits(self, rows: Rows, n_classes: int) -> Matrix:
        """Shape (m, n_classes); −∞ for a class that had no weight in training."""
        parts, is_known = split_by_group(self, self.known, rows)
        logits = np.full((len(rows), n_classes), -np.inf)
        logits[:, self.present] = merge_groups([fit.scores(own) for fit, own in parts], is_known)
        return logits
