"""What a search needs to know of the runs so far, beyond the regression that was fitted to them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.data.tails import far_out
from hyperkernels.encoding.checks.suspicions import missing_cells
from hyperkernels.encoding.columns.encoder import Encoder
from hyperkernels.encoding.constant_columns import Constants, read_settings
from hyperkernels.encoding.fixed_encoder import with_new_levels
from hyperkernels.encoding.training import Training
from hyperkernels.runtime.arrays import Mask, Matrix
from hyperkernels.storage.registry import storable
from hyperkernels.tables.table import Table

# More rows without a target are unlabelled data, and not runs under way.
MOST_UNFINISHED = 1000
_MOST_HITS = 20  # at either end of each target
# Among so few rows, or so many ties, that no tail shows, a single hit stands out by a gap this many
# times as wide as the range of the others.
_LEAST_GAP, _LEAST_ROWS = 2.0, 8


@storable("Unfinished")
@dataclass(frozen=True, eq=False)
class Unfinished:
    """Runs without a result: they failed, or are under way.

    encoder: that of the fit, with the levels that only these `rows` have.
    settings: theirs in the columns that were constant at fit; shape (len(rows), constants).
    started: which were marked as failed or under way. One with an empty result may be a mere plan.
    """

    encoder: Encoder
    rows: Rows
    settings: Matrix
    started: Mask

    @classmethod
    def of(cls, encoder: Encoder, constants: Constants, table: Table, started: Mask) -> Self | None:
        """From rows with all columns of the fit. None if there is none to remember."""
        kept = np.flatnonzero(started | (len(table) <= MOST_UNFINISHED))[-MOST_UNFINISHED:]
        if not len(kept):
            return None
        table = table.take(kept)
        typed = encoder.typed(table.select(encoder.used))
        # A note under the table fills a cell or two, and describes no run.
        n_missing = sum((missing_cells(each.values) for each in typed), np.zeros(len(kept)))
        runs = np.flatnonzero(2 * n_missing <= len(typed))
        if not len(runs):
            return None
        wider = with_new_levels(encoder, typed, groups=False)
        rows = wider.assemble(wider.values(typed), runs)
        return cls(wider, rows, read_settings(table.take(runs), constants), started[kept][runs])


@storable("Hits")
@dataclass(frozen=True, eq=False)
class Hits:
    """The `rows` whose `targets`, shape (len(rows), q), lie far beyond all others."""

    rows: Rows
    targets: Matrix

    @classmethod
    def of(cls, training: Training) -> Self | None:
        far = np.flatnonzero(far_out(training.targets) | _stand_alone(training.targets))
        if not len(far):
            return None
        order = np.argsort(training.targets[far], axis=0)
        kept = far[np.union1d(order[:_MOST_HITS], order[-_MOST_HITS:])]
        return cls(training.rows[kept], training.targets[kept])


def _stand_alone(targets: Matrix) -> Mask:
    """Which rows have the largest or the smallest of some target, by a wide gap."""
    if len(targets) < _LEAST_ROWS:
        return np.zeros(len(targets), bool)
    least, second, runner_up, most = np.partition(targets, [0, 1, -2, -1], axis=0)[[0, 1, -2, -1]]
    above = targets - runner_up > _LEAST_GAP * (runner_up - least)
    below = second - targets > _LEAST_GAP * (most - second)
    return (above | below).sum(axis=1) > 0
