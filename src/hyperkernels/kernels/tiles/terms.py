"""The sums over features that a learned kernel is made of, prepared for the compiled `loops`."""

from collections.abc import Callable

import numpy as np

from hyperkernels.data.rows import RANK_RANGE, Rows
from hyperkernels.kernels.text_products import Indexes
from hyperkernels.kernels.tiles import loops
from hyperkernels.runtime.arrays import Matrix

_NO_SERIES = np.empty((0, 4))


class Terms:
    """Each row of `weights` is a term: the `additive` one, if there is one, and then distances.

    The first distance is on the numbers times `mixing`. Features without any weight cost nothing.
    """

    def __init__(
        self, weights: Matrix, mixing: Matrix | None, like: Rows, *, additive: bool
    ) -> None:
        self._weights, self._mixing, self._additive = weights, mixing, additive
        p, first_text = like.widths[0], weights.shape[1] - len(like.texts)
        self._axes, self.used, self.used_texts = (
            each.nonzero()[0] for each in like.by_view(weights.max(axis=0))
        )
        self.n_ranks = int(self.used.searchsorted(like.widths[1]))
        signed = weights.copy()
        signed[: int(additive)] *= -1
        self.step_weights = np.zeros((len(weights), len(self.used) + -len(self.used) % 4))
        self.step_weights[:, : len(self.used)] = signed.take(p + self.used, axis=1)
        self.text_weights = -2 * signed.take(first_text + self.used_texts, axis=1)

    def factors(self, rows: Rows, *, as_columns: bool = False) -> tuple[Matrix, Matrix]:
        """The `lefts` and `x` of a tile, or its `rights` and `y`."""
        numbers = rows.numbers
        mixed = numbers if self._mixing is None else numbers @ self._mixing
        norms = np.array([text.norms for text in rows.texts]).reshape(len(rows.texts), len(rows))
        views = numbers, mixed, rows.ranks, rows.codes, RANK_RANGE, norms
        return loops.factors(
            *views, self._weights, self._axes, self.used, self._additive, as_columns
        )

    def against(self, y: Rows, series: Matrix = _NO_SERIES) -> Callable[[Rows], Matrix]:
        """x ↦ the sum of the terms against `y`, on one thread.

        The last terms are distances, each passed through its row of `series`. At most one term
        comes before them, and is added as it is.
        """
        columns, indexes = self.factors(y, as_columns=True), Indexes(y.texts, self.used_texts)
        n, of_steps = len(y), (self.step_weights, self.n_ranks)

        def evaluate(x: Rows) -> Matrix:
            texts = indexes.products(x.texts, (len(x), n))
            return loops.evaluate(
                *self.factors(x), *columns, *of_steps, texts, self.text_weights, series
            )

        return evaluate
