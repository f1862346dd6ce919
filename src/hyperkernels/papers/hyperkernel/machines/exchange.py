"""Sequential minimal optimisation, which picks the pair by its second-order gain.

The names are those of `quadratic.Program`; `gradient` is (Kv)[rows] − linear, which we descend.
"""

import numpy as np

from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.compiled import compiled

_LEAST_CURVATURE = 1e-300
_BOUND_TOLERANCE = 1e-13


@compiled
def exchange(
    gram: Matrix,
    diagonal: Vector,
    rows: Indices,
    gradient: Vector,
    x: Vector,
    lower: Vector,
    upper: Vector,
    edges: Indices,
    steps: int,
    noise: float,
) -> None:
    """Improve `x` and its `gradient` in place, taking the groups and the ungrouped in turn."""
    n_groups = len(edges) - 1
    turns = n_groups + (edges[-1] < len(x))
    n_failed = 0
    for step in range(steps):
        group = step % turns
        rising = falling = -1
        amount = best_gain = 0.0
        if group < n_groups:
            least = np.inf
            for i in range(edges[group], edges[group + 1]):
                if gradient[i] < least and x[i] < upper[i]:
                    rising, least = i, gradient[i]
            column = gram[rows[rising]]
            for i in range(edges[group], edges[group + 1]):
                slope = gradient[i] - least
                if slope > noise and x[i] > lower[i]:
                    curvature = max(
                        diagonal[rising] + diagonal[i] - 2 * column[rows[i]], _LEAST_CURVATURE
                    )
                    if slope * slope / curvature > best_gain:
                        falling, best_gain, amount = i, slope * slope / curvature, slope / curvature
        else:
            for i in range(edges[-1], len(x)):
                slope, curvature = gradient[i], max(diagonal[i], _LEAST_CURVATURE)
                movable = x[i] > lower[i] if slope > 0 else x[i] < upper[i]
                if movable and abs(slope) > noise and slope * slope / curvature > best_gain:
                    rising, falling = (-1, i) if slope > 0 else (i, -1)
                    best_gain, amount = slope * slope / curvature, abs(slope) / curvature
        n_failed = 0 if best_gain > 0 else n_failed + 1
        if n_failed == turns:
            return
        if n_failed:
            continue
        to_upper = upper[rising] - x[rising] if rising >= 0 else np.inf
        to_lower = x[falling] - lower[falling] if falling >= 0 else np.inf
        amount = min(amount, to_upper, to_lower)
        up = down = 0.0
        if rising >= 0:
            x[rising], up = upper[rising] if amount == to_upper else x[rising] + amount, amount
        if falling >= 0:
            x[falling], down = lower[falling] if amount == to_lower else x[falling] - amount, amount
        raised, lowered = gram[rows[rising]], gram[rows[falling]]
        for i in range(len(x)):
            row = np.uintp(rows[i])  # unsigned, which avoids the test for a negative index
            gradient[i] += up * raised[row] - down * lowered[row]


@compiled
def assess(
    gradient: Vector, x: Vector, lower: Vector, upper: Vector, edges: Indices, multipliers: Vector
) -> tuple[float, float]:
    """The largest KKT violation, and the duality gap. Fills in the `multipliers`."""
    violation = gap = 0.0
    # A variable that only rounding keeps off its bound must not decide the intercept.
    tolerance = _BOUND_TOLERANCE * np.abs(x).max()
    for group in range(len(edges)):
        first, last, multiplier = edges[group], len(x), 0.0
        if group < len(multipliers):
            last, least, most = edges[group + 1], np.inf, -np.inf
            for i in range(first, last):
                if x[i] < upper[i] - tolerance:
                    least = min(least, gradient[i])
                if x[i] > lower[i] + tolerance:
                    most = max(most, gradient[i])
            # At the optimum, any multiplier between the two will do.
            if least == np.inf or most == -np.inf:
                multiplier = most if least == np.inf else least
            else:
                multiplier = (least + most) / 2
            multipliers[group] = multiplier
        for i in range(first, last):
            slope = gradient[i] - multiplier
            to_bound = x[i] - lower[i] if slope > 0 else upper[i] - x[i]
            if to_bound > tolerance and slope != 0:
                violation = max(violation, abs(slope))
                gap += abs(slope) * to_bound
    return violation, gap
