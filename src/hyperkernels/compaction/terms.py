"""A student's terms for the monotone columns, which its network never sees."""

import numpy as np

from hyperkernels.compaction.cells import Cells, Slots
from hyperkernels.compaction.lessons import Lessons
from hyperkernels.compaction.redaction import Redaction
from hyperkernels.compaction.rounding import rounded_knots
from hyperkernels.encoding.columns.numbers import MAX_DEVIATIONS, NumericEncoder
from hyperkernels.model.monotone import MonotoneTerms
from hyperkernels.runtime.arrays import Vector

# Knots lie at quantiles of the z-score, and on a grid that reaches as far as any z-score can.
_QUANTILE_KNOTS = 32
_GRID = np.sinh(np.linspace(-1, 1, 61) * np.arcsinh(MAX_DEVIATIONS))
_AVERAGED_ROWS = 32


def monotone_terms(
    lessons: Lessons, slots: Slots, redaction: Redaction, training: Cells, counts: Vector
) -> MonotoneTerms | None:
    """Each term is the partial dependence of the student's ideal outputs on its column."""
    layout = redaction.reader.encoder.layout
    if not len(layout.monotone):
        return None
    numbers = redaction.encode(training).numbers
    averaged = training[np.linspace(0, len(training) - 1, _AVERAGED_ROWS).astype(np.intp)]
    averaged = redaction.pooled(averaged, unless_many=False)
    of_teacher = [
        k
        for k, each in enumerate(slots.encoders)
        if isinstance(each, NumericEncoder) and each.direction
    ]
    all_knots, all_heights = [], []
    for slot, place, sign in zip(of_teacher, layout.monotone, layout.directions, strict=True):
        knots = np.union1d(_GRID, rounded_knots(numbers[:, place], counts, _QUANTILE_KNOTS))
        cells = averaged[np.tile(np.arange(len(averaged)), len(knots))]
        cells.values[slot] = np.repeat(redaction.values_at(slot, knots), len(averaged))
        outputs = lessons.ideal_outputs(slots.encode(cells))
        heights = outputs.reshape(len(knots), len(averaged), -1).mean(axis=1)
        heights -= heights[np.searchsorted(knots, 0)].copy()
        # The teacher's own guarantee holds only up to rounding.
        rising = sign * heights[:, lessons.monotone_outputs]
        heights[:, lessons.monotone_outputs] = sign * np.maximum.accumulate(rising)
        all_knots.append(knots)
        all_heights.append(heights.astype(np.float32))
    return MonotoneTerms(layout.monotone, tuple(all_knots), tuple(all_heights))
