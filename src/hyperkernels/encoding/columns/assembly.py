"""Putting the views of all columns together, as `Rows`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.encoding.columns.categories import CategoryEncoder, GroupEncoder
from hyperkernels.encoding.columns.components import Components
from hyperkernels.encoding.columns.numbers import CELLS_AT_ONCE, NumericEncoder, NumericEncoders
from hyperkernels.encoding.columns.text import Text
from hyperkernels.runtime.arrays import Indices
from hyperkernels.runtime.threads import parallel_map, slices

Feature: TypeAlias = NumericEncoder | CategoryEncoder | Text | Components

_CHUNK_ROWS = 8192  # a chunk of a row-major table stays in the cache while its columns are read


def single_features(features: Sequence[Feature]) -> list[NumericEncoder | CategoryEncoder | Text]:
    """With each of the `Components` replaced by its scales."""
    return [
        part
        for each in features
        for part in (each.scales if isinstance(each, Components) else [each])
    ]


def single_values(values: Sequence[Any]) -> list[Any]:
    """The values that go with `single_features`."""
    return [
        part for each in values for part in (each.T if getattr(each, "ndim", 1) > 1 else [each])
    ]


class Assembly:
    """Numbers and plain categories go in blocks of columns, so that a wide row takes few calls."""

    def __init__(self, columns: Sequence[Feature]) -> None:
        features = single_features(columns)
        widths = np.array([each.widths for each in features], np.intp).reshape(-1, 3)
        self._has_components = any(isinstance(each, Components) for each in columns)
        self._features, self._widths = features, widths.sum(axis=0).tolist()
        self._places = np.cumsum(widths, axis=0) - widths
        scales = {k: each for k, each in enumerate(features) if isinstance(each, NumericEncoder)}
        self._scaled = list(scales)
        self._scales = NumericEncoders(list(scales.values()), self._places[self._scaled, :2])
        self._coded = [
            k
            for k, each in enumerate(features)
            if type(each) in (CategoryEncoder, GroupEncoder) and widths[k, 2]
        ]
        self._code_places = self._places[self._coded, 2]
        self._others = sorted(set(range(len(features))) - {*self._scaled, *self._coded})

    def __call__(self, values: Sequence[Any], which: range | Indices) -> Rows:
        """These rows of each feature's `values`."""
        values = single_values(values) if self._has_components else values
        n, (p, r, c) = len(which), self._widths
        rows = Rows(np.empty((n, p)), np.empty((n, r)), np.empty((n, c), np.int32))
        texts = {
            k: feature.views(values[k], _as_index(which))
            for k in self._others
            if isinstance(feature := self._features[k], Text)
        }
        scaled = [values[k] for k in self._scaled]

        def fill(chunk: slice) -> None:
            at = _as_index(which[chunk])
            numbers, ranks, codes = rows.numbers[chunk], rows.ranks[chunk], rows.codes[chunk]
            self._scales.fill(scaled, at, numbers, ranks)
            for part in slices(len(self._coded), CELLS_AT_ONCE // max(len(codes), 1) + 1):
                codes.T[self._code_places[part]] = [values[k][at] for k in self._coded[part]]
            for k in self._others:
                given: Any = (
                    ([], [], [each[chunk] for each in texts[k][0]])
                    if isinstance(feature := self._features[k], Text)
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
        return replace(rows, texts=vectors) if texts else rows


def _as_index(rows: range | Indices) -> slice | Indices:
    return slice(rows.start, rows.stop) if isinstance(rows, range) else rows
