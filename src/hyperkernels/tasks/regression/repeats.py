"""Telling a price list from measurements that have whole weights.

Both hold each row several times with one target. In a list the repeats show that there is no noise.
In measurements they show nothing, and the distinct rows themselves are the evidence of the noise.
"""

from dataclasses import replace

import numpy as np
import scipy
from scipy.special import ndtri

from hyperkernels.data.rows import Layout
from hyperkernels.data.sample import Sample
from hyperkernels.encoding.training import Training, count_values
from hyperkernels.learning.cross_fitting import residual_sizes
from hyperkernels.learning.default_kernel import learn_kernel, regression_evidence
from hyperkernels.tasks.regression.transform_choice import fit_transforms, transformed

_JUDGED_ROWS = 500
_LEAST_EVIDENCE = 3.0  # in nats
# Rows that predict each other but for this share of the variance may be a list with a formula.
_MOST_UNEXPLAINED = 0.05
# A target that this share of the distinct rows has at its least is a rate of rare events.
_PILED_SHARE = 1 / 3


def with_repeats_judged(training: Training) -> Training:
    """A table whose repeats are unavoidable is a lookup table, measurements, or may be either.

    Repeats are observations if some disagree, or if each row has a level of its own, so that no
    other can speak for it. If the table may be either, it `recalls` its targets, which suits a
    list, and keeps its noise.
    """
    if not (training.is_lookup and training.is_plain) or np.isnan(training.targets).any():
        return training
    measured, layout = replace(training, is_lookup=False), training.encoder.layout
    block = measured.as_sample()[:_JUDGED_ROWS]
    is_saturated = len(training.rows) <= 1 + np.sum(count_values(training.rows, layout) - 1)
    if is_saturated or training.contested.any():
        return training
    is_piled = np.mean(block.targets == block.targets.min(axis=0)) > _PILED_SHARE
    is_arbitrary = not is_piled and not _is_noisy_function(block, layout)
    recalls = is_arbitrary or _is_exact(block, layout)
    return replace(measured, recalls=recalls and not len(layout.monotone))


def _is_noisy_function(block: Sample, layout: Layout) -> bool:
    """Whether that explains the rows clearly better than an arbitrary value for each does.

    It takes normal scores, so that one dear item does not pass for the noise of a light row.
    """
    scores = ndtri((scipy.stats.rankdata(block.targets, axis=0) - 0.5) / len(block))
    quality, block = regression_evidence(scores.shape[1]), block.with_targets(scores)
    as_list = quality(replace(block, weights=block.copies))
    of_noise = as_list.params_of(float(np.var(scores)) or 1.0, 0.0)
    of_list = as_list(np.ones((len(block), len(block))), of_noise).value
    return of_list - learn_kernel([block], layout, quality=quality).value > _LEAST_EVIDENCE


def _is_exact(block: Sample, layout: Layout) -> bool:
    q = block.targets.shape[1]
    block = transformed(block, fit_transforms(block, [1.0] * q))
    learned = learn_kernel([block], layout, quality=regression_evidence(q))
    unexplained = np.mean(residual_sizes(learned, block) ** 2)
    return bool(unexplained < _MOST_UNEXPLAINED * block.targets.var())
