"""The compiled loops of the learned kernel, each over one cache-sized tile of pairs of rows.

A step is min(|s − s'|, 1): the difference of two ranks in [0, 1], or 1 if two codes differ.
`x` holds a row's steps in each row, and `y` in each column; a tile uses `y`'s leading columns.
Steps are taken four at a time, so that the tile is loaded and stored a quarter as often.
"""

import math

import numpy as np
from numpy.typing import NDArray

from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.compiled import compiled

POWERS = np.array([1.0, 4.0, 16.0, 64.0])
# Terms stop falling here, since smaller ones lead to denormals, which are many times slower.
_NEGLIGIBLE = 1e-30
_FARTHEST = 69.0
_CHANGE_COST = 5  # updating one feature, and keeping the sums, takes as long as adding this many
# exp(−700) is still a normal number; denormals are many times slower to compute with.
_LARGEST_EXPONENT = 700.0
_LOG2_E = math.log2(math.e)
_LN_2 = math.log(2)
# Taylor's series on |r| ≤ ½ ln 2, highest power first; the remainder is below rounding error.
_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))


@compiled
def _decay(distance: float) -> float:
    """exp(−distance) for distance ≥ 0, never below exp(−700).

    The compiler can vectorise it; the C library's exponential is five times slower.
    """
    x = -min(distance, _LARGEST_EXPONENT)
    halvings = np.floor(x * _LOG2_E + 0.5)
    remainder = x - halvings * _LN_2
    value = 0.0
    for coefficient in _SERIES:
        value = value * remainder + coefficient
    # The low bits of this sum are the biased exponent of 2^halvings.
    biased = np.float64(halvings + (2.0**52 + 1023)).view(np.int64)
    return value * np.int64(biased << 52).view(np.float64)


@compiled
def decay_in_place(distances: Vector) -> None:
    """distances ← exp(−distances)."""
    for i in range(len(distances)):
        distances[i] = _decay(distances[i])


@compiled
def step(first: float, second: float) -> float:
    difference = abs(first - second)
    return difference if difference < 1.0 else 1.0


@compiled
def first_term(distance: float) -> float:
    """Of a series. Each of the others is the `fourth_power` of the one before."""
    return _decay(min(distance, _FARTHEST))


@compiled
def fourth_power(term: float) -> float:
    squared = term * term
    return max(squared * squared, _NEGLIGIBLE)


@compiled
def add_steps(tile: Matrix, x: Matrix, y: Matrix, weights: Vector) -> None:
    """tile[i, j] += Σ_f weights[f] × step(x[i, f], y[f, j]); f runs to a multiple of four.

    A row that differs from the one before in few features, as on a walk, updates that row's sums.
    """
    sums, follows = np.empty(tile.shape[1]), False
    for i in range(len(tile)):
        row, changes = tile[i], 0
        for f in range(len(weights)):
            changes += x[i, f] != x[min(i + 1, len(tile) - 1), f]
        leads = i + 1 < len(tile) and _CHANGE_COST * changes < len(weights)
        if follows:
            for f in range(len(weights)):
                new, old, weight, others = x[i, f], x[i - 1, f], weights[f], y[f]
                if new != old:
                    for j in range(len(row)):
                        sums[j] += weight * (step(new, others[j]) - step(old, others[j]))
        elif leads:
            sums[:] = 0.0
            _add_row_of_steps(sums, x[i], y, weights)
        else:
            _add_row_of_steps(row, x[i], y, weights)
        if follows or leads:
            add_scaled(row, sums, 1.0)
        follows = leads


@compiled
def _add_row_of_steps(row: Vector, x: Vector, y: Matrix, weights: Vector) -> None:
    for f in range(0, len(weights), 4):
        w0, w1, w2, w3 = weights[f], weights[f + 1], weights[f + 2], weights[f + 3]
        x0, x1, x2, x3 = x[f], x[f + 1], x[f + 2], x[f + 3]
        y0, y1, y2, y3 = y[f], y[f + 1], y[f + 2], y[f + 3]
        for j in range(len(row)):
            row[j] += (
                w0 * step(x0, y0[j])
                + w1 * step(x1, y1[j])
                + w2 * step(x2, y2[j])
                + w3 * step(x3, y3[j])
            )


@compiled
def factors(
    numbers: Matrix,
    ranks: Matrix,
    codes: NDArray[np.int32],
    rank_range: float,
    weights: Vector,
    additive: bool,
) -> tuple[Matrix, Matrix, Vector]:
    """Each row's (point, own, 1) and steps, and the steps' weights, of the features in use.

    For a distance, own is the point's squared length. For the `additive` term it is a half, plus
    the weighted steps from a middle row, and the steps' weights change sign.
    """
    (n, p), r = numbers.shape, ranks.shape[1]
    axes, used = np.flatnonzero(weights[:p]), np.flatnonzero(weights[p : p + r + codes.shape[1]])
    roots = np.sqrt(weights[:p])
    width = len(used) + -len(used) % 4
    products, steps, kept = np.ones((n, len(axes) + 2)), np.zeros((n, width)), np.zeros(width)
    for k, f in enumerate(used):
        kept[k] = -weights[p + f] if additive else weights[p + f]
    for i in range(n):
        square, from_middle = 0.0, 0.5
        for k, c in enumerate(axes):
            products[i, k] = numbers[i, c] * roots[c]
            square += products[i, k] ** 2
        for k, f in enumerate(used):
            steps[i, k] = ranks[i, f] / rank_range if f < r else codes[i, f - r]
            from_middle -= kept[k] * (abs(steps[i, k] - 0.5) if f < r else 0.5)
        products[i, len(axes)] = from_middle if additive else square
    return products, steps, kept


@compiled
def add_scaled(tile: Vector, other: Vector, weight: float) -> None:
    """tile += weight × other, on flattened tiles."""
    for k in range(len(tile)):
        tile[k] += weight * other[k]


@compiled
def gaussian(gram: Vector, distances: Vector, rate: float) -> None:
    """gram ← 1 + exp(−rate × D), on flattened tiles."""
    for k in range(len(gram)):
        gram[k] = 1.0 + _decay(rate * distances[k])


@compiled
def add_series(gram: Vector, distances: Vector, series: Vector) -> None:
    """gram += Σ_n series[n] exp(−POWERS[n] D), on flattened tiles."""
    c0, c1, c2, c3 = series[0], series[1], series[2], series[3]
    for k in range(len(gram)):
        term0 = first_term(distances[k])
        term1 = fourth_power(term0)
        term2 = fourth_power(term1)
        gram[k] += c0 * term0 + c1 * term1 + c2 * term2 + c3 * fourth_power(term2)


@compiled
def series_in_place(distances: Vector, series: Vector) -> None:
    """distances ← Σ_n series[n] exp(−POWERS[n] D), on a flattened tile."""
    c0, c1, c2, c3 = series[0], series[1], series[2], series[3]
    for k in range(len(distances)):
        term0 = first_term(distances[k])
        term1 = fourth_power(term0)
        term2 = fourth_power(term1)
        distances[k] = c0 * term0 + c1 * term1 + c2 * term2 + c3 * fourth_power(term2)
