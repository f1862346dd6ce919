"""Where BLAS is Apple's Accelerate, which threadpoolctl does not see."""

import os
import subprocess
import sys
import threading

import pytest

from hyperkernels.runtime import blas
from hyperkernels.runtime.threads import in_parallel, using_threads


class Accelerate(threading.local):
    """Keeps its mode for each thread, as the framework does."""

    mode = 0

    def BLASGetThreading(self):
        return self.mode

    def BLASSetThreading(self, mode):
        self.mode = mode


def test_accelerate_is_serial_in_every_working_thread_and_restored_after(monkeypatch):
    accelerate, meeting = Accelerate(), threading.Barrier(2, timeout=30)
    monkeypatch.setattr(blas, "_accelerate", lambda: accelerate)

    def mode():
        meeting.wait()
        return accelerate.mode

    with using_threads(2):
        assert in_parallel(mode, mode) == [1, 1]
    assert accelerate.mode == 0


PROGRAM = """
import os, sys, types, threadpoolctl
threadpoolctl.ThreadpoolController.info = lambda self: []
os.cpu_count = lambda: 8

def start_cluster():
    sys.modules["distributed"] = types.ModuleType("distributed")
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    os.environ.setdefault("MALLOC_TRIM_THRESHOLD_", "65536")

{before}
from hyperkernels.runtime import threads
threads._cores = lambda: 8
{after}
print(threads._team_size(None))
"""


@pytest.mark.parametrize(
    ("share", "before", "after", "count"),
    [
        (None, "", "start_cluster()", 8),
        (None, "start_cluster()", "", 8),
        ("1", "", "", 1),
        ("2", "", "start_cluster()", 2),
    ],
)
def test_a_users_limit_holds_and_one_for_dasks_workers_does_not(share, before, after, count):
    environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    environment |= {"OMP_NUM_THREADS": share} if share else {}
    command = [sys.executable, "-c", PROGRAM.format(before=before, after=after)]
    assert int(subprocess.check_output(command, env=environment)) == count
