"""Fitting a kernel of fixed shape, with its width and ridge chosen by leave-one-out error."""

import numpy as np

from hyperkernels.kernels.base import Kernel
from hyperkernels.kernels.radial import RadialKernel
from hyperkernels.papers.design.coefficient_ridge import RidgePath, Solution
from hyperkernels.papers.design.width_trial import RadialProblem, Trial, finite
from hyperkernels.runtime.arrays import Matrix
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.memory import DEFAULT_MEMORY_LIMIT, format_size, parse_size
from hyperkernels.runtime.threads import parallel_map

# A width may cost an eigendecomposition, which takes several seconds at this size.
MAX_ROWS = 4000
# Held for each width: K, LAPACK's copy, its workspace of two, and the eigenvectors.
_MATRICES_PER_WIDTH = 5

# Shapes are compared by their spread, the distance at which they fall to half height. Below
# half the gap between neighbours K is nearly I; at a few times the data's extent, a polynomial.
_LEAST_SPREAD_IN_GAPS = 0.5
_MOST_SPREAD_IN_EXTENTS = 4.0
# The first grid steps by about an octave; its size is even, so that two threads share it.
_FEWEST_WIDTHS, _MOST_WIDTHS = 6, 12
# Steps are halved down to this many octaves, where the error is flat to within its own noise.
_FINEST_STEP = 0.15
# Costs are estimated at these ranks in turn. At a third of the rows, that takes a third of the time
# of an eigendecomposition.
_RANKS = (320, 512, 832, 1280)
_MOST_RANK_IN_ROWS = 1 / 3


def check_size(n_rows: int) -> None:
    """Refuse more rows than exact leave-one-out can take."""
    if n_rows > MAX_ROWS:
        raise InputError(
            f"a designed kernel fits at most {MAX_ROWS:,} rows, and {n_rows:,} would need "
            f"{format_size(_bytes_per_width(n_rows))}; fit a sample of them, or use "
            "HyperkernelRegressor or HyperkernelClassifier"
        )


def fit_designed(
    kernel: Kernel,
    x: Matrix,
    targets: Matrix,
    *,
    width: float | None,
    ridge: float | None,
    estimates: bool = True,
) -> tuple[Kernel, Solution]:
    """The kernel at its width, and its solution; `width` and `ridge` are chosen where None.

    Without `estimates`, each width that is tried gets its own eigendecomposition.
    """
    if not isinstance(kernel, RadialKernel):
        if width is not None:
            raise InputError(f"{type(kernel).__name__} has no width; leave width=None")
        return kernel, RidgePath(finite(lambda: kernel(x)), targets).solve(ridge)
    problem = RadialProblem(x, targets, ridge)
    if width is None:
        return _search_widths(kernel, problem, _ranks(len(x)) if estimates else [])
    kernel = kernel.with_width(width)
    return kernel, problem.solve(kernel)


def _search_widths(
    shape: RadialKernel, problem: RadialProblem, ranks: list[int]
) -> tuple[Kernel, Solution]:
    """A coarse grid of log₂ widths, then ever smaller steps to both sides of the best.

    The winner is solved exactly. That may change its cost, so the search is then repeated.
    """
    spreads = _LEAST_SPREAD_IN_GAPS * problem.gap, _MOST_SPREAD_IN_EXTENTS * problem.extent
    low, high = np.sort(np.log2(spreads)) - np.log2(_spread(shape))
    count = np.clip(2 * round((high - low) / 2), _FEWEST_WIDTHS, _MOST_WIDTHS)
    grid = np.linspace(low, high, count).tolist()
    at_once = max(1, parse_size(DEFAULT_MEMORY_LIMIT) // _bytes_per_width(len(problem.targets)))
    tried: dict[float, Trial] = {}

    def best_of(octaves: list[float], least_rank: int = 0) -> float:
        for octave in octaves:
            if octave not in tried:
                ahead = [rank for rank in ranks if rank >= least_rank]
                tried[octave] = Trial(shape.with_width(2.0**octave), problem, ahead)
        _race([tried[octave] for octave in octaves], at_once)
        return min(octaves, key=lambda octave: tried[octave].cost)

    while True:
        best, step = best_of(grid), grid[1] - grid[0]
        while step > _FINEST_STEP:
            step /= 2
            # A neighbour will need about the rank that the best did.
            best = best_of([best, best - step, best + step], tried[best].rank)
        winner = tried[best]
        if winner.solution is not None:
            return winner.kernel, winner.solution
        winner.solve()


def _race(trials: list[Trial], at_once: int) -> None:
    """Refine the trials until none that is unsettled could beat the best."""
    while True:
        to_beat = min(trial.cost for trial in trials)
        contenders = sorted((t for t in trials if t.least < to_beat), key=lambda trial: trial.cost)
        if not contenders:
            return
        # Estimates come first: they are cheap, and take under half the memory.
        batch = [trial for trial in contenders if trial.ranks][: 2 * at_once]
        # An exact cost may rule out the rest, so after estimates only the best two are solved.
        n_exact = min(2, at_once) if contenders[0].rank else at_once
        parallel_map(Trial.refine, batch or contenders[:n_exact])


def _ranks(n_rows: int) -> list[int]:
    """The ranks at which to estimate; none if there are too few rows for estimates to save time."""
    ranks = [rank for rank in _RANKS if rank <= _MOST_RANK_IN_ROWS * n_rows]
    return ranks if len(ranks) > 1 else []


def _spread(shape: RadialKernel) -> float:
    """The last distance at which the shape of width 1 has half its height."""
    distances = np.geomspace(1 / 256, 16, 97)
    heights = np.abs(shape.with_width(1.0).of_squared_distances(distances**2))
    return float(distances[heights >= heights.max() / 2][-1])


def _bytes_per_width(n_rows: int) -> int:
    return _MATRICES_PER_WIDTH * 8 * n_rows**2
