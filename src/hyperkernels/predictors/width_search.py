"""A kernel of fixed shape to a fitted model: width and ridge by exact leave-one-out error."""

from collections.abc import Callable

import numpy as np

from hyperkernels.kernels.base import Kernel, bands
from hyperkernels.kernels.distances import squared_distances
from hyperkernels.kernels.radial import RadialKernel
from hyperkernels.predictors.coefficient_ridge import RidgePath, Solution
from hyperkernels.runtime.arrays import Matrix
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.memory import DEFAULT_MEMORY_LIMIT, format_size, parse_size
from hyperkernels.runtime.threads import parallel_map, slices
from hyperkernels.shapes.kernels import CompactKernel

# Each width costs an eigendecomposition, which takes several seconds at this size.
MAX_ROWS = 4000
# Held for each width: K, LAPACK's copy, its workspace of two, and the eigenvectors.
_MATRICES_PER_WIDTH = 5

# Shapes are compared by their spread, the distance at which they fall to half height. Below
# half the gap between neighbours K is nearly I; at a few times the data's extent, a polynomial.
_LEAST_SPREAD_IN_GAPS = 0.5
_MOST_SPREAD_IN_EXTENTS = 4.0
# The extent is this quantile of the distances, which a few wild rows do not move.
_EXTENT_QUANTILE = 0.9
# The first grid steps by about an octave; its size is even, so that two threads share it.
_FEWEST_WIDTHS, _MOST_WIDTHS = 6, 12
# Steps are halved down to this many octaves, where the error is flat to within its own noise.
_FINEST_STEP = 0.15

# If a support covers nearly all training pairs, leave-one-out never meets the kink at its edge,
# and favours huge coefficients that cancel. They stop cancelling for a new row that crosses the
# edge. So the ridge has a floor, until the support is this many times the data's diameter.
_SAFE_DIAMETERS = 2.0
_RIDGE_FLOOR_AT_EDGE = 1e-6


def check_size(n_rows: int) -> None:
    """Refuse more rows than exact leave-one-out can take."""
    if n_rows > MAX_ROWS:
        raise InputError(
            f"a designed kernel fits at most {MAX_ROWS:,} rows, and {n_rows:,} would need "
            f"{format_size(_bytes_per_width(n_rows))}; fit a sample of them, or use "
            "HyperkernelRegressor or HyperkernelClassifier"
        )


def fit_designed(
    kernel: Kernel, x: Matrix, targets: Matrix, *, width: float | None, ridge: float | None
) -> tuple[Kernel, Solution]:
    """The kernel at its width, and its solution; `width` and `ridge` are chosen where None."""
    if not isinstance(kernel, RadialKernel):
        if width is not None:
            raise InputError(f"{type(kernel).__name__} has no width; leave width=None")
        return kernel, RidgePath(_finite(lambda: kernel(x)), targets).solve(ridge)
    problem = _RadialProblem(x, targets, ridge)
    if width is None:
        return _search_widths(kernel, problem)
    kernel = kernel.with_width(width)
    return kernel, problem.solve(kernel)


class _RadialProblem:
    """Targets, and the distances between their rows, which all widths share."""

    def __init__(self, x: Matrix, targets: Matrix, ridge: float | None) -> None:
        self.targets, self.ridge = targets, ridge
        self.squares = _finite(lambda: squared_distances(x, x))
        apart = self.squares > 0
        self.gap = self.extent = self.diameter = 1.0  # where all rows are equal, any scale will do
        if apart.any():
            self.gap = np.sqrt(np.median(self.squares.min(axis=1, where=apart, initial=np.inf)))
            self.extent = np.sqrt(np.quantile(self.squares[apart], _EXTENT_QUANTILE))
            self.diameter = np.sqrt(self.squares.max())

    def solve(self, kernel: RadialKernel) -> Solution:
        gram = np.empty_like(self.squares)
        for band in bands(*gram.shape):
            gram[band] = kernel.of_squared_distances(self.squares[band])
        edge_unseen = (
            isinstance(kernel, CompactKernel)
            and self.extent < kernel.width < _SAFE_DIAMETERS * self.diameter
        )
        floor = _RIDGE_FLOOR_AT_EDGE if edge_unseen else 0.0
        return RidgePath(gram, self.targets).solve(self.ridge, floor=floor)


def _search_widths(shape: RadialKernel, problem: _RadialProblem) -> tuple[Kernel, Solution]:
    """A coarse grid of log₂ widths, then ever smaller steps to both sides of the best."""
    at_once = max(1, parse_size(DEFAULT_MEMORY_LIMIT) // _bytes_per_width(len(problem.targets)))
    tried: dict[float, Solution] = {}

    def best_after_trying(octaves: list[float]) -> float:
        for batch in slices(len(octaves), at_once):
            kernels = [shape.with_width(2.0**octave) for octave in octaves[batch]]
            tried.update(zip(octaves[batch], parallel_map(problem.solve, kernels), strict=True))
        return min(tried, key=lambda octave: tried[octave].cost)

    spreads = _LEAST_SPREAD_IN_GAPS * problem.gap, _MOST_SPREAD_IN_EXTENTS * problem.extent
    low, high = np.sort(np.log2(spreads)) - np.log2(_spread(shape))
    count = np.clip(2 * round((high - low) / 2), _FEWEST_WIDTHS, _MOST_WIDTHS)
    grid = np.linspace(low, high, count).tolist()
    best, step = best_after_trying(grid), grid[1] - grid[0]
    while step > _FINEST_STEP:
        step /= 2
        best = best_after_trying([best - step, best + step])
    return shape.with_width(2.0**best), tried[best]


def _spread(shape: RadialKernel) -> float:
    """The last distance at which the shape of width 1 has half its height."""
    distances = np.geomspace(1 / 256, 16, 97)
    heights = np.abs(shape.with_width(1.0).of_squared_distances(distances**2))
    return float(distances[heights >= heights.max() / 2][-1])


def _finite(compute: Callable[[], Matrix]) -> Matrix:
    with np.errstate(over="ignore", invalid="ignore"):
        matrix = compute()
    if not np.isfinite(matrix).all():
        raise InputError("the kernel overflows on these rows; scale the columns down first")
    return matrix


def _bytes_per_width(n_rows: int) -> int:
    return _MATRICES_PER_WIDTH * 8 * n_rows**2
