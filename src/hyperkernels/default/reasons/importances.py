"""How much a model's answers hang on each column."""

import numpy as np

from hyperkernels.data.rows import Layout
from hyperkernels.data.sample import Sample
from hyperkernels.data.sampling import subsample
from hyperkernels.default.reasons.hybrids import Answer, chunks, hybrids
from hyperkernels.runtime.arrays import Vector

# A fit spends about this many predictions on them, with at least and at most so many per column.
_PREDICTIONS = 3000
_SWAPS = (24, 400)


def swap_importances(answer: Answer, sample: Sample, layout: Layout) -> Vector:
    """Each input column's share of the squared change in the answers, as a row takes that column
    from another (Jansen's estimate of Sobol's total index). Rare classes get more than their share.
    """
    used, changes = np.unique(layout.owners), np.zeros(layout.n_columns)
    count = int(np.clip(_PREDICTIONS // max(len(used), 1), *_SWAPS))
    rows = sample.rows[subsample(sample.labels, count)]
    before, n = answer(rows), len(rows)
    unit = np.abs(before - before.mean(axis=0)).max() or 1.0
    # A short table is gone through several times, with other partners.
    turns = np.arange(count)
    own, partners = turns % n, (turns + 1 + (turns // n + n // 2) % max(n - 1, 1)) % n
    for chunk in chunks(len(used) * count, sum(rows.widths) + before.shape[1]):
        swap, column = np.divmod(chunk, len(used))
        taken = column[:, None] == np.arange(len(used))
        after = answer(hybrids(rows, layout, partners[swap], own[swap], taken))
        np.add.at(changes, used[column], (((after - before[own[swap]]) / unit) ** 2).sum(axis=1))
    changes[changes < 1e-20] = 0  # rounding
    return changes / changes.sum() if changes.any() else np.full(len(changes), 1 / len(changes))
