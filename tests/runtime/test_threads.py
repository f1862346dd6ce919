import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from hyperkernels import InputError
from hyperkernels.runtime import threads
from hyperkernels.runtime.threads import (
    in_parallel,
    parallel_map,
    slices,
    using_threads,
)

PATIENCE = 30  # seconds, after which threads that should have met are taken to be stuck


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.parametrize("n_jobs", [1, 2, 5])
def test_nested_maps_keep_their_order(n_jobs):
    with using_threads(n_jobs):
        products = parallel_map(lambda i: parallel_map(lambda j: i * j, range(i)), range(9))
    assert products == [[i * j for j in range(i)] for i in range(9)]


def test_jobs_run_side_by_side_and_their_threads_end_with_the_scope():
    before, meeting = set(threading.enumerate()), threading.Barrier(3, timeout=PATIENCE)
    with using_threads(3):
        assert sorted(in_parallel(meeting.wait, meeting.wait, meeting.wait)) == [0, 1, 2]
    assert set(threading.enumerate()) <= before


def test_a_nested_map_lets_go_of_its_work_while_the_helpers_are_busy():
    meeting = threading.Barrier(2, timeout=PATIENCE)

    def nested(matrix):
        parallel_map(lambda _: matrix, range(2))
        return weakref.ref(matrix)

    def job():
        meeting.wait()
        reference = nested({1})
        meeting.wait()
        return reference()

    with using_threads(2):
        assert in_parallel(job, job) == [None, None]


def test_a_caller_that_waits_helps_with_nested_work():
    caller, meeting = threading.get_ident(), threading.Barrier(2, timeout=PATIENCE)

    def job():
        meeting.wait()
        return [] if threading.get_ident() == caller else in_parallel(meeting.wait, meeting.wait)

    with using_threads(2):
        assert sorted(map(sorted, in_parallel(job, job))) == [[], [0, 1]]


def test_each_task_runs_once_however_often_threads_switch():
    done, interval = [], sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with using_threads(8):
            parallel_map(done.append, range(5000))
    finally:
        sys.setswitchinterval(interval)
    assert sorted(done) == list(range(5000))


def test_a_thread_that_outlives_the_main_thread_can_spread_work():
    program = """
import threading
from hyperkernels.runtime.threads import parallel_map, using_threads

def serve():
    threading.main_thread().join()
    with using_threads(2):
        print(parallel_map(abs, [-1, -2]))

threading.Thread(target=serve).start()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "[1, 2]\n", done.stderr


def test_one_thread_means_the_callers():
    with using_threads(1):
        assert set(parallel_map(lambda _: threading.get_ident(), range(50))) == {
            threading.get_ident()
        }


def test_a_helpers_failure_reaches_the_caller():
    caller, meeting = threading.get_ident(), threading.Barrier(2, timeout=PATIENCE)

    def job():
        meeting.wait()
        if threading.get_ident() != caller:
            raise ZeroDivisionError

    with using_threads(2), pytest.raises(ZeroDivisionError):
        in_parallel(job, job)


def test_no_task_starts_after_a_failure():
    started = []
    with using_threads(1), pytest.raises(ZeroDivisionError):
        parallel_map(lambda k: started.append(k) or 1 / (k - 2), range(9))
    assert started == [0, 1, 2]


@pytest.mark.parametrize(
    ("n_jobs", "share", "count"),
    [(None, "", 8), (None, "2", 2), (None, "64", 8), (3, "2", 3), (-1, "", 8), (-3, "", 6)],
)
def test_threads_are_counted_as_joblib_counts_them(monkeypatch, n_jobs, share, count):
    monkeypatch.setattr(threads, "_cores", lambda: 8)
    monkeypatch.setattr(threads, "own_blas_threads", lambda: 1)
    monkeypatch.setenv("OMP_NUM_THREADS", share)
    with using_threads(n_jobs), using_threads(7):
        assert threads._team.get().size == count


def test_a_share_that_was_set_after_blas_took_its_own_is_meant_for_workers(monkeypatch):
    monkeypatch.setattr(threads, "_cores", lambda: 8)
    monkeypatch.setattr(threads, "own_blas_threads", lambda: 6)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    with using_threads():
        assert threads._team.get().size == 6


@pytest.mark.parametrize("n_jobs", [0, 1.5, "2"])
def test_a_mistaken_count_is_named(n_jobs):
    with pytest.raises(InputError, match="n_jobs"), using_threads(n_jobs):
        pass


@pytest.fixture
def parallel_blas():
    """As in a new process: a thread that holds a limit would keep others from changing it."""

    def allow(count):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(threadpool_limits, count, "blas").result()

    before = max(blas_threads())
    allow(3)
    yield
    allow(before)


@pytest.mark.usefixtures("parallel_blas")
def test_blas_stays_serial_until_the_last_of_two_overlapping_fits_ends():
    entered, first_ended = threading.Event(), threading.Event()

    def second():
        with using_threads():
            entered.set()
            first_ended.wait(PATIENCE)
            return blas_threads()

    before = blas_threads()
    with ThreadPoolExecutor(1) as pool:
        with using_threads():
            later = pool.submit(second)
            entered.wait(PATIENCE)
        first_ended.set()
        assert later.result() == {1}
    assert blas_threads() == before != {1}


def test_a_callers_own_limit_on_blas_is_lowered_and_then_restored():
    with threadpool_limits(3, "blas"):
        before = blas_threads()
        with using_threads(2):
            assert in_parallel(blas_threads, blas_threads) == [{1}, {1}]
        assert blas_threads() == before != {1}


def test_slices_cover_the_range_once():
    assert slices(7, 3) == [slice(0, 3), slice(3, 6), slice(6, 7)]
    assert slices(0, 3) == []


def test_ctrl_c_between_taking_a_nested_task_and_starting_it_ends_the_helpers():
    meeting, taken = threading.Barrier(2, timeout=PATIENCE), threading.Event()
    ended = []

    def interrupt(frame, event, _):
        if frame.f_code is not threads._Team._take_turn.__code__:
            return None
        nested = (job := frame.f_locals.get("job")) is not None and job.items == ["a", "b"]
        if event == "line" and nested and job.started == 2:
            taken.set()
            raise KeyboardInterrupt
        return interrupt

    def job(caller):
        meeting.wait()
        if threading.get_ident() != caller:
            parallel_map(lambda _: (meeting.wait(), taken.wait(PATIENCE)), "ab")
        else:
            meeting.wait()  # by now the helper has taken "a"

    def fit():
        sys.settrace(interrupt)
        with pytest.raises(KeyboardInterrupt), using_threads(2):
            parallel_map(job, [threading.get_ident()] * 2)
        ended.append(True)

    thread = threading.Thread(target=fit, daemon=True)
    thread.start()
    thread.join(PATIENCE)
    assert ended
