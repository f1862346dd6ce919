"""Each row's strongest reasons, as columns of a command's output."""

import datetime
from typing import Any

import numpy as np
import pandas as pd

from hyperkernels.inspection.explanation import explain
from hyperkernels.model.compact.model import CompactModel
from hyperkernels.model.model import Model
from hyperkernels.runtime.arrays import Indices
from hyperkernels.runtime.errors import InputError
from hyperkernels.tables.plain import plain_cells
from hyperkernels.tables.table import Table

_PARTS = ("", "_value", "_effect")


def target_suffixes(model: Model | CompactModel) -> list[str]:
    """What tells the output's columns of several targets apart."""
    names = model.target_names
    return [f"_{name}" for name in names] if len(names) > 1 else [""]


class Reasons:
    """Up to `count` reasons for each target."""

    def __init__(self, model: Model | CompactModel, count: int, memory_limit: int) -> None:
        if count and isinstance(model, CompactModel):
            raise InputError(
                "a compact model holds no training rows, which --reasons needs; use the full model"
            )
        self._model, self._count = model, min(count, sum(each.is_feature for each in model.columns))
        self._memory_limit = memory_limit
        self.names = [
            f"reason_{rank}{part}{suffix}"
            for suffix in target_suffixes(model)
            for rank in range(1, self._count + 1)
            for part in _PARTS
        ]

    def __call__(self, table: Table, classes: Indices | None = None) -> list[Any]:
        """The columns of `names`. A classifier's effects are on the probabilities of `classes`."""
        if not self._count or isinstance(self._model, CompactModel):
            return []
        explanation = explain(self._model, table, self._memory_limit)
        used = self._model.encoder.used
        effects = np.atleast_3d(explanation.values)[:, used]
        features = np.flatnonzero([self._model.columns[j].is_feature for j in used])
        if classes is not None:
            effects = np.take_along_axis(effects, classes[:, None, None], 2)
        names = np.array(explanation.feature_names, object)[used]
        cells, rows, columns = self._cells(table.select(used)), np.arange(len(table)), []
        for of_output in np.moveaxis(effects, 2, 0):
            order = np.argsort(-np.abs(of_output[:, features]), axis=1, kind="stable")
            for places in features[order].T[: self._count]:
                columns += [names[places], cells[rows, places], of_output[rows, places]]
        return columns

    def _cells(self, used: Table) -> Any:
        """As they were read: None if missing, 3 for 3.0, and a day without its midnight."""
        cells = plain_cells(used.columns).astype(object)
        cells[pd.isna(cells) | (cells == "")] = None
        origins = [notation.origin for notation in self._model.encoder.notations]
        return np.frompyfunc(_tidy, 2, 1)(cells, np.array(origins, object))


def _tidy(cell: Any, origin: int) -> Any:
    if isinstance(cell, int) or (
        isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53
    ):
        return int(cell) + origin
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return cell.date()
    return cell + origin if origin and cell is not None else cell
