"""Learning and fitting one latent function under a likelihood that is not Gaussian."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hyperkernels.data.holdout import N_FOLDS, Holdout, group_folds
from hyperkernels.data.rows import Layout
from hyperkernels.data.sample import Sample
from hyperkernels.encoding.training import Training
from hyperkernels.learning.blocks import halved
from hyperkernels.learning.cross_fitting import LEAST_ROWS
from hyperkernels.learning.default_kernel import LearningState, learn_kernel
from hyperkernels.learning.embedding.training import Loss
from hyperkernels.learning.hyperparameters import Hyperparameters
from hyperkernels.learning.judging import held_out_losses, is_wide
from hyperkernels.learning.long_kernel import LAPLACE_BATCHES, learn_from_all_rows
from hyperkernels.learning.qualities.base import Quality
from hyperkernels.learning.qualities.likelihood import Family, LikelihoodEvidence
from hyperkernels.learning.warm_start import WarmStart
from hyperkernels.model.embedding import Floats
from hyperkernels.model.variance import Variance, row_noise
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.threads import parallel_map
from hyperkernels.solvers.base import Machine, Source
from hyperkernels.solvers.budget import Budget
from hyperkernels.solvers.exact import ExactSolver, held_out_variances
from hyperkernels.tasks.embedding import stack_with_embedding
from hyperkernels.tasks.monotone import made_monotone
from hyperkernels.tasks.regression.summary import TargetSummary
from hyperkernels.tasks.regression.uncertainty import MOST_VALIDATION_ROWS, MULTIPLICITY_POWER
from hyperkernels.tasks.stacked_fit import fit_exactly, fit_in_parts
from hyperkernels.tasks.stacking import LikelihoodStacker
from hyperkernels.tasks.validated import Validated

_TOLERANCE = 0.03
# The noise does not adapt to weights, so a heavier row than this many would bend the kernel.
_HEAVIEST = 10.0


@dataclass(frozen=True, eq=False)
class LatentProblem:
    """A `family` of likelihoods for the targets that are `coded`.

    The covariance of the latent function is `scale` times the kernel.
    """

    family: Family
    coded: Callable[[Sample], Sample]
    scale: float

    def quality(self, block: Sample) -> Quality:
        capped = replace(block, weights=self.learning_weights(block))
        return LikelihoodEvidence(capped, self.family, self.scale, _TOLERANCE)

    def learning_weights(self, block: Sample) -> Vector:
        return np.minimum(block.weights, _HEAVIEST * block.copies)

    def machine(self, learned: Hyperparameters) -> Machine:
        return Machine(learned.kernel, self.family(learned.noise), 1 / self.scale)

    def first_kernel(
        self, blocks: Sequence[Sample], layout: Layout, start: WarmStart | None = None
    ) -> LearningState:
        coded = halved(list(map(self.coded, blocks)))
        return learn_kernel(coded, layout, quality=self.quality, start=start)

    def finished_kernel(
        self,
        first: LearningState,
        blocks: Sequence[Sample],
        training: Training,
        budget: Budget,
        start: WarmStart | None = None,
    ) -> Hyperparameters:
        """Measure the optimism of the `first` kernel of some blocks, and learn from all rows.

        The optimism is in nats a row. A short and wide table is learned afresh in each fold.
        """
        sample, layout = training.as_sample(), training.encoder.layout
        if len(blocks[0]) == len(sample) >= 2 * LEAST_ROWS and is_wide(layout, len(sample)):
            folds = group_folds(sample)
            folds = np.arange(len(sample)) % N_FOLDS if folds is None else folds

            def of_fold(fold: int) -> tuple[Indices, Hyperparameters]:
                rest = [sample[folds != fold]]
                return np.flatnonzero(folds == fold), self.first_kernel(rest, layout)

            if len(names := np.unique(folds).tolist()) > 1:
                return replace(first, folds=tuple(parallel_map(of_fold, names)))
        seen, unseen = held_out_losses(first, halved(list(map(self.coded, blocks))))
        optimism = start.optimism if start and start.kernel.more else 0.0
        optimism = optimism or N_FOLDS * max(unseen - seen, 0.0) / len(sample)
        learned = learn_from_all_rows(
            first, sample, self.coded, budget, LAPLACE_BATCHES, start=start
        )
        return replace(learned, optimism=optimism)

    def fit(self, training: Training, learned: Hyperparameters, budget: Budget) -> Validated:
        """Exactly if that is affordable, and stacked with an embedding if that gains."""
        machine, sample = self.machine(learned), training.as_sample()
        layout, likelihood = training.encoder.layout, machine.likelihood
        stacker_of = partial(LikelihoodStacker, likelihood)
        if training.is_whole and budget.fits_exactly(len(sample), several=True):
            source, unjudged = Source(sample, self.coded), replace(learned, optimism=0.0, folds=())
            found = fit_exactly(machine, source, Holdout.of(sample), unjudged)
            for rows, own in learned.folds:
                fold = ExactSolver().fit(self.machine(own), source, Holdout.of(sample, rows))
                found.held_out[rows] = fold.held_out
        else:
            budget = budget.for_several_solves()
            metric = learned.kernel.local_metric(training.rows)
            found = fit_in_parts(training, machine, self.coded, stacker_of, metric, budget)
        scores = stacker_of(found.validation).with_optimism(found.held_out, learned.optimism)
        fit = replace(Validated.of(found), scores=scores)
        coded = self.coded(found.sample)
        observed = coded.observed

        def gradient(at: Indices, outputs: Floats) -> Matrix:
            slopes = likelihood.terms(observed[at], outputs.astype(np.float64)).gradient
            return observed.weights[at, None] * slopes

        loss = Loss(gradient, np.array([likelihood.intercept(observed)]))
        fit = made_monotone(fit, coded, layout)
        return stack_with_embedding(fit, coded, layout, learned.kernel, loss, stacker_of, budget)

    def variance(
        self, fit: Validated, learned: Hyperparameters, training: Training
    ) -> tuple[Variance, Vector]:
        """That of the latent function by Laplace's approximation, from the first validation rows,
        which stand for the table. Also its held-out value at each of them, and their mean for the
        other validation rows.
        """
        rows = fit.validation[:MOST_VALIDATION_ROWS]
        likelihood = self.machine(learned).likelihood
        curvatures = likelihood.terms(rows.observed, fit.function(rows.rows)).curvature[:, 0]
        total = training.sum(TargetSummary.of).weight
        multiplicity = max(total / rows.weights.sum(), 1.0) ** MULTIPLICITY_POWER
        precisions = np.maximum(multiplicity * rows.weights * curvatures, 1e-6)
        kernel = learned.kernel.scaled(self.scale)
        variance = Variance(kernel, rows.rows, row_noise(1.0, precisions))
        others = len(fit.validation) - len(rows)
        return variance, np.pad(held_out_variances(variance, rows), (0, others), "mean")
