"""The reader of a compact model: its teacher's, without anything that few rows have."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from hyperkernels.compaction.cells import Cells, Slot, Slots
from hyperkernels.compaction.counts import FEWEST_ROWS
from hyperkernels.compaction.rounding import (
    rounded_encoder,
    rounded_expectations,
    rounded_notation,
)
from hyperkernels.compaction.texts import as_vectors, restricted_to
from hyperkernels.data.rows import UNSEEN_LEVEL, Rows
from hyperkernels.data.vectors import N_BUCKETS, Vectors
from hyperkernels.encoding.columns.assembly import ColumnEncoder
from hyperkernels.encoding.columns.categories import CategoryEncoder, DigitCodeEncoder
from hyperkernels.encoding.columns.components import ComponentEncoder
from hyperkernels.encoding.columns.encoder import Encoder
from hyperkernels.encoding.columns.numbers import NumericEncoder
from hyperkernels.encoding.columns.pooled import PooledEncoder
from hyperkernels.encoding.columns.text import NGramEncoder, PositionEncoder, TextEncoder
from hyperkernels.model.compact.student import StudentInputs
from hyperkernels.model.model import Model
from hyperkernels.model.reader import TableReader
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.tables.notation.column import Notation

# The numbers share so many knots by the roots of their importances. Each knot takes 256 bytes.
_ALL_KNOTS = 1200
# One number may have as many as the root of the training rows, within these limits.
_KNOT_LIMITS = 32, 128
_MOST_NGRAMS = 32_768  # of each text
_LIMIT = 3.0  # deviations, at which the student clips a number softly


@dataclass
class _Redacted:
    """One column's new `feature`, and how the teacher's cells become its own.

    slots, texts: a function for each of the column's slots, and for each of its text vectors.
    n_levels, buckets: as in `StudentInputs`.
    """

    feature: ColumnEncoder
    slots: list[Callable[[Vector], Vector]] = field(default_factory=list)
    texts: list[Callable[[Vectors], Vectors]] = field(default_factory=list)
    n_levels: list[int] = field(default_factory=list)
    buckets: list[NDArray[np.int32]] = field(default_factory=list)


class Redaction:
    """The `reader` and the `inputs` of a student, from the `training` cells of its teacher.

    Each of those stands for its count of rows.
    """

    def __init__(self, teacher: Model, slots: Slots, training: Cells, counts: Vector) -> None:
        encoder = teacher.encoder
        self._kept = [k for k, j in enumerate(encoder.used) if j != encoder.group]
        self._kept_slots = np.isin(slots.owners, self._kept)
        most_knots = _most_knots(teacher, slots)
        self._columns, notations, pooled = [], [], np.zeros(len(encoder.used))
        for k in self._kept:
            feature, old = encoder.features[k], encoder.notations[k]
            texts = np.flatnonzero(encoder.layout.texts == encoder.used[k])
            own = Cells(training.values[slots.owners == k], tuple(training.texts[t] for t in texts))
            is_date = encoder.columns[encoder.used[k]].kind == "date"
            deviation = feature.deviation if isinstance(feature, NumericEncoder) else 0.0
            notations.append(new := rounded_notation(old, is_date=is_date, deviation=deviation))
            self._columns.append(
                _redact(feature, own, counts, most_knots[k], old.origin - new.origin)
            )
            if isinstance(feature, CategoryEncoder):
                is_pooled = self._columns[-1].slots[0](own.values[0]) < 0
                pooled[k] = np.average(is_pooled, weights=counts)
        self.reader = self._reader(teacher.reader, notations, pooled)
        self._slots = Slots(self.reader.encoder)
        self.inputs = StudentInputs(
            n_knots=np.array(
                [n for each in self._slots.encoders if (n := _n_knots(each))], np.intp
            ),
            n_levels=np.array([n for each in self._columns for n in each.n_levels], np.intp),
            buckets=tuple(buckets for each in self._columns for buckets in each.buckets),
            limit=_LIMIT,
        )

    def pooled(self, cells: Cells, *, unless_many: bool) -> Cells:
        """With pooled levels and n-grams unseen by the teacher, which then tells nothing of them.

        With `unless_many`, levels stay if they are so many that their mean reveals none.
        """
        is_pooled = np.zeros(cells.values.shape, bool)
        is_pooled[self._kept_slots] = self._recoded(cells) == UNSEEN_LEVEL
        is_pooled[self._kept_slots] &= self._slots.is_code[:, None]
        if unless_many:
            for own, codes in zip(is_pooled, cells.values, strict=True):
                own &= len(np.unique(codes[own & (codes >= 0)])) < FEWEST_ROWS
        texts = map(restricted_to, cells.texts, self.inputs.buckets)
        return Cells(np.where(is_pooled, UNSEEN_LEVEL, cells.values), tuple(texts))

    def encode(self, cells: Cells) -> Rows:
        """What the `reader` would make of the rows that are these `cells` to the teacher."""
        reweighings = (reweigh for each in self._columns for reweigh in each.texts)
        texts = (reweigh(text) for reweigh, text in zip(reweighings, cells.texts, strict=True))
        return self._slots.encode(Cells(self._recoded(cells), tuple(texts)))

    def values_at(self, slot: int, scores: Vector) -> Vector:
        """The teacher's cells in one of its slots, for which the student has these z-scores."""
        k = np.count_nonzero(self._kept_slots[:slot])
        scale, recode = (
            self._slots.encoders[k],
            [f for each in self._columns for f in each.slots][k],
        )
        assert isinstance(scale, NumericEncoder)
        return scale.centre + scale.deviation * scores - recode(np.zeros(1))

    def _recoded(self, cells: Cells) -> Matrix:
        values = cells.values[self._kept_slots]
        recodings = (recode for each in self._columns for recode in each.slots)
        for own, recode in zip(values, recodings, strict=True):
            own[:] = recode(own)
        return values

    def _reader(self, old: TableReader, notations: list[Notation], pooled: Vector) -> TableReader:
        """The share of `pooled` rows is expected to have unseen levels, and draws no warning."""
        columns = tuple(
            replace(each, left_out="identifier") if j == old.encoder.group else each
            for j, each in enumerate(old.encoder.columns)
        )
        encoder = Encoder(columns, tuple(each.feature for each in self._columns), tuple(notations))
        expected = rounded_expectations(old.expectations)
        expected = replace(expected, unseen=np.minimum(expected.unseen + pooled, 1))
        by_column = {k: v[self._kept] for k, v in vars(expected).items() if np.ndim(v)}
        return replace(old, encoder=encoder, expectations=replace(expected, **by_column))


