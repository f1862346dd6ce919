"""Rows as the kernels see them."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hyperkernels.data.vectors import Vectors
from hyperkernels.runtime.arrays import Indices, Mask, Matrix, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.storage.registry import storable

# Stored rows are in these terms, so changing either takes a migration.
UNSEEN_LEVEL = -1
RANK_RANGE = 3.0


@storable("Rows")
@dataclass(frozen=True, eq=False)
class Rows:
    """Four views of n rows, with no value missing. Each array is C-contiguous.

    numbers, shape (n, p): compared by squared differences.
    ranks, shape (n, r): compared by absolute differences.
    codes, shape (n, c): compared for equality; 0, 1, ... or `UNSEEN_LEVEL`.
    texts, t sparse vectors of n-grams for each row: compared by squared distances.
    excess, shape (n, p): no kernel sees it. At the first number of each column of new rows, it says
        by how many ranges of the training rows the value lay outside them, or is NaN for a gap that
        the encoder cannot mark. None stands for zeros.
    auxiliary, shape (n,): no kernel sees this either. It is each row's exposure or error of
        measurement, if the table has a column for one, and NaN where a row gives none.
    """

    numbers: Matrix
    ranks: Matrix
    codes: NDArray[np.int32]
    texts: tuple[Vectors, ...] = ()
    excess: Matrix | None = None
    auxiliary: Vector | None = None

    @classmethod
    def of(cls, x: "Rows | ArrayLike", *, objects: bool = False) -> "Rows":
        """`x` itself if it is `Rows`; otherwise a numeric matrix, taken as given.

        For a kernel on `objects`, a column of those stands in the place of the numbers.
        """
        if isinstance(x, Rows):
            return x
        numbers = column_of_objects(x) if objects else np.ascontiguousarray(x, dtype=np.float64)
        if numbers.ndim != 2:
            raise InputError(f"rows must have shape (n, columns), not {numbers.shape}")
        n = len(numbers)
        return cls(numbers, np.empty((n, 0)), np.empty((n, 0), np.int32))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        excess = None
        if any(part.excess is not None for part in parts):
            excess = np.concatenate(
                [
                    np.zeros_like(each.numbers) if each.excess is None else each.excess
                    for each in parts
                ]
            )
        auxiliary = None
        if any(part.auxiliary is not None for part in parts):
            auxiliary = np.concatenate([part.auxiliary_or(np.nan) for part in parts])
        return cls(
            np.concatenate([part.numbers for part in parts]),
            np.concatenate([part.ranks for part in parts]),
            np.concatenate([part.codes for part in parts]),
            tuple(map(Vectors.concatenate, zip(*(part.texts for part in parts), strict=True))),
            excess,
            auxiliary,
        )

    def auxiliary_or(self, default: float) -> Vector:
        """The `auxiliary` values, with this in the place of any that a row does not give."""
        if self.auxiliary is None:
            return np.full(len(self), default)
        return np.where(np.isnan(self.auxiliary), default, self.auxiliary)

    @property
    def widths(self) -> tuple[int, int, int, int]:
        """(p, r, c, t)."""
        return self.numbers.shape[1], self.ranks.shape[1], self.codes.shape[1], len(self.texts)

    @property
    def row_bytes(self) -> float:
        """What a model spends on each row that it keeps."""
        return 8 * sum(self.widths[:3]) + sum(text.row_bytes for text in self.texts)

    def by_view(self, values: NDArray[Any]) -> list[NDArray[Any]]:
        """A value for each feature, as those of the numbers, the ranks and codes, and the texts."""
        p, texts = self.numbers.shape[1], len(values) - len(self.texts)
        return [values[:p], values[p:texts], values[texts:]]

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, which: slice | NDArray[Any]) -> Self:
        texts = tuple(text[which] for text in self.texts)
        excess = None if self.excess is None else self.excess[which]
        auxiliary = None if self.auxiliary is None else self.auxiliary[which]
        views = self.numbers[which], self.ranks[which], self.codes[which]
        return type(self)(*views, texts, excess, auxiliary)


def column_of_objects(x: Any) -> NDArray[Any]:
    """A sequence of objects, or a table of one column, as an array of shape (n, 1)."""
    if isinstance(x, str | bytes | Mapping | Set) or not hasattr(x, "__len__"):
        raise InputError(f"give a list with an object for each row, not a {type(x).__name__}")
    if hasattr(x, "columns") or (
        isinstance(x, np.ndarray) and x.dtype.kind in "OUT" and x.ndim == 2
    ):
        if x.shape[1] != 1:
            raise InputError(f"a kernel on objects takes one column, not {x.shape[1]}; select it")
        return np.asarray(x).astype(object, copy=False)
    return np.fromiter(x, object, len(x))[:, None]


@storable("Layout")
@dataclass(frozen=True, eq=False)
class Layout:
    """Which of a table's `n_columns` input columns each feature of `Rows` came from.

    `group` is the place among the codes of the one that ties rows together, if one does.
    `components` says, for each number and rank, which component of a vector it is; else 0.
    `normal_scores` has the places among the numbers of those that are; each follows its z-score.
    `monotone` has the places of the z-scores with which the answer must rise or fall, as their
    `directions` of ±1 say.
    """

    numbers: Indices
    ranks: Indices
    codes: Indices
    n_columns: int
    texts: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    group: int | None = None
    components: Indices | int = 0
    normal_scores: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    monotone: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    directions: Indices = field(default_factory=lambda: np.empty(0, np.intp))

    def with_more_numbers(self, count: int) -> Self:
        """With `count` further columns after the last, each of which gives one number.

        It is for another function of the rows, which need not be monotone.
        """
        numbers = np.append(self.numbers, self.n_columns + np.arange(count))
        known = np.broadcast_to(self.components, len(self.numbers) + len(self.ranks))
        components = np.insert(known, [len(self.numbers)] * count, 0)
        return replace(
            self,
            numbers=numbers,
            n_columns=self.n_columns + count,
            components=components,
            monotone=self.monotone[:0],
            directions=self.directions[:0],
        )

    @property
    def constrained(self) -> Mask:
        """Which features move with a monotone column's value. Its missing indicator does not."""
        found = np.zeros(len(self.owners), bool)
        found[self.monotone] = True
        found[np.intersect1d(self.normal_scores, self.monotone + 1)] = True
        found[
            len(self.numbers) + np.flatnonzero(np.isin(self.ranks, self.numbers[self.monotone]))
        ] = True
        return found

    @property
    def owners(self) -> Indices:
        """The input column of each feature: numbers, then ranks, codes and texts."""
        return np.concatenate([self.numbers, self.ranks, self.codes, self.texts])

    @property
    def variables(self) -> Indices:
        """`owners` without the texts, with a column for each place in a sequence or a vector."""
        stride = self.n_columns + len(self.codes)
        numeric = np.append(self.numbers, self.ranks) + stride * self.components
        further = np.diff(self.codes, prepend=-1) == 0
        codes = np.where(further, self.n_columns + np.arange(len(self.codes)), self.codes)
        return np.append(numeric, codes)
