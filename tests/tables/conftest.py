import warnings
from contextlib import nullcontext

import pandas as pd
import pyarrow as pa
import pytest

from hyperkernels import InputWarning
from hyperkernels.tables.parsing import infer_columns, read_columns
from hyperkernels.tables.table import Table


def _table(cells, name):
    if isinstance(cells, list) and all(isinstance(each, str | None) for each in cells):
        return Table([name], [pa.chunked_array([cells], pa.string())], range(len(cells)))
    return Table.of(pd.DataFrame({name: cells}))


@pytest.fixture
def read():
    """`read(cells)` types a column, and `read(cells, new)` reads new cells of it.

    A warning that the test does not expect is an error.
    """
    warnings.simplefilter("error", InputWarning)

    def read(cells, new=None, name="a"):
        with nullcontext() if new is None else warnings.catch_warnings(action="ignore"):
            (column,) = infer_columns(_table(cells, name))
        if new is None:
            return column
        return read_columns(_table(new, name), [column.kind], [column.notation])[0]

    return read
