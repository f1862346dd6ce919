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
from numba.extending import is_jitted, overload

Function = TypeVar("Function", bound=Callable[..., Any])

# Enough freedom to vectorise sums, without giving up the meaning of NaN and infinity.
_VECTORISING = {"reassoc", "contract", "nsz"}
_OPTIONS: Any = {"nogil": True, "fastmath": _VECTORISING, "error_model": "numpy"}


def compiled(function: Function) -> Function:
    """Compile on first call; the result releases the GIL and is cached on disk if it can be.

    Numba renews a cached function only when its own file changes. We also do so for the files
    from which that file imports compiled functions by name, so constants must be in one of these,
    or in a module that is imported whole and lists its `sources`.
    """
    jit: Any = partial(numba.njit, function, **_OPTIONS)
    uncached = jit()
    try:
        current = jit(cache=True)
    except RuntimeError:  # a read-only installation has nowhere to keep the cache
        return cast(Function, uncached)
    if not is_jitted(current):  # NUMBA_DISABLE_JIT
        return function
    # Numba checks no machine code that it loads, and damaged code would crash the process.
    files = partial(_cached_code, Path(str(current.stats.cache_path)), function)
    sources = {function.__code__.co_filename}.union(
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
            result = current(*args, **kwargs)
        except Exception as error:  # a damaged index fails in any of the ways that pickle can
            if not _arose_in_numba(error):
                raise  # the function has run, and may have changed its arguments
            current = uncached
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


def _cached_code(folder: Path, function: Callable[..., Any]) -> list[Path]:
    return list(
        folder.glob(f"{Path(function.__code__.co_filename).stem}.{function.__name__}-*.nbc")
    )


def _checksum_file(path: Path, sources: set[str]) -> Path:
    """An empty file whose name holds the checksum, so that it cannot be half written."""
    content = b"".join(each.read_bytes() for each in (path, *map(Path, sorted(sources))))
    return path.with_suffix(f".{zlib.crc32(content):08x}")


def _arose_in_numba(error: Exception) -> bool:
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__))
    return any(name.startswith("numba.") for name in modules)
