"""Telling the user that a fit with pivots is clearly too smooth for its data.

A machine should do well on its own training rows. If each row's near neighbours, without the row
itself, do far better, then what the machine missed is structure and not noise.
"""

from collections.abc import Callable
from dataclasses import replace
from zlib import crc32

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.linalg.selection import ascending
from hyperkernels.papers.hyperkernel.families.expansion import WeightedTerms
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.remarks import warn

_MAX_ROWS = 1000
_NEIGHBOURS = 5
_ROUNDING = 1e-12
# The neighbours must remove this share of the machine's loss, and this share of the loss of a
# constant prediction. The second is needed since the residuals of a nearly exact fit are smooth
# too.
_SHARE_OF_LOSS = 0.5
_SHARE_OF_BASELINE = 0.1
# The gain, in standard errors of a paired test. For labels that is McNemar's test.
_STANDARD_ERRORS = 3.0


def warn_if_numbers_underfit(
    kernel: WeightedTerms, x: Matrix, y: Vector, predict: Callable[[Rows], Vector]
) -> None:
    """Warn if a row's residual can be predicted from those of its neighbours."""
    chosen = _distinct(x)
    rows, y = Rows.of(x[chosen], objects=kernel.takes_objects), y[chosen]
    if (deviation := np.std(y)) <= _ROUNDING * np.abs(y).max():
        return
    residuals = (y - predict(rows)) / deviation

    def losses_with(neighbours: Indices) -> Vector:
        return (residuals - residuals[neighbours].mean(axis=1)) ** 2

    _compare("R²", kernel, rows, residuals**2, losses_with, baseline=1.0)


def warn_if_labels_underfit(
    kernel: WeightedTerms, x: Matrix, codes: Indices, predict: Callable[[Rows], Indices]
) -> None:
    """Warn if a vote of the neighbours makes far fewer mistakes than the machine."""
    chosen = _distinct(x)
    rows, codes = Rows.of(x[chosen], objects=kernel.takes_objects), codes[chosen]
    mistakes, sizes = 1.0 * (predict(rows) != codes), np.bincount(codes)

    def losses_with(neighbours: Indices) -> Vector:
        votes = np.eye(len(sizes))[codes[neighbours]].sum(axis=1)
        return 1.0 * (votes.argmax(axis=1) != codes)

    _compare("accuracy", kernel, rows, mistakes, losses_with, 1 - sizes.max() / len(codes))


def _distinct(x: Matrix) -> Indices:
    """The positions of some distinct rows. A duplicate would give its neighbour's target away."""
    comparable = (
        x if x.dtype != object else np.array([[crc32(repr(each).encode())] for each in x[:, 0]])
    )
    first = np.unique(comparable, axis=0, return_index=True)[1]
    return first[:: -(-len(first) // _MAX_ROWS)]


def _compare(
    score: str,
    kernel: WeightedTerms,
    rows: Rows,
    losses: Vector,
    losses_with: Callable[[Indices], Vector],
    baseline: float,
) -> None:
    """Warn if the neighbours clearly lower the losses, whose mean is 1 − `score`."""
    needed = max(_SHARE_OF_LOSS * losses.mean(), _SHARE_OF_BASELINE * baseline)
    if len(rows) <= _NEIGHBOURS or losses.mean() <= needed:
        return
    helped = losses_with(_neighbours(kernel, rows))
    gains = losses - helped
    if gains.mean() >= needed and gains.sum() > _STANDARD_ERRORS * np.linalg.norm(gains):
        warn(
            f"the model underfits: its {score} on the training rows is {1 - losses.mean():.2f}, "
            f"and their near neighbours reach {1 - helped.mean():.2f}; pass expansion='series', "
            "which adapts the kernel more"
        )


def _neighbours(kernel: WeightedTerms, rows: Rows) -> Indices:
    """Nearest by the kernel's distance, as a column may be only an index into a Gram matrix."""
    heaviest = np.arange(len(kernel.weights)) == kernel.weights.argmax()  # one term is cheap
    gram = replace(kernel, weights=1.0 * heaviest)(rows)
    distances = np.diag(gram) - 2 * gram  # up to a constant in each row
    np.fill_diagonal(distances, np.inf)
    return ascending(distances)[:, :_NEIGHBOURS]
