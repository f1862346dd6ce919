"""Arguments and options that several commands share. Each is a parameter's annotation."""

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias, get_args

from typer import Argument, BadParameter, Option

from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.memory import DEFAULT_MEMORY_LIMIT, parse_size
from hyperkernels.tables.files.request import FileOptions

_LISTS: dict[Any, Any] = {str | None: list[str] | None, Path | None: list[Path] | None}


def _separator(text: str | None) -> str | None:
    sep = "\t" if text in ("tab", r"\t") else text
    if sep is not None and (len(sep) != 1 or not sep.isascii() or sep in '\0\r\n"'):
        raise BadParameter("give one character, such as ';', or 'tab'")
    return sep


def _size(text: str) -> str:
    try:
        parse_size(text)
    except InputError as error:
        raise BadParameter(str(error)) from None
    return text


def _columns(name: str, purpose: str) -> object:
    return Option(name, metavar="COLUMN", help=f"{purpose} May be repeated.", show_default=False)


DataFile: TypeAlias = Annotated[
    Path,
    Argument(
        metavar="FILE", help="CSV, TSV, JSON Lines, gzip, Parquet or xlsx; - for standard input."
    ),
]
ModelFile: TypeAlias = Annotated[Path, Argument(metavar="MODEL", help="A file that fit wrote.")]
RowsOutput: TypeAlias = Annotated[
    Path | None, Option("--output", "-o", help="Write the rows here, not to standard output.")
]
Format: TypeAlias = Annotated[
    Literal["csv", "jsonl", "parquet"] | None,
    Option("--format", help="Of the output; by default that of its suffix, or else CSV."),
]

Targets: TypeAlias = Annotated[
    list[str],
    Option(
        "--target",
        "-t",
        metavar="COLUMN",
        help="The column to predict. Repeat it to predict several numbers at once.",
    ),
]
Task: TypeAlias = Annotated[
    Literal["classification", "regression"] | None,
    Option("--task", help="By default, text or a few whole numbers mean classification."),
]
Ids: TypeAlias = Annotated[
    list[str] | None, _columns("--id", "A column that identifies rows: copied, not learned from.")
]
MemoryLimit: TypeAlias = Annotated[
    str, Option("--memory-limit", metavar="SIZE", callback=_size, help="Memory for the fit.")
]


def _column(name: str, purpose: str) -> object:
    return Option(name, metavar="COLUMN", help=purpose)


@dataclass(frozen=True)
class ColumnFlags:
    drop: Annotated[list[str] | None, _columns("--drop", "Leave a column out.")] = None
    categorical: Annotated[
        list[str] | None, _columns("--categorical", "Treat a column's values as categories.")
    ] = None
    text: Annotated[list[str] | None, _columns("--text", "Treat a column's values as text.")] = None
    keep: Annotated[
        list[str] | None, _columns("--keep", "Use a column although it looks like an ID.")
    ] = None
    ids: Ids = None


@dataclass(frozen=True)
class ModelFlags:
    group: Annotated[
        str | None,
        Option(
            "--group",
            metavar="COLUMN",
            help="The column that ties rows together, such as a patient's ID.",
        ),
    ] = None
    weight: Annotated[str | None, _column("--weight", "How many times each row counts.")] = None
    exposure: Annotated[
        str | None, _column("--exposure", "What each count was observed for, such as years.")
    ] = None
    event: Annotated[
        str | None, _column("--event", "1 where the target is an event's time, 0 where censored.")
    ] = None
    noise_std: Annotated[
        str | None, _column("--noise-std", "Each target's known error, as a standard deviation.")
    ] = None
    increasing: Annotated[
        list[str] | None, _columns("--increasing", "The answer never falls as this column rises.")
    ] = None
    decreasing: Annotated[
        list[str] | None, _columns("--decreasing", "The answer never rises as this column rises.")
    ] = None
    periodic: Annotated[
        list[str] | None,
        Option(
            "--periodic",
            metavar="COLUMN=PERIOD",
            help="A column that repeats, such as wind=360. May be repeated.",
            show_default=False,
        ),
    ] = None
    class_weight: Annotated[
        list[str] | None,
        Option(
            "--class-weight",
            metavar="WEIGHTS",
            help="'balanced', or such as 'yes=5,no=1'. May be repeated.",
        ),
    ] = None
    keep_outliers: Annotated[
        bool, Option("--keep-outliers", help="Leave out no row for a target that looks mistyped.")
    ] = False
    target_transform: Annotated[
        Literal["auto", "none", "sqrt", "log"],
        Option("--target-transform", help="The scale on which a numeric target is modelled."),
    ] = "auto"
    bounds: Annotated[
        str,
        Option(
            "--bounds",
            metavar="LOW,HIGH",
            help="Of a numeric target: 'auto', 'none', or such as '0,100' or '0,'.",
        ),
    ] = "auto"
    effort: Annotated[
        Literal["fast", "default", "best"],
        Option("--effort", help="How much time to spend on a table of over 1,000 rows."),
    ] = "default"
    memory_limit: MemoryLimit = DEFAULT_MEMORY_LIMIT


@dataclass(frozen=True)
class FileFlags(FileOptions):
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="The text's encoding, such as cp1251.")
    ] = None
    sep: Annotated[
        str | None,
        Option(metavar="CHAR", callback=_separator, help="What separates cells, or 'tab'."),
    ] = None
    decimal: Annotated[
        Literal[".", ","] | None, Option(help="The decimal mark, where 1,234 is unclear.")
    ] = None
    date_order: Annotated[
        Literal["dmy", "mdy"] | None,
        Option(help="The order of dates, where 01/02/2024 is unclear."),
    ] = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of a spreadsheet.")] = None


def flattened(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer needs it: each field of a dataclass of flags is a parameter."""
    given = signature(command).parameters.values()
    groups: dict[str, Any] = {
        each.name: each.annotation for each in given if is_dataclass(each.annotation)
    }

    @wraps(command)
    def flat(**flags: Any) -> None:
        for name, (_, option) in single.items():
            flags[name], *more = flags[name] or [None]
            if more:
                raise InputError(
                    f"{option.default} takes one {option.metavar.lower()}; give it once"
                )
        for name, group in groups.items():
            flags[name] = group(**{field.name: flags.pop(field.name) for field in fields(group)})
        command(**flags)

    parameters = [
        flag.replace(kind=flag.KEYWORD_ONLY)
        for each in given
        for flag in (
            signature(each.annotation).parameters.values() if each.name in groups else [each]
        )
    ]
    # Of a repeated option Typer keeps the last. A user may expect columns and files to add up, so
    # the options that take just one are read as lists, to be refused.
    single = {flag.name: get_args(flag.annotation) for flag in parameters if _names_one(flag)}
    parameters = [
        flag.replace(annotation=Annotated[_LISTS[single[flag.name][0]], single[flag.name][1]])
        if flag.name in single
        else flag
        for flag in parameters
    ]
    flat.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    flat.__annotations__ = {flag.name: flag.annotation for flag in parameters}
    return flat


def _names_one(flag: Parameter) -> bool:
    """Whether this is an option for one column or one file to read."""
    kind, option = get_args(flag.annotation)
    return bool(kind in _LISTS and option.metavar in ("COLUMN", "FILE"))
