"""Solving the candidates: exactly, or on a long table on landmarks and in local experts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from hyperkernels.data.holdout import Holdout
from hyperkernels.data.labels import coded_labels
from hyperkernels.data.sample import Sample
from hyperkernels.data.sampling import of_every_class, subsample
from hyperkernels.encoding.training import Training
from hyperkernels.kernels.metric import Metric
from hyperkernels.learning.warm_start import Hyperparameters
from hyperkernels.model.link import Link
from hyperkernels.runtime.arrays import Mask, Matrix
from hyperkernels.runtime.progress import stage
from hyperkernels.solvers.base import Source
from hyperkernels.solvers.budget import Budget
from hyperkernels.solvers.exact import ExactSolver
from hyperkernels.solvers.landmarks import CANDIDATES_PER_LANDMARK, choose_landmarks
from hyperkernels.solvers.local_experts import LocalSolver, Regions
from hyperkernels.solvers.one_vs_one import OneVsOne
from hyperkernels.tasks.blending import fit_link, shares_for_labels
from hyperkernels.tasks.classification.blend import FittedMachine
from hyperkernels.tasks.classification.candidates import (
    SQUARES_ROUGHNESS,
    Candidate,
    fit_candidates,
    gaussian_candidates,
    logistic_candidate,
    squares_candidate,
)
from hyperkernels.tasks.classification.shortlist import (
    best_on_landmarks,
    choose_rivals,
    class_distances,
    shortlist,
    worth_fitting,
)
from hyperkernels.tasks.classification.weighing import Entry, Jury
from hyperkernels.tasks.long_tables import WORTHWHILE, StackedFit, fit_in_parts

# All Gaussians are fitted up to these numbers of rows and pairs; then as many as cost the same.
_ALL_FITTED_ROWS, _ALL_FITTED_PAIRS = 1300, 325
_FEWEST_FITTED = 3
# Of a long table: the Gaussians that are tried in experts, and the machines that may be in experts.
_TRIED_LOCALLY, _LOCAL_MACHINES = 2, 2
_LANDMARK_ROWS = 40_000
_SCALE_ROWS = 5000


@dataclass(frozen=True, eq=False)
class Solved:
    """Least squares on all classes with its `link`, and the `machines`, on the rows `fitted_to`."""

    least_squares: StackedFit
    link: Link
    entry: Entry
    machines: list[FittedMachine]
    fitted_to: Sample
    jury: Jury


class Solver:
    """For a `sample` of labels, with the kernel of least squares and the logistic one."""

    def __init__(
        self, training: Training, sample: Sample, kernels: Sequence[Hyperparameters], budget: Budget
    ) -> None:
        self.training, self.sample, self.budget = training, sample, budget
        (self.rough, self.smooth), self.layout = kernels, training.encoder.layout
        self.distances = class_distances(self.smooth.kernel, sample, budget.n_outputs)
        self.rivals = choose_rivals(self.distances)
        self.coded = partial(_with_indicators, budget.n_outputs)
        self.logistic = logistic_candidate(self.smooth.kernel)
        self.squares = squares_candidate(self.rough.kernel, self.rough.noise)

    def exactly(self) -> Solved:
        sample, rivals = self.sample, self.rivals
        holdout = Holdout.of(
            sample, places := of_every_class(sample.labels, self.budget.checked_rows)
        )
        with stage("Fitting"):
            exact = ExactSolver().fit(self.squares, Source(sample, self.coded), holdout)
        fit = StackedFit(exact.function, sample[places], exact.held_out, {"exact": 1.0})
        affordable = min(
            (_ALL_FITTED_ROWS / len(sample)) ** 3, _ALL_FITTED_PAIRS / len(self.rivals.pairs)
        )
        every = self._gaussians([sample])
        count = max(_FEWEST_FITTED, round(affordable * len(every)))
        candidates = worth_fitting(
            every, self.logistic, self.squares, sample, self.distances, count
        )
        jury, link = Jury(fit.validation, self.rivals), fit_link(fit.held_out, fit.validation)
        fits = fit_candidates(candidates, OneVsOne(rivals), sample, holdout)
        machines = [
            FittedMachine(each.name, _entry(jury, each, found.margins), each.kernel, found)
            for each, found in zip(candidates, fits, strict=True)
        ]
        return Solved(fit, link, _linked(jury, link, fit.held_out), machines, sample, jury)

    def in_parts(self) -> Solved:
        budget, rivals, rows = self.budget, self.rivals, self.sample.rows
        first, second = (each.kernel.local_metric(rows) for each in (self.rough, self.smooth))
        metric = Metric(first.weights + second.weights)
        spare = _LOCAL_MACHINES * (1 + rivals.table.shape[1])
        fit = fit_in_parts(
            self.training,
            self.squares,
            self.coded,
            shares_for_labels,
            metric,
            budget,
            spare_values=spare,
        )
        jury, link = Jury(fit.validation, rivals), fit_link(fit.held_out, fit.validation)

        usual = budget.landmarks(len(rows), self.rough.noise)
        n_rows = min(_LANDMARK_ROWS, budget.memory_limit // (32 * usual))
        probed = fit.regions.trial_rows if fit.regions else fit.holdout.rows[:0]
        used = np.unique(
            np.concatenate([subsample(fit.kept.labels, n_rows), fit.holdout.rows, probed])
        )
        sample, asked = fit.kept[used], np.union1d(fit.holdout.rows, probed)
        holdout = Holdout.of(sample, np.searchsorted(used, asked))
        every, learned = self._gaussians([sample]), [self.logistic, self.squares]
        gaussians = best_on_landmarks(every, learned, sample, self.distances)
        candidates = [*gaussians, self.logistic]
        fits = [
            fit_candidates(
                [each], OneVsOne(rivals, self._landmarks(each, sample, usual)), sample, holdout
            )[0]
            for each in candidates
        ]
        pairs, places = (
            list(zip(candidates, fits, strict=True)),
            np.searchsorted(asked, fit.holdout.rows),
        )
        machines = [
            FittedMachine(
                f"{c.name}, landmarks", _entry(jury, c, found.margins[places]), c.kernel, found
            )
            for c, found in pairs
        ]
        if fit.regions:
            probe, places = Jury(fit.kept[probed], rivals), np.searchsorted(asked, probed)
            entries = [_entry(probe, each, found.margins[places]) for each, found in pairs]
            entries.append(_linked(probe, link, fit.in_trial))
            tried = [*(self._local_gaussians(fit.regions) if gaussians else ()), self.logistic]
            local = LocalSolver(fit.regions, OneVsOne(rivals))
            for each in self._worthwhile(tried, local, probe, entries):
                experts = local.fit(each, Source(fit.kept), fit.holdout)
                entry = _local_entry(jury, each, experts.held_out)
                machines.append(
                    FittedMachine(
                        f"{each.name}, local experts", entry, each.kernel, experts.function
                    )
                )
        return Solved(fit, link, _linked(jury, link, fit.held_out), machines, sample, jury)

    def _landmarks(self, candidate: Candidate, sample: Sample, usual: int) -> Mask:
        """A pair costs its rows times its landmarks squared, and a row is in several pairs."""
        in_a_pair = max(np.bincount(sample.labels).max() / len(sample), 2 / len(self.distances))
        size = int(usual / in_a_pair / np.sqrt(self.rivals.table.shape[1]))
        pivoted = min(size, usual)
        offered = subsample(sample.labels, CANDIDATES_PER_LANDMARK * pivoted, self.budget.random)
        chosen, _ = choose_landmarks(
            candidate.kernel, candidate.ridge, sample.rows[offered], pivoted
        )
        landmarks = np.zeros(len(sample), bool)
        landmarks[offered[chosen]] = True
        landmarks[of_every_class(sample.labels, max(size - pivoted, size // 10))] = True
        return landmarks

    def _gaussians(self, parts: list[Sample]) -> list[Candidate]:
        scales = [part.rows[:_SCALE_ROWS] for part in parts]
        return gaussian_candidates(self.rough.kernel, self.layout, scales)

    def _local_gaussians(self, regions: Regions) -> list[Candidate]:
        """The best for the two cores in which the classes are most mixed."""
        cores = [regions.sample[regions.cores[leaf]] for leaf in regions.trials]
        mixed = sorted(cores, key=lambda core: np.bincount(core.labels).max() - len(core))[:2]
        return shortlist(self._gaussians(mixed), mixed, self.distances, _TRIED_LOCALLY)

    def _worthwhile(
        self, candidates: list[Candidate], local: LocalSolver, jury: Jury, entries: list[Entry]
    ) -> list[Candidate]:
        """The machines to fit in every expert, each the best addition to those before it."""
        answers = zip(
            candidates, local.try_out(candidates, Source(local.regions.sample)), strict=True
        )
        tried = {each: _local_entry(jury, each, scores) for each, scores in answers}
        chosen: list[Candidate] = []
        loss = jury.weigh(entries)[1]
        for _ in range(min(_LOCAL_MACHINES, len(tried))):
            losses = {each: jury.weigh([*entries, entry])[1] for each, entry in tried.items()}
            best = min(losses, key=losses.__getitem__)
            if losses[best] >= (1 - WORTHWHILE) * loss:
                break
            chosen, entries, loss = [*chosen, best], [*entries, tried.pop(best)], losses[best]
        return chosen


def _local_entry(jury: Jury, candidate: Candidate, scores: Matrix) -> Entry:
    """Experts are a step rougher than one machine: most of them never see a rare row."""
    return jury.entry(scores, candidate.roughness + 1, candidate.learned)


def _entry(jury: Jury, candidate: Candidate, margins: Matrix) -> Entry:
    scores = jury.rivals.scores(margins, jury.checked.labels)
    return jury.entry(scores, candidate.roughness, candidate.learned)


def _linked(jury: Jury, link: Link, estimates: Matrix) -> Entry:
    return jury.entry(link(estimates), SQUARES_ROUGHNESS, learned=True, calibrated=True)


def _with_indicators(n_classes: int, sample: Sample) -> Sample:
    return sample.with_targets(coded_labels(sample.labels, n_classes))
