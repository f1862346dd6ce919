"""Going on from the kernel of an earlier fit.

The new rows get an encoder of their own, since they may bring new levels, or vary a column that
was constant. Features are standardised, so a weight is still a good start for the same feature.
"""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hyperkernels.data.columns.encoder import Encoder
from hyperkernels.default.settings import MAX_ROWS_SEEN_WHOLE
from hyperkernels.kernels.learned import LearnedKernel, Series
from hyperkernels.kernels.metric import Metric
from hyperkernels.runtime.arrays import Indices, Vector

# A long table takes this share of the steps at least, and all once half of its rows are new.
_LEAST_EFFORT = 1 / 3


@dataclass(frozen=True, eq=False)
class NoisyKernel:
    """A kernel and its noise σ², or 0 if it was learned without any."""

    kernel: LearnedKernel
    noise: float


@dataclass(frozen=True, eq=False)
class Start(NoisyKernel):
    """A kernel on the present features, with a weight of 0 for those that it knows nothing of.

    `effort` is the share of a fresh fit's steps to take on a long table.
    """

    effort: float


@dataclass(frozen=True, eq=False)
class Earlier:
    """The fitted `model`, its `encoder` and its `n_rows`, and whether its kernel is `fixed`."""

    model: Any
    encoder: Encoder
    n_rows: int
    fixed: bool

    def start(self, learned: NoisyKernel, encoder: Encoder, n_rows: int) -> Start | None:
        """One of the model's kernels, for the rows of another encoder; None if no column stayed."""
        before = {key: place for place, key in enumerate(_features(self.encoder))}
        places = np.array([before.get(key, -1) for key in _features(encoder)], np.intp)
        if not (places >= 0).any():
            return None
        effort = np.clip(2 * abs(n_rows - self.n_rows) / n_rows, _LEAST_EFFORT, 1)
        kernel = _carried(learned.kernel, places, len(encoder.layout.numbers))
        if n_rows <= MAX_ROWS_SEEN_WHOLE:
            kernel = replace(kernel, more=())
        return Start(kernel, learned.noise, float(effort))


def _features(encoder: Encoder) -> list[tuple[Any, ...]]:
    """A name for each feature: its column, its view, and its place among those of both."""
    layout, seen, names = encoder.layout, Counter[Any](), []
    for view, owners in enumerate((layout.numbers, layout.ranks, layout.codes, layout.texts)):
        for column in (encoder.columns[j] for j in owners):
            seen[key := (column.name, column.kind, view)] += 1
            names.append((*key, seen[key]))
    return names


def _carried(kernel: LearnedKernel, places: Indices, n_numbers: int) -> LearnedKernel:
    """`places` has each feature's place in `kernel`, or −1."""

    def moved(weights: Vector) -> Vector:
        return np.append(weights, 0.0)[places]

    mixing = kernel.metric.mixing
    if mixing is not None:
        numbers = places[:n_numbers]
        old, new = numbers[numbers >= 0], np.flatnonzero(numbers >= 0)
        mixing, before = np.eye(n_numbers), mixing
        mixing[np.ix_(new, new)] = before[np.ix_(old, old)]
    return replace(
        kernel,
        metric=Metric(moved(kernel.metric.weights), mixing),
        additive=moved(kernel.additive),
        more=tuple(
            Series(Metric(moved(each.metric.weights)), each.weights) for each in kernel.more
        ),
    )
