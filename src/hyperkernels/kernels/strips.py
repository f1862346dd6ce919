"""The terms of `tiles`, summed over all features while a few rows and columns stay in registers."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from hyperkernels.runtime import simd
from hyperkernels.runtime.arrays import Matrix
from hyperkernels.runtime.compiled import compiled

# Eight vectors of sums leave registers for their operands. Two terms take half as many rows.
_ROWS, _VECTORS = 4, 2
_WIDTH = _VECTORS * simd.LANES


def _strip(n_terms: int) -> Any:
    """Fills a strip of the terms from t on, for a tile's rows from i on and its columns from j."""

    def typed(
        _: Any, terms: Any, lefts: Any, x: Any, rights: Any, y: Any, weights: Any, place: Any
    ) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            index = cgutils.intp_t
            t, i, j, width, n_ranks = cgutils.unpack_tuple(builder, arguments[6])

            def opened(kind: Any, value: Any) -> Any:
                array = context.make_array(kind)(context, builder, value)
                shape = cgutils.unpack_tuple(builder, array.shape)
                return shape, lambda *at: cgutils.get_item_pointer(
                    context, builder, kind, array, at
                )

            shapes, addresses = zip(*map(opened, signature.args[:6], arguments), strict=False)
            of_terms, of_lefts, of_x, of_rights, of_y, of_weights = addresses
            ts = [builder.add(t, index(k)) for k in range(n_terms)]
            rows = [builder.add(i, index(k)) for k in range(_ROWS // n_terms)]
            lanes = [index(k * simd.LANES) for k in range(_VECTORS)]
            strip = np.ndindex(len(ts), len(rows), len(lanes))
            sums = {each: simd.new_sum(builder) for each in strip}

            def number(address: Any) -> Any:
                return simd.spread(builder, builder.load(address))

            with cgutils.for_range(builder, shapes[1][2]) as axis:
                for (a, r, v), total in sums.items():
                    right = simd.load(builder, of_rights(ts[a], axis.index, lanes[v]))
                    left = number(of_lefts(ts[a], rows[r], axis.index))
                    simd.add_product(builder, total, left, right)
            for step, start, stop in (
                (_rank_step, index(0), n_ranks),
                (_code_step, n_ranks, shapes[4][0]),
            ):
                with cgutils.for_range_slice(builder, start, stop, index(1)) as (f, _):
                    for (a, r, v), total in sums.items():  # LLVM takes a repeated step once
                        own, other = number(of_x(rows[r], f)), simd.load(builder, of_y(f, lanes[v]))
                        weight = number(of_weights(ts[a], f))
                        simd.add_product(builder, total, weight, step(builder, own, other))
            for (a, r, v), total in sums.items():
                at = builder.add(builder.mul(rows[r], width), builder.add(j, lanes[v]))
                simd.store(builder, builder.load(total), of_terms(ts[a], at))

        return types.void(terms, lefts, x, rights, y, weights, place), generate

    return intrinsic(typed)


def _rank_step(builder: Any, first: Any, second: Any) -> Any:
    return simd.apply(builder, "fabs", builder.fsub(first, second))


def _code_step(builder: Any, first: Any, second: Any) -> Any:
    difference, one = _rank_step(builder, first, second), simd.VECTOR(1.0)
    return builder.select(builder.fcmp_ordered("<", difference, one), difference, one)


_one_term, _two_terms = _strip(1), _strip(2)


@compiled
def holds_a_strip(n_rows: int, n_columns: int) -> bool:
    return n_rows >= _ROWS and n_columns >= _WIDTH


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
    """As `tiles.sum_terms`, on a tile that `holds_a_strip`. The last strips overlap the others."""
    (first, last), (left, right) = rows, columns
    height, width, (count, _, depth) = last - first, right - left, lefts.shape
    own, own_steps = lefts[:, first:last], np.ascontiguousarray(x[:, first:last].T)
    others, other_steps = np.empty((count, depth, _WIDTH)), np.empty((len(y), _WIDTH))
    for start in range(0, width, _WIDTH):
        j = min(start, width - _WIDTH)
        for t in range(count):
            _pack(others[t], rights[t], left + j)
        _pack(other_steps, y, left + j)
        for t in range(0, count - 1, 2):
            for top in range(0, height, _ROWS // 2):
                place = t, min(top, height - _ROWS // 2), j, width, min(n_ranks, len(y))
                _two_terms(terms, own, own_steps, others, other_steps, weights, place)
        for top in range(0, height if count % 2 else 0, _ROWS):
            place = count - 1, min(top, height - _ROWS), j, width, min(n_ranks, len(y))
            _one_term(terms, own, own_steps, others, other_steps, weights, place)


@compiled
def _pack(strip: Matrix, by_feature: Matrix, first: int) -> None:
    """A copy lies in few cache lines, which cannot evict each other."""
    for f in range(len(strip)):
        for lane in range(_WIDTH):
            strip[f, lane] = by_feature[f, np.uintp(first + lane)]
