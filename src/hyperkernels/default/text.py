"""Telling what a text says of the target from noise.

Any two rows differ in most of their n-grams, so the evidence of a few blocks is as happy to blame
the noise on a text as on chance. It leaves an idle text some weight, and takes too little noise.
"""

from collections.abc import Sequence
from typing import cast

import numpy as np

from hyperkernels.data.sample import Sample
from hyperkernels.families.default import DefaultSpan
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.learning.objective import Evaluation, Objective
from hyperkernels.predictors.ridge import fit_ridge
from hyperkernels.quality.base import Quality

# In nats. It is about the square of the text's effect, measured in standard errors.
_LEAST_GAIN = 6.0
_NOISES = (0.03, 0.1, 0.3, 1.0)


def idle_texts(objective: Objective, best: Evaluation) -> list[int]:
    """The texts in use whose shuffling hardly raises the `objective` from its `best`.

    A table that has nothing else keeps them: a faint effect is then the best guess there is.
    """
    blocks = cast(Sequence[tuple[DefaultSpan, Quality]], objective.blocks)

    def gain(c: int) -> float:
        shuffled = Objective([(span.with_text_shuffled(c), quality) for span, quality in blocks])
        return shuffled(best.params).value - best.value

    first = blocks[0][0]
    used = np.flatnonzero(first.kernel(first.start).uses_texts(first.rows)).tolist()
    idle = [c for c in used if gain(c) < _LEAST_GAIN]
    return idle if any(first.rows.widths[:3]) or idle != used else []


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
