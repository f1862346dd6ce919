"""Least squares on a long table: on landmarks, in exact local experts, and their blend.

Landmarks see every row but only the smooth part of the function. An expert sees every detail but
only its neighbourhood. Their leave-one-out answers tell how much of each this table needs.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from hyperkernels.data.sample import N_FOLDS, Sample
from hyperkernels.data.sampling import leading, of_every_class, subsample
from hyperkernels.data.training import Training
from hyperkernels.default.large.experts import CORE_SHARE, Regions
from hyperkernels.default.settings import Settings
from hyperkernels.kernels.base import Kernel
from hyperkernels.kernels.metric import Metric
from hyperkernels.predictors.blending import Stack
from hyperkernels.predictors.group_offsets import GroupOffsets
from hyperkernels.predictors.landmarks import CANDIDATES_PER_LANDMARK, Landmarks, Sums
from hyperkernels.predictors.local_experts import Expert, LocalExpert
from hyperkernels.predictors.ridge import Predictor
from hyperkernels.predictors.text_ridge import TextRidge
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.progress import stage

# The blend is weighed on this many rows from all experts, or on fewer if each has many outputs.
_CHECKED_ROWS = 15_000
# A machine that lowers the loss by less than this is not worth fitting to every expert.
WORTHWHILE = 0.005
# A tenth of the rows tells how many landmarks all of them need. A shorter table saves little.
_PILOT_PART, _LEAST_PILOT_ROWS = 10, 20_000
_FIRST_GUESS = 30  # at the classes in an expert
_ALWAYS_KEPT_BYTES = 4e6  # so that even the lowest limit leaves room for a few experts


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """Ridge regression with this kernel and noise, of the targets that `coded` gives any rows.

    `weigh` takes answers of shape (machines, n, q) to their best shares, and the loss of those.
    """

    kernel: Kernel
    noise: float
    n_outputs: int
    coded: Callable[[Sample], Sample]
    weigh: Callable[[Matrix, Sample], tuple[Vector, float]]

    def fit_expert(self, part: Sample, members: Indices, checked: int) -> tuple[Expert, Matrix]:
        return LocalExpert.fit(self.kernel, self.noise, self.coded(part), members, checked)


@dataclass(frozen=True, eq=False)
class Fit:
    """A `predictor`, and its `leave_one_out` answers for the `checked` rows.

    `shares` has the name and the share of each machine that it blends, the heaviest first.
    """

    predictor: Predictor
    checked: Sample
    leave_one_out: Matrix
    shares: dict[str, float]


@dataclass(frozen=True, eq=False)
class LargeFit(Fit):
    """With what further machines need: the rows that are `kept`, the `places` of the checked among
    them, and their `regions`, if experts are affordable, with the answers for the `probed` rows.
    """

    kept: Sample
    places: Indices
    regions: Regions | None
    probed: Matrix


def fit_large(
    training: Training,
    machine: LeastSquares,
    metric: Metric,
    settings: Settings,
    *,
    spare_values: int = 0,
    checks_all: bool = False,
) -> LargeFit:
    """Regions are cut by `metric`. They leave room for `spare_values` in each row of an expert."""
    whole = training.as_sample()
    with stage("Finding neighbours"):
        kept, regions = _affordable_regions(whole, metric, settings, spare_values)
    with stage("Choosing landmarks"):
        size = settings.landmarks(len(whole), machine.noise) if regions else settings.expert_rows
        offered = subsample(kept.labels, CANDIDATES_PER_LANDMARK * size, settings.random)
        landmarks = Landmarks.choose(machine.kernel, machine.noise, kept.rows[offered], size)
        if training.is_whole and (n_pilot := len(whole) // _PILOT_PART) >= _LEAST_PILOT_ROWS:
            landmarks = landmarks.needed_for(whole[:n_pilot], machine.coded)
    n_checked = len(kept) if checks_all else min(_CHECKED_ROWS, settings.checked_rows)
    places = of_every_class(kept.labels, n_checked)
    asked = np.append(places, regions.probed if regions else places[:1])
    checked, probed = (machine.coded(kept[k]) for k in np.split(asked, [len(places)]))
    distinct, back = np.unique(asked, return_inverse=True)
    predictors, found = _on_landmarks(training, machine, landmarks, machine.coded(kept[distinct]))
    found = [each[back] for each in found]
    texts = tuple(np.flatnonzero(kept.rows.by_view(metric.weights)[2]).tolist())
    for_n_grams = TextRidge.bytes_needed(len(texts), checked.targets.shape[1])
    if 0 < for_n_grams <= settings.memory_limit / 2:
        with stage("Fitting n-grams"):
            predictors["n-grams"], linear = TextRidge.fit(machine.coded(kept), texts, asked)
        found.append(linear)
    answers, trials = (
        [each[: len(places)] for each in found],
        [each[len(places) :] for each in found],
    )
    if regions:
        cheapest, trials = _cheapest_padding(regions, machine, trials, probed)
        if cheapest:
            regions = cheapest
            predictors["local experts"], local = regions.fit(machine, places)
            answers = [*answers, local]
    shares, _ = machine.weigh(np.stack(answers), checked)
    used = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
    names = [list(predictors)[k] for k in used]
    return LargeFit(
        predictor=Stack(tuple(predictors[name] for name in names), shares[used]),
        checked=checked,
        leave_one_out=np.tensordot(shares, answers, 1),
        shares=dict(zip(names, shares[used].tolist(), strict=True)),
        kept=kept,
        places=places,
        regions=regions,
        probed=np.tensordot(shares, trials, 1),
    )


def _cheapest_padding(
    regions: Regions, machine: LeastSquares, trials: list[Matrix], probed: Sample
) -> tuple[Regions | None, list[Matrix]]:
    """No experts, or the smallest that are about as good as any; and the `trials` with theirs."""
    choices = [(None, trials)] + [
        (each, [*trials, *each.try_out([machine])]) for each in regions.paddings()
    ]
    losses = np.array([machine.weigh(np.stack(answers), probed)[1] for _, answers in choices])
    return choices[np.argmax((1 - WORTHWHILE) * losses <= losses.min())]


def _on_landmarks(
    training: Training, machine: LeastSquares, landmarks: Landmarks, asked: Sample
) -> tuple[dict[str, Predictor], list[Matrix]]:
    """The predictors, and the leave-one-out answers of each for the rows that are `asked`."""

    def sums_of(fold: int | None) -> Sums:
        return training.sum(partial(landmarks.sums, coded=machine.coded, fold=fold))

    sums, group = sums_of(None), training.encoder.layout.group
    with stage("Checking landmarks"):
        smooth = landmarks.fit(sums)
        predictors: dict[str, Predictor] = {"landmarks": smooth.expansion}
        if training.group is not None:
            answers = np.empty_like(asked.targets)
            for fold in range(N_FOLDS):
                others = landmarks.fit(sums - sums_of(fold)).expansion
                answers[asked.folds == fold] = others(asked.rows[asked.folds == fold])
            return predictors, [answers]
        answers = smooth.leave_one_out(asked)
        if group is None:
            return predictors, [answers]
        levels = GroupOffsets.fit(smooth.expansion, machine.noise, training, machine.coded, group)
        predictors["landmarks and groups"] = levels
        return predictors, [answers, answers + levels.leave_one_out(asked)]


def _affordable_regions(
    sample: Sample, metric: Metric, settings: Settings, spare_values: int
) -> tuple[Sample, Regions | None]:
    """As many rows as a model may keep in experts, and their regions; or all rows, if too few may.

    An expert has coefficients only for the classes that it holds, and holds more of them if its
    rows are drawn from fewer. So the guess at their number rises until it is true.
    """

    def room(outputs: int) -> int:
        in_experts = 8 * (1 + outputs + spare_values) / CORE_SHARE
        rows = min(settings.room(sample.rows, in_experts), len(sample))
        return rows if rows * in_experts <= max(settings.kept_bytes, _ALWAYS_KEPT_BYTES) else 0

    guess = min(settings.n_outputs, _FIRST_GUESS) if sample.labels.any() else settings.n_outputs
    while n_rows := room(guess):
        kept = sample if n_rows == len(sample) else sample[leading(sample.labels, n_rows)]
        regions = Regions.of(kept, metric, settings)
        if guess == settings.n_outputs or room(found := regions.classes_in_an_expert()) >= n_rows:
            return kept, regions
        guess = min(found + _FIRST_GUESS, settings.n_outputs)
    return sample, None