def _n_knots(slot: Slot) -> int:
    scale = slot.scale if isinstance(slot, DigitCodeEncoder) else slot
    return len(scale.ranks) if isinstance(scale, NumericEncoder) else 0


def _most_knots(teacher: Model, slots: Slots) -> Indices:
    """For each used column, how many knots each of its numbers may have."""
    n_used = len(teacher.encoder.used)
    sizes = np.bincount(slots.owners, [each.widths[0] > 0 for each in slots.encoders], n_used)
    roots = np.sqrt(teacher.importances[teacher.encoder.used] / sizes.clip(1)) + 1e-3
    most = np.clip(np.sqrt(len(teacher.neighbours.rows)), *_KNOT_LIMITS)
    return np.minimum(_ALL_KNOTS * roots / max(roots @ sizes, 1e-3), most).astype(np.intp)


def _redact(
    feature: ColumnEncoder, cells: Cells, counts: Vector, most_knots: int, shift: int
) -> _Redacted:
    """`shift` is what a number gains under the rounded origin of its column."""
    if isinstance(feature, TextEncoder):
        return _text(feature, cells, counts)
    if isinstance(feature, DigitCodeEncoder):
        return _digit_codes(feature, cells.values[0], counts, most_knots)
    if isinstance(feature, CategoryEncoder):
        return _levels(feature, cells.values[0], counts)
    if isinstance(feature, ComponentEncoder):
        pairs = zip(feature.scales, cells.values, strict=True)
        scales = tuple(rounded_encoder(each, own, counts, most_knots) for each, own in pairs)
        return _Redacted(ComponentEncoder(scales), [np.asarray] * len(scales))
    shifted = replace(feature, centre=feature.centre + shift)
    encoder = rounded_encoder(shifted, cells.values[0] + shift, counts, most_knots)
    return _Redacted(encoder, [partial(np.add, float(shift))])


def _common(codes: Vector, counts: Vector, n_codes: int) -> Indices:
    """The codes that enough rows have. `codes` may hold several for each row."""
    places = np.atleast_2d(codes).astype(np.intp).clip(UNSEEN_LEVEL) + 1
    totals = np.zeros(n_codes + 1)
    for own in places:
        totals = np.maximum(totals, np.bincount(own, counts, n_codes + 1))
    return np.flatnonzero(totals[1:] >= FEWEST_ROWS)


