"""The one schedule by which the default kernel is learned, from the number of rows.

L-BFGS descends on fixed blocks of rows, and Adam then goes on from there on fresh batches. The
evidence costs n³ on a block, so as a table grows it is dealt to more blocks, and Adam takes over.
Adam's share grows gradually, so that its gain does not come in one jump.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hyperkernels.solvers.effort import EFFORTS, Effort

# A table of this many rows is one block. A longer one has smaller blocks, down to the least.
MAX_BLOCK_ROWS, _LEAST_BLOCK_ROWS = 1000, 500
_MOST_BLOCKS = 4
# Adam's share grows from 0 to 1 over this many rows past a single block.
_RAMP_ROWS = 500
# An embedding's steps grow as this power of the rows, within these limits.
_STEPS_PER_POWER, _STEPS_POWER, _EMBEDDING_STEPS = 7.0, 0.6, (1500, 8000)
# A descent compares at most so many pairs of values, unless that leaves it fewer steps than these.
_COMPARISONS, _FEWEST_STEPS = 1e10, 4


@dataclass(frozen=True)
class Schedule:
    """L-BFGS sees `total_rows`, in blocks of at most `block_rows`.

    `adam_share` scales the number and length of Adam's steps, and the series that it adds. An
    embedding is trained for `embedding_steps` at most. A table of one block has none, since its
    random weights would tie the fit to the order of the columns.
    """

    block_rows: int
    total_rows: int
    adam_share: float
    embedding_steps: int

    @classmethod
    def of(cls, n_rows: int, effort: Effort = EFFORTS["default"]) -> Self:
        excess = max(n_rows - MAX_BLOCK_ROWS, 0)
        block_rows = max(MAX_BLOCK_ROWS - excess // 2, _LEAST_BLOCK_ROWS)
        total_rows = max(int(effort.learning_rows * _MOST_BLOCKS * block_rows), block_rows)
        steps = np.clip(_STEPS_PER_POWER * n_rows**_STEPS_POWER, *_EMBEDDING_STEPS)
        return cls(
            block_rows=block_rows,
            total_rows=min(n_rows, total_rows),
            adam_share=min(excess / _RAMP_ROWS, 1.0),
            embedding_steps=int(effort.embedding_steps * steps) if excess else 0,
        )


def affordable_steps(steps: int, block_sizes: Sequence[int], n_features: int) -> int:
    """At most these `steps`, and fewer on thousands of features, where each is slow."""
    comparisons = n_features * sum(size**2 for size in block_sizes)
    return min(steps, max(int(_COMPARISONS / max(comparisons, 1)), _FEWEST_STEPS))
