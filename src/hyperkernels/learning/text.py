"""Telling what a text says of the target from noise.

Any two rows differ in most of their n-grams, so the evidence of a few blocks is as happy to blame
the noise on a text as on chance. It leaves an idle text some weight, and takes too little noise.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import cast

import numpy as np

from hyperkernels.data.rows import Layout
from hyperkernels.data.sample import Sample
from hyperkernels.data.vectors import Vectors
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.learning.default_span import DefaultSpan
from hyperkernels.learning.objective import Evaluation, Objective
from hyperkernels.runtime.arrays import Indices, Matrix
from hyperkernels.solvers.exact import fit_ridge

# In nats. It is about the square of the text's effect, measured in standard errors.
_LEAST_GAIN = 6.0
# An n-gram is tested if it has so many rows. Its squared score must pass the largest of these
# shuffles by this factor.
_FEWEST_ROWS, _SHUFFLES, _MARGIN = 5, 10, 1.4
_NOISES = (0.03, 0.1, 0.3, 1.0)


def idle_texts(objective: Objective, best: Evaluation, layout: Layout) -> list[int]:
    """The features of texts whose shuffling hardly raises the `objective` from its `best`.

    Each vector is judged by itself. If all of a column's are idle, they are judged together and
    with its levels or positions, since one may stand in for another. A table that has nothing else
    keeps its texts: a faint effect is then the best guess there is.
    """
    spans = [cast(DefaultSpan, span) for span, _ in objective.blocks]
    used = spans[0].kernel(spans[0].start).used_features
    first_vector = len(used) - len(layout.texts)
    is_vector = np.arange(len(used)) >= first_vector

    def is_idle(features: Indices) -> bool:
        with ExitStack() as stack:
            for span in spans:
                stack.enter_context(span.shuffling(features))
            return objective(best.params).value - best.value < _LEAST_GAIN

    idle = np.zeros(len(used), bool)
    for column in np.unique(layout.texts):
        own = used & (layout.owners == column)
        vectors, codes = np.flatnonzero(own & is_vector), own & ~is_vector
        idle[vectors] = [
            is_idle(np.array([each]))
            and not _has_telling_ngram(spans, int(each) - first_vector, best)
            for each in vectors
        ]
        if idle[vectors].all() and (codes.any() or len(vectors) > 1):
            if is_idle(np.flatnonzero(own)):
                idle |= own
            elif not codes.any():
                idle[vectors] = False
    if not (used & ~idle).any():
        idle &= is_vector & (used & ~is_vector).any()
    return np.flatnonzero(idle).tolist()


def _has_telling_ngram(spans: Sequence[DefaultSpan], text: int, best: Evaluation) -> bool:
    """Whether one n-gram goes with the residuals far better than any does with shuffled ones.

    A rare word gains too little evidence under a kernel that weighs all n-grams alike.
    """
    if not all(isinstance(each, np.ndarray) for each in best.solutions):
        return False
    q = min(each.shape[1] for each in best.solutions)
    # The coefficients of ridge regression are in proportion to its residuals.
    residuals = np.concatenate([each[:, :q] for each in best.solutions])
    residuals = (residuals - residuals.mean(axis=0)) / (residuals.std() or 1.0)
    present = Vectors.concatenate([span.rows.texts[text] for span in spans]).matrix().sign()
    counts = present.sum(axis=0)
    variances = counts * (1 - counts / len(residuals))
    common = np.flatnonzero(variances >= _FEWEST_ROWS)
    by_ngram, random = present[:, common].T.tocsr(), np.random.default_rng(0)

    def largest(values: Matrix) -> float:
        scores = np.sum((by_ngram @ values) ** 2, axis=1) / variances[common]
        return float(scores.max(initial=0))

    by_chance = max(largest(random.permutation(residuals)) for _ in range(_SHUFFLES))
    return largest(residuals) > _MARGIN * by_chance


def raised_noise(kernel: LearnedKernel, noise: float, sample: Sample) -> float:
    """`noise`, or as much more as lowers the leave-one-out error of the rows of `sample`."""

    def error(tried: float) -> float:
        residuals = sample.targets - fit_ridge(kernel, sample, tried).held_out
        return float(sample.weights @ (residuals**2).sum(axis=1))

    least = error(noise)
    for more in (each for each in _NOISES if each > 2 * noise):
        if (found := error(more)) >= least:
            break
        noise, least = more, found
    return noise
