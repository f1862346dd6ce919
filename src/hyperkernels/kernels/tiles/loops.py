"""The compiled loops of the learned kernel, over cache-sized tiles of pairs of rows.

A kernel is made of a few `Terms`. Term t of rows i and j is lefts[t, i] · rights[t, :, j], plus
Σ_f weights[t, f] × step(x[f, i], y[f, j]), plus its texts' inner products. A step is
min(|s − s'|, 1): the difference of two ranks in [0, 1], or 1 if two codes differ. Steps come in
fours, so that a loop over them is unrolled and loads and stores its sums less often.
"""

import math

import numpy as np
from numpy.typing import NDArray

from hyperkernels.kernels.tiles.strips import holds_a_strip, sum_in_strips
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.compiled import compiled

POWERS = np.array([1.0, 4.0, 16.0, 64.0])
# Terms are floored here, since smaller ones lead to denormals, which are many times slower.
_NEGLIGIBLE = 1e-30
_FARTHEST = 69.0
_TILE_ROWS, _TILE_COLUMNS = 32, 256
_CHANGE_COST = 5  # updating one feature, and keeping the sums, takes as long as adding this many
# exp(−700) is still a normal number; denormals are many times slower to compute with.
_LARGEST_EXPONENT = 700.0
_LOG2_E = math.log2(math.e)
_LN_2 = math.log(2)
# Taylor's series on |r| ≤ ½ ln 2, lowest power first; the remainder is below 1e-14.
_SERIES = tuple(1 / math.factorial(power) for power in range(12))


@compiled
def _decay(distance: float) -> float:
    """exp(−distance) for distance ≥ 0, never below exp(−700).

    The compiler can vectorise it; the C library's exponential is five times slower.
    """
    x = -min(distance, _LARGEST_EXPONENT)
    halvings = np.floor(x * _LOG2_E + 0.5)
    remainder = x - halvings * _LN_2
    # Estrin's scheme, whose short dependency chains are faster than Horner's single long one.
    c, r, squared = _SERIES, remainder, remainder * remainder
    fourth = squared * squared
    low = (c[0] + c[1] * r) + (c[2] + c[3] * r) * squared
    middle = (c[4] + c[5] * r) + (c[6] + c[7] * r) * squared
    high = (c[8] + c[9] * r) + (c[10] + c[11] * r) * squared
    value = low + fourth * (middle + fourth * high)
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
def fourth_power(term: float) -> float:
    squared = term * term
    return max(squared * squared, _NEGLIGIBLE)


@compiled
def factors(
    numbers: Matrix,
    mixed: Matrix,
    ranks: Matrix,
    codes: NDArray[np.int32],
    rank_range: float,
    norms: Matrix,
    weights: Matrix,
    axes: Indices,
    used: Indices,
    additive: bool,
    as_columns: bool,
) -> tuple[Matrix, Matrix]:
    """The `lefts` or `rights` of these rows on the numbers in `axes`, and their `used` steps.

    With z a row's numbers, a left is (z, own, 1) and a right is (∓2 × weights × z, 1, own). In a
    distance, `own` is the row's weighted squared length, so the product is ‖z‖² + ‖z'‖² − 2z'z. The
    first distance uses the `mixed` numbers. The `additive` term comes before all others, and its
    `own` is ½ plus the weighted steps from a middle row.
    """
    (n, p), r, width = numbers.shape, ranks.shape[1], len(axes)
    products = np.ones((len(weights), n, width + 2))
    steps = np.zeros((len(used) + -len(used) % 4, n))
    for k in range(len(used)):
        for i in range(n):
            steps[k, i] = ranks[i, used[k]] / rank_range if used[k] < r else codes[i, used[k] - r]
    for t in range(len(weights)):
        points, sums = mixed if t == int(additive) else numbers, additive and t == 0
        for i in range(n):
            own = 0.0
            for k in range(width):
                value, weight = points[i, axes[k]], weights[t, axes[k]]
                products[t, i, k] = value * ((2 if sums else -2) * weight if as_columns else 1.0)
                own += weight * value * value
            for c in range(len(norms)):
                own += weights[t, weights.shape[1] - len(norms) + c] * norms[c, i]
            if sums:
                own = 0.5
                for k in range(len(used)):
                    own += weights[0, p + used[k]] * (
                        abs(steps[k, i] - 0.5) if used[k] < r else 0.5
                    )
            products[t, i, width + as_columns] = own
    return np.ascontiguousarray(products.transpose(0, 2, 1)) if as_columns else products, steps


@compiled
def sum_terms(
    terms: Matrix,
    lefts: Matrix,
    x: Matrix,
    rights: Matrix,
    y: Matrix,
    weights: Matrix,
    n_ranks: int,
    rows: tuple[int, int],
    columns: tuple[int, int],
) -> None:
    """terms[t] ← the flattened tile of term t on these rows and columns, but for the texts.

    The first `n_ranks` steps are ranks. If a row differs from the one before in few features, as
    along a permutation for SHAP values, that row's sums are updated instead of computed anew.
    """
    (first, last), (left, right) = rows, columns
    width, changes = right - left, 0
    for f in range(len(x)):
        along = x[f, first:last]
        for i in range(len(along) - 1):
            changes += along[i] != along[i + 1]
    if holds_a_strip(last - first, width):
        incremental = _CHANGE_COST * changes < len(x) * (last - first)
        stepped = y[:0] if incremental else y
        sum_in_strips(terms, lefts, x, rights, stepped, weights, n_ranks, rows, columns)
        if not incremental:
            return
    else:
        for t in range(len(terms)):
            for i in range(first, last):
                row = terms[t, (i - first) * width :][:width]
                row.fill(0.0)
                for k in range(lefts.shape[2]):
                    add_scaled(row, rights[t, k, left:], lefts[t, i, k])
    sums, from_previous = np.empty((len(terms), width)), False
    for i in range(first, last):
        at, changes = (i - first) * width, 0
        for f in range(len(x)):
            changes += x[f, i] != x[f, min(i + 1, last - 1)]
        to_next = i + 1 < last and _CHANGE_COST * changes < len(x)
        if not from_previous:
            if to_next:
                sums.fill(0.0)
            _add_steps(
                sums if to_next else terms, 0 if to_next else at, x, i, y, left, width, weights
            )
        for t in range(len(terms) if from_previous or to_next else 0):
            row, own = terms[t, at:], sums[t]
            for f in range(len(x) if from_previous else 0):
                if x[f, i] != x[f, i - 1]:
                    new, old, weight, others = x[f, i], x[f, i - 1], weights[t, f], y[f, left:]
                    for j in range(width):
                        own[j] += weight * (step(new, others[j]) - step(old, others[j]))
            for j in range(width):
                row[j] += own[j]
        from_previous = to_next


