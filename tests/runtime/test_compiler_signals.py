"""A signal that arrives while Numba compiles or loads code reaches its handler, and the caller."""

import signal
import subprocess
import sys

import pytest

pytestmark = pytest.mark.usefixtures("usual_signals")

# The signal arrives within a callback from C, as it does when LLVM asks for cached code.
PROGRAM = """
import ctypes, signal, sys
from numba.core import event
from hyperkernels.runtime.compiled import compiled
from hyperkernels.runtime.signals import unwinding_on_termination

@compiled
def double(value):
    return 2 * value

class Strike(event.Listener):
    armed = True
    def on_start(self, _):
        if self.armed:
            self.armed = False
            ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.Signals[sys.argv[1]]))()
    def on_end(self, _):
        pass

def time_out(*_):
    raise TimeoutError

signal.signal(signal.SIGALRM, time_out)
event.register("numba:llvm_lock", Strike())
with unwinding_on_termination():
    try:
        double(1.0)
    except BaseException as error:
        print(type(error).__name__, flush=True)
    print(double(2.0), signal.getsignal(signal.SIGALRM) is time_out, flush=True)
"""


@pytest.mark.parametrize(
    ("name", "raised", "status"),
    [
        ("SIGINT", "KeyboardInterrupt", 0),
        ("SIGTERM", "SystemExit", -signal.SIGTERM),
        ("SIGALRM", "TimeoutError", 0),
    ],
)
def test_a_signal_is_neither_lost_nor_taken_for_damage(tmp_path, monkeypatch, name, raised, status):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "program.py").write_text(PROGRAM)
    for _ in ("compiling", "loading"):
        command = [sys.executable, tmp_path / "program.py", name]
        done = subprocess.run(command, capture_output=True, text=True)
        assert (done.stdout, done.stderr, done.returncode) == (f"{raised}\n4.0 True\n", "", status)


def test_a_termination_that_python_dropped_does_not_silence_the_next():
    program = """
import ctypes, signal
from hyperkernels.runtime.signals import unwinding_on_termination

with unwinding_on_termination():
    ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGTERM))()
    try:
        signal.raise_signal(signal.SIGTERM)
        print("went on", flush=True)
    finally:
        signal.raise_signal(signal.SIGTERM)
        print("cleaned up", flush=True)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.stdout, done.returncode) == ("cleaned up\n", -signal.SIGTERM)
