"""Going on from the kernel of an earlier fit.

The new rows get an encoder of their own. Features are standardised, so a weight is still a good
start for the same feature. But the old kernel has explained the effect of a new column or level as
noise, and a descent from there stays in that local optimum. Such a table is learned afresh.
"""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hyperkernels.encoding.columns.categories import CategoryEncoder
from hyperkernels.encoding.columns.encoder import Encoder
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.learning.hyperparameters import Hyperparameters
from hyperkernels.learning.schedule import Schedule
from hyperkernels.runtime.arrays import Indices

# A long table takes this share of the steps at least, and all once half of its rows are new.
_LEAST_SHARE = 1 / 3
# The optimism is measured again whenever the number of rows passes a power of this.
_GROWTH = 1.5
# A column of many levels gains a few with any new rows, which hardly change its weight.
_MOST_NEW_LEVELS = 0.1


@dataclass(frozen=True, eq=False, kw_only=True)
class WarmStart(Hyperparameters):
    """An earlier kernel on the present features.

    A long table takes this `share_of_steps` of a fresh fit's. Unless it
    `keeps_optimism`, the table has grown too much for the earlier measure of that to hold.
    """

    share_of_steps: float
    keeps_optimism: bool


@dataclass(frozen=True, eq=False)
class EarlierFit:
    """The fitted `model`, its `encoder` and its `n_rows`, and whether its kernel is `fixed`.

    It was `cross_fitted` if only the kernels of folds could judge it.
    """

    model: Any
    encoder: Encoder
    n_rows: int
    fixed: bool
    cross_fitted: bool = False

    def start(self, learned: Hyperparameters, encoder: Encoder, n_rows: int) -> WarmStart | None:
        """One of the model's kernels, for the rows of another encoder; None to learn afresh."""
        before = {key: place for place, key in enumerate(_features(self.encoder))}
        places = np.array([before.get(key, -1) for key in _features(encoder)], np.intp)
        if not len(places) or (places < 0).any() or _gains_levels(self.encoder, encoder):
            return None
        share = np.clip(2 * abs(n_rows - self.n_rows) / n_rows, _LEAST_SHARE, 1)
        kernel = _carried(learned.kernel, places, len(encoder.layout.numbers))
        # Unless Adam runs in full in both fits, L-BFGS must go on with the first series.
        layout, schedule = encoder.layout, Schedule.of(min(n_rows, self.n_rows))
        if schedule.adam_share < 1 or len(layout.texts) == len(places):
            kernel = replace(kernel, more=())
        before_size, size = (int(np.log(n) / np.log(_GROWTH)) for n in (self.n_rows, n_rows))
        keeps = before_size == size and not self.cross_fitted
        kept = replace(self.kept(learned, n_rows), kernel=kernel)
        return WarmStart(**vars(kept), share_of_steps=float(share), keeps_optimism=keeps)

    def kept(self, learned: Hyperparameters, n_rows: int) -> Hyperparameters:
        """One of the model's kernels as it is. It has not seen any rows that the table gained."""
        share = min(self.n_rows / n_rows, 1.0)
        optimisms = None if learned.optimisms is None else share * learned.optimisms
        return replace(learned, optimism=share * learned.optimism, optimisms=optimisms)


def _features(encoder: Encoder) -> list[tuple[Any, ...]]:
    """A name for each feature: its column, its view, and its place among those of both."""
    layout, seen, names = encoder.layout, Counter[Any](), []
    for view, owners in enumerate((layout.numbers, layout.ranks, layout.codes, layout.texts)):
        for column in (encoder.columns[j] for j in owners):
            seen[key := (column.name, column.kind, view)] += 1
            names.append((*key, seen[key]))
    return names


def _gains_levels(old: Encoder, new: Encoder) -> bool:
    """Whether many levels of some category are new. New groups are expected, and do not count."""
    before, after = (
        {
            column.name: set(feature.names)
            for j, feature in zip(encoder.used, encoder.features, strict=True)
            if (column := encoder.columns[j]).kind == "category"
            and isinstance(feature, CategoryEncoder)
        }
        for encoder in (old, new)
    )
    return any(
        len(levels - before[name]) > _MOST_NEW_LEVELS * len(levels)
        for name, levels in after.items()
    )


def _carried(kernel: LearnedKernel, places: Indices, n_numbers: int) -> LearnedKernel:
    """`places` has each feature's place in `kernel`."""
    mixing, numbers = kernel.metric.mixing, places[:n_numbers]
    if mixing is not None:
        mixing = mixing[np.ix_(numbers, numbers)]
    return kernel.on_other_features(lambda weights: weights[places], mixing)