@compiled
def _add_steps(
    terms: Matrix, at: int, x: Matrix, i: int, y: Matrix, left: int, width: int, weights: Matrix
) -> None:
    for t in range(len(terms)):
        row, u = terms[t, at:], weights[t]
        for f in range(0, len(x), 4):
            y0, y1, y2, y3 = y[f, left:], y[f + 1, left:], y[f + 2, left:], y[f + 3, left:]
            x0, x1, x2, x3 = x[f, i], x[f + 1, i], x[f + 2, i], x[f + 3, i]
            u0, u1, u2, u3 = u[f], u[f + 1], u[f + 2], u[f + 3]
            for j in range(width):
                s0, s1, s2, s3 = step(x0, y0[j]), step(x1, y1[j]), step(x2, y2[j]), step(x3, y3[j])
                row[j] += u0 * s0 + u1 * s1 + u2 * s2 + u3 * s3


@compiled
def add_series(values: Vector, distances: Vector, series: Vector) -> None:
    """values += Σ_n series[n] exp(−POWERS[n] D) and distances ← exp(−D), on flattened tiles."""
    c0, c1, c2, c3 = series[0], series[1], series[2], series[3]
    for k in range(len(values)):
        distances[k] = _decay(min(distances[k], _FARTHEST))
    for k in range(len(values)):
        term0 = distances[k]
        term1 = fourth_power(term0)
        term2 = fourth_power(term1)
        values[k] += c0 * term0 + c1 * term1 + c2 * term2 + c3 * fourth_power(term2)


@compiled
def add_scaled(tile: Vector, other: Vector, weight: float) -> None:
    """tile += weight × the start of `other`, on flattened tiles."""
    for k in range(len(tile)):
        tile[k] += weight * other[k]


@compiled
def evaluate(
    lefts: Matrix,
    x: Matrix,
    rights: Matrix,
    y: Matrix,
    weights: Matrix,
    n_ranks: int,
    texts: Matrix,
    text_weights: Matrix,
    series: Matrix,
) -> Matrix:
    """The series of each of the last terms, plus any one term before them, for all pairs."""
    m, n = lefts.shape[1], rights.shape[2]
    values = np.empty((m, n))
    memory = np.empty((len(series) + 1, min(m, _TILE_ROWS) * _TILE_COLUMNS))
    terms = memory[len(memory) - len(lefts) :]
    for left in range(0, n, _TILE_COLUMNS):
        width = min(_TILE_COLUMNS, n - left)
        for first in range(0, m, _TILE_ROWS):
            last = min(first + _TILE_ROWS, m)
            tile = (first, last), (left, left + width)
            sum_terms(terms, lefts, x, rights, y, weights, n_ranks, *tile)
            for c in range(len(texts)):
                for t in range(len(terms)):
                    for i in range(first, last):
                        row = terms[t, (i - first) * width :][:width]
                        add_scaled(row, texts[c, i, left:], text_weights[t, c])
            total = memory[0, : (last - first) * width]
            if len(terms) == len(series):
                total.fill(0.0)
            for s in range(len(series)):
                add_series(total, memory[s + 1], series[s])
            for i in range(first, last):
                out, own = values[i, left:], total[(i - first) * width :]
                for j in range(width):
                    out[j] = own[j]
    return values


@compiled
def gaussian(gram: Vector, distances: Vector, rate: float) -> None:
    """gram ← 1 + exp(−rate × D), on flattened tiles."""
    for k in range(len(gram)):
        gram[k] = 1.0 + _decay(rate * distances[k])


@compiled
def sum_distances(
    chosen: Indices,
    numbers: Matrix,
    ranks: Matrix,
    codes: NDArray[np.int32],
    rank_range: float,
    of_squares: Vector,
    of_numbers: Vector,
    used: Indices,
    weights: Vector,
    y: Matrix,
    shares: Vector,
) -> Vector:
    """For each chosen row, a quadratic in its numbers, plus its steps from `y` by their `shares`.

    Rows are read where they lie, since gathering them would take longer than this.
    """
    sums, r = np.empty(len(chosen)), ranks.shape[1]
    for k in range(len(chosen)):
        i, total = chosen[k], 0.0
        for c in range(len(of_numbers)):
            total += numbers[i, c] * (of_squares[c] * numbers[i, c] + of_numbers[c])
        for f in range(len(used)):
            own = ranks[i, used[f]] / rank_range if used[f] < r else codes[i, used[f] - r]
            steps = 0.0
            for j in range(len(shares)):
                steps += shares[j] * step(own, y[f, j])
            total += weights[f] * steps
        sums[k] = total
    return sums
