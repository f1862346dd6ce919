"""Holding BLAS to one thread while we spread the work ourselves.

NumPy and SciPy each bring a BLAS pool, and the two spin against each other on matrices of our size.
"""

import threading
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401 - its BLAS must be loaded before the controller looks for it
from threadpoolctl import ThreadpoolController


@cache
def _libraries() -> tuple[ThreadpoolController, int]:
    controller = ThreadpoolController().select(user_api="blas")
    return controller, max((pool["num_threads"] for pool in controller.info()), default=1)


def own_blas_threads() -> int:
    """How many threads BLAS had before we first limited it."""
    return _libraries()[1]


def limit_blas() -> Any:
    """Each working thread calls this, as MKL and OpenMP keep a limit for each thread."""
    return _libraries()[0].limit(limits=1)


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
                _libraries()  # here, where a failure reaches the caller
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
