"""The default span's gradient, over bands of the Gram matrix's lower triangle.

A call does all that a band needs while it is in the cache, and without the GIL.
`kernels.tiles.loops` describes the terms.

A band has `BAND` rows, and the columns up to its last row. A packed triangle stores its bands one
after another.
"""

from typing import Any

import numpy as np

from hyperkernels.kernels.tiles.loops import (
    POWERS,
    fourth_power,
    step,
)
from hyperkernels.runtime.arrays import Indices, Matrix
from hyperkernels.runtime.compiled import compiled

BAND = 16


def packed_start(first: Any) -> Any:
    """Where the band with this first row starts in a packed triangle. `first` may be an array."""
    return first * (first + BAND) // 2


def pull_back(
    by_gram: Matrix,
    decays: Matrix,
    firsts: Indices,
    starts: Indices,
    numbers: Matrix,
    steps: Matrix,
    texts: Matrix | None,
    series: Matrix,
) -> tuple[Matrix, ...]:
    """Sums over these bands, with W = dQ/dterm on the lower triangle, for each term.

    They are W × numbers, (W + W')1, Σ W × each step, Σ W × each text's inner products, and at last
    each series' Σ dQ/dK × its powers. A band's diagonal block holds each pair twice, so it counts
    half.
    """
    n, count = len(by_gram), len(series) + 1
    n_texts = 0 if texts is None else len(texts)
    memory = np.zeros((count + count % 2, BAND * n))
    shapes = (
        (count, n, numbers.shape[1]),
        (count, n),
        (len(memory), len(steps)),
        (count, n_texts),
    )
    sums = *map(np.zeros, shapes), np.zeros_like(series)
    _add_bands(by_gram, decays, firsts, starts, numbers, steps, texts, series, memory, sums)
    return sums


@compiled
def _add_bands(
    by_gram: Matrix,
    decays: Matrix,
    firsts: Indices,
    starts: Indices,
    numbers: Matrix,
    steps: Matrix,
    texts: Matrix | None,
    series: Matrix,
    memory: Matrix,
    sums: tuple[Matrix, ...],
) -> None:
    n, count = len(by_gram), len(series) + 1
    products, degrees, by_steps, by_texts, by_series = sums
    for b in range(len(firsts)):
        first, last = firsts[b], min(firsts[b] + BAND, n)
        size, slopes = (last - first) * last, memory[0]
        for i in range(last - first):
            row, own = by_gram[first + i], slopes[i * last :]
            for j in range(last):
                own[j] = row[j] * (1.0 if j < first else 0.5)
        for s in range(len(series)):
            by_distances, stored = memory[s + 1], decays[s, starts[b] :]
            c0, c1 = series[s, 0] * POWERS[0], series[s, 1] * POWERS[1]
            c2, c3 = series[s, 2] * POWERS[2], series[s, 3] * POWERS[3]
            sum0 = sum1 = sum2 = sum3 = 0.0
            for k in range(size):
                slope, term0 = slopes[k], stored[k]
                term1 = fourth_power(term0)
                term2 = fourth_power(term1)
                term3 = fourth_power(term2)
                sum0 += slope * term0
                sum1 += slope * term1
                sum2 += slope * term2
                sum3 += slope * term3
                by_distances[k] = -slope * (c0 * term0 + c1 * term1 + c2 * term2 + c3 * term3)
            for k, total in enumerate((sum0, sum1, sum2, sum3)):
                by_series[s, k] += total
        for t in range(count):
            tile, degree = memory[t, :size], degrees[t]
            if numbers.shape[1]:
                np.dot(tile.reshape(last - first, last), numbers[:last], products[t, first:last])
            for i in range(last - first):
                own, total = tile[i * last :], 0.0
                for j in range(last):
                    degree[j] += own[j]
                    total += own[j]
                degree[first + i] += total
            if texts is not None:
                for c in range(len(texts)):
                    inner, total = texts[c, starts[b] :], 0.0
                    for k in range(size):
                        total += tile[k] * inner[k]
                    by_texts[t, c] += total
        for i in range(first, last):
            at = (i - first) * last
            for t in range(0, len(memory), 2):
                one, two = memory[t, at:], memory[t + 1, at:]
                for f in range(0, len(steps), 4):
                    y0, y1, y2, y3 = steps[f], steps[f + 1], steps[f + 2], steps[f + 3]
                    x0, x1, x2, x3 = y0[i], y1[i], y2[i], y3[i]
                    u0 = u1 = u2 = u3 = v0 = v1 = v2 = v3 = 0.0
                    for j in range(last):
                        s0, s1 = step(x0, y0[j]), step(x1, y1[j])
                        s2, s3 = step(x2, y2[j]), step(x3, y3[j])
                        u0, u1 = u0 + one[j] * s0, u1 + one[j] * s1
                        u2, u3 = u2 + one[j] * s2, u3 + one[j] * s3
                        v0, v1 = v0 + two[j] * s0, v1 + two[j] * s1
                        v2, v3 = v2 + two[j] * s2, v3 + two[j] * s3
                    for k, total in enumerate((u0, u1, u2, u3, v0, v1, v2, v3)):
                        by_steps[t + k // 4, f + k % 4] += total
