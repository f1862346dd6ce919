"""Rows in a form that can be blended, and then encoded for a teacher and for its student.

A model keeps its training rows only as `Rows`, whose features depend on each other. So they are
decoded into one value for each number, each component of a vector, and each code.
"""

from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.data.vectors import Vectors
from hyperkernels.encoding.columns.assembly import Assembly, ColumnEncoder, flat_encoders
from hyperkernels.encoding.columns.categories import CategoryEncoder
from hyperkernels.encoding.columns.encoder import Encoder
from hyperkernels.encoding.columns.numbers import NumericEncoder
from hyperkernels.encoding.columns.pooled import PooledEncoder
from hyperkernels.encoding.columns.text import TextEncoder
from hyperkernels.runtime.arrays import Indices, Matrix, Vector

Slot: TypeAlias = NumericEncoder | CategoryEncoder
"""The encoder of one value of a row."""


@dataclass(frozen=True, eq=False)
class Cells:
    """`values` has shape (slots, n): numbers, with NaN where missing, or codes."""

    values: Matrix
    texts: tuple[Vectors, ...]

    def __len__(self) -> int:
        return self.values.shape[1]

    def __getitem__(self, which: Indices) -> Self:
        return type(self)(self.values[:, which], tuple(text[which] for text in self.texts))


class Slots:
    """Converts between the `Rows` of an encoder and `Cells`.

    encoders: that of each slot.
    owners: the place of each slot's column among the used columns.
    """

    def __init__(self, encoder: Encoder) -> None:
        by_column = [_slots_of(feature) for feature in encoder.features]
        self.encoders = [slot for slots in by_column for slot in slots]
        self.owners = np.repeat(np.arange(len(by_column)), [len(slots) for slots in by_column])
        self.is_code = np.array([isinstance(each, CategoryEncoder) for each in self.encoders], bool)
        self._assembly = Assembly(self.encoders)

    def encode(self, cells: Cells) -> Rows:
        pairs = zip(cells.values, self.is_code, strict=True)
        values = [each.astype(np.int32) if is_code else each for each, is_code in pairs]
        return replace(self._assembly(values, range(len(cells)), new=True), texts=cells.texts)

    def decode(self, rows: Rows) -> Cells:
        values, starts = np.zeros((len(self.encoders), len(rows))), np.zeros(3, np.intp)
        for k, slot in enumerate(self.encoders):
            number, rank, code = starts.tolist()
            starts += slot.widths
            if isinstance(slot, CategoryEncoder):
                values[k] = rows.codes[:, code] if slot.widths[2] else 0
                continue
            if slot.periods and not slot.deviation:
                # A local clock follows its instant, and lies within half a day of it.
                is_clock = k > 0 and self.owners[k - 1] == self.owners[k]
                near = np.nan_to_num(values[k - 1]) * is_clock
                values[k] = _with_phase(near, rows.numbers[:, number : number + 2], slot.periods[0])
            else:
                values[k] = _number(slot, rows, number, rank)
            if slot.marks_missing:  # the last component of a cell marks all of them
                missing = rows.numbers[:, starts[0] - 1] == 1
                values[np.ix_(self.owners == self.owners[k], missing)] = np.nan
        return Cells(values, rows.texts)


def _slots_of(feature: ColumnEncoder) -> list[Slot]:
    if isinstance(feature, TextEncoder):  # its codes are taken as they are
        return [PooledEncoder([])] * feature.widths[2]
    return [each for each in flat_encoders([feature]) if not isinstance(each, TextEncoder)]


def _number(slot: NumericEncoder, rows: Rows, number: int, rank: int) -> Vector:
    """The values whose first number and whose rank are in these places."""
    if not slot.deviation:
        return np.full(len(rows), slot.median)
    scores = rows.numbers[:, number]
    if slot.knots is not None:
        values = np.interp(rows.ranks[:, rank], slot.ranks, slot.knots)
    elif np.isfinite(slot.least):
        values = np.where(scores > 0, slot.most, slot.least)
    else:  # old models do not record their range
        values = slot.centre + slot.deviation * scores
    if rows.excess is not None:
        outside = np.flatnonzero(excess := rows.excess[:, number])
        values[outside] += np.sign(scores[outside]) * excess[outside] * (slot.most - slot.least)
    return values


def _with_phase(near: Vector, phases: Matrix, period: float) -> Vector:
    """The values nearest to `near` that have these `phases`, each a sine and a cosine."""
    ahead = np.arctan2(phases[:, 0], phases[:, 1]) * period / (2 * np.pi) - near
    return np.asarray(near + (ahead + period / 2) % period - period / 2)
