"""What a regression says of several rows together: their covariance, and joint draws.

Each row keeps the mean, the deviation and the shape that were calibrated for it. The Gaussian
process adds how rows go together, and how much of a row's variance is noise. It does so on the
same rows set `apart`: with a code of its own for each new level.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg.lapack import dpstrf
from scipy.special import ndtr

from hyperkernels.data.rows import Rows
from hyperkernels.default.regression.model import Regression
from hyperkernels.linalg import lapack
from hyperkernels.linalg.cholesky import mirror
from hyperkernels.predictors.ridge import Variance
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.threads import parallel_map, slices

# A row's quantiles are tabulated at these Gaussian scores, and go on straight beyond them.
_SCORES = np.linspace(-4, 4, 41)
_NODES = np.linspace(-5, 5, 61)
_MASSES = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()
# The ranges that are searched, and the halvings that match a mean and a deviation to about 0.1%.
_SHIFTS, _LOG_STRETCHES = (-5.0, 5.0, 16), (-7.0, 2.5, 12)
_ROWS_AT_ONCE = 256
_LEAST_VARIANCE = 1e-12  # rounding leaves about this of a variance that is 0


def whitened(variance: Variance, rows: Rows) -> Matrix:
    """W, such that the function's covariance between `rows` is K − WW'."""
    products = variance.kernel(rows, variance.rows)
    lapack.trsm(variance.lower, products, right=True, transpose=True)
    return products


def moments(model: Regression, rows: Rows, *, noise: bool) -> Matrix:
    """The means and deviations of new observations, or of the function; shape (m, q, 2)."""
    both = model.means_and_deviations(rows)
    if not noise:
        variances = model.uncertainty.variance(rows)
        both[..., 1] *= np.sqrt(variances / (variances + model.uncertainty.noise))[:, None]
    return both


def covariance(model: Regression, rows: Rows, apart: Rows, *, noise: bool) -> tuple[Matrix, Matrix]:
    """The means, shape (m, q), and each target's covariance, shape (m, m, q)."""
    means, deviations = np.moveaxis(moments(model, rows, noise=noise), -1, 0)
    found = _correlation(model, apart, noise)[..., None]
    found = found if means.shape[1] == 1 else np.repeat(found, means.shape[1], axis=2)
    for band in slices(len(rows), _ROWS_AT_ONCE):
        found[band] *= deviations[band, None] * deviations
    return means, found


def draws(
    model: Regression,
    rows: Rows,
    apart: Rows,
    count: int,
    random: np.random.RandomState,
    *,
    noise: bool,
) -> Matrix:
    """Correlated Gaussian scores, passed through each row's quantiles; shape (m, q, count)."""
    both, quantiles = moments(model, rows, noise=noise), model.quantiles(rows, ndtr(_SCORES))
    # Without noise the matrix is often singular, which a pivoted factorisation does not mind.
    lower, pivots, rank, _ = dpstrf(_correlation(model, apart, noise).T, lower=1, overwrite_a=1)
    found = np.empty((len(rows), len(model.transforms), count))
    for j in range(len(model.transforms)):
        scores = random.standard_normal((count, rank)).T

        def fill(band: slice, j: int = j, scores: Matrix = scores) -> None:
            at, bounds = pivots[band] - 1, (model.transforms[j].low, model.transforms[j].high)
            correlated = np.tril(lower[band, :rank], band.start) @ scores
            found[at, j] = _matched(correlated, quantiles[at, j], both[at, j], bounds)

        parallel_map(fill, slices(len(rows), _ROWS_AT_ONCE))
    return found


def _correlation(model: Regression, rows: Rows, noise: bool) -> Matrix:
    uncertainty = model.uncertainty
    matrix = model.kernel(rows)
    lapack.syrk(whitened(uncertainty.variance, rows), matrix, scale=-1.0)
    roots = np.sqrt(np.maximum(matrix.diagonal(), _LEAST_VARIANCE) + noise * uncertainty.noise)
    matrix /= roots
    matrix /= roots[:, None]
    np.fill_diagonal(matrix, 1.0)
    mirror(matrix)
    return matrix


def _matched(
    scores: Matrix,
    quantiles: Matrix,
    both: Matrix,
    bounds: tuple[float, float],
) -> Matrix:
    """Each row's quantiles at its `scores`, once these are shifted and stretched to its moments.

    `both` has the means and the deviations.
    The mean is calibrated apart from the quantiles, so it is not quite theirs. Moving the scores,
    and not the values, keeps a pile of zeros at zero. If the bounds do not allow a deviation
    beside its mean, the mean is kept.
    """
    means, deviations = both.T
    steps, units = np.diff(quantiles), np.where(deviations > 0, deviations, 1.0)[:, None]
    rows = np.arange(len(means))[:, None]

    def values(at: Matrix, shift: Vector, stretch: Vector) -> Matrix:
        moved = ((1 + stretch) * shift)[:, None] + stretch[:, None] * at
        place = (moved - _SCORES[0]) / (_SCORES[1] - _SCORES[0])
        piece = place.astype(np.intp).clip(0, len(_SCORES) - 2)
        return (quantiles[rows, piece] + (place - piece) * steps[rows, piece]).clip(*bounds)

    def misses(shift: Vector, stretch: Vector) -> Matrix:
        return (values(_NODES, shift, stretch) - means[:, None]) / units

    def shift_for(stretch: Vector) -> Vector:
        return _bisect(lambda shift: misses(shift, stretch) @ _MASSES, len(means), *_SHIFTS)

    def excess_variance(log_stretch: Vector) -> Vector:
        stretch = np.exp(log_stretch)
        return misses(shift_for(stretch), stretch) ** 2 @ _MASSES - (deviations > 0)

    stretch = np.exp(_bisect(excess_variance, len(means), *_LOG_STRETCHES))
    return values(scores, shift_for(stretch), stretch)


def _bisect(
    rising: Callable[[Vector], Vector], count: int, low: float, high: float, halvings: int
) -> Vector:
    """The roots of `count` rising functions, or the nearer end where one has none."""
    middle = np.full(count, (low + high) / 2)
    for step in (high - low) / 4 / 2.0 ** np.arange(halvings):
        middle -= step * np.sign(rising(middle))
    return middle
