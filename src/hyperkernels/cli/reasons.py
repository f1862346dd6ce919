"""Each row's strongest reasons, as columns of a command's output."""

import datetime
from typing import Any

import numpy as np
import pandas as pd

from hyperkernels.runtime.arrays import Indices
from hyperkernels.tables.plain import plain_cells
from hyperkernels.tables.table import Table

_PARTS = ("", "_value", "_effect")


class Reasons:
    """Up to `count` reasons for each of the outputs that have these `suffixes`."""

    def __init__(self, model: Any, count: int, suffixes: list[str]) -> None:
        self._model, self._count = model, min(count, len(model.encoder_.used))
        self.names = [
            f"reason_{rank}{part}{suffix}"
            for suffix in suffixes
            for rank in range(1, self._count + 1)
            for part in _PARTS
        ]

    def __call__(self, table: Table, classes: Indices | None = None) -> list[Any]:
        """The columns of `names`. A classifier's effects are on the probabilities of `classes`."""
        if not self._count:
            return []
        explanation, used = self._model.explain(table), self._model.encoder_.used
        effects = np.atleast_3d(explanation.values)[:, used]
        if classes is not None:
            effects = np.take_along_axis(effects, classes[:, None, None], 2)
        names = np.array(explanation.feature_names, object)[used]
        cells, rows, columns = self._cells(table.select(used)), np.arange(len(table)), []
        for of_output in np.moveaxis(effects, 2, 0):
            for places in np.argsort(-np.abs(of_output), axis=1, kind="stable").T[: self._count]:
                columns += [names[places], cells[rows, places], of_output[rows, places]]
        return columns

    def _cells(self, used: Table) -> Any:
        """As they were read: None if missing, 3 for 3.0, and a day without its midnight."""
        cells = plain_cells(used.columns).astype(object)
        cells[pd.isna(cells) | (cells == "")] = None
        origins = [notation.origin for notation in self._model.encoder_.notations]
        return np.frompyfunc(_tidy, 2, 1)(cells, np.array(origins, object))


def _tidy(cell: Any, origin: int) -> Any:
    if isinstance(cell, int) or (
        isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53
    ):
        return int(cell) + origin
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return cell.date()
    return cell + origin if origin and cell is not None else cell
