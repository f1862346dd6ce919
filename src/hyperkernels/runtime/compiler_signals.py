"""Keeping Ctrl-C and SIGTERM from being lost while Numba compiles, or loads its cache.

LLVM calls back into Python, and ctypes drops any exception that a signal's handler raises there.
So signals wait, and their handlers run between two passes of the compiler, or after the last.
The `event` module is Numba's documented way to follow the compiler.
"""

import signal
import threading
from collections.abc import Callable
from typing import Any

from numba.core import event


class _Interrupted(BaseException):
    """Carries a handler's exception out of the compiler, which would rewrite an ordinary one."""


class _SignalGuard(threading.local):
    """Encloses a call that may compile. It touches the handlers only if the call does compile."""

    def __init__(self) -> None:
        self._entered = False
        self._handlers: dict[int, Any] = {}
        self._waiting: list[int] = []

    def __enter__(self) -> None:
        self._entered = True

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._entered = False
        if not self._handlers:
            return
        handlers, self._handlers = self._handlers, {}
        for number, handler in handlers.items():
            signal.signal(number, handler)
        self._deliver(handlers)
        if isinstance(error, _Interrupted):
            raise error.args[0].with_traceback(None) from None

    def hold(self) -> None:
        """Only the main thread runs handlers, so no other needs to hold them back."""
        in_main = threading.current_thread() is threading.main_thread()
        if self._entered and in_main and not self._handlers:
            for number in signal.valid_signals():
                if callable(handler := signal.getsignal(number)):
                    self._handlers[number] = handler
                    signal.signal(number, lambda number, _: self._waiting.append(number))

    def let_through(self) -> None:
        try:
            self._deliver(self._handlers)
        except BaseException as error:
            raise _Interrupted(error) from None

    def _deliver(self, handlers: dict[int, Any]) -> None:
        waiting, self._waiting = self._waiting, []
        for number in waiting:
            handlers[number](number, None)


class _OnStart(event.Listener):
    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action

    def on_start(self, _: object) -> None:
        self._action()

    def on_end(self, _: object) -> None:
        pass


guarding_signals = _SignalGuard()
event.register("numba:compiler_lock", _OnStart(guarding_signals.hold))
event.register("numba:run_pass", _OnStart(guarding_signals.let_through))
