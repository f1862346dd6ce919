"""The candidates of a search, on the same features as the runs that were made or begun."""

from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np
import pandas as pd

from hyperkernels.data.rows import Rows
from hyperkernels.encoding.columns.encoder import Encoder
from hyperkernels.encoding.constant_columns import Constants, are_numbers
from hyperkernels.encoding.recognition import row_hashes
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.model.runs import Unfinished
from hyperkernels.model.variance import Variance
from hyperkernels.runtime.arrays import Mask, Matrix, Vector

# Nothing is known of a factor that never varied. Its prior effect has half of the targets' variance
# (twice this weight), and it interacts with the others as a relevant column does.
_UNTRIED_WEIGHT = 0.25


@dataclass(frozen=True, eq=False)
class Candidates:
    """All rows here have further features, for the factors that only the candidates vary.

    rows: the candidates.
    run: the rows of the fit.
    unfinished: the runs without a result, from which a batch should keep away.
    variance: the function's, given the rows of the fit.
    repeats: 0 for a new candidate, and the more the less reason there is to run it.
    """

    rows: Rows
    run: Rows
    unfinished: Rows
    variance: Variance
    repeats: Vector

    @classmethod
    def of(
        cls,
        encoder: Encoder,
        pool: Rows,
        settings: Matrix,
        empty: Mask,
        *,
        run: Rows,
        unfinished: Unfinished | None,
        constants: Constants,
        variance: Variance,
    ) -> Self:
        """`settings` are the pool's in the columns of the `constants`."""
        begun = unfinished or Unfinished(encoder, pool[:0], settings[:0], np.empty(0, bool))
        usual, n = np.array([each.setting for each in constants.values()]), len(pool)
        numbers, codes = _departures(np.vstack([settings, begun.settings]), usual, n)

        def as_usual(rows: Rows) -> Rows:
            zeros = (np.zeros((len(rows), each.shape[1]), each.dtype) for each in (numbers, codes))
            return _with_features(rows, *zeros)

        kernel = _with_weights(
            cast(LearnedKernel, variance.kernel), pool, numbers.shape[1], codes.shape[1]
        )
        pool, run = _with_features(pool, numbers[:n], codes[:n]), as_usual(run)
        waiting = _with_features(begun.rows, numbers[n:], codes[n:])
        repeats = _count_repeats(encoder, pool, [waiting, waiting[begun.started], run], empty)
        # With no new candidate, the sheet of runs is its own list, and its gaps are yet to be run.
        if repeats.min() > 0:
            waiting = waiting[begun.started]
        variance = Variance(kernel, as_usual(variance.rows), variance.ridges)
        return cls(pool, run, waiting, variance, repeats)


def _count_repeats(encoder: Encoder, pool: Rows, tiers: list[Rows], empty: Mask) -> Vector:
    """For each candidate, how many like it come before it, plus the last of the `tiers` it is in.

    An `empty` row says nothing of what to do, so it counts for more than any other.
    """
    hashes, tier = pd.Series(row_hashes(encoder, pool)), np.zeros(len(pool))
    for number, rows in enumerate(tiers, start=1):
        tier[hashes.isin(row_hashes(encoder, rows))] = number
    earlier = hashes.groupby([hashes, empty]).cumcount().to_numpy()
    return earlier + tier + (len(pool) + len(tiers)) * empty


def _departures(settings: Matrix, usual: Vector, n_candidates: int) -> tuple[Matrix, Matrix]:
    """Numbers and codes that are 0 at the `usual` settings, for the factors that candidates vary.

    The first rows of `settings` are the candidates'. An empty cell means the usual setting.
    """
    numbers, codes = [np.empty((len(settings), 0))], [np.empty((len(settings), 0), np.int32)]
    for column, value in zip(settings.T, usual, strict=True):
        filled = np.append(value, np.where(np.isnan(column), value, column))
        levels = pd.factorize(filled, use_na_sentinel=False)[0][1:].astype(np.int32)
        if np.ptp(levels[:n_candidates]) == 0:
            continue
        if are_numbers(filled):
            steps = filled[1:] - value
            numbers.append(steps / np.sqrt(np.mean(steps[:n_candidates] ** 2)))
        else:
            codes.append(levels)
    return np.column_stack(numbers), np.column_stack(codes)


def _with_features(rows: Rows, numbers: Matrix, codes: Matrix) -> Rows:
    return replace(
        rows, numbers=np.hstack([rows.numbers, numbers]), codes=np.hstack([rows.codes, codes])
    )


def _with_weights(kernel: LearnedKernel, like: Rows, n_numbers: int, n_codes: int) -> LearnedKernel:
    """The kernel for rows `like` these, once they have so many more numbers and codes."""
    p = like.widths[0]
    places = np.repeat([p, sum(like.widths[:3])], [n_numbers, n_codes])

    def longer(weights: Vector) -> Vector:
        return np.insert(weights, places, _UNTRIED_WEIGHT)

    mixing = None
    if kernel.metric.mixing is not None:
        mixing = np.eye(p + n_numbers)
        mixing[:p, :p] = kernel.metric.mixing
    return kernel.on_other_features(longer, mixing)
