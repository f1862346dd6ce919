"""Shapley values, by walks from background rows to the row in question, a column at a time.

Each background row is walked in one order and in its reverse, which is exact for any function of
pairs of columns. The orders are fixed, so a row's values do not depend on the rows beside it.
A table so small that the definition costs no more is enumerated instead.
"""

from functools import partial

import numpy as np
from scipy.special import comb

from hyperkernels.data.rows import Layout, Rows
from hyperkernels.inspection.hybrids import CHUNK_BYTES, chunks, hybrid_width, hybrids
from hyperkernels.model.background import Background
from hyperkernels.model.expansion import Predictor
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.threads import parallel_map

# Rounds of about this many background rows go on until a row's values have this standard error,
# as a share of their length, within these numbers of answers.
_ROUND_ROWS, _FEWEST_ROUNDS = 32, 4
_TOLERANCE = 0.022
_ANSWERS = np.array([4000, 20_000])
_SHARE_OF_MEMORY = 0.5  # for the rows that are explained side by side


def shapley_values(
    answer: Predictor, rows: Rows, background: Background, layout: Layout, memory_limit: int
) -> Matrix:
    """Shape (m, input columns, q). With the background's `base` they sum to the answers."""
    used, ends = np.unique(layout.owners), answer(rows)
    values, d = np.zeros((len(rows), layout.n_columns, ends.shape[1])), len(used)
    if d < 2:
        values[:, used] = (ends - background.base)[:, None]
        return values
    few = 2**d * len(background.everyone) <= _ANSWERS[1]
    explain = partial(_enumerated if few else _sampled, answer, background, layout, d)
    at_once = min(max(int(_SHARE_OF_MEMORY * memory_limit / CHUNK_BYTES), 1), len(rows))

    def fill(first: int) -> None:
        for i in range(first, len(rows), at_once):
            values[i, used] = explain(rows[np.array([i])], ends[i])

    parallel_map(fill, range(at_once))
    return values


def _enumerated(
    answer: Predictor, background: Background, layout: Layout, d: int, row: Rows, end: Vector
) -> Matrix:
    """By the definition, from every set of columns and every training row; shape (d, q)."""
    both, n = Rows.concatenate([background.everyone, row]), len(background.everyone)
    sets = (np.arange(2**d)[:, None] >> np.arange(d)) % 2 == 1
    worth = np.zeros((2**d, len(end)))
    for chunk in chunks(2**d * n, hybrid_width(both, len(end))):
        which, start = np.divmod(chunk, n)
        found = answer(hybrids(both, layout, np.full(len(chunk), n), start, sets[which]))
        np.add.at(worth, which, background.shares[start, None] * (found - background.base))
    others = sets.sum(axis=1, keepdims=True) - sets
    return np.asarray((np.where(sets, 1, -1) / (d * comb(d - 1, others))).T @ worth)


def _sampled(
    answer: Predictor, background: Background, layout: Layout, d: int, row: Rows, end: Vector
) -> Matrix:
    """From as many rounds of walks as this row needs; shape (d, q)."""
    size = _ROUND_ROWS if d > _ROUND_ROWS else d * round(_ROUND_ROWS / d)
    walked = np.minimum(_ANSWERS // (2 * d - 2), len(background.rows))
    fewest, n_rounds = np.maximum(walked // size, _FEWEST_ROUNDS).tolist()
    turns = _turns(n_rounds * size, d)
    both = Rows.concatenate([background.rows[: len(turns)], row])
    answers = np.vstack([background.answers[: len(turns)], end])
    unit = np.abs(answers - background.base).max() or 1.0  # keeps squares finite
    gains, wanted = np.empty((0, d, len(end))), fewest * size
    while len(gains) < wanted:
        more = _walk(answer, both, answers, layout, turns[:wanted], len(gains))
        gains = np.concatenate([gains, more])
        rounds = gains.reshape(-1, size, d, len(end)).mean(axis=1)
        error = _relative_error(rounds / unit)
        # The spread of a few rounds is a rough guide, so they at most double.
        wanted = size * min(
            int(np.ceil(len(rounds) * min(error / _TOLERANCE, 2**0.5) ** 2)), n_rounds
        )
    return _summing_to(end - background.base, gains.mean(axis=0))


def _walk(
    answer: Predictor, rows: Rows, answers: Matrix, layout: Layout, turns: Indices, first: int
) -> Matrix:
    """What each column gains on the way to the last of the `rows`, from each row from the `first`.

    `turns`, shape (n, d), says when each column is taken. The result has shape (n − first, d, q).
    """
    d, q, gains = turns.shape[1], answers.shape[1], []
    for chunk in chunks(len(turns) - first, 2 * (d + 1) * q):
        starts = np.repeat(first + chunk, 2)
        own = turns[starts]
        own[1::2] = d - 1 - own[1::2]
        path = np.empty((len(starts), d + 1, q))
        path[:, 0], path[:, -1] = answers[starts], answers[-1]
        for stops in chunks(len(starts) * (d - 1), hybrid_width(rows, q)):
            walk, turn = np.divmod(stops, d - 1)
            last, taken = np.full(len(stops), len(rows) - 1), own[walk] <= turn[:, None]
            path[walk, turn + 1] = answer(hybrids(rows, layout, last, starts[walk], taken))
        steps = np.take_along_axis(np.diff(path, axis=1), own[..., None], 1)
        gains.append(steps[::2] / 2 + steps[1::2] / 2)
    return np.concatenate(gains)


def _relative_error(rounds: Matrix) -> float:
    """The standard error of the mean of the rounds, over its length."""
    variance = rounds.var(axis=0, ddof=1).sum() / len(rounds)
    return float(np.sqrt(variance / max(np.sum(rounds.mean(axis=0) ** 2), 1e-20)))


def _turns(count: int, d: int) -> Indices:
    """When each of d columns is taken, in `count` orders; shape (count, d).

    An order is followed by its rotations, so that each column has each turn equally often.
    """
    random, places = np.random.default_rng(0), np.arange(count)
    firsts = random.permuted(np.tile(np.arange(d), (count // d + 1, 1)), axis=1)
    return (firsts[places // d] + places[:, None]) % d


def _summing_to(totals: Matrix, values: Matrix) -> Matrix:
    """The background's mean is slightly off the base; the columns share that by their sizes."""
    sizes = np.abs(values).sum(axis=1, keepdims=True) + 1e-300
    return values + sizes / sizes.sum() * (totals - values.sum(axis=0))
