"""Whether a table is the one that a regression was fitted on, by what the model keeps of that."""

from dataclasses import replace

import numpy as np
import scipy

from hyperkernels.data.rows import UNSEEN_LEVEL, Rows
from hyperkernels.encoding.columns.categories import GroupEncoder
from hyperkernels.encoding.columns.encoder import Encoder
from hyperkernels.encoding.columns.numbers import NumericEncoder
from hyperkernels.encoding.duplicates import TOLERANCE, Hashes
from hyperkernels.encoding.recognition import near_cells, row_hashes
from hyperkernels.encoding.training import Training
from hyperkernels.model.expansion import Expansion
from hyperkernels.model.neighbours import Neighbours
from hyperkernels.model.regression.base import FittedRegression
from hyperkernels.model.regression.several import AnyRegression, parts_of
from hyperkernels.runtime.arrays import Matrix, Vector


def difference(
    model: AnyRegression,
    neighbours: Neighbours,
    n_outliers: int,
    training: Training,
    rows: Rows,
    targets: Matrix,
) -> str | None:
    """How the caller's `rows` and `targets`, which gave `training`, are not those of the fit."""
    encoder, scale = training.encoder, NumericEncoder.fit(neighbours.targets, None)
    if len(rows) < neighbours.n_distinct:
        return f"X has {len(rows):,} row(s), and the fit had at least {neighbours.n_distinct:,}"
    if not np.isin(_hashes(encoder, neighbours.rows), _hashes(encoder, rows)).all():
        return "X lacks rows that the model was fitted on"
    pairs = _hashes(encoder, neighbours.rows, near_cells(neighbours.targets, scale))
    found = np.isin(pairs, _hashes(encoder, rows, near_cells(targets[:, 0], scale)))
    if not (found.all() and _includes(targets, model.leave_one_out.truth)):
        return "y differs from the targets of the fit, or its rows or columns are in another order"
    # Only an exact fit is sure to have counted all its rows.
    if not _is_exact(parts_of(model)[0][0], neighbours):
        return None
    excess = training.weights.sum() / neighbours.weights.sum() - 1
    if len(training.rows) > neighbours.n_distinct + n_outliers:
        return "X has rows that the model was not fitted on"
    if excess < -TOLERANCE or (excess > TOLERANCE and not n_outliers):
        return "the weights or the repeats of the rows differ from those of the fit"
    return None


def _is_exact(model: FittedRegression, neighbours: Neighbours) -> bool:
    return (
        neighbours.is_whole_table
        and isinstance(model.latent, Expansion)
        and len(model.latent.centres) == neighbours.n_distinct
    )


def _hashes(encoder: Encoder, rows: Rows, *more: Vector) -> Hashes:
    """At fit, the rows that name no group were numbered in their order, which is undone here."""
    for groups in (each for each in encoder.features if isinstance(each, GroupEncoder)):
        rows = replace(rows, codes=rows.codes.copy())
        codes = rows.codes[:, encoder.layout.group]
        codes[codes >= len(groups.names)] = UNSEEN_LEVEL
    return row_hashes(encoder, rows, *more)


def _includes(targets: Matrix, some: Matrix) -> bool:
    """Whether several targets go together as they did. `some` have been through a transform."""
    if targets.shape[1] == 1:
        return True
    units = np.maximum(np.ptp(targets, axis=0), TOLERANCE * np.abs(targets).max(axis=0))
    units[units == 0] = 1.0
    tree = scipy.spatial.KDTree(np.unique(targets, axis=0) / units)
    return bool(
        np.isfinite(tree.query(some / units, p=np.inf, distance_upper_bound=TOLERANCE)[0]).all()
    )
