"""Spreading work over threads. It is always cut into the same pieces, whatever their number.

`ThreadPoolExecutor` is not used, since it holds on to cancelled work, and accepts none once the
main thread has ended.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

import joblib
import numpy as np

from hyperkernels.runtime.blas import limit_blas, own_blas_threads, serial_blas
from hyperkernels.runtime.errors import InputError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Up to this many rows are answered in about the time that it takes to limit BLAS and start threads.
FEW_ROWS = 16


class _Job:
    """One call of `parallel_map`. `lineage` names it, and the calls that it is nested in."""

    def __init__(self, function: Callable[[Any], Any], items: list[Any]) -> None:
        self.function, self.items = function, items
        self.outcomes: list[Any] = [None] * len(items)
        self.failure: BaseException | None = None
        self.started = self.running = 0
        self.lineage = (*_lineage.get(), object())
        self.context = copy_context()
        self.context.run(_lineage.set, self.lineage)


class _Team:
    """Up to `size` threads, the caller's among them. Helpers start when there is work for them."""

    def __init__(self, size: int) -> None:
        self.size = size
        # It guards the jobs' counts too. Ctrl-C cannot strike while the lock itself is entered,
        # as it can in a condition's own `__enter__`.
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._open: list[_Job] = []
        self._helpers: list[threading.Thread] = []
        self._dismissed = False

    def run(self, job: _Job) -> None:
        """Work on `job` until it is done. While others finish it, work on jobs nested in it."""
        with self._lock:
            self._open.append(job)
            while len(self._helpers) < min(self.size, len(job.items)) - 1 and not self._dismissed:
                helper = threading.Thread(target=self._help, name="hyperkernels", daemon=True)
                helper.start()
                self._helpers.append(helper)
            self._changed.notify_all()
        while self._take_turn(job):
            pass

    def dismiss(self) -> None:
        """End the helpers. Work left by an interrupted caller is cancelled at its next task."""
        with self._lock:
            self._dismissed = True
            self._changed.notify_all()
        for helper in self._helpers:
            helper.join()

    def check_wanted(self) -> None:
        if self._dismissed:
            raise CancelledError

    def _help(self) -> None:
        with limit_blas():
            while self._take_turn(None):
                pass

    def _take_turn(self, own: _Job | None) -> bool:
        """Do one task, or return False if none is left to wait for."""
        with self._lock:
            while (job := self._oldest_within(own)) is None:
                if self._dismissed if own is None else own.running == 0:
                    return False
                self.check_wanted()  # an interrupted caller may never mark its task as done
                self._changed.wait()
            index = job.started
            job.started, job.running = index + 1, job.running + 1
            if job.started == len(job.items):
                self._open.remove(job)
        try:
            self.check_wanted()
            job.outcomes[index] = job.context.copy().run(job.function, job.items[index])
        except BaseException as failure:
            with self._lock:
                job.failure = job.failure or failure
                self._open = [other for other in self._open if other is not job]
            if own is not None and not isinstance(failure, Exception):  # raise Ctrl-C at once
                raise
        finally:
            with self._lock:
                job.running -= 1
                self._changed.notify_all()
        return True

    def _oldest_within(self, own: _Job | None) -> _Job | None:
        jobs = (job for job in self._open if own is None or own.lineage[-1] in job.lineage)
        return next(jobs, None)


class _Alone:
    """A scope in which the caller does all the work, and BLAS is left as it is."""

    size = 1

    def __init__(self, n_jobs: int | None) -> None:
        if n_jobs is not None:
            _team_size(n_jobs)  # raises for an invalid n_jobs, however few the rows
        self.n_jobs = n_jobs

    def __enter__(self) -> None:
        self._token = _team.set(_team.get() or self)

    def __exit__(self, *exception: object) -> None:
        _team.reset(self._token)


_team: ContextVar[_Team | _Alone | None] = ContextVar("team", default=None)
_lineage: ContextVar[tuple[object, ...]] = ContextVar("lineage", default=())


@cache
def _cores() -> int:
    return int(joblib.cpu_count())


@cache
def _keep_freed_memory() -> None:
    """Raise glibc's dynamic mmap threshold, by allocating and freeing one large block.

    glibc reuses freed blocks only up to the largest that it has seen, and at most 32 MB. Larger
    matrices go back to the system, which would have to clear their pages at each step of a fit.
    """
    np.empty(30 * 2**20, np.uint8)


def _team_size(n_jobs: int | None) -> int:
    if n_jobs is None:
        # joblib and Dask give their workers a share of the cores through this variable. Dask also
        # sets it in the program that starts them, whose BLAS has by then taken its own share.
        share = os.environ.get("OMP_NUM_THREADS", "")
        return min(max(int(share), own_blas_threads()), _cores()) if share.isdigit() else _cores()
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}")
    return n_jobs if n_jobs > 0 else max(1, _cores() + 1 + n_jobs)


@contextmanager
def using_threads(n_jobs: int | None = None) -> Iterator[None]:
    """Let `parallel_map` use `n_jobs` threads (None: all cores). An outer scope takes precedence.

    The threads end with the scope, so a later fork inherits none.
    """
    if isinstance(outer := _team.get(), _Team):
        yield
        return
    team = _Team(_team_size(n_jobs if outer is None else outer.n_jobs))
    _keep_freed_memory()
    with serial_blas, limit_blas():
        token = _team.set(team)
        try:
            yield
        finally:
            _team.reset(token)
            team.dismiss()


def threads_for(n_rows: int, n_jobs: int | None = None) -> AbstractContextManager[None]:
    """`using_threads`, unless the rows are few.

    Work that is large even then, such as a factorisation, asks for `using_threads` itself.
    """
    return using_threads(n_jobs) if n_rows > FEW_ROWS else _Alone(n_jobs)


def parallel_map(function: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """`[function(item) for item in items]` on the threads, started in order.

    The caller works too and idle threads join in, so calls may nest.
    """
    team = _team.get()
    if team is None:
        with using_threads():
            return parallel_map(function, items)
    if isinstance(team, _Alone):
        return list(map(function, items))
    tasks = list(items)
    if min(team.size, len(tasks)) <= 1:
        team.check_wanted()
        return list(map(function, tasks))
    team.run(job := _Job(function, tasks))
    if job.failure is not None:
        raise job.failure
    return job.outcomes


def in_parallel(*jobs: Callable[[], Any]) -> list[Any]:
    """Run different jobs side by side, and return their results in order."""
    return parallel_map(lambda job: job(), jobs)


def slices(stop: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover `range(stop)`."""
    return [slice(first, min(first + size, stop)) for first in range(0, stop, size)]
