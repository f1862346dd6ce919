"""Telling a lookup table, such as a price list, from measurements that have whole weights.

Both hold each row several times with one target. In a list the repeats show that there is no noise.
In measurements they show nothing, and the distinct rows themselves are the evidence of the noise.
"""

from dataclasses import replace

import numpy as np

from hyperkernels.encoding.training import Training
from hyperkernels.learning.cross_fitting import residual_sizes
from hyperkernels.learning.default_kernel import learn_kernel, regression_evidence
from hyperkernels.tasks.regression.transform_choice import fit_transforms, transformed

_JUDGED_ROWS = 500
# In nats. Exact repeats speak for a list, so the distinct rows must speak clearly against it.
_LEAST_EVIDENCE = 3.0
# Rows that predict each other but for this share of the variance may be a list with a formula, or
# precise measurements. They get their own targets, which suits both, and the intervals of noise.
_MOST_UNEXPLAINED = 0.05


def with_repeats_judged(training: Training) -> Training:
    """No lookup table after all, if a noisy function explains the distinct rows far better than
    an arbitrary value for each does.
    """
    if not training.is_lookup:
        return training
    measured = replace(training, is_lookup=False)
    block = measured.as_sample()[:_JUDGED_ROWS]
    block, q = replace(block, copies=np.ones(len(block))), training.n_outputs
    block = transformed(block, fit_transforms(block, [1.0] * q))
    learned = learn_kernel([block], training.encoder.layout, quality=regression_evidence(q))
    as_list = replace(block, weights=block.copies)
    constant = np.ones((len(block), len(block)))
    variance = float(np.var(block.targets)) or 1.0
    quality = regression_evidence(q)(as_list)
    of_list = quality(constant, quality.params_of(variance, 0.0)).value
    if of_list - learned.value < _LEAST_EVIDENCE:
        return training
    unexplained = np.mean(residual_sizes(learned, block) ** 2)
    return replace(measured, interpolates=bool(unexplained < _MOST_UNEXPLAINED * variance))