def _recoding(kept: Indices, others: Vector) -> Callable[[Vector], Vector]:
    """Numbers the `kept` codes from 0, and gives any other known code its place in `others`."""
    table = np.append(others, UNSEEN_LEVEL)
    table[kept] = np.arange(len(kept))
    return lambda codes: table[codes.astype(np.intp).clip(UNSEEN_LEVEL)]


def _levels(encoder: CategoryEncoder, codes: Vector, counts: Vector) -> _Redacted:
    kept = _common(codes, counts, len(encoder.names))
    pooled = PooledEncoder(
        [encoder.names[k] for k in kept], matches_loosely=encoder.matches_loosely
    )
    recode = _recoding(kept, np.full(len(encoder.names), UNSEEN_LEVEL))
    return _Redacted(pooled, [recode], n_levels=[len(kept)])


def _digit_codes(
    encoder: DigitCodeEncoder, codes: Vector, counts: Vector, most_knots: int
) -> _Redacted:
    """A rare postcode is pooled as a level, but keeps its number, as an unseen one does."""
    kept, places = _common(codes, counts, len(encoder.names)), encoder.places
    scale = rounded_encoder(encoder.scale, places[codes.astype(np.intp)], counts, most_knots)
    names = [encoder.names[k] for k in kept]
    pooled = DigitCodeEncoder(names, len(kept), places[kept], scale)
    unseen = DigitCodeEncoder([], 0, np.empty(0), scale)
    recode = _recoding(kept, np.array([unseen.code(name) for name in encoder.names]))
    return _Redacted(pooled, [recode], n_levels=[len(kept)])


def _text(encoder: TextEncoder, cells: Cells, counts: Vector) -> _Redacted:
    found, codes = _Redacted(encoder), cells.values
    levels = positions = None
    if encoder.levels is not None:
        found, codes = _levels(encoder.levels, codes[0], counts), codes[1:]
        levels = found.feature
    if encoder.positions is not None:
        old = encoder.positions
        kept = np.union1d([0], _common(codes[: len(old.places)], counts, len(old.alphabet)))
        positions = PositionEncoder(old.places, old.alphabet[kept])
        found.slots += [_recoding(kept, np.full(len(old.alphabet), UNSEEN_LEVEL))] * len(old.places)
        found.n_levels += [len(kept)] * len(old.places)
    found.slots += [np.zeros_like] * encoder.n_blank
    found.n_levels += [1] * encoder.n_blank
    spellings = []
    for ngrams, text in zip(encoder.spellings, cells.texts, strict=True):
        buckets = _common_buckets(text, counts)
        pooled, reweigh = _ngrams(ngrams, buckets)
        spellings.append(pooled)
        found.texts.append(reweigh)
        found.buckets.append(buckets)
    assert levels is None or isinstance(levels, CategoryEncoder)
    return replace(found, feature=TextEncoder(tuple(spellings), levels, positions, encoder.n_blank))


def _common_buckets(text: Vectors, counts: Vector) -> NDArray[np.int32]:
    matrix = text.matrix()
    totals = np.bincount(matrix.indices, np.repeat(counts, np.diff(matrix.indptr)), N_BUCKETS)
    commonest = np.argsort(-totals, kind="stable")[:_MOST_NGRAMS]
    return np.sort(commonest[totals[commonest] >= FEWEST_ROWS]).astype(np.int32)


def _ngrams(
    encoder: NGramEncoder | None, buckets: NDArray[np.int32]
) -> tuple[NGramEncoder | None, Callable[[Vectors], Vectors]]:
    """With the document frequencies of just these `buckets`; and from its vectors to the new."""
    if encoder is None or not encoder.prose:  # only prose has frequencies
        return encoder, lambda text: text
    is_kept = np.isin(encoder.buckets, buckets)
    factors = np.ones(N_BUCKETS)
    factors[encoder.buckets[~is_kept]] = encoder.unseen / encoder.rarities[~is_kept]

    def reweigh(text: Vectors) -> Vectors:
        matrix = text.matrix()
        matrix.data *= factors[matrix.indices]
        return as_vectors(matrix, text.norms)

    pooled = replace(encoder, buckets=encoder.buckets[is_kept], rarities=encoder.rarities[is_kept])
    return pooled, reweigh
