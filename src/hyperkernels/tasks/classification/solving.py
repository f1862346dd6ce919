"""Fitting the machines of a classification: least squares on all classes, then pairwise machines.

A short table is solved exactly. A long one is solved on landmarks, and in local experts.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np

from hyperkernels.data.holdout import Holdout
from hyperkernels.data.labels import coded_labels
from hyperkernels.data.sample import Sample
from hyperkernels.data.sampling import of_every_class, subsample
from hyperkernels.encoding.training import Training
from hyperkernels.kernels.metric import Metric
from hyperkernels.learning.hyperparameters import Hyperparameters, with_tempered_weights
from hyperkernels.model.class_pairs import ClassPairs
from hyperkernels.model.link import Link
from hyperkernels.runtime.arrays import Indices, Mask, Matrix
from hyperkernels.solvers.base import Source
from hyperkernels.solvers.budget import Budget
from hyperkernels.solvers.landmarks import draw_landmarks
from hyperkernels.solvers.local_experts import LocalSolver, Regions
from hyperkernels.solvers.one_vs_one import OneVsOne, PairwiseFit
from hyperkernels.tasks.calibration import fit_link
from hyperkernels.tasks.classification.blend import FittedMachine
from hyperkernels.tasks.classification.candidates import (
    Candidate,
    fit_candidates,
    gaussian_candidates,
    logistic_candidate,
    squares_candidate,
)
from hyperkernels.tasks.classification.pairing import choose_pairs, class_distances
from hyperkernels.tasks.classification.trials import select_by_trial, trial_sample
from hyperkernels.tasks.selection import LONG_FIT_COST, Option, select
from hyperkernels.tasks.stacked_fit import StackedFit, fit_exactly, fit_in_parts
from hyperkernels.tasks.stacking import HeldOutScores, LabelStacker

# All Gaussians are fitted up to these numbers of rows and pairs; then as many as cost the same.
_ALL_FITTED_ROWS, _ALL_FITTED_PAIRS = 1300, 325
_FEWEST_FITTED = 3
_PROPOSING_REGIONS = 2  # of a long table, which each propose a Gaussian
_LANDMARK_ROWS = 40_000
_COUNTLESS = 1e12  # copies of a row, of which one is not missed


@dataclass(frozen=True, eq=False)
class FittedMachines:
    """Least squares on all classes, with its `link` and `scores`, and the `pairwise` machines.

    Those that are not local have coefficients for the rows `fitted_to`.
    """

    least_squares: StackedFit
    link: Link
    scores: HeldOutScores
    pairwise: list[FittedMachine]
    fitted_to: Sample
    pairs: ClassPairs
    stacker: LabelStacker


class MachineFitter:
    """For a table of labels, with the kernel of least squares and the logistic one."""

    def __init__(
        self, training: Training, kernels: Sequence[Hyperparameters], budget: Budget
    ) -> None:
        self.training, self.budget = training, budget
        self.sample = _with_lone_rows_left_in(training.as_sample())
        self.is_exact = training.is_whole and budget.fits_exactly(len(self.sample), several=True)
        self.learned, self.kernels = kernels, [each.kernel for each in kernels]
        self._weighted = partial(with_tempered_weights, kernels[0].tempering)
        of_squares, self.optimism = (0.0 if each.folds else each.optimism for each in kernels)
        self.squares = squares_candidate(kernels[0].kernel, kernels[0].noise, of_squares)
        self.logistic = logistic_candidate(kernels[1].kernel, self.optimism)
        self.distances = class_distances(self.logistic.kernel, self.sample, budget.n_outputs)
        self.pairs = choose_pairs(self.distances)

    def fit(self) -> FittedMachines:
        squares = self._least_squares()
        link = fit_link(squares.held_out, squares.validation)
        validation = squares.holdout.rows
        trial = squares.regions.trial_rows if squares.regions else validation[:0]
        held_out = np.union1d(validation, trial)
        sample, holdout = self._rows_for_pairs(squares.sample, held_out)
        candidates = self._candidates(sample := self._weighted(sample))
        if self.is_exact:
            fits = fit_candidates(candidates, OneVsOne(self.pairs), sample, holdout)
            self._cross_fit(
                dict(zip((each.name for each in candidates), fits, strict=True)), sample, holdout
            )
        else:
            fits = [
                OneVsOne(self.pairs, self._landmarks(each, sample)).fit([each], sample, holdout)[0]
                for each in candidates
            ]

        def judged(rows: Indices, estimates: Matrix) -> tuple[LabelStacker, list[HeldOutScores]]:
            """Least squares, with its `estimates` for these rows, and then the candidates."""
            stacker = LabelStacker(self._weighted(squares.sample[rows]), self.pairs)
            places, labels = np.searchsorted(held_out, rows), stacker.validation.labels
            return stacker, [
                stacker.judge(link(estimates), self.squares.roughness, calibrated=True),
                *(
                    each.judged(stacker, self.pairs.scores(fit.margins[places], labels))
                    for each, fit in zip(candidates, fits, strict=True)
                ),
            ]

        stacker, (of_squares, *of_others) = judged(validation, squares.held_out)
        suffix = "" if self.is_exact else ", landmarks"
        machines = [
            FittedMachine(each.name + suffix, scores, each.kernel, fit)
            for each, scores, fit in zip(candidates, of_others, fits, strict=True)
        ]
        if squares.regions and (most := self.budget.effort.local_machines):
            local = LocalSolver(squares.regions, OneVsOne(self.pairs))
            source = Source(squares.sample, self._weighted)
            proposed = self._local_gaussians(squares.regions) if len(candidates) > 1 else []
            proposed = [each.in_experts() for each in (*proposed, self.logistic)]
            for each in _select_local(
                proposed, most, local, source, *judged(trial, squares.trial_scores)
            ):
                experts = local.fit(each, source, squares.holdout)
                scores = each.judged(stacker, experts.held_out)
                machines.append(FittedMachine(each.name, scores, each.kernel, experts.function))
        return FittedMachines(squares, link, of_squares, machines, sample, self.pairs, stacker)

    def _least_squares(self) -> StackedFit:
        sample, budget = self.sample, self.budget
        coded = partial(_with_indicators, budget.n_outputs, self._weighted)
        if self.is_exact:
            holdout = Holdout.of(sample, of_every_class(sample.labels, budget.validation_rows))
            return fit_exactly(self.squares, Source(sample, coded), holdout, self.learned[0])
        first, second = (kernel.local_metric(sample.rows) for kernel in self.kernels)
        metric = Metric(first.weights + second.weights)
        spare = budget.effort.local_machines * (1 + self.pairs.table.shape[1])
        fit = fit_in_parts(
            self.training, self.squares, coded, LabelStacker, metric, budget, spare_values=spare
        )
        return fit.with_optimism(self.squares.optimism, coded)

    def _cross_fit(self, fits: dict[str, PairwiseFit], sample: Sample, holdout: Holdout) -> None:
        """Give the rows of each fold the margins of machines on the kernels of that fold."""
        for (rows, squares), (_, logistic) in zip(
            *(each.folds for each in self.learned), strict=True
        ):
            # Only the candidates whose kernel was learned have any optimism.
            again = [
                *gaussian_candidates(
                    squares.kernel, sample.rows, self.training.encoder.layout, 1.0
                ),
                logistic_candidate(logistic.kernel, 1.0),
            ]
            again = [each for each in again if each.optimism and each.name in fits]
            rows, _, places = np.intersect1d(rows, holdout.rows, return_indices=True)
            found = fit_candidates(again, OneVsOne(self.pairs), sample, Holdout.of(sample, rows))
            for each, fit in zip(again, found, strict=True):
                fits[each.name].margins[places] = fit.margins

    def _rows_for_pairs(self, sample: Sample, held_out: Indices) -> tuple[Sample, Holdout]:
        """As many as can be afforded, among them those that are `held_out`."""
        if self.is_exact:
            return sample, Holdout.of(sample, held_out)
        most = int(self.budget.effort.solved_rows * _LANDMARK_ROWS)
        affordable = min(most, self.budget.memory_limit // (32 * self._usual_landmarks))
        used = np.union1d(subsample(sample.labels, affordable), held_out)
        sample = sample if len(used) == len(sample) else sample[used]
        return sample, Holdout.of(sample, np.searchsorted(used, held_out))

    def _candidates(self, sample: Sample) -> list[Candidate]:
        """The Gaussians that are worth fitting to `sample`, and the logistic machine."""
        gaussians = self._gaussians(sample)
        if self.is_exact:
            affordable = min(
                (_ALL_FITTED_ROWS / len(sample)) ** 3, _ALL_FITTED_PAIRS / len(self.pairs.pairs)
            )
            if affordable >= 1:
                return [*gaussians, self.logistic]
            most = max(_FEWEST_FITTED, round(affordable * len(gaussians)))
            options = [Option((k,)) for k in range(len(gaussians))]
            options.append(Option((len(gaussians),), counted=False))
        else:  # a hinge takes many steps, and each is a pass over the rows
            most, gaussians = 1, [each for each in gaussians if each.likelihood.is_quadratic]
            options = [Option((k,), LONG_FIT_COST) for k in range(len(gaussians))]
        trial = trial_sample(
            sample, self.distances, len(sample) if self.is_exact else self.budget.expert_rows
        )
        chosen = select_by_trial([*gaussians, self.logistic, self.squares], options, most, trial)
        # The learned kernel gains more from the rows of a long table than a trial can show.
        logistic = [self.logistic] if self.logistic in chosen or not self.is_exact else []
        return [each for each in gaussians if each in chosen] + logistic

    def _gaussians(self, sample: Sample) -> list[Candidate]:
        return gaussian_candidates(
            self.kernels[0], sample.rows, self.training.encoder.layout, self.optimism
        )

    def _local_gaussians(self, regions: Regions) -> list[Candidate]:
        """The best for each of the cores in which the classes are most mixed."""
        cores = [self._weighted(regions.sample[regions.cores[leaf]]) for leaf in regions.trials]
        cores.sort(key=lambda core: np.bincount(core.labels).max() - len(core))
        # Approximate leave-one-out flatters a hinge where a class is rare, as in most experts.
        gaussians = [each for each in self._gaussians(cores[0]) if each.likelihood.is_quadratic]
        options = [Option((k,)) for k in range(len(gaussians))]
        trials = (
            trial_sample(core, self.distances, len(core)) for core in cores[:_PROPOSING_REGIONS]
        )
        best = [each for rows in trials for each in select_by_trial(gaussians, options, 1, rows)]
        return list(dict.fromkeys(best))

    @property
    def _usual_landmarks(self) -> int:
        return self.budget.landmarks(len(self.sample), self.squares.ridge)

    def _landmarks(self, candidate: Candidate, sample: Sample) -> Mask:
        """A pair costs its rows times its landmarks squared, and a row is in several pairs."""
        in_a_pair = max(np.bincount(sample.labels).max() / len(sample), 2 / len(self.distances))
        size = int(self._usual_landmarks / in_a_pair / np.sqrt(self.pairs.table.shape[1]))
        pivoted = min(size, self._usual_landmarks)
        chosen, _ = draw_landmarks(candidate, sample, pivoted, self.budget.random)
        landmarks = np.zeros(len(sample), bool)
        landmarks[chosen] = True
        landmarks[of_every_class(sample.labels, max(size - pivoted, size // 10))] = True
        return landmarks


def _select_local(
    proposed: list[Candidate],
    most: int,
    local: LocalSolver,
    source: Source,
    stacker: LabelStacker,
    fitted: list[HeldOutScores],
) -> list[Candidate]:
    """Those that are worth fitting in every expert, beside the machines that are `fitted`."""
    scores = local.try_out(proposed, source)
    tried = [each.judged(stacker, found) for each, found in zip(proposed, scores, strict=True)]
    options = [Option((k,), LONG_FIT_COST) for k in range(len(tried))]
    shares = select(stacker, [*tried, *fitted], options, most)
    return list(compress(proposed, shares))


def _with_indicators(
    n_classes: int, weighted: Callable[[Sample], Sample], sample: Sample
) -> Sample:
    return weighted(sample).with_targets(coded_labels(sample.labels, n_classes))


def _with_lone_rows_left_in(sample: Sample) -> Sample:
    """Without its only row a class is never predicted, which would count against every machine."""
    lone = (np.bincount(sample.labels) == 1)[sample.labels] & (sample.copies == 1)
    return replace(sample, copies=np.where(lone, _COUNTLESS, sample.copies))
