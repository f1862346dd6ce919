"""The candidate classifiers, and their blend by leave-one-out log loss.

Least squares on the learned kernel is not enough: the evidence of coded labels prefers a rough
kernel where a wide margin on a smooth one is right. So hinge machines on Gaussians compete with it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from scipy.special import softmax

from hyperkernels.data.labels import class_scores
from hyperkernels.data.rows import Layout, Rows
from hyperkernels.data.sample import Sample
from hyperkernels.default.kernel import Learned
from hyperkernels.kernels.metric import Metric, MetricGaussian, mean_differences
from hyperkernels.predictors.calibration import Calibration, calibrate, coupled
from hyperkernels.predictors.pairwise import MAX_CONCURRENT_ROWS, PairwiseExpansion, fit_pairs
from hyperkernels.predictors.ridge import Expansion, fit_ridge
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.progress import stage
from hyperkernels.runtime.threads import parallel_map
from hyperkernels.storage.registry import storable

# Of a Gaussian on a metric whose mean is 1, and of its machines. A wide Gaussian varies little, so
# its ridges shrink with it.
_RATES = (0.125, 0.5, 2.0)
_RIDGES = (0.8, 0.05, 0.003)
# The number of pairs grows with the square of the classes.
MAX_PAIRED_CLASSES = 40

# Differences in total log loss below this many nats are mostly luck.
_TEMPERATURE = 7.0
# A kernel that has seen the labels flatters its leave-one-out loss by about this much.
_FLATTERY = 3.0
# When under this share of rows lies outside the largest class, leave-one-out losses say little of
# how rare rows are ranked, which smooth machines do best. A step of roughness costs up to this.
_RARE_SHARE = 0.1
_ROUGHNESS_PENALTY = 14.0
# A lighter machine than this share of the heaviest is not worth its time at prediction.
_NEGLIGIBLE = 0.05


@dataclass(frozen=True, eq=False)
class Path:
    """Hinge machines on one kernel, one for each of the falling `ridges`."""

    view: str
    kernel: MetricGaussian
    ridges: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Machine:
    """A fitted machine: least squares if it has no `path`, or else the hinge with one ridge.

    `leave_one_out`, shape (n, q), are its scores before `calibration`. `handicap` is added to
    their loss, for what it cannot show.
    """

    path: Path | None
    coefficients: Matrix
    leave_one_out: Matrix
    calibration: Calibration
    handicap: float

    @property
    def name(self) -> str:
        if self.path is None:
            return "least squares, learned kernel"
        rate, (ridge,) = self.path.kernel.rate, self.path.ridges
        return f"hinge, {self.path.view} metric, rate {rate:g}, ridge {ridge:g}"


@storable("Blend")
@dataclass(frozen=True, eq=False)
class Blend:
    """Calibrated machines, summed as log odds; `weights` has each machine's name and share."""

    offsets: Vector
    least_squares: Expansion | None
    pairwise: tuple[PairwiseExpansion, ...]
    weights: dict[str, float]

    def __call__(self, rows: Rows) -> Matrix:
        """Log probabilities, up to a constant for each row; shape (m, q)."""
        scores = np.tile(self.offsets, (len(rows), 1))
        if self.least_squares is not None:
            scores += class_scores(self.least_squares(rows))
        if not self.pairwise:
            return scores
        log_odds = scores[:, :, None] - scores[:, None, :]
        for expansion in self.pairwise:
            log_odds += expansion(rows)
        return coupled(log_odds)


def fixed_paths(rows: Rows, layout: Layout) -> list[Path]:
    """Gaussians of several widths on the metrics that need no labels: plain, and of ranks."""
    p, r, c = rows.widths
    paths = _paths("plain", np.repeat([1.0, 0.0, 2.0], [p, r, c]), rows)
    unranked = ~np.isin(layout.numbers, layout.ranks)
    of_ranks = np.concatenate([0.5 * unranked, np.repeat([3.0, 1.0], [r, c])])
    return paths + _paths("rank", of_ranks, rows) if r else paths


def learned_paths(learned: Learned, rows: Rows) -> list[Path]:
    """Gaussians of several widths on the learned metric, without its ranks."""
    weights = learned.kernel.metric.weights * np.repeat([1, 0, 1], rows.widths)
    return _paths("learned", weights, rows)


