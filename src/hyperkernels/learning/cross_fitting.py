"""Judging a kernel on rows that it never learned from.

Leave-one-out is honest only for a kernel that was fixed beforehand. Ours has seen the targets, so
it is learned again without a fold of the rows, and its residuals on that fold are compared.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from hyperkernels.data.holdout import N_FOLDS, Holdout, group_folds
from hyperkernels.data.sample import Sample
from hyperkernels.learning.hyperparameters import Hyperparameters
from hyperkernels.learning.noise_groups import like_ridges
from hyperkernels.likelihoods.gaussian import GAUSSIAN
from hyperkernels.runtime.arrays import Indices, Mask, Matrix, Vector
from hyperkernels.runtime.threads import parallel_map
from hyperkernels.solvers.base import Machine, Source
from hyperkernels.solvers.exact import ExactSolver

# The residuals are compared row by row, so this many rows measure the optimism well enough.
_JUDGING_ROWS = 24
LEAST_ROWS = 5  # from fewer, a kernel learns next to nothing


class CrossFit:
    """What was `learned` on some `blocks`, and `relearned` without each of some folds.

    The blocks have their folds. `unseen` has the sizes of each fold's residuals, by the kernel that
    was learned without it.
    """

    def __init__(
        self,
        learned: Hyperparameters,
        relearn: Callable[[int], Hyperparameters],
        blocks: Sequence[Sample],
    ) -> None:
        self.learned, self._relearn, self._blocks = learned, relearn, blocks
        self.relearned: dict[int, Hyperparameters] = {}
        self.unseen: dict[int, Matrix] = {}

    def add_folds(self, *, every: bool) -> None:
        """Unless `every` fold is wanted, as few as will measure the optimism."""
        folds = np.concatenate([block.folds for block in self._blocks])
        names, sizes = np.unique(folds, return_counts=True)
        needed = ((np.cumsum(sizes) - sizes < _JUDGING_ROWS) | every) & (
            len(folds) - sizes >= LEAST_ROWS
        )
        new = [fold for fold in names[needed].tolist() if fold not in self.relearned]

        def judge(fold: int) -> tuple[Hyperparameters, Matrix]:
            relearned = self._relearn(fold)
            return relearned, self._residual_sizes(relearned, fold)

        for fold, found in zip(new, parallel_map(judge, new), strict=True):
            self.relearned[fold], self.unseen[fold] = found

    @property
    def is_complete(self) -> bool:
        """Whether every row lies in a fold without which the kernel was learned."""
        return sum(map(len, self.unseen.values())) == sum(map(len, self._blocks))

    def optimisms(self, seen: Matrix | None = None) -> Vector:
        """How much larger the residuals are by the kernels that never saw their rows, as shares.

        Their sizes are compared, since a few rows would decide their squares. Those by the kernel
        that has `seen` them may be given, for all rows of the blocks.
        """
        if seen is None:
            seen = np.concatenate([residual_sizes(self.learned, each) for each in self._blocks])
        folds = np.concatenate([block.folds for block in self._blocks])
        totals = seen[np.isin(folds, list(self.unseen))].sum(axis=0)
        unseen = sum(each.sum(axis=0) for each in self.unseen.values())
        return np.maximum(unseen - totals, 0) / np.where(totals > 0, totals, np.inf)

    def fold(self, fold: int) -> tuple[Indices, Hyperparameters]:
        """Its rows in a single block, and what was learned without them."""
        (block,) = self._blocks
        return np.flatnonzero(_in_fold(block, fold)), self.relearned[fold]

    def _residual_sizes(self, learned: Hyperparameters, fold: int) -> Matrix:
        def of_block(block: Sample) -> Matrix:
            # An exact fit leaves out its last rows most cheaply.
            inside = _in_fold(block, fold)
            return residual_sizes(
                learned, block[np.argsort(inside, kind="stable")], int(inside.sum())
            )

        return np.concatenate(parallel_map(of_block, self._blocks))


def cross_fitted_scores(learned: Hyperparameters, source: Source) -> Matrix:
    """Each row's held-out answer by ridge regression, with the kernel of its fold."""
    scores = np.empty((len(source.sample), source.n_outputs))
    for rows, own in learned.folds:
        machine = Machine(own.kernel, GAUSSIAN, own.noise)
        scores[rows] = ExactSolver().fit(machine, source, Holdout.of(source.sample, rows)).held_out
    return scores


def with_folds(block: Sample, sizes: Matrix) -> Sample:
    """Groups stay whole. Other rows are dealt by the `sizes` of their residuals.

    That gives every fold its share of the hard rows, whatever the order and the names in the table.
    """
    if block.groups is not None:
        return replace(block, folds=group_folds(block))
    places = np.argsort(np.argsort(np.round(relative(sizes, sizes).sum(axis=1), 8), kind="stable"))
    return replace(block, folds=(places - N_FOLDS // 2) % N_FOLDS)


def without_fold(blocks: Sequence[Sample], fold: int) -> list[Sample]:
    rest = (block[~_in_fold(block, fold)] for block in blocks)
    return [block for block in rest if len(block)]


def _in_fold(block: Sample, fold: int) -> Mask:
    return np.asarray(block.folds == fold)


def residual_sizes(learned: Hyperparameters, block: Sample, count: int | None = None) -> Matrix:
    """Of ridge regression, for the held-out rows of `block`: its last `count`, or all.

    There is a column for each target that has its own noise, or else one for all outputs.
    """
    holdout = Holdout.last(block, len(block) if count is None else count)

    def residuals(block: Sample, ridge: float) -> Matrix:
        machine, source = Machine(learned.kernel, GAUSSIAN, ridge), Source(block, learned.weighted)
        return block.targets[holdout.rows] - ExactSolver().fit(machine, source, holdout).held_out

    if learned.ridges is None:
        return np.linalg.norm(residuals(block, learned.noise), axis=1, keepdims=True)
    sizes = np.empty((len(holdout.rows), len(learned.ridges)))
    for places, ridge in like_ridges(learned.ridges):
        sizes[:, places] = np.abs(residuals(block.with_targets(block.targets[:, places]), ridge))
    return sizes


def relative(sizes: Matrix, usual: Matrix) -> Matrix:
    """Each column of `sizes` over the mean of the `usual` ones, so that all targets count alike."""
    return sizes / np.maximum(usual.mean(axis=0), 1e-12)
