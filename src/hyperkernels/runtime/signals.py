"""Cleaning up when the process is told to end."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_ENDINGS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]


@contextmanager
def unwinding_on_termination() -> Iterator[None]:
    """Let SIGTERM and SIGHUP unwind the block, as Ctrl-C does, before they end the process.

    A signal that the program handles or ignores is left alone. Only the main thread gets signals.
    """
    in_main = threading.current_thread() is threading.main_thread()
    taken = [each for each in _ENDINGS if in_main and signal.getsignal(each) == signal.SIG_DFL]
    received: list[int] = []

    def unwind(number: int, frame: object) -> None:
        # A repeated signal must not interrupt the cleanup. But if no exception is being handled,
        # the first `SystemExit` was swallowed, as happens in a finaliser, so it is raised again.
        if not received or sys.exception() is None:
            received.append(number)
            raise SystemExit(128 + number)

    try:
        for each in taken:
            signal.signal(each, unwind)
        yield
    finally:
        for each in taken:
            signal.signal(each, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