def _paths(view: str, weights: Vector, rows: Rows) -> list[Path]:
    if (mean := mean_differences(rows) @ weights) <= 0:
        return []
    metric = Metric(weights / mean)
    return [Path(view, MetricGaussian(metric, rate), _ridges(rate)) for rate in _RATES]


def fit_machines(
    jobs: Sequence[Path | Learned], sample: Sample, n_classes: int, guess: Matrix | None = None
) -> list[Machine]:
    """`fit_job` for each of the jobs."""
    with stage("Fitting machines", len(jobs)) as advance:

        def fit(job: Path | Learned) -> list[Machine]:
            machines = fit_job(job, sample, n_classes, guess)
            advance()
            return machines

        fitted = map(fit, jobs) if len(sample) > MAX_CONCURRENT_ROWS else parallel_map(fit, jobs)
        return [machine for machines in fitted for machine in machines]


def fit_job(
    job: Path | Learned, sample: Sample, n_classes: int, guess: Matrix | None = None
) -> list[Machine]:
    """The hinge machines of a path, or least squares on a learned kernel."""
    minority = 1 - np.bincount(sample.labels, sample.weights).max() / sample.weights.sum()
    penalty = _ROUGHNESS_PENALTY * max(1 - minority / _RARE_SHARE, 0)

    def machine(path: Path | None, coefficients: Matrix, leave_one_out: Matrix) -> Machine:
        calibration = calibrate(leave_one_out, sample.labels, sample.weights)
        saw_labels = path is None or path.view == "learned"
        handicap = _FLATTERY * saw_labels + penalty * _roughness(path)
        return Machine(path, coefficients, leave_one_out, calibration, handicap)

    if isinstance(job, Learned):
        expansion, leave_one_out = fit_ridge(job.kernel, sample, job.noise)
        return [machine(None, expansion.coefficients, class_scores(leave_one_out))]
    fits = fit_pairs(job.kernel, job.ridges, sample, n_classes, guess)
    return [
        machine(Path(job.view, job.kernel, (ridge,)), fit.coefficients, -fit.margins)
        for ridge, fit in zip(job.ridges, fits, strict=True)
    ]


def _roughness(path: Path | None) -> float:
    """Steps from the widest Gaussian and its largest ridge; least squares counts as midway."""
    if path is None:
        return 2.0
    rate = path.kernel.rate
    return float(np.log2(rate / _RATES[0]) / 2 + np.log2(_ridges(rate)[0] / path.ridges[0]) / 4)


def _ridges(rate: float) -> tuple[float, ...]:
    return tuple(ridge * min(2 * rate, 1) for ridge in _RIDGES)


def blend_weights(machines: Sequence[Machine]) -> dict[Machine, float]:
    """The machines that matter, heaviest first, with weights that sum to 1."""
    losses = np.array([each.calibration.loss + each.handicap for each in machines])
    weights = softmax(-losses / _TEMPERATURE)
    weights = np.maximum(weights - _NEGLIGIBLE * weights.max(), 0)
    order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
    return {machines[i]: float(weights[i] / weights.sum()) for i in order}


def blend(weights: dict[Machine, float], learned: Learned, sample: Sample) -> Blend:
    """Merge machines that share a kernel or a metric, so that prediction stays cheap."""
    offsets = sum(weight * each.calibration.offsets for each, weight in weights.items())
    least_squares = None
    by_metric: dict[Metric, dict[float, Matrix]] = {}
    for each, weight in weights.items():
        coefficients = weight * each.calibration.slope * each.coefficients
        if each.path is None:
            least_squares = Expansion(learned.kernel, sample.rows, coefficients)
        else:
            by_rate, rate = by_metric.setdefault(each.path.kernel.metric, {}), each.path.kernel.rate
            by_rate[rate] = by_rate.get(rate, 0) + coefficients
    pairwise = tuple(PairwiseExpansion.of(*part, sample) for part in by_metric.items())
    names = {each.name: weight for each, weight in weights.items()}
    return Blend(np.asarray(offsets), least_squares, pairwise, names)


def paths_of(machines: Sequence[Machine]) -> list[Path]:
    """The paths that would fit these hinge machines again, and no others."""
    singles = [each.path for each in machines if each.path is not None]
    singles.sort(key=lambda path: (path.view, path.kernel.rate, -path.ridges[0]))
    return [
        Path(view, kernel, tuple(path.ridges[0] for path in group))
        for (view, kernel), group in groupby(singles, lambda path: (path.view, path.kernel))
    ]
