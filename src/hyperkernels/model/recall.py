"""The labels or the targets that a row had in training, for a table whose rows recur."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from hyperkernels.data.rows import Rows
from hyperkernels.runtime.arrays import Indices, Matrix
from hyperkernels.storage.registry import storable


@storable("Recall")
@dataclass(frozen=True, eq=False)
class Recall:
    """A row's probabilities have a Dirichlet prior round the model's, of this `concentration`.

    The training rows with the ascending `keys` had these `counts` of each class.
    """

    keys: NDArray[np.uint64]
    counts: Matrix
    concentration: float

    def __call__(self, rows: Rows, logits: Matrix) -> Matrix:
        """The logits of the posterior mean, which differ only for rows that are known."""
        places, known = find_rows(self.keys, rows)
        prior = np.log(self.concentration) + log_softmax(logits[known], axis=1)
        with np.errstate(divide="ignore"):
            logits[known] = np.logaddexp(prior, np.log(self.counts[places]))
        return logits


@storable("ListedTargets")
@dataclass(frozen=True, eq=False)
class ListedTargets:
    """The `targets` of the training rows with the ascending `keys`, which are their answers.

    If such a target is noisy after all, a new one misses it by `widening` times the noise.
    """

    keys: NDArray[np.uint64]
    targets: Matrix
    widening: float = 2**0.5

    @classmethod
    def of(cls, rows: Rows, targets: Matrix) -> Self:
        keys, firsts = np.unique(row_keys(rows), return_index=True)
        return cls(keys, targets[firsts])


def find_rows(keys: NDArray[np.uint64], rows: Rows) -> tuple[Indices, Indices]:
    """The places among the `keys` of those rows that are known, and which these are."""
    own = row_keys(rows)
    places = np.searchsorted(keys, own).clip(max=len(keys) - 1)
    known = np.flatnonzero(keys[places] == own)
    return places[known], known


def row_keys(rows: Rows) -> NDArray[np.uint64]:
    """A hash of each row's numbers, ranks and codes in single precision, which rounding spares."""
    values = np.hstack([rows.numbers, rows.ranks, rows.codes]).astype(np.float32) + np.float32(0)
    places = np.arange(1, values.shape[1] + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (values.view(np.uint32) + places) * np.uint64(0xBF58476D1CE4E5B9)
    return np.sum((mixed ^ (mixed >> np.uint64(29))) * np.uint64(0x94D049BB133111EB), axis=1)
