"""Telling what a text says of the target from noise.

Any two rows differ in most of their n-grams, so the evidence of a few blocks is as happy to blame
the noise on a text as on chance. It leaves an idle text some weight, and takes too little noise.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from hyperkernels.data.sample import Sample
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.learning.objective import Evaluation, Objective
from hyperkernels.predictors.ridge import fit_ridge

# In nats. It is about the square of the text's effect, measured in standard errors.
_LEAST_GAIN = 6.0
_NOISES = (0.03, 0.1, 0.3, 1.0)


def idle_texts(
    kernel: LearnedKernel,
    blocks: Sequence[Sample],
    best: Evaluation,
    objective_on: Callable[[Sequence[Sample]], Objective],
) -> list[int]:
    """The texts in use whose shuffling hardly raises the objective from its `best`."""

    def gain(c: int) -> float:
        shuffled = objective_on([_shuffled(block, c) for block in blocks])
        return shuffled(best.params).value - best.value

    used = np.flatnonzero(kernel.uses_texts(blocks[0].rows)).tolist()
    return [c for c in used if gain(c) < _LEAST_GAIN]


def raised_noise(kernel: LearnedKernel, noise: float, sample: Sample) -> float:
    """`noise`, or as much more as lowers the leave-one-out error of the rows of `sample`."""

    def error(tried: float) -> float:
        residuals = sample.targets - fit_ridge(kernel, sample, tried)[1]
        return float(sample.weights @ (residuals**2).sum(axis=1))

    least = error(noise)
    for more in (each for each in _NOISES if each > 2 * noise):
        if (found := error(more)) >= least:
            break
        noise, least = more, found
    return noise


def _shuffled(block: Sample, c: int) -> Sample:
    texts = list(block.rows.texts)
    texts[c] = texts[c][np.random.default_rng(0).permutation(len(block))]
    return replace(block, rows=replace(block.rows, texts=tuple(texts)))
