"""Cholesky's factorisation A = R'R and the inverse M = R'⁻¹, compiled, on small square blocks.

Below a few thousand rows LAPACK reaches half of GEMM's rate or less, as it packs its operands anew
for every product. Here they are packed once, and all but the diagonal blocks is one operation,
`_multiply`. `blocks[j]` is the j-th panel of columns. Block (i, j) of R is `blocks[j, i]`, for
i ≤ j, and that of M is `blocks[j, i + 1]`, for i ≥ j. The matrix is padded with the identity.

`rows` and `columns` are (start, stop) in blocks, so that threads can share a matrix.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from hyperkernels.runtime import simd
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.compiled import COMPILING, compiled

# Nine vectors of sums hide a multiply-add's latency, and leave registers for their operands.
_STRIP_ROWS, _STRIP_VECTORS = 3, 3
SIDE = _STRIP_VECTORS * simd.LANES
_BLOCK_BYTES = SIDE**2 * simd.DOUBLE_BYTES
_CACHE_LINE = 64
_DEPTH = 256 // SIDE  # so many blocks of a panel stay in the L1 cache

BlockRange = tuple[int, int]
Place = tuple[int, int]  # a panel, and a block in it


def allocate(n: int) -> Matrix:
    """Each panel ends in two more blocks: the inverse of its diagonal block of R, and scratch."""
    count = -(-n // SIDE)
    size = count * (count + 3) * SIDE**2
    memory = np.empty(size + _CACHE_LINE // 8)
    first = -memory.ctypes.data % _CACHE_LINE // 8
    return memory[first : first + size].reshape(count, count + 3, SIDE, SIDE)


def _vectorised_product(
    _: Any, target: Any, lefts: Any, rights: Any, depth: Any, scale: Any, base: Any
) -> Any:
    """`_multiply` on the addresses of its blocks, over `depth` rows of the two panels."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, lefts, rights, depth, scale, before = arguments

        def at(start: Any, row: Any, column: Any) -> Any:
            row_bytes = SIDE * simd.DOUBLE_BYTES
            return simd.advance(builder, start, (row, row_bytes), (column, simd.DOUBLE_BYTES))

        lanes = [k * simd.LANES for k in range(_STRIP_VECTORS)]
        with simd.loop(builder, 0, SIDE // _STRIP_ROWS) as strip:
            lines = [
                simd.advance(builder, simd.INDEX(i), (strip, _STRIP_ROWS))
                for i in range(_STRIP_ROWS)
            ]
            sums = {each: simd.new_sum(builder) for each in np.ndindex(len(lines), len(lanes))}
            with simd.loop(builder, 0, depth) as r:
                row = [simd.load(builder, at(rights, r, lane)) for lane in lanes]
                column = [simd.load_spread(builder, at(lefts, r, line)) for line in lines]
                for (i, k), total in sums.items():
                    simd.add_product(builder, total, column[i], row[k])
            for (i, k), total in sums.items():
                value = builder.fmul(simd.spread(builder, scale), builder.load(total))
                if base != types.none:
                    value = builder.fadd(value, simd.load(builder, at(before, lines[i], lanes[k])))
                simd.store(builder, value, at(target, lines[i], lanes[k]))

    return types.void(*[types.int64] * 4, types.float64, base), generate


_product: Any = intrinsic(_vectorised_product)


@compiled
def _address(blocks: Matrix, place: Place) -> int:
    offset = (place[0] * blocks.shape[1] + place[1]) * _BLOCK_BYTES
    return int(np.int64(blocks.ctypes.data)) + offset


@compiled
def _multiply(
    blocks: Matrix,
    out: Place,
    left: Place,
    right: Place,
    count: int,
    scale: float,
    base: Place | None,
) -> None:
    """out ← scale × Σ_k left_k' right_k, over `count` blocks down two panels, plus any `base`."""
    if COMPILING:
        places = _address(blocks, out), _address(blocks, left), _address(blocks, right)
        if base is None:
            _product(*places, count * SIDE, scale, None)
        else:
            _product(*places, count * SIDE, scale, _address(blocks, base))
    else:
        lefts = blocks[left[0], left[1] : left[1] + count].reshape(-1, SIDE)
        rights = blocks[right[0], right[1] : right[1] + count].reshape(-1, SIDE)
        blocks[out] = scale * (lefts.T @ rights) + (0.0 if base is None else blocks[base])


@compiled
def pack(
    blocks: Matrix, matrix: Matrix, chosen: Indices, ridges: Vector, columns: BlockRange
) -> None:
    """Copy in A = matrix[chosen][:, chosen] + diag(ridges), from its lower triangle."""
    for j in range(columns[0], columns[1]):
        for c in range(SIDE):
            k = j * SIDE + c
            given = k < len(chosen)
            line = matrix[chosen[k] if given else 0]
            for i in range(j):
                for r in range(SIDE):
                    column = np.uintp(chosen[np.uintp(i * SIDE + r)])
                    blocks[j, i, r, c] = line[column] if given else 0.0
            for r in range(SIDE):
                blocks[j, j, r, c] = line[chosen[j * SIDE + r]] if given and r <= c else 0.0
            blocks[j, j, c, c] += ridges[k] if given else 1.0


@compiled
def factorise(blocks: Matrix, rows: BlockRange, columns: BlockRange) -> bool:
    """These blocks of R, from those above them and on the diagonal; False if a pivot fails."""
    inverse, scratch = len(blocks) + 1, len(blocks) + 2
    done = rows[0] - rows[0] % _DEPTH
    for top in range(0, done, _DEPTH):
        for i in range(rows[0], rows[1]):
            for j in range(max(i, columns[0]), columns[1]):
                _multiply(blocks, (j, i), (i, top), (j, top), _DEPTH, -1.0, (j, i))
    for i in range(rows[0], rows[1]):
        for j in range(max(i, columns[0]), columns[1]):
            _multiply(blocks, (j, scratch), (i, done), (j, done), i - done, -1.0, (j, i))
            if i < j:
                _multiply(blocks, (j, i), (i, inverse), (j, scratch), 1, 1.0, None)
                continue
            for r in range(SIDE):
                if not blocks[i, scratch, r, r] > 0:
                    return False
                scale = 1 / np.sqrt(blocks[i, scratch, r, r])
                for c in range(SIDE):
                    blocks[i, i, r, c] = blocks[i, scratch, r, c] * scale if c >= r else 0.0
                for k in range(r + 1, SIDE):
                    for c in range(k, SIDE):
                        blocks[i, scratch, k, c] -= blocks[i, i, r, k] * blocks[i, i, r, c]
            _invert_diagonal(blocks, i)
    return True


@compiled
def _invert_diagonal(blocks: Matrix, i: int) -> None:
    for r in range(SIDE):
        scale = 1 / blocks[i, i, r, r]
        for c in range(SIDE):
            total = 1.0 if c == r else 0.0
            for k in range(c, r):
                total -= blocks[i, i, k, r] * blocks[i, i + 1, k, c]
            blocks[i, i + 1, r, c] = blocks[i, len(blocks) + 1, c, r] = total * scale


@compiled
def invert(blocks: Matrix, rows: BlockRange, columns: BlockRange) -> None:
    """These blocks of M, from R and those above them."""
    inverse, scratch = len(blocks) + 1, len(blocks) + 2
    for i in range(rows[0], rows[1]):
        for j in range(columns[0], min(i, columns[1])):
            _multiply(blocks, (j, scratch), (i, j), (j, j + 1), i - j, -1.0, None)
            _multiply(blocks, (j, i + 1), (i, inverse), (j, scratch), 1, 1.0, None)


@compiled
def write_inverse(blocks: Matrix, matrix: Matrix, columns: BlockRange) -> None:
    """These columns of A⁻¹ = M'M from the diagonal down, and their mirror image."""
    scratch, n = len(blocks) + 2, len(matrix)
    for i in range(columns[0], len(blocks)):
        for j in range(columns[0], min(i + 1, columns[1])):
            _multiply(blocks, (j, scratch), (i, i + 1), (j, i + 1), len(blocks) - i, 1.0, None)
            top, left = np.uintp(i * SIDE), np.uintp(j * SIDE)
            for r in range(np.uintp(min(SIDE, n - i * SIDE))):
                for c in range(np.uintp(min(SIDE, n - j * SIDE))):
                    matrix[top + r, left + c] = matrix[left + c, top + r] = blocks[j, scratch, r, c]


@compiled
def add_squared_columns(blocks: Matrix, sums: Vector, columns: BlockRange) -> None:
    """sums += the diagonal of A⁻¹ = M'M, in these columns."""
    side = blocks.shape[2]
    for j in range(columns[0], columns[1]):
        own = sums[j * side :]
        for i in range(j + 1, len(blocks) + 1):
            for r in range(side):
                for c in range(side):
                    own[c] += blocks[j, i, r, c] * blocks[j, i, r, c]


@compiled
def solve(blocks: Matrix, x: Vector) -> None:
    """x ← A⁻¹x, from R. It has a value for each padded row, and then a block's worth of scratch."""
    count, side = len(blocks), blocks.shape[2]
    rest = x[count * side :]
    for j in range(count):
        own = x[j * side :]
        for i in range(j):
            _add_product(own, blocks[j, i], x[i * side :], -1.0, True)
        for c in range(side):
            rest[c], own[c] = own[c], 0.0
        _add_product(own, blocks[j, j + 1], rest, 1.0, False)
    for j in range(count - 1, -1, -1):
        own = x[j * side :]
        for c in range(side):
            rest[c], own[c] = own[c], 0.0
        _add_product(own, blocks[j, j + 1], rest, 1.0, True)
        for i in range(j):
            _add_product(x[i * side :], blocks[j, i], own, -1.0, False)


@compiled
def _add_product(out: Vector, block: Matrix, x: Vector, scale: float, transposed: bool) -> None:
    for r in range(SIDE):
        total = 0.0
        for c in range(SIDE):
            total += (block[c, r] if transposed else block[r, c]) * x[c]
        out[r] += scale * total
