"""The terms of `loops`, summed over all features while a few rows and columns stay in registers."""

from functools import partial
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from hyperkernels.runtime import simd
from hyperkernels.runtime.arrays import Matrix
from hyperkernels.runtime.compiled import COMPILING, compiled

# Eight vectors of sums leave registers for their operands. Two terms take half as many rows.
STRIP_ROWS, _VECTORS = 4, 2
STRIP_WIDTH = _VECTORS * simd.LANES
_BYTES, _STRIP_BYTES = simd.DOUBLE_BYTES, _VECTORS * simd.VECTOR_BYTES


def _strip(n_terms: int) -> Any:
    """Fills a strip of the terms from t on, for a tile's rows from i on and its columns from j."""

    def typed(_: Any, arrays: Any, sizes: Any, place: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            located, sizes, (t, i, j) = (simd.unpack(builder, each) for each in arguments)
            width, n_axes, n_ranks, n_steps = sizes

            def address(array: Any, *indices: Any) -> Any:
                start, *strides = simd.unpack(builder, array)
                return simd.advance(builder, start, *zip(indices, strides, strict=True))

            terms, lefts, x, rights, y, weights = (partial(address, each) for each in located)
            ts = [builder.add(t, simd.INDEX(k)) for k in range(n_terms)]
            rows = [builder.add(i, simd.INDEX(k)) for k in range(STRIP_ROWS // n_terms)]
            strip = np.ndindex(len(ts), len(rows), _VECTORS)
            sums = {each: simd.new_sum(builder) for each in strip}

            def vector(start: Any, v: int) -> Any:
                return simd.advance(builder, start, (v, simd.VECTOR_BYTES))

            with simd.loop(builder, 0, n_axes) as axis:
                for (a, r, v), total in sums.items():
                    right = simd.load(builder, vector(rights(ts[a], axis, 0), v))
                    left = simd.load_spread(builder, lefts(ts[a], rows[r], axis))
                    simd.add_product(builder, total, left, right)
            for step, start, stop in (_rank_step, 0, n_ranks), (_code_step, n_ranks, n_steps):
                with simd.loop(builder, start, stop) as f:
                    for (a, r, v), total in sums.items():  # LLVM merges the repeated steps
                        own = simd.load_spread(builder, x(rows[r], f))
                        other = simd.load(builder, vector(y(f, 0), v))
                        weight = simd.load_spread(builder, weights(ts[a], f))
                        simd.add_product(builder, total, weight, step(builder, own, other))
            for (a, r, v), total in sums.items():
                at = simd.advance(builder, j, (rows[r], width))
                simd.store(builder, builder.load(total), vector(terms(ts[a], at), v))

        return types.void(arrays, sizes, place), generate

    return intrinsic(typed)


def _rank_step(builder: Any, first: Any, second: Any) -> Any:
    return simd.apply(builder, "fabs", builder.fsub(first, second))


def _code_step(builder: Any, first: Any, second: Any) -> Any:
    difference, one = _rank_step(builder, first, second), simd.VECTOR(1.0)
    return builder.select(builder.fcmp_ordered("<", difference, one), difference, one)


_one_term, _two_terms = _strip(1), _strip(2)


def packed_in_strips(columns: Matrix) -> Matrix:
    """From a row of features for each column, to shape (strips, features, `STRIP_WIDTH`).

    There must be a whole number of strips.
    """
    strips = columns.reshape(len(columns) // STRIP_WIDTH, STRIP_WIDTH, columns.shape[1])
    return np.ascontiguousarray(strips.transpose(0, 2, 1))


@compiled
def sum_in_strips(
    terms: Matrix,
    lefts: Matrix,
    rights: Matrix,
    weights: Matrix,
    counts: tuple[int, int, int],
    rows: tuple[int, int],
    columns: tuple[int, int],
) -> None:
    """terms[t] ← the flattened tile of term t on these rows and columns, but for the texts.

    `counts` are those of a term's factors, of the ranks, and of all the steps to be summed. A strip
    may reach past the tile, so `lefts` and `terms` have room for one more. The strips go from right
    to left, so what runs over the end of a row is overwritten.
    """
    (first, last), (left, right), (depth, n_ranks, n_steps) = rows, columns, counts
    count, width, n_axes = len(terms), right - left, len(terms) * depth
    if not COMPILING:
        x, y = lefts[first:last], np.hstack(list(rights))[:, left:right]
        steps = np.minimum(np.abs(x[:, None, n_axes:] - y[n_axes:].T), 1)[..., :n_steps]
        for t, own in enumerate(np.arange(n_axes).reshape(count, depth)):
            terms[t, : len(x) * width] = (x[:, own] @ y[own] + steps @ weights[t, :n_steps]).flat
        return
    of_lefts, row_bytes = np.int64(lefts.ctypes.data) + first * lefts.strides[0], lefts.strides[0]
    sizes = width, depth, n_ranks, n_steps
    for j in range((width - 1) // STRIP_WIDTH * STRIP_WIDTH, -1, -STRIP_WIDTH):
        of_rights = np.int64(rights.ctypes.data) + (left + j) // STRIP_WIDTH * rights.strides[0]
        arrays = (  # each is given as its address and its strides
            (np.int64(terms.ctypes.data), terms.strides[0], _BYTES),
            (of_lefts, _BYTES * depth, row_bytes, _BYTES),
            (of_lefts + _BYTES * n_axes, row_bytes, _BYTES),
            (of_rights, _STRIP_BYTES * depth, _STRIP_BYTES, _BYTES),
            (of_rights + _STRIP_BYTES * n_axes, _STRIP_BYTES, _BYTES),
            (np.int64(weights.ctypes.data), weights.strides[0], _BYTES),
        )
        for t in range(0, count - 1, 2):
            for top in range(0, last - first, STRIP_ROWS // 2):
                _two_terms(arrays, sizes, (t, top, j))
        for top in range(0, last - first if count % 2 else 0, STRIP_ROWS):
            _one_term(arrays, sizes, (count - 1, top, j))
