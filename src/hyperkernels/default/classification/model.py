"""The default classification: a learned kernel, and a blend of machines."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np

from hyperkernels.data.labels import coded_labels
from hyperkernels.data.rows import Layout, Rows
from hyperkernels.data.sample import Sample
from hyperkernels.data.sampling import subsample
from hyperkernels.data.training import Training
from hyperkernels.default.classification import candidates
from hyperkernels.default.held_out import HeldOut
from hyperkernels.default.kernel import Learned, learn_kernel, random_blocks, refine
from hyperkernels.default.large.experts import LocalMachine
from hyperkernels.default.large.fit import fit_large
from hyperkernels.default.settings import Settings
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.kernels.metric import MetricGaussian, mean_differences
from hyperkernels.predictors.blending import shares_for_labels
from hyperkernels.predictors.link import Link, Linked
from hyperkernels.predictors.pairwise import PairwiseExpansion
from hyperkernels.predictors.ridge import Predictor
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.threads import in_parallel, slices
from hyperkernels.storage.registry import storable

# Past this many rows the candidates are only tried on some, and the best fitted to all.
_ALL_CANDIDATES_ROWS = 1500
_TRIAL_ROWS = 1000
_REFITTED = 3
_MATRICES = 2.2
_MAX_EXACT_ROWS = 5000
# Of the experts' Gaussians, on a metric whose mean among neighbours is 1.
_EXPERT_RATE = 1.0
_EXPERT_RIDGE = 0.03
_PAIRS_AT_ONCE = 2**21
_COUNTLESS = 1e12  # copies of a row, of which one is not missed


@storable("Classification")
@dataclass(frozen=True, eq=False)
class Classification:
    """`scores` gives log probabilities, up to a constant, of the classes that are `present`.

    `blend` has each machine's name and weight.
    """

    kernel: LearnedKernel
    present: Indices
    scores: Predictor
    blend: dict[str, float]
    leave_one_out: HeldOut

    def logits(self, rows: Rows, n_classes: int) -> Matrix:
        """Shape (m, n_classes); −∞ for a class that had no weight in training."""
        logits = np.full((len(rows), n_classes), -np.inf)
        pairs = min(len(self.present), candidates.MAX_PAIRED_CLASSES) ** 2
        for chunk in slices(len(rows), _PAIRS_AT_ONCE // pairs):
            logits[chunk, self.present] = self.scores(rows[chunk])
        return logits


def fit_classification(training: Training, settings: Settings) -> Classification:
    layout, present, n_classes = training.encoder.layout, training.present, training.n_outputs
    sample = training.as_sample()
    short = training.is_whole and len(sample) <= _MAX_EXACT_ROWS
    if n_classes > 1 and short and settings.fits_exactly(len(sample), _MATRICES):
        blocks = _coded(random_blocks(sample, settings), n_classes)
        (sample,) = _coded([_with_lone_rows_left_in(sample)], n_classes)
        learned, weights = _fit_exactly(sample, blocks, layout, n_classes, settings)
        blend = candidates.blend(weights, learned, sample)
        leave_one_out = HeldOut.of_blend(weights, sample)
        return Classification(learned.kernel, present, blend, blend.weights, leave_one_out)
    learned = learn_classification_kernel(training, settings)
    if n_classes == 1:
        certain = candidates.Blend(np.zeros(1), None, (), {})
        leave_one_out = HeldOut.of_logits(np.zeros((len(sample), 1)), sample)
        return Classification(learned.kernel, present, certain, {}, leave_one_out)
    fit = fit_large(training, _Labels(learned, layout, n_classes), settings)
    link = Link.fit(fit.leave_one_out, fit.checked)
    # Rare classes have more than their share of the checked rows.
    seen = np.bincount(fit.checked.labels, fit.checked.weights)
    link = replace(link, offsets=link.offsets + np.log(training.class_totals()[present] / seen))
    leave_one_out = HeldOut.of_logits(link(fit.leave_one_out), fit.checked)
    scores = Linked(fit.predictor, link)
    return Classification(learned.kernel, present, scores, fit.shares, leave_one_out)


def learn_classification_kernel(training: Training, settings: Settings) -> Learned:
    blocks = random_blocks(training.as_sample(), settings)
    return learn_kernel(_coded(blocks, training.n_outputs), training.encoder.layout)


def _with_lone_rows_left_in(sample: Sample) -> Sample:
    """Without its only row a class is never predicted, which would count against every machine."""
    lone = (np.bincount(sample.labels) == 1)[sample.labels] & (sample.copies == 1)
    return replace(sample, copies=np.where(lone, _COUNTLESS, sample.copies))


def _coded(blocks: list[Sample], n_classes: int) -> list[Sample]:
    """With centred columns of mean variance 1."""
    totals = sum(np.bincount(block.labels, block.weights, n_classes) for block in blocks)
    shares = np.asarray(totals) / np.sum(totals)
    scale = np.sqrt(max(np.mean(shares * (1 - shares)), 1e-12))
    return [b.with_targets(coded_labels(b.labels, n_classes, shares, scale)) for b in blocks]


@dataclass(frozen=True, eq=False)
class _Labels:
    """The `Problem` of a large classification."""

    learned: Learned
    layout: Layout
    n_classes: int

    def coded(self, sample: Sample) -> Sample:
        return sample.with_targets(coded_labels(sample.labels, self.n_classes))

    def local_machines(self, blocks: list[Sample]) -> list[LocalMachine]:
        """A kernel learned on the blocks, and the candidates' Gaussians at the blocks' scale."""
        local = refine(self.learned, _coded(blocks, self.n_classes))
        machines = [LocalMachine("experts, local kernel", local.kernel, local.noise)]
        differences = np.mean([mean_differences(block.rows) for block in blocks], axis=0)
        rows = blocks[0].rows
        paths = candidates.learned_paths(self.learned, rows) + candidates.fixed_paths(
            rows, self.layout
        )
        for view, metric in {path.view: path.kernel.metric for path in paths}.items():
            gaussian = MetricGaussian(metric, float(_EXPERT_RATE / (differences @ metric.weights)))
            machines.append(LocalMachine(f"experts, {view} metric", gaussian, _EXPERT_RIDGE))
        return machines

    def weigh(self, leave_one_out: Matrix, sample: Sample) -> tuple[Vector, float]:
        return shares_for_labels(leave_one_out, sample)


def _fit_exactly(
    sample: Sample, blocks: list[Sample], layout: Layout, n_classes: int, settings: Settings
) -> tuple[Learned, dict[candidates.Machine, float]]:
    if n_classes > candidates.MAX_PAIRED_CLASSES:
        learned = learn_kernel(blocks, layout)
        return learned, candidates.blend_weights(
            candidates.fit_machines([learned], sample, n_classes)
        )
    trial = sample
    if len(sample) > _ALL_CANDIDATES_ROWS:
        trial = sample[subsample(sample.labels, _TRIAL_ROWS, settings.random)]
    # Learning keeps only part of the threads busy, so machines that do not need it run beside it.
    fixed = candidates.fixed_paths(sample.rows, layout)
    learned, *early = in_parallel(
        partial(learn_kernel, blocks, layout),
        *(partial(candidates.fit_job, path, trial, n_classes) for path in fixed),
    )
    late = candidates.fit_machines(
        [*candidates.learned_paths(learned, sample.rows), learned], trial, n_classes
    )
    weights = candidates.blend_weights([*chain(*early), *late])
    if trial is sample:
        return learned, weights
    best = list(weights)[:_REFITTED]
    jobs = [*candidates.paths_of(best), *(learned for each in best if each.path is None)]
    guess = _margins(best, trial, sample)
    return learned, candidates.blend_weights(
        candidates.fit_machines(jobs, sample, n_classes, guess)
    )


def _margins(machines: list[candidates.Machine], trial: Sample, sample: Sample) -> Matrix | None:
    """The margins of all rows under the best hinge machine that was fitted to `trial`."""
    for each in machines:
        if each.path is not None:
            kernel = each.path.kernel
            expansion = PairwiseExpansion.of(kernel.metric, {kernel.rate: each.coefficients}, trial)
            return expansion(sample.rows)[np.arange(len(sample)), sample.labels]
    return None
