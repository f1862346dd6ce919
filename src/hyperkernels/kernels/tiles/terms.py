"""The sums over features that a learned kernel is made of, prepared for the compiled `loops`."""

from collections.abc import Callable

import numpy as np

from hyperkernels.data.rows import RANK_RANGE, Rows
from hyperkernels.kernels.text_products import Indexes
from hyperkernels.kernels.tiles import loops
from hyperkernels.kernels.tiles.strips import STRIP_ROWS, STRIP_WIDTH, packed_in_strips
from hyperkernels.runtime.arrays import Matrix

_TILE_ROWS, _TILE_COLUMNS = 32, 256
_CHANGE_COST = 8  # updating the sums for one feature takes as long as adding this many in strips
_NO_SERIES, _NO_DECAYS = np.empty((0, 4)), np.empty((0, 0))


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
        depth, n_ranks = len(self._axes) + 2, int(self.used.searchsorted(like.widths[1]))
        self.counts, self._n_factors = (depth, n_ranks, len(self.used)), len(weights) * depth
        signed = weights.copy()
        signed[: int(additive)] *= -1
        # The steps are padded to a multiple of four, by which their gradient's loop is unrolled.
        self.step_weights = np.zeros((len(weights), len(self.used) + -len(self.used) % 4))
        self.step_weights[:, : len(self.used)] = signed.take(p + self.used, axis=1)
        self.text_weights = -2 * signed.take(first_text + self.used_texts, axis=1)

    def factors(self, rows: Rows, *, as_columns: bool = False) -> Matrix:
        """The `lefts` or the `rights` of tiles, with room for a strip past the last row."""
        numbers, weights = rows.numbers, self._weights
        mixed = numbers if self._mixing is None else numbers @ self._mixing
        of_texts = np.zeros((len(rows), len(weights)))
        for text, own in zip(
            rows.texts, weights.T[weights.shape[1] - len(rows.texts) :], strict=True
        ):
            of_texts += text.norms[:, None] * own
        n_rows = len(rows) + (-len(rows) % STRIP_WIDTH if as_columns else STRIP_ROWS)
        factors = np.zeros((n_rows, self._n_factors + self.step_weights.shape[1]))
        views = numbers, mixed, rows.ranks, rows.codes, RANK_RANGE, of_texts
        loops.fill_factors(
            factors, *views, weights, self._axes, self.used, self._additive, as_columns
        )
        return packed_in_strips(factors) if as_columns else factors

    def steps(self, lefts: Matrix) -> Matrix:
        """The used ranks and codes of the rows that gave these `lefts`; shape (steps, rows)."""
        return np.ascontiguousarray(lefts[:-STRIP_ROWS, self._n_factors :].T)

    def scratch(self, shape: tuple[int, int], series: Matrix) -> Matrix:
        """What `loops.evaluate` needs for tiles of this shape."""
        return np.empty((len(series) + 1, (shape[0] + STRIP_ROWS) * shape[1] + STRIP_WIDTH))

    def against(self, y: Rows, series: Matrix = _NO_SERIES) -> Callable[[Rows], Matrix]:
        """x ↦ the sum of the terms against `y`, on one thread.

        The last terms are distances, each passed through its row of `series`. At most one term
        comes before them, and is added as it is.
        """
        columns, indexes = self.factors(y, as_columns=True), Indexes(y.texts, self.used_texts)
        n, weights = len(y), self.step_weights

        def evaluate(x: Rows) -> Matrix:
            m, lefts, counts, sums, texts = len(x), self.factors(x), self.counts, None, None
            values, firsts = np.empty((m, n)), np.arange(0, m, _TILE_ROWS)
            if len(self.used_texts):
                texts = indexes.products(x.texts, (m, n)).reshape(len(self.used_texts), m * n)
            # On a single tile of columns, updating would not repay its compilation.
            if n > _TILE_COLUMNS and self._change_little(lefts[: min(m, _TILE_ROWS)]):
                counts, sums = (counts[0], 0, 0), np.empty((len(weights), _TILE_COLUMNS))
            shape = min(m, _TILE_ROWS), _TILE_COLUMNS
            tiles, operands = (
                (values, _NO_DECAYS, firsts, n * firsts, shape),
                (lefts, columns, weights),
            )
            scratch = self.scratch(shape, series), sums
            loops.evaluate(*tiles, *operands, counts, texts, self.text_weights, series, *scratch)
            return values

        return evaluate

    def _change_little(self, lefts: Matrix) -> bool:
        """Whether these rows differ from their predecessors in few ranks and codes."""
        if len(lefts) <= _CHANGE_COST:
            return False
        steps = lefts[:, self._n_factors :]
        changes = len(self.used) + np.count_nonzero(steps[1:] != steps[:-1])
        return bool(_CHANGE_COST * changes < len(self.used) * len(steps))
