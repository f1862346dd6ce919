"""SIMD vectors of doubles, for loops that are generated directly as LLVM IR.

Numba vectorises no loop that keeps a tile of sums in registers. Such a loop gets its arrays as
addresses and strides in bytes, so it needs nothing of how Numba represents an array.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import binding, ir
from numba import config

sources = (__file__,)  # see `compiled`


def _features() -> str:
    """The features of the processor that Numba compiles for, and by which it keys its cache."""
    chosen = getattr(config, "CPU_FEATURES", None)
    try:
        return str(binding.get_host_cpu_features().flatten() if chosen is None else chosen)
    except RuntimeError:  # LLVM cannot tell on some ARM systems
        return ""


LANES = 8 if "+avx512f" in _features() else 4
DOUBLE, INDEX = ir.DoubleType(), ir.IntType(64)
VECTOR = ir.VectorType(DOUBLE, LANES)
DOUBLE_BYTES, VECTOR_BYTES = 8, 8 * LANES
# LLVM 17 has only opaque pointers, and the llvmlite of LLVM 14 only typed ones.
_OPAQUE_POINTERS = binding.llvm_version_info >= (17,)


def unpack(builder: Any, values: Any) -> list[Any]:
    """The items of a tuple."""
    return [builder.extract_value(values, k) for k in range(len(values.type))]


def advance(builder: Any, start: Any, *moves: tuple[Any, Any]) -> Any:
    """start + Σ count × stride, over the pairs (count, stride) of Python's or LLVM's integers."""
    for move in moves:
        start = builder.add(start, builder.mul(*map(_index, move)))
    return start


@contextmanager
def loop(builder: Any, start: Any, stop: Any) -> Iterator[Any]:
    """Repeat the code that the block generates for each of `range(start, stop)`."""
    before = builder.block
    head, body, after = map(builder.append_basic_block, ("head", "body", "after"))
    builder.branch(head)
    builder.position_at_end(head)
    index = builder.phi(INDEX)
    index.add_incoming(_index(start), before)
    builder.cbranch(builder.icmp_signed("<", index, _index(stop)), body, after)
    builder.position_at_end(body)
    yield index
    index.add_incoming(builder.add(index, INDEX(1), flags=["nsw"]), builder.block)
    builder.branch(head)
    builder.position_at_end(after)


def spread(builder: Any, number: Any) -> Any:
    """A vector with this number in every lane."""
    first = builder.insert_element(VECTOR(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def load(builder: Any, address: Any, kind: Any = VECTOR) -> Any:
    named = {"typ": kind} if _OPAQUE_POINTERS else {}
    return builder.load(_pointer(builder, address, kind), align=DOUBLE_BYTES, **named)


def load_spread(builder: Any, address: Any) -> Any:
    """A vector with the number at this address in every lane."""
    return spread(builder, load(builder, address, DOUBLE))


def store(builder: Any, vector: Any, address: Any) -> None:
    builder.store(vector, _pointer(builder, address, VECTOR), align=DOUBLE_BYTES)


def apply(builder: Any, name: str, *vectors: Any) -> Any:
    """LLVM's function of this name, lane by lane."""
    signature = ir.FunctionType(VECTOR, [VECTOR] * len(vectors))
    function = builder.module.declare_intrinsic(f"llvm.{name}.v{LANES}f64", fnty=signature)
    return builder.call(function, vectors)


def new_sum(builder: Any) -> Any:
    """An accumulator in a register, set to zero here."""
    with builder.goto_entry_block():  # LLVM keeps a variable in a register only if it starts there
        total = builder.alloca(VECTOR)
    builder.store(VECTOR(None), total)
    return total


def add_product(builder: Any, total: Any, first: Any, second: Any) -> None:
    builder.store(apply(builder, "fmuladd", first, second, builder.load(total)), total)


def _index(value: Any) -> Any:
    return INDEX(value) if isinstance(value, int) else value


def _pointer(builder: Any, address: Any, kind: Any) -> Any:
    return builder.inttoptr(address, ir.PointerType() if _OPAQUE_POINTERS else kind.as_pointer())
