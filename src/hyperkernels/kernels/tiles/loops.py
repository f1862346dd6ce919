"""The compiled loops of the learned kernel, over cache-sized tiles of pairs of rows.

A kernel is made of a few `Terms`. Each row has some factors for each term, and then its ranks and
codes. Those of a tile's rows are the `lefts`, and those of its columns the `rights`, which are
packed in strips. A term of two rows is the product of their factors, plus Σ_f weights[t, f] × their
step in feature f, plus their texts' inner products. A step is min(|s − s'|, 1): the difference of
two ranks in [0, 1], or 1 if two codes differ.
"""

import math

import numpy as np
from numpy.typing import NDArray

from hyperkernels.kernels.tiles.strips import STRIP_WIDTH, sum_in_strips
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.compiled import compiled

POWERS = np.array([1.0, 4.0, 16.0, 64.0])
# Terms are floored here, since smaller ones lead to denormals, which are many times slower.
_NEGLIGIBLE = 1e-30
_FARTHEST = 69.0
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
def fill_factors(
    factors: Matrix,
    numbers: Matrix,
    mixed: Matrix,
    ranks: Matrix,
    codes: NDArray[np.int32],
    rank_range: float,
    texts: Matrix,
    weights: Matrix,
    axes: Indices,
    used: Indices,
    additive: bool,
    as_columns: bool,
) -> None:
    """For each row, its factors on the numbers in `axes`, and then its `used` ranks and codes.

    With z a row's numbers, a left is (z, own, 1) and a right is (∓2 × weights × z, 1, own). In a
    distance, `own` is the row's weighted squared length, so the product is ‖z‖² + ‖z'‖² − 2z'z. The
    first distance uses the `mixed` numbers. The `additive` term comes before all others, and its
    `own` is ½ plus the weighted steps from a middle row. `texts` has their part of each length.
    """
    (n, p), r, width = numbers.shape, ranks.shape[1], len(axes)
    for i in range(n):
        from_middle, at = 0.5, len(weights) * (width + 2)
        for k in range(len(used)):
            value = ranks[i, used[k]] / rank_range if used[k] < r else codes[i, used[k] - r]
            factors[i, at + k] = value
            from_middle += weights[0, p + used[k]] * (abs(value - 0.5) if used[k] < r else 0.5)
        for t in range(len(weights)):
            own, at, is_additive = 0.0, t * (width + 2), additive and t == 0
            for k in range(width):
                value = mixed[i, axes[k]] if t == additive else numbers[i, axes[k]]
                weighted = weights[t, axes[k]] * value
                factors[i, at + k] = (2 if is_additive else -2) * weighted if as_columns else value
                own += weighted * value
            factors[i, at + width + as_columns] = from_middle if is_additive else own + texts[i, t]
            factors[i, at + width + 1 - as_columns] = 1.0


@compiled
def _add_changed_steps(
    terms: Matrix,
    sums: Matrix,
    lefts: Matrix,
    rights: Matrix,
    weights: Matrix,
    rows: tuple[int, int],
    columns: tuple[int, int],
) -> None:
    """Add the steps to the `terms` of rows that differ from their predecessors in few features, as
    along a permutation for SHAP values. Each row updates the `sums` of the one before.
    """
    (first, last), (left, right), n_steps = rows, columns, weights.shape[1]
    width, at = right - left, lefts.shape[1] - n_steps
    strips = rights[left // STRIP_WIDTH : -(-right // STRIP_WIDTH)]
    for i in range(first, last):
        new, old, changes = lefts[i, at:], lefts[max(i - 1, first), at:], 0
        for f in range(n_steps):
            changes += new[f] != old[f]
        is_fresh = i == first or 2 * changes > n_steps
        for t in range(len(terms)):
            row, own = terms[t, (i - first) * width :], sums[t]
            for j in range(len(own) if is_fresh else 0):
                own[j] = 0.0
            for f in range(n_steps):
                gained, lost = weights[t, f], 0.0 if is_fresh else weights[t, f]
                now, before = new[f], old[f]
                for s in range(len(strips) if is_fresh or now != before else 0):
                    for lane in range(STRIP_WIDTH):
                        other, k = strips[s, at + f, lane], np.uintp(s * STRIP_WIDTH + lane)
                        own[k] += gained * step(now, other) - lost * step(before, other)
            for j in range(width):
                row[j] += own[j]


@compiled
def add_scaled(tile: Vector, other: Vector, weight: float) -> None:
    """tile += weight × the start of `other`, on flattened tiles."""
    for k in range(len(tile)):
        tile[k] += weight * other[k]


@compiled
def evaluate(
    values: Matrix,
    decays: Matrix,
    firsts: Indices,
    starts: Indices,
    shape: tuple[int, int],
    lefts: Matrix,
    rights: Matrix,
    weights: Matrix,
    counts: tuple[int, int, int],
    texts: Matrix | None,
    text_weights: Matrix,
    series: Matrix,
    memory: Matrix,
    sums: Matrix | None,
) -> None:
    """values ← the series of each of the last terms, plus any one term before them.

    The tiles have this `shape` at most, and start at the rows `firsts`. The texts' inner products
    for those rows are flat, and start at `starts`. If there is room for `decays`, the matrix is
    symmetric. Each tile then ends at the diagonal and is mirrored, and each series' exp(−D) is
    stored as the texts are. `counts` are as for `sum_in_strips`. The last two arguments are
    scratch, and with `sums` the steps are updated from row to row.

    Numba compiles no branch for an argument that is None, which shortens most first fits.
    """
    terms, is_symmetric = memory[len(memory) - len(weights) :], len(decays) > 0
    for left in range(0, values.shape[1], shape[1]):
        for b in range(len(firsts)):
            first, last = firsts[b], min(firsts[b] + shape[0], len(values))
            stride = last if is_symmetric else values.shape[1]
            width, height = min(shape[1], stride - left), last - first
            rows, columns, size = (first, last), (left, left + width), height * width
            sum_in_strips(terms, lefts, rights, weights, counts, rows, columns)
            if sums is not None:
                _add_changed_steps(terms, sums, lefts, rights, weights, rows, columns)
            if texts is not None:
                for c in range(len(texts)):
                    for t in range(len(terms)):
                        for i in range(height):
                            row, at = terms[t, i * width :], starts[b] + i * stride + left
                            add_scaled(row[:width], texts[c, at:], text_weights[t, c])
            total = memory[0]
            for k in range(size if len(terms) == len(series) else 0):
                total[k] = 0.0
            for s in range(len(series)):
                distances = memory[s + 1]
                decayed = decays[s, starts[b] :] if is_symmetric else distances
                c0, c1, c2, c3 = series[s, 0], series[s, 1], series[s, 2], series[s, 3]
                for k in range(size):
                    distances[k] = _decay(min(distances[k], _FARTHEST))
                for k in range(size):
                    term0 = distances[k]
                    term1 = fourth_power(term0)
                    term2 = fourth_power(term1)
                    total[k] += c0 * term0 + c1 * term1 + c2 * term2 + c3 * fourth_power(term2)
                for k in range(size if is_symmetric else 0):
                    decayed[k] = distances[k]
            for i in range(height):
                out, own = values[first + i, left:], total[i * width :]
                for j in range(width):
                    out[j] = own[j]
            for j in range(first if is_symmetric else 0):
                for i in range(height):
                    values[j, np.uintp(first + i)] = total[np.uintp(i * width + j)]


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
