"""The processor's vectors of doubles, for loops that are written in LLVM's own terms.

Numba vectorises no loop that keeps a tile of sums in registers.
"""

from typing import Any

from llvmlite import binding, ir
from numba import config
from numba.core import cgutils

sources = (__file__,)  # see `compiled`


def _features() -> str:
    """Of the processor that Numba compiles for, and files its cache under."""
    chosen = getattr(config, "CPU_FEATURES", None)
    try:
        return str(binding.get_host_cpu_features().flatten() if chosen is None else chosen)
    except RuntimeError:  # LLVM cannot tell on some ARM systems
        return ""


LANES = 8 if "+avx512f" in _features() else 4
VECTOR = ir.VectorType(ir.DoubleType(), LANES)


def spread(builder: Any, number: Any) -> Any:
    """A vector with this number in every lane."""
    first = builder.insert_element(VECTOR(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def load(builder: Any, address: Any) -> Any:
    return builder.load(builder.bitcast(address, VECTOR.as_pointer()), align=8)


def store(builder: Any, vector: Any, address: Any) -> None:
    builder.store(vector, builder.bitcast(address, VECTOR.as_pointer()), align=8)


def apply(builder: Any, name: str, *vectors: Any) -> Any:
    """LLVM's function of this name, lane by lane."""
    signature = ir.FunctionType(VECTOR, [VECTOR] * len(vectors))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANES}f64")
    return builder.call(function, vectors)


def new_sum(builder: Any) -> Any:
    """A register that holds zeros from here on."""
    builder.store(VECTOR(None), total := cgutils.alloca_once(builder, VECTOR))
    return total


def add_product(builder: Any, total: Any, first: Any, second: Any) -> None:
    builder.store(apply(builder, "fmuladd", first, second, builder.load(total)), total)
