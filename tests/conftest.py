"""Settings that every test shares, so that none depends on how the run was started."""

import gc
import os
import signal

import pytest
from hypothesis import HealthCheck, settings

# Libraries read these on import, and the processes that tests start inherit them.
for name in ("FORCE_COLOR", "NO_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE", "PYTHONUNBUFFERED"):
    os.environ.pop(name, None)
os.environ.update(
    COLUMNS="80",
    LINES="24",
    TERM="xterm",
    MPLBACKEND="agg",
    # scikit-learn skips its array API check without this.
    SCIPY_ARRAY_API="1",
    # Each core has a worker of its own. A test of threads asks for them with `n_jobs`.
    MKL_NUM_THREADS="1",
    OMP_NUM_THREADS="1",
    OPENBLAS_NUM_THREADS="1",
)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=20,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Imported modules live to the end, so the garbage collector need never walk through them."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture
def usual_signals():
    """Signals act as in a terminal's foreground, here and in child processes.

    A background job inherits an ignored SIGINT, and a supervisor may ignore or block any signal.
    """
    usual = {
        signal.SIGINT: signal.default_int_handler,
        signal.SIGTERM: signal.SIG_DFL,
        signal.SIGHUP: signal.SIG_DFL,
    }
    inherited = {number: signal.signal(number, handler) for number, handler in usual.items()}
    blocked = signal.pthread_sigmask(signal.SIG_UNBLOCK, usual)
    yield
    signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
    for number, handler in inherited.items():
        signal.signal(number, handler)
