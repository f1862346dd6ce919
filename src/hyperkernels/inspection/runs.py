"""Finding the hits and the unfinished runs of a table of experiments."""

import numpy as np

from hyperkernels.data.tails import far_out
from hyperkernels.encoding.checks.suspicions import missing_cells
from hyperkernels.encoding.columns.encoder import Encoder
from hyperkernels.encoding.constant_columns import Constants, read_settings
from hyperkernels.encoding.fixed_encoder import with_new_levels
from hyperkernels.encoding.training import Training
from hyperkernels.model.runs import Hits, Unfinished
from hyperkernels.runtime.arrays import Mask, Matrix
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.remarks import warn
from hyperkernels.tables.table import Table

# More rows without a target are unlabelled data, and not runs under way.
MOST_UNFINISHED = 1000
_MOST_HITS = 20  # at either end of each target
# Among so few rows, or so many ties, that no tail shows, a single hit stands out by a gap this many
# times as wide as the range of the others.
_LEAST_GAP, _LEAST_ROWS = 2.0, 8


def unfinished_runs(
    encoder: Encoder, constants: Constants, table: Table, started: Mask
) -> Unfinished | None:
    """From rows with all columns of the fit. None if there is no run to remember.

    These rows are not learned from, so cells that cannot be read do not fail the fit.
    """
    try:
        return _read_runs(encoder, constants, table, started)
    except InputError as error:
        warn(f"suggest may repeat the runs without a target, as {error}")
        return None


def _read_runs(
    encoder: Encoder, constants: Constants, table: Table, started: Mask
) -> Unfinished | None:
    latest = np.flatnonzero(started | (len(table) <= MOST_UNFINISHED))[-MOST_UNFINISHED:]
    if not len(latest):
        return None
    table = table.take(latest)
    typed = encoder.typed(table.select(encoder.used))
    # A note under the table fills a cell or two, and describes no run.
    n_missing = sum((missing_cells(each.values) for each in typed), np.zeros(len(latest)))
    runs = np.flatnonzero(2 * n_missing <= len(typed))
    if not len(runs):
        return None
    wider = with_new_levels(encoder, typed, groups=False)
    rows = wider.assemble(wider.values(typed), runs)
    return Unfinished(
        wider, rows, read_settings(table.take(runs), constants), started[latest][runs]
    )


def find_hits(training: Training) -> Hits | None:
    """The rows whose targets lie far beyond all others, if there are any."""
    if not training.is_plain:  # a far target may then be a long exposure or a large error
        return None
    filled = np.where(
        np.isnan(training.targets), np.nanmedian(training.targets, 0), training.targets
    )
    far = np.flatnonzero(far_out(training.targets) | _stand_alone(filled))
    if not len(far):
        return None
    order = np.argsort(filled[far], axis=0)
    farthest = far[np.union1d(order[:_MOST_HITS], order[-_MOST_HITS:])]
    return Hits(training.rows[farthest], training.targets[farthest])


def _stand_alone(targets: Matrix) -> Mask:
    """Which rows have the largest or the smallest of some target, by a wide gap."""
    if len(targets) < _LEAST_ROWS:
        return np.zeros(len(targets), bool)
    least, second, runner_up, most = np.partition(targets, [0, 1, -2, -1], axis=0)[[0, 1, -2, -1]]
    above = targets - runner_up > _LEAST_GAP * (runner_up - least)
    below = second - targets > _LEAST_GAP * (most - second)
    return (above | below).sum(axis=1) > 0
