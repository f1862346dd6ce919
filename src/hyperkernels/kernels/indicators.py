"""Letting a kernel on plain numbers see the categories and the text of a table too."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.base import Kernel
from hyperkernels.kernels.text_components import Components
from hyperkernels.runtime.arrays import Indices, Matrix
from hyperkernels.storage.registry import storable

_TEXT_COMPONENTS = 32


def text_components(rows: Rows) -> tuple[Components, ...]:
    """The principal components of each text of these training rows, which are in random order."""
    return tuple(Components.of(text, _TEXT_COMPONENTS) for text in rows.texts)


def count_levels(rows: Rows) -> Indices:
    """How many levels each category has in these training rows."""
    return rows.codes.max(axis=0).astype(np.intp) + 1


def with_indicators(rows: Rows, n_levels: Indices, texts: Sequence[Components] = ()) -> Matrix:
    """The numbers, then each category: two levels as one column of ±1, more as a column each.

    Then come the principal components of each text.
    A level never seen is all 0. A table with no usable column gives one column of zeros.
    """
    parts = [rows.numbers]
    for codes, count in zip(rows.codes.T, n_levels, strict=True):
        indicators = (codes[:, None] == np.arange(count)).astype(np.float64)
        parts.append(np.diff(indicators) if count == 2 else indicators)
    parts += [components(text) for components, text in zip(texts, rows.texts, strict=True)]
    numbers = np.hstack(parts)
    return numbers if numbers.shape[1] else np.zeros((len(rows), 1))


@storable("OnIndicators")
@dataclass(frozen=True, eq=False)
class OnIndicators(Kernel):
    """`kernel` on what `with_indicators` makes of the rows."""

    kernel: Kernel
    n_levels: Indices
    texts: tuple[Components, ...] = ()

    def gram(self, x: Rows, y: Rows) -> Matrix:
        return self.against(y)(x)

    def against(self, y: Rows) -> Callable[[Rows], Matrix]:
        against = self.kernel.against(Rows.of(with_indicators(y, self.n_levels, self.texts)))
        return lambda x: against(Rows.of(with_indicators(x, self.n_levels, self.texts)))
