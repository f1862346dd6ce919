"""A learned embedding as one more candidate, stacked with whatever a task has fitted so far.

The default kernel has a few weights for each column, however long the table is. An embedding has a
capacity that grows with the rows. But it sees the targets, so it is judged only on rows that it
never saw: a pair is trained without one fold of the validation rows. If it gains there, and the
effort allows, further pairs are trained without other folds, and all are averaged.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import scipy

from hyperkernels.data.holdout import N_FOLDS, Holdout
from hyperkernels.data.rows import Layout
from hyperkernels.data.sample import Sample
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.learning.embedding.inputs import EncodedRows
from hyperkernels.learning.embedding.training import CHECKS, Loss, train_embedding
from hyperkernels.learning.schedule import Schedule
from hyperkernels.model.embedding import Embedding
from hyperkernels.model.expansion import Predictor, Stack
from hyperkernels.model.monotone import MonotoneSum
from hyperkernels.runtime.arrays import Indices, Matrix
from hyperkernels.runtime.progress import stage
from hyperkernels.runtime.threads import parallel_map
from hyperkernels.solvers.budget import Budget
from hyperkernels.tasks.selection import price_of
from hyperkernels.tasks.stacking import Stacker
from hyperkernels.tasks.validated import Validated

# Embeddings come in pairs, so that a fold sees some of what averaging gains.
_PAIR, _FEWEST_FOLDS = 2, 2
_FOLD_SHARE, _MOST_FOLD_ROWS = 0.2, 5000
# Embeddings are kept, and more are trained, if they gain this many prices.
_GAIN_TO_KEEP = 0.3
_ENOUGH_ROWS = 1000  # to calibrate by; a shorter fold is followed by a second at any effort
# An embedding stops at the step that suits its fold best, which lowers that fold's loss by this.
_STOPPING_NATS = 0.5
_TRIED_SHARES = (0.15, 0.4, 0.7, 1.0)


def stack_with_embedding(
    base: Validated,
    sample: Sample,
    layout: Layout,
    kernel: LearnedKernel,
    loss: Loss,
    stacker_of: Callable[[Sample], Stacker],
    budget: Budget,
    *,
    validates_all: bool = False,
) -> Validated:
    """`base`, or its stack with embeddings of the rows of `sample`, on fewer validation rows.

    `loss` trains them, and they take the columns that `kernel` weighs most.
    """
    steps = Schedule.of(len(sample), budget.effort).embedding_steps
    encoded = EncodedRows.of(sample.rows, layout, kernel, budget.embedded_levels) if steps else None
    if encoded is None:
        return base
    folds, members, own = _folds(base.holdout, len(sample), validates_all), [], base.scores.copy()
    is_short = any(len(places) < _ENOUGH_ROWS for places, _ in folds[:1])
    n_folds = max(budget.effort.embedding_folds, _FEWEST_FOLDS if is_short else 1)
    folds = folds if validates_all else folds[:n_folds]
    # New rows repeat old ones as these do, and the kernel then recalls their targets.
    others = base.scores.copy()
    others[base.repeated] = base.function(base.validation.rows[base.repeated])

    # The terms of monotone columns are the same for every member of the stack.
    monotone = base.function if isinstance(base.function, MonotoneSum) else None
    function = monotone.free if monotone else base.function

    def whole(free: Predictor) -> Predictor:
        return replace(monotone, free=free) if monotone else free

    if monotone:
        terms, gradient = monotone.terms(sample.rows), loss.gradient
        loss = Loss(
            lambda at, outputs: gradient(at, outputs + terms[at]),
            loss.intercepts - terms.mean(axis=0),
        )

    def train(places: Indices, unused: Indices) -> list[Embedding]:
        judged, used = base.validation[places], np.delete(np.arange(len(sample)), unused)
        gain = partial(_gain, stacker_of(judged), others[places].T, whole)
        with stage("Learning an embedding", _PAIR * CHECKS) as advance:
            pair = parallel_map(
                lambda random: train_embedding(encoded, used, loss, gain, steps, random, advance),
                budget.random.spawn(_PAIR),
            )
        own[places] = np.mean([whole(each)(judged.rows) for each in pair], axis=0)
        return pair

    share, gain, covered = 0.0, 0.0, np.empty(0, np.intp)
    for places, unused in folds:
        members += train(places, unused)
        covered = np.union1d(covered, places)
        stacker = stacker_of(base.validation[covered])
        share, gain = _best_share(stacker, others[covered].T, own[covered].T, len(members))
        if gain < _GAIN_TO_KEEP and not validates_all:
            break
    if gain < _GAIN_TO_KEEP:
        return base
    shares = np.append(1 - share, np.full(len(members), share / len(members)))
    return Validated(
        whole(Stack((function, *members), shares)),
        replace(base.holdout, rows=base.holdout.rows[covered]),
        base.validation[covered],
        (1 - share) * base.scores[covered] + share * own[covered],
        base.repeated[covered],
        share,
    )


def _folds(holdout: Holdout, n_rows: int, validates_all: bool) -> list[tuple[Indices, Indices]]:
    """Each fold's places among the validation rows, and the rows that its pair must not see."""
    places = np.arange(len(holdout.rows))
    if holdout.folds is None:
        size = _FOLD_SHARE * n_rows if validates_all else min(_FOLD_SHARE * n_rows, _MOST_FOLD_ROWS)
        count = max(round(len(places) / size), _FEWEST_FOLDS)
        folds = [(places[k::count], holdout.rows[k::count]) for k in range(count)]
    else:
        folds = [
            (places[holdout.folds[holdout.rows] == k], np.flatnonzero(holdout.folds == k))
            for k in range(N_FOLDS)
        ]
    return [(own, unused) for own, unused in folds if len(own) and len(unused) < n_rows]


def _gain(
    stacker: Stacker, others: Matrix, whole: Callable[[Predictor], Predictor], embedding: Embedding
) -> float:
    """Of the best stack of an embedding with the `others`' scores, in units of its price."""
    change, alone = whole(embedding)(stacker.validation.rows).T - others, stacker.loss(others)[0]
    least = min(stacker.loss(others + each * change)[0] for each in _TRIED_SHARES)
    return (alone - least) / price_of(stacker, alone)


def _best_share(
    stacker: Stacker, others: Matrix, own: Matrix, n_members: int
) -> tuple[float, float]:
    """That of the embeddings' `own` scores, and its gain in units of their price."""
    alone = stacker.loss(others)[0]
    best = scipy.optimize.minimize_scalar(
        lambda share: stacker.loss(others + share * (own - others))[0],
        bounds=(0, 1),
        options={"xatol": 1e-3},
    )
    gain = alone - best.fun - _STOPPING_NATS * n_members
    return float(best.x), float(gain / price_of(stacker, alone))
