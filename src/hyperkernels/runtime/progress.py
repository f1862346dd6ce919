"""Progress of long work. The library reports stages; whoever listens draws them."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_display: ContextVar["Progress | None"] = ContextVar("display", default=None)


@contextmanager
def stage(title: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """A named piece of work. Call what it yields, from any thread, after each of `total` steps."""
    display = _display.get()
    if display is None:
        yield lambda: None
        return
    task = display.add_task(title, total=total)
    try:
        yield lambda: display.advance(task)
    finally:
        if not display.console.is_interactive:
            seconds = next(each.elapsed for each in display.tasks if each.id == task)
            print(f"{title}: {seconds:.1f} s", file=sys.stderr)
        display.remove_task(task)


def showing_progress(verbose: bool = True) -> AbstractContextManager[None]:
    """Show stages on standard error: bars on a terminal or in a notebook, else a line for each."""
    return _show() if verbose and _display.get() is None else nullcontext()


@contextmanager
def hiding_progress() -> Iterator[None]:
    """Take any bars off the terminal while something else is written to it."""
    display = _display.get()
    if display is None or display.disable:
        yield
        return
    display.stop()
    try:
        yield
    finally:
        display.start()


@contextmanager
def _show() -> Iterator[None]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    console = Console(stderr=True)
    display = Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_interactive,
    )
    token = _display.set(display)
    try:
        with display:
            yield
    finally:
        _display.reset(token)
