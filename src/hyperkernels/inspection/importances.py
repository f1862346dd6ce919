"""How much a model's answers hang on each column."""

import numpy as np

from hyperkernels.data.rows import Layout
from hyperkernels.data.sample import Sample
from hyperkernels.data.sampling import subsample
from hyperkernels.inspection.hybrids import chunks, hybrid_width, hybrids
from hyperkernels.model.expansion import Predictor
from hyperkernels.runtime.arrays import Vector

# A fit spends about this many predictions on them, and at most so many on a column.
_PREDICTIONS, _MOST_SWAPS = 3000, 400
_MOST_PARTNERS, _MOST_MEASURED = 4, 100


def swap_importances(answer: Predictor, sample: Sample, layout: Layout, guessed: Vector) -> Vector:
    """Each input column's share of the squared change in the answers, as a row takes that column
    from another (Jansen's estimate of Sobol's total index). Rare classes get more than their share.

    In a wide table, the columns with the least `guessed` shares are swapped together, and divide
    their change by those.
    """
    used = np.unique(layout.owners)
    ranks = np.argsort(np.argsort(-guessed[used], kind="stable"))
    sets = np.minimum(ranks, _MOST_MEASURED - 1)
    changes = np.zeros(min(len(used), _MOST_MEASURED))
    count = min(_PREDICTIONS // max(len(changes), 1), _MOST_SWAPS, _MOST_PARTNERS * len(sample))
    rows = sample.rows[subsample(sample.labels, count)]
    before, n = answer(rows), len(rows)
    unit = np.abs(before - before.mean(axis=0)).max() or 1.0
    # A short table is gone through several times, with other partners.
    turns = np.arange(count)
    own, partners = turns % n, (turns + 1 + (turns // n + n // 2) % max(n - 1, 1)) % n
    for chunk in chunks(len(changes) * count, hybrid_width(rows, before.shape[1])):
        swap, which = np.divmod(chunk, len(changes))
        after = answer(hybrids(rows, layout, partners[swap], own[swap], which[:, None] == sets))
        np.add.at(changes, which, (((after - before[own[swap]]) / unit) ** 2).sum(axis=1))
    changes[changes < 1e-20] = 0  # rounding
    shares, parts = np.zeros(layout.n_columns), guessed[used] + 1e-12
    shares[used] = changes[sets] * parts / np.bincount(sets, parts)[sets]
    return shares / shares.sum() if shares.any() else guessed
