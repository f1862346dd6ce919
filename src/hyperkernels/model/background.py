"""A few training rows that stand for all of them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.base import Kernel
from hyperkernels.linalg import lapack
from hyperkernels.model.expansion import Predictor
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.compiled import compiled

# Of the training rows, which are in random order: those whose mean answer is the base value, and
# those among which the background is chosen.
_AVERAGED_ROWS, _OFFERED_ROWS = 20_000, 2500
_BACKGROUND_ROWS = 4096


@dataclass(frozen=True, eq=False)
class Background:
    """`rows` and their `answers`, (n, q); and `base`, (q,), the mean answer in training.

    They stand for `everyone`: the training rows, which have these `shares` of the weight.
    """

    rows: Rows
    answers: Matrix
    base: Vector
    everyone: Rows
    shares: Vector

    @classmethod
    def of(cls, answer: Predictor, kernel: Kernel, rows: Rows, weights: Vector) -> Self:
        """By herding (Chen, Welling and Smola, 2010), whose error falls as 1 / size, not its root.

        The mean of the chosen rows follows that of all, in the kernel's space and in the answers.
        """
        rows, weights = rows[:_AVERAGED_ROWS], weights[:_AVERAGED_ROWS]
        shares, answers = weights / weights.sum(), answer(rows)
        base, offered = shares @ answers, rows[:_OFFERED_ROWS]
        gram, means = kernel(offered), kernel.expand(offered, rows, shares)
        spread = max(gram.diagonal().mean() - gram.mean(), 1e-12)
        centred = np.ascontiguousarray(answers[:_OFFERED_ROWS] - base)
        centred *= np.sqrt(spread) / (np.linalg.norm(centred) / np.sqrt(len(centred)) or 1.0)
        lapack.gemm_nt(centred, centred, gram)  # in place, which spares a second such matrix
        # A smooth kernel overlooks fine detail, so each row should also come as often as it is due.
        gram.flat[:: len(gram) + 1] += spread
        means += spread * shares[:_OFFERED_ROWS] / shares[:_OFFERED_ROWS].sum()
        chosen = _herd(gram, means, _BACKGROUND_ROWS)
        return cls(rows[chosen], answers[chosen], base, rows, shares)


@compiled
def _herd(gram: Matrix, means: Vector, size: int) -> Indices:
    """Each row in turn is the one that brings the mean of those so far nearest to the true one."""
    chosen, excess = np.empty(size, np.intp), np.diag(gram) / 2
    for k in range(size):
        excess -= means
        chosen[k] = np.argmin(excess)
        excess += gram[chosen[k]]
    return chosen
