"""The cost of one width: estimated at rising ranks, and computed exactly if necessary."""

from collections.abc import Callable, Sequence

import numpy as np

from hyperkernels.kernels.base import bands
from hyperkernels.kernels.distances import squared_distances
from hyperkernels.kernels.radial import RadialKernel
from hyperkernels.papers.design.coefficient_ridge import RidgePath, Solution, solve_at
from hyperkernels.papers.design.kernels import CompactKernel
from hyperkernels.papers.design.lanczos_ridge import Estimate, LanczosPath
from hyperkernels.runtime.arrays import Matrix
from hyperkernels.runtime.errors import InputError

# The extent is this quantile of the distances, which a few outliers do not move.
_EXTENT_QUANTILE = 0.9

# If a support covers nearly all training pairs, leave-one-out never meets the kink at its edge,
# and favours huge coefficients that cancel. They stop cancelling for a new row that crosses the
# edge. So the ridge has a floor, until the support is this many times the data's diameter.
_SAFE_DIAMETERS = 2.0
_RIDGE_FLOOR_AT_EDGE = 1e-6

# Below this gap between its bounds, an estimate is about as close as its own noise allows.
_SETTLED_GAP = 0.01
# If the exact cost is further than this share from the estimate, its ridge is not trusted either.
_MOST_ESTIMATE_ERROR = 0.05
# An estimate is solved exactly only if it is lower than the best exact cost by this share.
_LEAST_GAIN = 0.005


class RadialProblem:
    """Targets, and the distances between their rows, which all widths share."""

    def __init__(self, x: Matrix, targets: Matrix, ridge: float | None) -> None:
        self.targets, self.ridge = targets, ridge
        self.squares = finite(lambda: squared_distances(x, x))
        apart = self.squares > 0
        self.gap = self.extent = self.diameter = 1.0  # where all rows are equal, any scale will do
        if apart.any():
            self.gap = np.sqrt(np.median(self.squares.min(axis=1, where=apart, initial=np.inf)))
            self.extent = np.sqrt(np.quantile(self.squares[apart], _EXTENT_QUANTILE))
            self.diameter = np.sqrt(self.squares.max())

    def gram(self, kernel: RadialKernel) -> Matrix:
        gram = np.empty_like(self.squares)
        for band in bands(*gram.shape):
            gram[band, : band.stop] = kernel.of_squared_distances(self.squares[band, : band.stop])
            gram[: band.start, band] = gram[band, : band.start].T
        return gram

    def floor(self, kernel: RadialKernel) -> float:
        edge_unseen = (
            isinstance(kernel, CompactKernel)
            and self.extent < kernel.width < _SAFE_DIAMETERS * self.diameter
        )
        return _RIDGE_FLOOR_AT_EDGE if edge_unseen else 0.0

    def solve(self, kernel: RadialKernel) -> Solution:
        path = RidgePath(self.gram(kernel), self.targets)
        return path.solve(self.ridge, floor=self.floor(kernel))


class Trial:
    """One width. Each `refine` estimates its cost at the next of `ranks`, or at last solves it.

    cost: what widths are compared by. least: the lowest that refining might plausibly make it.
    """

    def __init__(self, kernel: RadialKernel, problem: RadialProblem, ranks: Sequence[int]) -> None:
        self.kernel, self._problem = kernel, problem
        self.ranks, self.rank = list(ranks), 0
        self.cost, self.least = np.inf, -np.inf
        self.solution: Solution | None = None
        self._path: LanczosPath | None = None
        self._estimate: Estimate | None = None

    def refine(self) -> None:
        problem = self._problem
        if not self.ranks:
            self._accept(problem.solve(self.kernel))
            return
        path, self.rank = self._path or LanczosPath(problem.targets), self.ranks.pop(0)
        path.extend(problem.gram(self.kernel), self.rank)
        estimate = self._estimate = path.estimate(problem.ridge, floor=problem.floor(self.kernel))
        settled = estimate.gap <= _SETTLED_GAP
        self.cost = estimate.cost
        # An unsettled estimate is too high by up to about the root of its gap, in RMSE.
        self.least = np.inf if settled else self.cost * (1 - np.sqrt(estimate.gap)) ** 2
        self._path = path if self.ranks and not settled else None

    def solve(self) -> None:
        """Solve exactly, at the estimate's ridge if the cost there agrees with the estimate."""
        problem, self._path = self._problem, None
        if estimate := self._estimate:
            solution = solve_at(
                problem.gram(self.kernel), problem.targets, estimate.ridge, penalty=estimate.penalty
            )
            if abs(solution.cost - estimate.cost) <= _MOST_ESTIMATE_ERROR * estimate.cost:
                self._accept(solution)
                return
        self._accept(problem.solve(self.kernel))

    def _accept(self, solution: Solution) -> None:
        self.solution = solution
        self.cost, self.least = solution.cost * (1 - _LEAST_GAIN), np.inf


def finite(compute: Callable[[], Matrix]) -> Matrix:
    with np.errstate(over="ignore", invalid="ignore"):
        matrix = compute()
    if not np.isfinite(matrix).all():
        raise InputError("the kernel overflows on these rows; scale the columns down first")
    return matrix
