"""Where all candidates cannot be fitted to all rows and classes, a trial on some picks a few."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hyperkernels.data.holdout import Holdout
from hyperkernels.data.sample import Sample
from hyperkernels.data.sampling import leading, subsample
from hyperkernels.kernels.base import Kernel
from hyperkernels.linalg.selection import ascending
from hyperkernels.model.class_pairs import ClassPairs
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.solvers.one_vs_one import OneVsOne
from hyperkernels.tasks.classification.candidates import Candidate, fit_candidates
from hyperkernels.tasks.classification.weighing import Jury

_TRIAL_ROWS, _TRIAL_CLASSES = 1000, 12
_LEAST_SHARE = 0.06  # a blend on more rows has fewer machines, so a lighter one would drop out
_LEADING_SHARE = 0.5
_ROWS_FOR_MEANS = 2000
# Each class meets as many of its nearest as this many slots allow, within these numbers.
_SLOTS, _RIVALS = 1600, (6, 25)


def class_distances(kernel: Kernel, sample: Sample, n_classes: int) -> Matrix:
    """Squared, between the means of the classes under the kernel; shape (q, q)."""
    if n_classes <= _TRIAL_CLASSES:  # nothing depends on them
        return np.zeros((n_classes, n_classes))
    few = sample[leading(sample.labels, _ROWS_FOR_MEANS)]
    shares = (few.labels[:, None] == np.arange(n_classes)) / np.bincount(few.labels)
    products = shares.T @ kernel.expand(few.rows, few.rows, shares)
    return products.diagonal()[:, None] + products.diagonal() - 2 * products


def choose_rivals(distances: Matrix) -> ClassPairs:
    """The pairs grow with the square of the classes, and most are never confused."""
    return ClassPairs.nearest(distances, int(np.clip(_SLOTS // len(distances), *_RIVALS)))


def shortlist(
    candidates: Sequence[Candidate], parts: Sequence[Sample], distances: Matrix, count: int
) -> list[Candidate]:
    """The `count` that weigh most in blends on some rows of each of the `parts`, in their order."""
    if count >= len(candidates):
        return list(candidates)
    return _heaviest(candidates, _trial_shares(candidates, parts, distances), count)


def worth_fitting(
    gaussians: Sequence[Candidate],
    logistic: Candidate,
    squares: Candidate,
    sample: Sample,
    distances: Matrix,
    count: int,
) -> list[Candidate]:
    """Up to `count` Gaussians, and `logistic`: those that add something to `squares` in a trial."""
    if count >= len(gaussians):
        return [*gaussians, logistic]
    shares = _trial_shares([*gaussians, logistic, squares], [sample], distances)
    heavy = np.where(shares >= _LEAST_SHARE, shares, 0)[: len(gaussians)]
    chosen, without_logistic = _heaviest(gaussians, heavy, count), shares.any() and not shares[-2]
    return chosen if without_logistic else [*chosen, logistic]


def best_on_landmarks(
    gaussians: Sequence[Candidate], learned: Sequence[Candidate], sample: Sample, distances: Matrix
) -> list[Candidate]:
    """For a long table: the best Gaussian, if in a trial they outweigh the `learned` kernels.

    Those gain more from further rows. It is one of least squares, as a hinge takes many steps.
    """
    shares = _trial_shares([*gaussians, *learned], [sample], distances)[: len(gaussians)]
    if shares.sum() <= _LEADING_SHARE:
        return []
    by_share = (gaussians[k] for k in np.argsort(-shares, kind="stable"))
    return [each for each in by_share if each.likelihood.is_quadratic][:1]


def _heaviest(candidates: Sequence[Candidate], shares: Vector, count: int) -> list[Candidate]:
    best = np.argsort(-shares, kind="stable")[: min(count, np.count_nonzero(shares))]
    return [candidates[k] for k in np.sort(best)]


def _trial_shares(
    candidates: Sequence[Candidate], parts: Sequence[Sample], distances: Matrix
) -> Vector:
    shares = np.zeros(len(candidates))
    for part in parts:
        sizes = np.bincount(part.labels, minlength=len(distances))
        near = ascending(np.where(sizes > 0, distances[sizes.argmax()], np.inf))
        part = part[np.isin(part.labels, near[:_TRIAL_CLASSES])]
        part = part[np.sort(subsample(part.labels, int(_TRIAL_ROWS / np.sqrt(len(parts)))))]
        classes, labels = np.unique(part.labels, return_inverse=True)
        if len(classes) > 1:
            trial, rivals = replace(part, labels=labels), ClassPairs.everyone(len(classes))
            shares += _shares(candidates, trial, rivals)
    return shares


def _shares(candidates: Sequence[Candidate], trial: Sample, rivals: ClassPairs) -> Vector:
    jury, fits = (
        Jury(trial, rivals),
        fit_candidates(candidates, OneVsOne(rivals), trial, Holdout.of(trial)),
    )
    entries = [
        jury.entry(rivals.scores(fit.margins, trial.labels), each.roughness, each.learned)
        for each, fit in zip(candidates, fits, strict=True)
    ]
    return jury.weigh(entries)[0]
