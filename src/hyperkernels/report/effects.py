"""How a model's answer moves with one column: its partial dependence."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hyperkernels.data.rows import Layout, Rows
from hyperkernels.encoding.columns.categories import CategoryEncoder
from hyperkernels.encoding.columns.components import ComponentEncoder
from hyperkernels.encoding.columns.numbers import ROUNDING, NumericEncoder
from hyperkernels.encoding.columns.text import TextEncoder
from hyperkernels.inspection.hybrids import hybrids
from hyperkernels.model.model import Model
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.threads import using_threads

_QUANTILES = np.linspace(0.02, 0.98, 25)  # further out, there are too few rows to trust a curve
_LEVELS = 10
_TYPICAL_ROWS = 200  # the first of a herded background stand for all rows too
MISSING = "(missing)"


@dataclass(frozen=True, eq=False)
class Effect:
    """The mean `answers`, (g, q), of typical rows that are given each of g `values` of a column.

    The values are `ordered` numbers or times, or else the names of levels. `if_missing`, (q,), is
    the mean answer without a value, if that was common enough to be learned.
    """

    values: NDArray[Any]
    answers: Matrix
    ordered: bool
    if_missing: Vector | None = None

    @classmethod
    def of(cls, model: Model, column: int) -> Self | None:
        """None if the column is unused, or has no values to go through, as free text has none."""
        encoder, rows = model.encoder, model.neighbours.rows
        if not encoder.columns[column].is_feature:
            return None
        place, layout = encoder.used.index(column), encoder.layout
        feature: object = encoder.features[place]
        feature = feature.levels if isinstance(feature, TextEncoder) else feature
        if isinstance(feature, CategoryEncoder) and column in layout.codes:
            codes = rows.codes[:, np.argmax(layout.codes == column)]
            seen, donors, counts = np.unique(codes, return_index=True, return_counts=True)
            named = np.flatnonzero((seen >= 0) & (seen < len(feature.names)))
            common = named[np.argsort(-counts[named], kind="stable")[:_LEVELS]]
            names = np.array([feature.names[k] or MISSING for k in seen[common]], object)
            return cls(names, _mean_answers(model, column, donors[common]), False)
        if isinstance(feature, ComponentEncoder) and encoder.columns[column].kind == "date":
            instant, clock = feature.scales
            feature = replace(instant, marks_missing=clock.marks_missing, periods=clock.periods)
        if not isinstance(feature, NumericEncoder):
            return None
        missing = np.zeros(len(rows), bool)
        if feature.marks_missing:
            missing = rows.numbers[:, layout.numbers == column][:, -1] > 0
        is_periodic = bool(feature.periods) and encoder.columns[column].kind == "number"
        if not (feature.deviation or is_periodic):
            if len(donors := np.unique(missing, return_index=True)[1]) < 2 or feature.periods:
                return None
            return cls(np.array(["given", MISSING]), _mean_answers(model, column, donors), False)
        values = _decoded(feature, rows, layout, column) + encoder.notations[place].origin
        given = np.flatnonzero(~missing)[np.argsort(values[~missing], kind="stable")]
        at_quantiles = given[(_QUANTILES * len(given)).astype(np.intp)]
        if np.ptp(values[at_quantiles]) == 0:  # such as a rare flag
            at_quantiles = given[[0, -1]]
        grid, firsts = np.unique(values[at_quantiles], return_index=True)
        donors = np.append(at_quantiles[firsts], np.flatnonzero(missing)[:1])
        answers = _mean_answers(model, column, donors)
        if encoder.columns[column].kind == "date":
            grid = grid.round().astype(np.int64).astype("M8[s]")
        return cls(grid, answers[: len(grid)], True, answers[-1] if missing.any() else None)


def _decoded(scale: NumericEncoder, rows: Rows, layout: Layout, column: int) -> Vector:
    """The column in its own units. Its ranks are not clipped, as its numbers are."""
    if not scale.deviation:  # a periodic column gives a sine and a cosine
        angles = np.arctan2(*rows.numbers[:, layout.numbers == column].T[:2])
        return np.round(angles / (2 * np.pi), 12) % 1 * scale.periods[0] / scale.gain
    if scale.knots is None:
        standardised = rows.numbers[:, np.argmax(layout.numbers == column)]
        values = scale.centre + scale.deviation * standardised
        return np.where(np.abs(values) < ROUNDING * scale.deviation, 0, values) / scale.gain
    given = rows.ranks[:, np.argmax(layout.ranks == column)]
    return np.interp(given, scale.ranks, scale.knots) / scale.gain


def _mean_answers(model: Model, column: int, donors: Indices) -> Matrix:
    """Of the rows that stand for the training rows, with the column of each donor in turn."""
    layout = model.encoder.layout
    with using_threads():
        typical = model.background.rows[:_TYPICAL_ROWS]
        n, rows = len(typical), Rows.concatenate([typical, model.neighbours.rows[donors]])
        taken = np.tile(np.unique(layout.owners) == column, (n, 1))
        mixed = (
            hybrids(rows, layout, np.full(n, k), np.arange(n), taken) for k in range(n, len(rows))
        )
        return np.array([model.outputs(each).mean(axis=0) for each in mixed])
