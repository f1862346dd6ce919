"""The list of commands, and what becomes of their errors."""

import atexit
import gc
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated

import typer

from hyperkernels import __version__
from hyperkernels.cli.compact import compact
from hyperkernels.cli.console import drop_unwritable, note, show
from hyperkernels.cli.demo import demo
from hyperkernels.cli.detect import detect
from hyperkernels.cli.evaluate import evaluate
from hyperkernels.cli.explain import explain
from hyperkernels.cli.fit import fit
from hyperkernels.cli.options import flattened
from hyperkernels.cli.predict import predict
from hyperkernels.cli.suggest import suggest
from hyperkernels.runtime.errors import InputError, MissingExtraError
from hyperkernels.runtime.signals import unwinding_on_termination

MISTAKE = 2  # the exit status
_RARELY = 1000  # collections of young objects for one of all objects; Python takes 10

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _command in (demo, fit, predict, suggest, evaluate, explain, detect, compact):
    app.command()(flattened(_command))


@app.callback(invoke_without_command=True)
def _hyperkernels(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Learn the kernel: classifiers, regressors and novelty detectors for raw tables."""
    context.with_resource(_reporting_early_ends())
    if version:
        show(f"hyperkernels {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        show(context.get_help())


@contextmanager
def _reporting_early_ends() -> Iterator[None]:
    """Typer would take an EOFError for Ctrl-D at a prompt, and abort."""
    try:
        yield
    except EOFError as error:
        raise InputError(f"a file is cut short ({error}); copy it again") from None


def _spare_the_collector() -> None:
    """For a process that runs just one command, whose objects are mostly its imports and stay.

    By default Python searches them all for cycles several times, and again as it exits.
    """
    gc.set_threshold(*gc.get_threshold()[:2], _RARELY)
    atexit.register(gc.freeze)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. A user's mistake is one line, and status 2."""
    if arguments is None:
        _spare_the_collector()
        atexit.register(drop_unwritable)
    try:
        with unwinding_on_termination(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
            command = typer.main.get_command(app)
            status = command.main(arguments, "hyperkernels", standalone_mode=False)
        return status or 0
    except typer.TyperException as error:
        cause = f"{error.format_message().rstrip('.')}; see --help"
    except (InputError, MissingExtraError) as error:
        cause = str(error)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except MemoryError:
        cause = "the machine ran out of memory; lower --memory-limit, or use fewer rows or columns"
    note(f"error: {' '.join(cause.splitlines())}")
    return MISTAKE
