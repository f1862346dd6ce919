"""Assembling `Rows` from the numbers, ranks, codes and text vectors that each column gives."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.encoding.columns.categories import CategoryEncoder, GroupEncoder
from hyperkernels.encoding.columns.components import ComponentEncoder
from hyperkernels.encoding.columns.numbers import (
    CELLS_AT_ONCE,
    NO_EXCESS,
    NumericEncoder,
    NumericEncoders,
)
from hyperkernels.encoding.columns.text import TextEncoder
from hyperkernels.runtime.arrays import Indices
from hyperkernels.runtime.threads import parallel_map, slices

ColumnEncoder: TypeAlias = NumericEncoder | CategoryEncoder | TextEncoder | ComponentEncoder

_CHUNK_ROWS = 8192  # a chunk of a row-major table stays in the cache while its columns are read


def flat_encoders(
    features: Sequence[ColumnEncoder],
) -> list[NumericEncoder | CategoryEncoder | TextEncoder]:
    """The encoders, with each `ComponentEncoder` replaced by the encoders of its components."""
    return [
        part
        for each in features
        for part in (each.scales if isinstance(each, ComponentEncoder) else [each])
    ]


def direction_of(feature: ColumnEncoder) -> int:
    """1 if the answer must rise with this column, −1 if it must fall, and else 0."""
    first = flat_encoders([feature])[0]
    return first.direction if isinstance(first, NumericEncoder) else 0


def flat_values(values: Sequence[Any]) -> list[Any]:
    """The values that go with `flat_encoders`."""
    return [
        part for each in values for part in (each.T if getattr(each, "ndim", 1) > 1 else [each])
    ]


class Assembly:
    """Builds `Rows`. Numbers and plain categories are copied in blocks, so wide tables are fast."""

    def __init__(self, columns: Sequence[ColumnEncoder]) -> None:
        features = flat_encoders(columns)
        widths = np.array([each.widths for each in features], np.intp).reshape(-1, 3)
        self._has_components = any(isinstance(each, ComponentEncoder) for each in columns)
        self._features, self._widths = features, widths.sum(axis=0).tolist()
        self._places = np.cumsum(widths, axis=0) - widths
        numeric = {k: each for k, each in enumerate(features) if isinstance(each, NumericEncoder)}
        self._numeric = list(numeric)
        self._numeric_encoders = NumericEncoders(
            list(numeric.values()), self._places[self._numeric, :2]
        )
        self._coded = [
            k
            for k, each in enumerate(features)
            if type(each) in (CategoryEncoder, GroupEncoder) and widths[k, 2]
        ]
        self._code_places = self._places[self._coded, 2]
        self._others = sorted(set(range(len(features))) - {*self._numeric, *self._coded})

    def __call__(self, values: Sequence[Any], which: range | Indices, *, new: bool) -> Rows:
        """These rows of each feature's `values`. Rows that are `new` get their `excess`."""
        values = flat_values(values) if self._has_components else values
        n, (p, r, c) = len(which), self._widths
        rows = Rows(np.empty((n, p)), np.empty((n, r)), np.empty((n, c), np.int32))
        excess = np.zeros((n, p)) if new else NO_EXCESS
        texts = {
            k: feature.views(values[k], _as_index(which))
            for k in self._others
            if isinstance(feature := self._features[k], TextEncoder)
        }
        numeric_values = [values[k] for k in self._numeric]

        def fill(chunk: slice) -> None:
            at = _as_index(which[chunk])
            numbers, ranks, codes = rows.numbers[chunk], rows.ranks[chunk], rows.codes[chunk]
            self._numeric_encoders.fill(numeric_values, at, numbers, ranks, excess[chunk])
            for part in slices(len(self._coded), CELLS_AT_ONCE // max(len(codes), 1) + 1):
                codes.T[self._code_places[part]] = [values[k][at] for k in self._coded[part]]
            for k in self._others:
                given: Any = (
                    ([], [], [each[chunk] for each in texts[k][0]])
                    if isinstance(feature := self._features[k], TextEncoder)
                    else feature.views(values[k][at])
                )
                parts: Any = zip((numbers, ranks, codes), self._places[k], given, strict=False)
                for matrix, first, views in parts:
                    for place, view in enumerate(views, first):
                        matrix[:, place] = view

        if n > _CHUNK_ROWS:
            parallel_map(fill, slices(n, _CHUNK_ROWS))
        else:
            fill(slice(0, n))
        vectors = tuple(each for _, of_column in texts.values() for each in of_column)
        return Rows(rows.numbers, rows.ranks, rows.codes, vectors, excess if excess.any() else None)


def _as_index(rows: range | Indices) -> slice | Indices:
    return slice(rows.start, rows.stop) if isinstance(rows, range) else rows
