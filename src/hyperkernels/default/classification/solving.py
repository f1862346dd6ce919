"""Solving the candidates: exactly, or on a long table on landmarks and in local experts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from hyperkernels.data.labels import coded_labels
from hyperkernels.data.sample import Sample
from hyperkernels.data.sampling import of_every_class, subsample
from hyperkernels.data.training import Training
from hyperkernels.default.classification.blend import Machine
from hyperkernels.default.classification.candidates import (
    SQUARES_ROUGHNESS,
    Candidate,
    fit_candidates,
    gaussian_candidates,
    logistic_candidate,
    squares_candidate,
)
from hyperkernels.default.classification.shortlist import (
    best_on_landmarks,
    choose_rivals,
    class_distances,
    shortlist,
    worth_fitting,
)
from hyperkernels.default.classification.weighing import Entry, Jury
from hyperkernels.default.large.experts import Regions
from hyperkernels.default.large.fit import WORTHWHILE, Fit, LeastSquares, fit_large
from hyperkernels.default.settings import Settings
from hyperkernels.default.warm_start import NoisyKernel
from hyperkernels.kernels.base import Kernel
from hyperkernels.kernels.metric import Metric
from hyperkernels.predictors.blending import shares_for_labels
from hyperkernels.predictors.landmarks import CANDIDATES_PER_LANDMARK, choose_landmarks
from hyperkernels.predictors.link import Link
from hyperkernels.predictors.local_experts import Expert
from hyperkernels.predictors.pairwise import fit_pairs
from hyperkernels.predictors.pulls import PairwiseExpert
from hyperkernels.predictors.ridge import fit_ridge
from hyperkernels.predictors.rivals import Rivals
from hyperkernels.runtime.arrays import Indices, Mask, Matrix
from hyperkernels.runtime.progress import stage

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

    least_squares: Fit
    link: Link
    entry: Entry
    machines: list[Machine]
    fitted_to: Sample
    jury: Jury


class Solver:
    """For a `sample` of labels, with the kernel of least squares and the logistic one."""

    def __init__(
        self, training: Training, sample: Sample, kernels: Sequence[NoisyKernel], settings: Settings
    ) -> None:
        self.training, self.sample, self.settings = training, sample, settings
        (self.rough, self.smooth), self.layout = kernels, training.encoder.layout
        self.distances = class_distances(self.smooth.kernel, sample, settings.n_outputs)
        self.rivals = choose_rivals(self.distances)
        self.coded = partial(_with_indicators, settings.n_outputs)
        self.logistic = logistic_candidate(self.smooth.kernel)
        self.squares = squares_candidate(self.rough.kernel, self.rough.noise)

    def exactly(self) -> Solved:
        sample, places = self.sample, of_every_class(self.sample.labels, self.settings.checked_rows)
        with stage("Fitting"):
            expansion, answers = fit_ridge(self.rough.kernel, self.coded(sample), self.rough.noise)
        fit = Fit(expansion, sample[places], answers[places], {"exact": 1.0})
        affordable = min(
            (_ALL_FITTED_ROWS / len(sample)) ** 3, _ALL_FITTED_PAIRS / len(self.rivals.pairs)
        )
        every = self._gaussians([sample])
        count = max(_FEWEST_FITTED, round(affordable * len(every)))
        candidates = worth_fitting(
            every, self.logistic, self.squares, sample, self.distances, count
        )
        jury, link = Jury(fit.checked, self.rivals), Link.fit(fit.leave_one_out, fit.checked)
        fits = fit_candidates(candidates, sample, self.rivals)
        machines = [
            Machine(each.name, _entry(jury, each, found.margins[places]), each.kernel, found)
            for each, found in zip(candidates, fits, strict=True)
        ]
        return Solved(fit, link, _linked(jury, link, fit.leave_one_out), machines, sample, jury)

    def in_parts(self) -> Solved:
        settings, rivals, rows = self.settings, self.rivals, self.sample.rows
        first, second = (each.kernel.local_metric(rows) for each in (self.rough, self.smooth))
        metric = Metric(first.weights + second.weights)
        machine = LeastSquares(
            self.rough.kernel, self.rough.noise, settings.n_outputs, self.coded, shares_for_labels
        )
        spare = _LOCAL_MACHINES * (1 + rivals.table.shape[1])
        fit = fit_large(self.training, machine, metric, settings, spare_values=spare)
        jury, link = Jury(fit.checked, rivals), Link.fit(fit.leave_one_out, fit.checked)

        usual = settings.landmarks(len(rows), self.rough.noise)
        n_rows = min(_LANDMARK_ROWS, settings.memory_limit // (32 * usual))
        probed = fit.regions.probed if fit.regions else fit.places[:0]
        used = np.unique(np.concatenate([subsample(fit.kept.labels, n_rows), fit.places, probed]))
        sample = fit.kept[used]
        every, learned = self._gaussians([sample]), [self.logistic, self.squares]
        gaussians = best_on_landmarks(every, learned, sample, self.distances)
        candidates = [*gaussians, self.logistic]
        fits = [
            fit_candidates([each], sample, rivals, self._landmarks(each, sample, usual))[0]
            for each in candidates
        ]
        pairs, places = list(zip(candidates, fits, strict=True)), np.searchsorted(used, fit.places)
        machines = [
            Machine(f"{c.name}, landmarks", _entry(jury, c, found.margins[places]), c.kernel, found)
            for c, found in pairs
        ]
        if fit.regions:
            probe, places = Jury(fit.kept[probed], rivals), np.searchsorted(used, probed)
            entries = [_entry(probe, each, found.margins[places]) for each, found in pairs]
            entries.append(_linked(probe, link, fit.probed))
            tried = [*(self._local_gaussians(fit.regions) if gaussians else ()), self.logistic]
            for local in self._worthwhile(tried, fit.regions, probe, entries):
                experts, scores = fit.regions.fit(local, fit.places)
                name = f"{local.candidate.name}, local experts"
                machines.append(Machine(name, local.entry(jury, scores), local.kernel, experts))
        return Solved(fit, link, _linked(jury, link, fit.leave_one_out), machines, sample, jury)

    def _landmarks(self, candidate: Candidate, sample: Sample, usual: int) -> Mask:
        """A pair costs its rows times its landmarks squared, and a row is in several pairs."""
        in_a_pair = max(np.bincount(sample.labels).max() / len(sample), 2 / len(self.distances))
        size = int(usual / in_a_pair / np.sqrt(self.rivals.table.shape[1]))
        pivoted = min(size, usual)
        offered = subsample(sample.labels, CANDIDATES_PER_LANDMARK * pivoted, self.settings.random)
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
        cores = regions.probed_cores()
        mixed = sorted(cores, key=lambda core: np.bincount(core.labels).max() - len(core))[:2]
        return shortlist(self._gaussians(mixed), mixed, self.distances, _TRIED_LOCALLY)

    def _worthwhile(
        self, candidates: list[Candidate], regions: Regions, jury: Jury, entries: list[Entry]
    ) -> list["_Local"]:
        """The machines to fit in every expert, each the best addition to those before it."""
        machines = [_Local(each, self.rivals) for each in candidates]
        answers = zip(machines, regions.try_out(machines), strict=True)
        tried = {each: each.entry(jury, scores) for each, scores in answers}
        chosen: list[_Local] = []
        loss = jury.weigh(entries)[1]
        for _ in range(min(_LOCAL_MACHINES, len(tried))):
            losses = {each: jury.weigh([*entries, entry])[1] for each, entry in tried.items()}
            best = min(losses, key=losses.__getitem__)
            if losses[best] >= (1 - WORTHWHILE) * loss:
                break
            chosen, entries, loss = [*chosen, best], [*entries, tried.pop(best)], losses[best]
        return chosen


@dataclass(frozen=True, eq=False)
class _Local:
    """A candidate as a `LocalMachine`."""

    candidate: Candidate
    rivals: Rivals

    @property
    def kernel(self) -> Kernel:
        return self.candidate.kernel

    @property
    def n_outputs(self) -> int:
        return self.rivals.table.size

    def fit_expert(self, part: Sample, members: Indices, checked: int) -> tuple[Expert, Matrix]:
        machine = self.candidate.loss, self.candidate.ridge
        last = slice(len(part) - checked, None)
        (fit,) = fit_pairs(self.kernel, [machine], part, self.rivals, first_checked=last.start)
        scores = self.rivals.scores(fit.margins[last], part.labels[last])
        return PairwiseExpert.of(fit, part.labels, members), scores

    def entry(self, jury: Jury, scores: Matrix) -> Entry:
        """Experts are a step rougher than one machine: most of them never see a rare row."""
        return jury.entry(scores, self.candidate.roughness + 1, self.candidate.learned)


def _entry(jury: Jury, candidate: Candidate, margins: Matrix) -> Entry:
    scores = jury.rivals.scores(margins, jury.checked.labels)
    return jury.entry(scores, candidate.roughness, candidate.learned)


def _linked(jury: Jury, link: Link, estimates: Matrix) -> Entry:
    return jury.entry(link(estimates), SQUARES_ROUGHNESS, learned=True, calibrated=True)


def _with_indicators(n_classes: int, sample: Sample) -> Sample:
    return sample.with_targets(coded_labels(sample.labels, n_classes))
