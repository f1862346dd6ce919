"""Choosing a few pairs of rows that stand for all: pivoted incomplete Cholesky on H."""

import numpy as np

from hyperkernels.linalg.pivoting import greedy_pivots
from hyperkernels.papers.hyperkernel.families.base import Descriptions, Hyperkernel
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.threads import slices

# The paper's δ, here relative to the largest h(P, P).
RESIDUAL = 1e-6
# The candidates' descriptions and the factor together hold this many numbers at most (64 MB).
MAX_ENTRIES = 2**23
_BAND_ROWS = 16


def choose_pivots(hyperkernel: Hyperkernel, x: Matrix, max_pivots: int) -> Descriptions:
    """The descriptions, shape (f, p), of the pairs chosen greedily by H's residual diagonal."""
    pairs = _candidates(hyperkernel, x, max_pivots)
    hyperkernel.check_pivots(pairs)
    residual = np.array(hyperkernel(pairs, pairs), dtype=np.float64)
    if residual.shape != pairs.shape[1:] or not 0 < residual.max() < np.inf:
        raise InputError(
            "h(P, P) must be one finite number for each pair, and not always 0; "
            "check the hyperkernel, and scale the rows if it overflows"
        )

    def section(pivot: int) -> Vector:
        return hyperkernel.sections(pairs[:, [pivot]], pairs)[0]

    return pairs[:, greedy_pivots(residual, section, max_pivots, RESIDUAL * residual.max())]


def _candidates(hyperkernel: Hyperkernel, x: Matrix, max_pivots: int) -> Descriptions:
    """Every pair of rows; or, where those are too many, every pair of a sample."""
    first = hyperkernel.describe(x[:1], x[:2])
    if first.shape[1:] != (1, len(x[:2])):
        raise InputError(f"`describe` must return shape (f, len(x), len(y)), not {first.shape}")
    most = max(_BAND_ROWS, int(np.sqrt(2 * MAX_ENTRIES / (len(first) + max_pivots))))
    if len(x) > most:
        x = x[np.random.default_rng(0).choice(len(x), most, replace=False)]
    bands = (hyperkernel.describe(x[band], x[: band.stop]) for band in slices(len(x), _BAND_ROWS))
    return np.concatenate([band.reshape(len(first), -1) for band in bands], axis=1)
