"""What a regression says of several rows together: their covariance, and joint draws.

Each row keeps the mean, the deviation and the quantiles that were calibrated for it. The Gaussian
process adds how rows go together, and how much of a row's variance is noise. It does so on the
same rows set `apart`: with a code of its own for each new level.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg.lapack import dpstrf
from scipy.special import ndtr

from hyperkernels.data.rows import Rows
from hyperkernels.linalg import lapack
from hyperkernels.linalg.cholesky import mirror
from hyperkernels.model.variance import Variance
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.threads import parallel_map, slices
from hyperkernels.tasks.regression.model import Regression

# A row's quantiles are tabulated at these Gaussian scores, and go on straight beyond them.
_SCORES = np.linspace(-4, 4, 41)
_NODES = np.linspace(-5, 5, 61)
_MASSES = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()
# To match a mean and a deviation, an observation's scores move by this at most.
_MOST_SHIFT, _MOST_LOG_STRETCH = 0.65, 0.3
_FADE = 0.35  # where the shift would have to be this much larger, nothing is matched
_SHIFT_HALVINGS, _STRETCH_HALVINGS = 14, 12  # which match to about 0.1%
_ROWS_AT_ONCE = _DRAWS_AT_ONCE = 256
_COPIES_OF_DRAWS = 8  # that passing a chunk of them through the quantiles takes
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
        both[..., 1] *= np.sqrt(_function_shares(model, rows))[:, None]
    return both


def _function_shares(model: Regression, rows: Rows) -> Vector:
    """How much of each row's variance is not noise."""
    variances = model.uncertainty.variance(rows)
    return variances / (variances + model.uncertainty.noise)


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
    random: np.random.RandomState | np.random.Generator,
    *,
    noise: bool,
) -> Matrix:
    """Correlated Gaussian scores, passed through each row's quantiles; shape (m, q, count)."""
    both, quantiles = moments(model, rows, noise=noise), model.quantiles(rows, ndtr(_SCORES))
    shares = np.ones(len(rows)) if noise else _function_shares(model, rows)
    # Without noise the matrix is often singular, which a pivoted factorisation does not mind.
    lower, pivots, rank, _ = dpstrf(_correlation(model, apart, noise).T, lower=1, overwrite_a=1)
    for k in range(1, rank):
        lower[:k, k] = 0.0  # LAPACK leaves the other triangle as it was
    order, parts = pivots - 1, slices(len(rows), _ROWS_AT_ONCE)
    found = np.empty((len(rows), len(model.transforms), count))

    def draw_target(j: int) -> None:
        bounds = model.transforms[j].low, model.transforms[j].high
        matched = parallel_map(
            lambda at: _matched(quantiles[at, j], both[at, j], shares[at], bounds),
            [order[band] for band in parts],
        )

        def fill(chunk: slice, scores: Matrix, k: int) -> None:
            found[order[parts[k]], j, chunk] = matched[k](lower[parts[k], :rank] @ scores)

        for chunk in slices(count, _DRAWS_AT_ONCE):
            scores = random.standard_normal((chunk.stop - chunk.start, rank)).T
            parallel_map(partial(fill, chunk, scores), range(len(parts)))

    for j in range(len(model.transforms)):
        draw_target(j)
    return found


def covariance_size(model: Regression, n_rows: int) -> int:
    """The most values that `covariance` holds at once."""
    q = len(model.transforms)
    return _joint_size(model, n_rows, q * (n_rows * (q > 1) + min(n_rows, _ROWS_AT_ONCE)))


def draws_size(model: Regression, n_rows: int, count: int) -> int:
    """The most values that `draws` holds at once."""
    chunk = _COPIES_OF_DRAWS * min(count, _DRAWS_AT_ONCE)
    return _joint_size(model, n_rows, len(model.transforms) * (count + len(_SCORES)) + chunk)


def _joint_size(model: Regression, n_rows: int, values_per_row: int) -> int:
    """The correlations, beside first the whitened rows, and then so many values for each row."""
    return n_rows * (n_rows + max(len(model.uncertainty.variance.rows), values_per_row))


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
    quantiles: Matrix, both: Matrix, shares: Vector, bounds: tuple[float, float]
) -> Callable[[Matrix], Matrix]:
    """scores ↦ each row's quantiles at them, once they are shifted and stretched to its moments.

    `both` has the means and the deviations, and `shares` of the variance are to be drawn.
    The mean is calibrated apart from the quantiles, so it is not quite theirs. Moving the scores,
    and not the values, keeps a pile of zeros at zero. They move only a little: the mean of a skewed
    target does not grow with a row's uncertainty, and to force it would pile draws on a bound.
    """
    means, deviations = both.T
    steps, units = np.diff(quantiles), np.where(deviations > 0, deviations, 1.0)[:, None]
    rows = np.arange(len(means))[:, None]
    # Without its noise a skewed target narrows round its mean, which lies further from its median.
    reach = _MOST_SHIFT + _FADE + (1 - shares)
    least_stretch = np.log(np.maximum(shares, _LEAST_VARIANCE)) - _MOST_LOG_STRETCH

    def values(at: Matrix, shift: Vector, stretch: Vector) -> Matrix:
        moved = shift[:, None] + stretch[:, None] * at
        place = (moved - _SCORES[0]) / (_SCORES[1] - _SCORES[0])
        piece = place.astype(np.intp).clip(0, len(_SCORES) - 2)
        return (quantiles[rows, piece] + (place - piece) * steps[rows, piece]).clip(*bounds)

    def misses(shift: Vector, stretch: Vector) -> Matrix:
        return (values(_NODES, shift, stretch) - means[:, None]) / units

    def shift_for(stretch: Vector) -> Vector:
        return _bisect(
            lambda shift: misses(shift, stretch) @ _MASSES, -reach, reach, _SHIFT_HALVINGS
        )

    def excess_variance(log_stretch: Vector) -> Vector:
        stretch = np.exp(log_stretch)
        return misses(shift_for(stretch), stretch) ** 2 @ _MASSES - (deviations > 0)

    stretch = np.exp(_bisect(excess_variance, least_stretch, _MOST_LOG_STRETCH, _STRETCH_HALVINGS))
    shift = shift_for(stretch)
    trust = np.minimum((reach - np.abs(shift)) / _FADE, 1.0)
    stretch = trust * stretch + (1 - trust) * np.sqrt(shares)
    return partial(values, shift=trust * shift, stretch=stretch)


def _bisect(
    rising: Callable[[Vector], Vector], low: Vector, high: Vector | float, halvings: int
) -> Vector:
    """The roots of some rising functions, or the nearer end where one has none."""
    middle = (low + high) / 2
    for share in 0.25 / 2.0 ** np.arange(halvings):
        middle -= share * (high - low) * np.sign(rising(middle))
    return middle
