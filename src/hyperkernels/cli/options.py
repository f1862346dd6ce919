"""Arguments and options that several commands share. Each is a parameter's annotation."""

from pathlib import Path
from typing import Annotated, Literal, TypeAlias

from typer import Argument, BadParameter, Option

from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.memory import parse_size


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
    Argument(metavar="FILE", help="CSV, TSV, gzip, Parquet or xlsx; - for standard input."),
]
ModelFile: TypeAlias = Annotated[Path, Argument(metavar="MODEL", help="A file that fit wrote.")]
CsvOutput: TypeAlias = Annotated[
    Path | None, Option("--output", "-o", help="Write the CSV here, not to standard output.")
]

Encoding: TypeAlias = Annotated[
    str | None, Option("--encoding", metavar="NAME", help="The text's encoding, such as cp1251.")
]
Sep: TypeAlias = Annotated[
    str | None,
    Option("--sep", metavar="CHAR", callback=_separator, help="What separates cells, or 'tab'."),
]
Decimal: TypeAlias = Annotated[
    Literal[".", ","] | None, Option("--decimal", help="The decimal mark, where 1,234 is unclear.")
]
DateOrder: TypeAlias = Annotated[
    Literal["dmy", "mdy"] | None,
    Option("--date-order", help="The order of dates, where 01/02/2024 is unclear."),
]
Sheet: TypeAlias = Annotated[
    str | None, Option("--sheet", metavar="NAME", help="The sheet of a spreadsheet.")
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
Drop: TypeAlias = Annotated[list[str] | None, _columns("--drop", "Leave a column out.")]
Categorical: TypeAlias = Annotated[
    list[str] | None, _columns("--categorical", "Treat a column's values as categories.")
]
Keep: TypeAlias = Annotated[
    list[str] | None, _columns("--keep", "Use a column although it looks like an ID.")
]
Ids: TypeAlias = Annotated[
    list[str] | None, _columns("--id", "A column that identifies rows: copied, not learned from.")
]
KeepOutliers: TypeAlias = Annotated[
    bool, Option("--keep-outliers", help="Leave out no row for a target that looks mistyped.")
]
ClassWeight: TypeAlias = Annotated[
    str | None,
    Option("--class-weight", metavar="WEIGHTS", help="'balanced', or such as 'yes=5,no=1'."),
]
MemoryLimit: TypeAlias = Annotated[
    str, Option("--memory-limit", metavar="SIZE", callback=_size, help="Memory for the fit.")
]
