"""Compilation of inner loops."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from inspect import isfunction, ismodule
from pathlib import Path
from traceback import walk_tb
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import overload

from hyperkernels.runtime.compiler_notice import CompilerNotice
from hyperkernels.runtime.compiler_signals import guarding_signals

Function = TypeVar("Function", bound=Callable[..., Any])

# With NUMBA_DISABLE_JIT=1, as for a debugger, the loops run in Python.
COMPILING = not getattr(numba.config, "DISABLE_JIT", False)

event.register("numba:compile", CompilerNotice())

# Enough freedom to vectorise sums, without giving up the meaning of NaN and infinity.
_VECTORISING = {"reassoc", "contract", "nsz"}
# Numba optimises a function once alone and again within each caller, and the copies may order
# their sums differently. A call goes to whichever copy the process loaded first, which depends on
# what the cache held. Inlining leaves no such call, so fresh and cached code round alike.
_OPTIONS: Any = {
    "nogil": True,
    "fastmath": _VECTORISING,
    "error_model": "numpy",
    "forceinline": True,
    "no_cfunc_wrapper": True,  # no loop is called from C, and compiling that entry takes time
}


def compiled(function: Function) -> Function:
    """Compile on first call; the result releases the GIL and is cached on disk if it can be.

    The first fit waits for this, so a function should hold little but loops. NumPy's functions,
    such as `zeros` and `reshape`, take Numba longer to compile than most loops do.

    Numba invalidates a cached function only when its own file changes. We also invalidate it when a
    file changes from which that file imports compiled functions by name. So a constant that
    compiled code reads must be in one of those files, or in a module that is imported whole and
    lists its `sources`.
    """
    if not COMPILING:
        return np.errstate(all="ignore")(function)  # compiled code overflows in silence too
    jit: Any = partial(numba.njit, function, **_OPTIONS)
    current = uncached = jit()
    with suppress(RuntimeError):  # a read-only installation has nowhere to keep the cache
        current = jit(cache=True)
    # Numba checks no machine code that it loads, and damaged code would crash the process.
    files = partial(_cached_code, current.stats.cache_path, function)
    sources = {__file__, function.__code__.co_filename}.union(
        *(
            vars(each).get("sources", ())
            for each in function.__globals__.values()
            if isfunction(each) or ismodule(each)
        )
    )
    with suppress(OSError):
        for path in files():
            if not _checksum_file(path, sources).exists():
                path.unlink()
    n_signatures = 0

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        nonlocal current, n_signatures
        try:
            with guarding_signals:
                result = current(*args, **kwargs)
        except Exception as error:  # a damaged index fails in any of the ways that pickle can
            if not _arose_in_numba(error):
                raise  # the function has run, and may have changed its arguments
            current = uncached
            with guarding_signals:
                with suppress(OSError, RuntimeError):
                    jit(cache=True).recompile()  # empties the index, for the next process to fill
                return uncached(*args, **kwargs)
        if n_signatures != len(current.overloads):
            n_signatures = len(current.overloads)
            with suppress(OSError):
                for path in files():
                    _checksum_file(path, sources).touch()
        return result

    # A compiled caller takes the function into its own code, and so into its own cache.
    overload(call, jit_options=_OPTIONS, strict=False)(lambda *args, **kwargs: function)
    vars(call)["sources"] = sources
    return cast(Function, call)


def _cached_code(folder: str | None, function: Callable[..., Any]) -> list[Path]:
    pattern = f"{Path(function.__code__.co_filename).stem}.{function.__name__}-*.nbc"
    return list(Path(folder).glob(pattern)) if folder else []


def _checksum_file(path: Path, sources: set[str]) -> Path:
    """An empty file whose name holds the checksum, so that it cannot be half written."""
    content = b"".join(each.read_bytes() for each in (path, *map(Path, sorted(sources))))
    return path.with_suffix(f".{zlib.crc32(content):08x}")


def _arose_in_numba(error: Exception) -> bool:
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__))
    return any(name.startswith("numba.") for name in modules)
