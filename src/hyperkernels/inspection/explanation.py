"""The reasons for a model's answers, in the terms of the caller's table."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperkernels.data.rows import Rows
from hyperkernels.encoding.fixed_encoder import read_with
from hyperkernels.inspection.shap import shapley_values
from hyperkernels.model.model import Model
from hyperkernels.runtime.arrays import Matrix
from hyperkernels.runtime.remarks import gathering_remarks
from hyperkernels.runtime.threads import using_threads
from hyperkernels.tables.plain import numeric_cells, shown_cells
from hyperkernels.tables.table import Table
from hyperkernels.tables.typed import TypedTable


@dataclass(frozen=True, eq=False)
class Explanation:
    """The reasons for m answers, laid out as in `shap.Explanation(**vars(explanation))`.

    Attributes
    ----------
    values : ndarray of shape (m, n_features) or (m, n_features, n_outputs)
        How far each column moves each answer from the base value.
    base_values : ndarray of shape (m,) or (m, n_outputs)
        The mean answer for the training rows, at the row's own exposure if it has one.
    data : ndarray of shape (m, n_features)
        The cells of the rows as numbers, with NaN where one is missing. A date is in seconds since
        1970. A level or a text is its place among those of the m rows, in sorted order.
    display_data : ndarray of shape (m, n_features)
        The cells as they were given: numbers, and anything else as text.
    feature_names : list of str
        The names of the columns.
    """

    values: Matrix
    base_values: Matrix
    data: NDArray[Any]
    display_data: NDArray[Any]
    feature_names: list[str]


def explain(model: Model, table: Table, memory_limit: int) -> Explanation:
    """The Shapley values of the model's outputs for each row, against the training rows."""
    encoder = model.encoder
    with gathering_remarks(), using_threads():
        background, (_, typed) = model.background, read_with(encoder, table)

        def with_base(rows: Rows) -> Matrix:
            """The base value is the last of each row's values."""
            own = shapley_values(model.unit_outputs, rows, background, encoder.layout, memory_limit)
            base = np.broadcast_to(background.base, (len(rows), 1, model.n_outputs))
            return model.exposures(rows)[:, None, None] * np.concatenate([own, base], axis=1)

        values = model.answer(
            TypedTable(table.names, typed, table.row_numbers, checked=table.checked),
            with_base,
            width=len(typed) * model.n_outputs,
        )
    # Numbers and dates that were given as text are taken as the model read them.
    given, used = list(table.columns), set(encoder.used)
    read = [
        typed[j] if j in used and not isinstance(cells, np.ndarray) else cells
        for j, cells in enumerate(given)
    ]
    return Explanation(
        np.moveaxis(model.shaped(np.moveaxis(values[:, :-1], 2, 1)), -1, 1),
        model.shaped(values[:, -1]),
        numeric_cells(read),
        shown_cells(given),
        [str(column.name) for column in model.columns],
    )
