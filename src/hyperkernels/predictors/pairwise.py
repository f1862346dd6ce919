"""Hinge machines for every pair of classes, on Gaussians of one metric."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.data.sample import Sample
from hyperkernels.kernels.base import bands
from hyperkernels.kernels.metric import Metric, MetricGaussian, gaussian_of
from hyperkernels.predictors.hinge import fit_hinge
from hyperkernels.predictors.ridge import row_noise
from hyperkernels.runtime.arrays import Indices, Matrix
from hyperkernels.runtime.threads import parallel_map
from hyperkernels.storage.registry import storable

# A larger problem keeps the threads busy by itself, and two at once would double the memory.
MAX_CONCURRENT_ROWS = 2500


@dataclass(frozen=True, eq=False)
class PairwiseFit:
    """Both have shape (n, q). Entry (i, j) belongs to the machine for row i's class against j.

    `margins` are leave-one-out scores, positive when the row's own class wins; 0 for j = its own.
    """

    coefficients: Matrix
    margins: Matrix


def fit_pairs(
    kernel: MetricGaussian,
    ridges: Sequence[float],
    sample: Sample,
    n_classes: int,
    guess: Matrix | None = None,
) -> list[PairwiseFit]:
    """A fit for each of the falling `ridges`, each starting from the last; the first starts from
    `guess` at the margins, if there is one.
    """
    shape = len(sample), n_classes
    fits = [PairwiseFit(np.zeros(shape), np.zeros(shape)) for _ in ridges]
    # With many classes, each entry would otherwise be computed for many pairs.
    whole = kernel(sample.rows) if n_classes > 2 and len(sample) <= MAX_CONCURRENT_ROWS else None

    def fit_pair(pair: tuple[int, int]) -> None:
        members = np.flatnonzero((sample.labels == pair[0]) | (sample.labels == pair[1]))
        own = sample.labels[members]
        places = members, sum(pair) - own
        signs = np.where(own == pair[0], 1.0, -1.0)
        gram = kernel(sample.rows[members]) if whole is None else whole[members].take(members, 1)
        weights = sample.weights[members]
        inside = np.ones(len(members), bool)
        if guess is not None and (guess[places] < 1).any():
            inside = guess[places] < 1
        for ridge, fit in zip(ridges, fits, strict=True):
            found = fit_hinge(
                gram, signs, row_noise(ridge, weights), sample.copies[members], inside
            )
            fit.coefficients[places] = signs * found.coefficients
            fit.margins[places] = signs * found.leave_one_out
            inside = found.inside

    sizes = np.bincount(sample.labels, minlength=n_classes)
    pairs = [pair for pair in combinations(range(n_classes), 2) if sizes[list(pair)].any()]
    large = [pair for pair in pairs if sizes[list(pair)].sum() > MAX_CONCURRENT_ROWS]
    for pair in large:
        fit_pair(pair)
    parallel_map(fit_pair, [pair for pair in pairs if pair not in large])
    return fits


@storable("PairwiseExpansion")
@dataclass(frozen=True, eq=False)
class PairwiseExpansion:
    """A sum of pairwise machines on the kernels 1 + exp(−rate × D), which share one pass over D.

    `centres` are sorted by class, and class k begins at `starts[k]`. `coefficients` has shape
    (rates, centres, q), laid out as in `PairwiseFit`.
    """

    metric: Metric
    rates: tuple[float, ...]
    centres: Rows
    starts: Indices
    coefficients: Matrix

    @classmethod
    def of(
        cls, metric: Metric, by_rate: dict[float, Matrix], sample: Sample
    ) -> "PairwiseExpansion":
        """From coefficients on all of `sample`'s rows; only those inside some margin are kept."""
        coefficients = np.stack(list(by_rate.values()))
        used = np.flatnonzero(coefficients.any(axis=(0, 2)))
        used = used[np.argsort(sample.labels[used], kind="stable")]
        starts = np.searchsorted(sample.labels[used], np.arange(coefficients.shape[2] + 1))
        kept = np.ascontiguousarray(coefficients[:, used])
        return cls(metric, tuple(by_rate), sample.rows[used], starts, kept)

    def __call__(self, rows: Rows) -> Matrix:
        """Shape (m, q, q): entry (i, k, j) is row i's score for class k against class j."""
        n_classes = self.coefficients.shape[2]
        pulls = np.zeros((len(rows), n_classes, n_classes))
        distances_to = self.metric.against(self.centres)

        def fill(band: slice) -> None:
            distances = distances_to(rows[band])
            for rate, coefficients in zip(self.rates, self.coefficients, strict=True):
                gram = gaussian_of(distances, rate)
                for k in range(n_classes):
                    members = slice(self.starts[k], self.starts[k + 1])
                    pulls[band, k] += gram[:, members] @ coefficients[members]

        parallel_map(fill, bands(len(rows), len(self.centres)))
        return pulls - pulls.transpose(0, 2, 1)
