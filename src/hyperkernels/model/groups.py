"""Two answers for a table whose rows come in groups, such as the visits of patients.

One kernel serves both. The model is checked with whole groups held out, which is the test for a new
group. Beside it stands one that is checked a row at a time, which is the test for a known group.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.runtime.arrays import Matrix
from hyperkernels.storage.registry import storable

Method = TypeVar("Method", bound=Callable[..., Matrix])


@storable("KnownGroups")
@dataclass(frozen=True, eq=False)
class KnownGroups:
    """The `model` for rows whose code in the place `group` occurred at fit."""

    model: Any
    group: int


def by_group(method: Method) -> Method:
    """Let a model's `known` groups, if it has any, answer for their own rows."""

    @wraps(method)
    def routed(model: Any, rows: Rows, *options: Any) -> Matrix:
        if model.known is None or not (known := rows.codes[:, model.known.group] >= 0).any():
            return method(model, rows, *options)
        found = method(model.known.model, rows[known], *options)
        answers = np.empty((len(rows), *found.shape[1:]))
        answers[known] = found
        if not known.all():
            answers[~known] = method(model, rows[~known], *options)
        return answers

    return cast(Method, routed)
