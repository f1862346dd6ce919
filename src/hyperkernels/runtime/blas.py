"""Holding BLAS to one thread while we spread the work ourselves.

NumPy and SciPy each bring a BLAS pool, whose busy-waiting threads slow each other on matrices of
our size.
"""

import ctypes
import multiprocessing
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401 - its BLAS must be loaded before the controller looks for it
from threadpoolctl import ThreadpoolController

_ACCELERATE = "/System/Library/Frameworks/Accelerate.framework/Accelerate"
_SINGLE_THREADED = 1  # Accelerate's BLAS_THREADING_SINGLE_THREADED


def _allowed_threads() -> int:
    """What OMP_NUM_THREADS allows this process, unless Dask set it for the workers it started.

    Dask sets MALLOC_TRIM_THRESHOLD_ along with it, which tells that case from a user's own limit.
    """
    by_dask = "distributed" in sys.modules and "MALLOC_TRIM_THRESHOLD_" in os.environ
    for_workers = by_dask and multiprocessing.parent_process() is None
    share = os.environ.get("OMP_NUM_THREADS", "")
    return int(share) if share.isdigit() and not for_workers else os.cpu_count() or 1


_ALLOWED_AT_IMPORT = max(_allowed_threads(), 1)


@cache
def _libraries() -> tuple[ThreadpoolController, int]:
    controller = ThreadpoolController().select(user_api="blas")
    counts = (pool["num_threads"] for pool in controller.info())
    return controller, max(counts, default=_ALLOWED_AT_IMPORT)


@cache
def _accelerate() -> Any:
    """Apple's BLAS, which threadpoolctl does not see, if it can be limited: from macOS 15 on."""
    library = ctypes.CDLL(_ACCELERATE) if sys.platform == "darwin" else None
    return library if hasattr(library, "BLASSetThreading") else None


def own_blas_threads() -> int:
    """How many threads BLAS had before we first limited it; or could have had, if it cannot say."""
    return _libraries()[1]


@contextmanager
def limit_blas() -> Iterator[None]:
    """Each working thread enters this, as MKL, OpenMP and Accelerate keep a limit for each."""
    with ExitStack() as limits:
        limits.enter_context(_libraries()[0].limit(limits=1))
        if (accelerate := _accelerate()) is not None:
            limits.callback(accelerate.BLASSetThreading, accelerate.BLASGetThreading())
            accelerate.BLASSetThreading(_SINGLE_THREADED)
        yield


class _SerialBlas:
    """Holds a BLAS that all threads share to one thread, while any of several fits runs.

    threadpoolctl lets only the thread that set such a limit lift it, and the first fit to start
    need not be the last to end. So the limit has a thread of its own.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                _libraries(), _accelerate()  # here, where a failure reaches the caller
                held, self._released = threading.Event(), threading.Event()
                self._holder = threading.Thread(
                    target=_hold, args=(held, self._released), name="hyperkernels", daemon=True
                )
                self._holder.start()
                held.wait()
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._released.set()
                self._holder.join()


def _hold(held: threading.Event, released: threading.Event) -> None:
    with limit_blas():
        held.set()
        released.wait()


serial_blas = _SerialBlas()
