"""Shapley values, by walks from background rows to the row in question, a column at a time.

Each background row is walked in one order and in its reverse, which is exact for any function of
pairs of columns. The orders are fixed, so a row's values do not depend on the rows beside it.
"""

import numpy as np

from hyperkernels.data.rows import Layout, Rows
from hyperkernels.default.reasons.background import Background
from hyperkernels.default.reasons.hybrids import Answer, chunks, hybrids
from hyperkernels.runtime.arrays import Indices, Matrix
from hyperkernels.runtime.threads import parallel_map

# Rounds of about this many background rows go on until a row's values have this standard error,
# as a share of their length, within these numbers of answers.
_ROUND_ROWS, _FEWEST_ROUNDS = 32, 4
_TOLERANCE = 0.022
_ANSWERS = np.array([4000, 14_000])
BACKGROUND_ROWS = 2048


def shapley_values(answer: Answer, rows: Rows, background: Background, layout: Layout) -> Matrix:
    """Shape (m, input columns, q). With the background's `base` they sum to the answers."""
    used, ends = np.unique(layout.owners), answer(rows)
    unit = np.abs(background.answers - background.base).max() or 1.0  # keeps squares finite
    values, d = np.zeros((len(rows), layout.n_columns, ends.shape[1])), len(used)
    if d < 2:
        values[:, used] = (ends - background.base)[:, None]
        return values
    size = _ROUND_ROWS if d > _ROUND_ROWS else d * round(_ROUND_ROWS / d)
    walked = np.minimum(_ANSWERS // (2 * d - 2), BACKGROUND_ROWS)
    fewest, n_rounds = np.maximum(walked // size, _FEWEST_ROUNDS).tolist()
    turns = _turns(n_rounds * size, d).reshape(n_rounds, 2 * size, d)

    def explain(i: int) -> None:
        both = Rows.concatenate([background.rows[: n_rounds * size], rows[np.array([i])]])
        answers = np.vstack([background.answers[: n_rounds * size], ends[i]])
        found, more = np.empty((0, d, ends.shape[1])), fewest
        while more > 0:
            done = len(found)
            new = _walk(answer, both, answers, layout, turns[done : done + more], done * size)
            found = np.concatenate([found, new])
            more = _rounds_needed(found / unit, n_rounds) - len(found)
        values[i, used] = _summing_to(ends[i] - background.base, found.mean(axis=0))

    parallel_map(explain, range(len(rows)))
    return values


def _walk(
    answer: Answer, rows: Rows, answers: Matrix, layout: Layout, turns: Indices, first: int
) -> Matrix:
    """Each round's mean gain by each column, (rounds, d, q), on walks to the last of the `rows`.

    `turns` has shape (rounds, walks, d). Two walks start at each row, from the `first` on.
    """
    n_rounds, n_walks, d = turns.shape
    turns = turns.reshape(-1, d)
    gains = np.zeros((n_rounds, d, answers.shape[1]))
    for walks in chunks(len(turns), d * (sum(rows.widths) + answers.shape[1])):
        own, starts = turns[walks], first + walks // 2
        taken = (own[:, None] <= np.arange(d - 1)[:, None]).reshape(-1, d)
        last = np.full(len(taken), len(rows) - 1)
        between = answer(hybrids(rows, layout, last, np.repeat(starts, d - 1), taken))
        path = np.empty((len(walks), d + 1, answers.shape[1]))
        path[:, 0], path[:, -1] = answers[starts], answers[-1]
        path[:, 1:-1] = between.reshape(len(walks), d - 1, -1)
        np.add.at(
            gains, walks // n_walks, np.take_along_axis(np.diff(path, axis=1), own[..., None], 1)
        )
    return gains / n_walks


def _rounds_needed(found: Matrix, most: int) -> int:
    """By the spread of the rounds so far, which is a rough guide: so at most twice as many."""
    allowed = _TOLERANCE**2 * np.sum(found.mean(axis=0) ** 2)
    spread = found.var(axis=0, ddof=1).sum()
    return int(min(np.ceil(spread / allowed) if allowed else 0, 2 * len(found), most))


def _turns(count: int, n_columns: int) -> Indices:
    """When each column is taken, in `count` orders and their reverses; (2 count, n_columns).

    An order is followed by its rotations, so that each column has each turn equally often.
    """
    random, places = np.random.default_rng(0), np.arange(count)
    firsts = random.permuted(np.tile(np.arange(n_columns), (count // n_columns + 1, 1)), axis=1)
    turns = (firsts[places // n_columns] + places[:, None]) % n_columns
    return np.stack([turns, n_columns - 1 - turns], axis=1).reshape(-1, n_columns)


def _summing_to(totals: Matrix, values: Matrix) -> Matrix:
    """The background's mean is slightly off the base; the columns share that by their sizes."""
    sizes = np.abs(values).sum(axis=1, keepdims=True) + 1e-300
    return values + sizes / sizes.sum() * (totals - values.sum(axis=0))
