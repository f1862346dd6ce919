"""Telling a person at a terminal why the first fit is slow."""

import sys

from numba.core import event

NOTICE = "hyperkernels is compiling its loops for this machine. Later runs will reuse them."


class CompilerNotice(event.Listener):
    """Speaks once in a process. Numba sends no such event for code that it finds in its cache."""

    def __init__(self) -> None:
        self._has_spoken = False

    def on_start(self, started: event.Event) -> None:
        # The event also comes for the program's own functions, which may have no module.
        is_ours = str(started.data["dispatcher"].py_func.__module__).startswith("hyperkernels.")
        if is_ours and not self._has_spoken and sys.stderr is not None and sys.stderr.isatty():
            self._has_spoken = True
            print(NOTICE, file=sys.stderr, flush=True)

    def on_end(self, ended: event.Event) -> None:
        pass
