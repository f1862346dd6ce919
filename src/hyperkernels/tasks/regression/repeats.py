"""Telling a lookup table, such as a price list, from measurements that have whole weights.

Both hold each row several times with one target. In a list the repeats show that there is no noise.
In measurements they show nothing, and the distinct rows themselves are the evidence of the noise.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import scipy
from scipy.special import ndtri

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
    # By their normal scores, so that one dear item does not pass for the noise of a light row.
    scores = ndtri((scipy.stats.rankdata(block.targets, axis=0) - 0.5) / len(block))
    learn = partial(learn_kernel, layout=training.encoder.layout, quality=regression_evidence(q))
    as_list = regression_evidence(q)(replace(block, targets=scores, weights=block.copies))
    of_noise = as_list.params_of(float(np.var(scores)) or 1.0, 0.0)
    of_list = as_list(np.ones((len(block), len(block))), of_noise).value
    if of_list - learn([block.with_targets(scores)]).value < _LEAST_EVIDENCE:
        return training
    block = transformed(block, fit_transforms(block, [1.0] * q))
    unexplained = np.mean(residual_sizes(learn([block]), block) ** 2)
    return replace(
        measured, interpolates=bool(unexplained < _MOST_UNEXPLAINED * block.targets.var())
    )
