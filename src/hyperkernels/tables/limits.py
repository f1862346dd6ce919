"""The largest tables that are accepted. Each check comes before the allocation that it guards."""

from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.memory import format_size

MAX_ROWS = 100_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 1_000_000_000
MAX_ROW_BYTES = 2**22  # of a line of CSV, or a record of JSON
MAX_CLASSES = 1_000
MAX_LONE_CLASSES = 100  # where no two rows share a label

BYTES_PER_CELL = 16  # a number is encoded twice, as a value and as a rank


def check_shape(n_rows: int, n_columns: int) -> None:
    """Refuse a table that is too large to fit a model on. 0 rows are rows not yet counted."""
    if n_rows == 0 and n_columns > MAX_COLUMNS:
        raise InputError(
            f"the table has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}; select fewer"
        )
    for count, limit, things, cure in (
        (n_rows, MAX_ROWS, "rows", "fit on a sample"),
        (n_columns, MAX_COLUMNS, "columns", "select fewer"),
        (n_rows * n_columns, MAX_CELLS, "cells", "fit on fewer rows or columns"),
    ):
        if count > limit:
            size = format_size(n_rows * n_columns * BYTES_PER_CELL)
            raise InputError(
                f"{n_rows:,} rows of {n_columns:,} columns would need {size}, "
                f"and the limit is {limit:,} {things}; {cure}"
            )


def check_dense_size(n_rows: int, n_columns: int, memory_limit: int) -> None:
    """Refuse a sparse matrix that would outgrow `memory_limit` once it is dense and encoded."""
    size = n_rows * n_columns * (8 + BYTES_PER_CELL)
    if size > memory_limit:
        raise InputError(
            f"a sparse matrix of {n_rows:,} × {n_columns:,} would need {format_size(size)} when "
            f"dense, over the memory limit of {format_size(memory_limit)}; raise memory_limit, "
            "or reduce the columns first, as TruncatedSVD does"
        )


def check_classes(n_classes: int, n_rows: int) -> None:
    """Refuse labels that are too varied to be classes."""
    cure = "it looks like an ID or a number to regress on: choose another target, or regression"
    if n_classes > MAX_CLASSES:
        raise InputError(
            f"the target has {n_classes:,} distinct labels, whose scores would need "
            f"{format_size(8 * n_classes * n_rows)}, and the limit is {MAX_CLASSES:,} classes; "
            + cure
        )
    if n_classes == n_rows > MAX_LONE_CLASSES:
        raise InputError(f"each of the {n_rows:,} rows has a label of its own; {cure}")
