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
_ROWS, _VECTORS = 4, 2
_WIDTH = _VECTORS * simd.LANES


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
            rows = [builder.add(i, simd.INDEX(k)) for k in range(_ROWS // n_terms)]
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


@compiled
def holds_a_strip(n_rows: int, n_columns: int) -> bool:
    return COMPILING and n_rows >= _ROWS and n_columns >= _WIDTH


@compiled
def sum_in_strips(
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
    """As `loops.sum_terms`, on a tile that `holds_a_strip`. The last strips overlap the others."""
    (first, last), (left, right) = rows, columns
    width, (count, _, depth) = right - left, lefts.shape
    own, own_steps = lefts[:, first:last], np.ascontiguousarray(x[:, first:last].T)
    others, other_steps = np.empty((count, depth, _WIDTH)), np.empty((len(y), _WIDTH))
    sizes = width, depth, min(n_ranks, len(y)), len(y)
    for start in range(0, width, _WIDTH):
        j = min(start, width - _WIDTH)
        for t in range(count):
            _pack(others[t], rights[t], left + j)
        _pack(other_steps, y, left + j)
        _fill(terms, own, own_steps, others, other_steps, weights, sizes, j)


@compiled
def _fill(
    terms: Matrix,
    lefts: Matrix,
    x: Matrix,
    rights: Matrix,
    y: Matrix,
    weights: Matrix,
    sizes: tuple[int, int, int, int],
    j: int,
) -> None:
    """All strips from column j on. The caller keeps the arrays alive while we use addresses."""
    arrays = (
        _located(terms),
        _located(lefts),
        _located(x),
        _located(rights),
        _located(y),
        _located(weights),
    )
    count, height = lefts.shape[:2]
    for t in range(0, count - 1, 2):
        for top in range(0, height, _ROWS // 2):
            _two_terms(arrays, sizes, (t, min(top, height - _ROWS // 2), j))
    for top in range(0, height if count % 2 else 0, _ROWS):
        _one_term(arrays, sizes, (count - 1, min(top, height - _ROWS), j))


@compiled
def _located(array: Matrix) -> tuple[Any, ...]:
    """Its address, and then its strides."""
    return (np.int64(array.ctypes.data),) + array.strides  # noqa: RUF005 - Numba cannot unpack here


@compiled
def _pack(strip: Matrix, by_feature: Matrix, first: int) -> None:
    """Copy a strip to contiguous memory, whose cache lines cannot evict each other."""
    for f in range(len(strip)):
        for lane in range(_WIDTH):
            strip[f, lane] = by_feature[f, np.uintp(first + lane)]
