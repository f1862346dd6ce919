"""Ridge regression that is linear in the n-grams of a long table, and in its other features.

What a text says is spread over many rare n-grams. Landmarks are too few to span those, and an
expert's rows too few to learn them. Conjugate gradients on the sparse rows have neither limit.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from hyperkernels.data.rows import Rows
from hyperkernels.data.sample import Sample
from hyperkernels.data.vectors import N_BUCKETS, VALUE_BITS, Entries, Vectors
from hyperkernels.kernels.indicators import count_levels
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.compiled import compiled
from hyperkernels.runtime.threads import parallel_map, slices
from hyperkernels.storage.registry import storable

# Tried in turn, while the rows that are held out gain by it. A text's vector has a length near 1.
_RIDGES = (27.0, 9.0, 3.0, 1.0, 1 / 3, 1 / 9)
_HELD_SHARE = 0.2
_TOLERANCE, _MAX_STEPS = 3e-3, 40
_PARTS = 4  # of the rows, for the threads; a fixed number, so that sums do not depend on those
_ARRAYS_HELD = 8 + _PARTS


@storable("TextRidge")
@dataclass(frozen=True, eq=False)
class TextRidge:
    """`coefficients` has a row for each bucket of the `texts`, and then for each of `_others`."""

    texts: tuple[int, ...]
    n_levels: Indices
    coefficients: Matrix

    @staticmethod
    def bytes_needed(n_texts: int, n_outputs: int) -> int:
        return 8 * _ARRAYS_HELD * N_BUCKETS * n_texts * n_outputs

    @classmethod
    def fit(cls, sample: Sample, texts: tuple[int, ...], checked: Indices) -> tuple[Self, Matrix]:
        """Also answers for the rows `checked`, each from a fit without its fold."""
        n_levels = count_levels(sample.rows)
        problem = _Problem(sample, _Design.of(sample.rows, texts, n_levels))
        held = np.unique(checked)
        n_folds = int(np.ceil(len(held) / (_HELD_SHARE * len(sample))))
        folds = [held[k::n_folds] for k in range(n_folds)]
        if sample.groups is not None:
            folds = [np.flatnonzero(sample.folds == k) for k in np.unique(sample.folds[held])]
        first, *others = folds
        answers, least, start = np.empty_like(sample.targets), np.inf, None
        for ridge in _RIDGES:
            start, found = problem.solve(ridge, first, start)
            loss = sample.weights[first] @ ((found - sample.targets[first]) ** 2).sum(axis=1)
            if loss >= least:
                break
            best, least, answers[first] = ridge, loss, found
        for fold in others:  # from nothing, as an earlier solution has seen this fold
            answers[fold] = problem.solve(best, fold, None)[1]
        coefficients = problem.solve(best, checked[:0], start)[0]
        return cls(texts, n_levels, coefficients), answers[checked]

    def __call__(self, rows: Rows) -> Matrix:
        return _Design.of(rows, self.texts, self.n_levels).times(self.coefficients)


@dataclass(frozen=True, eq=False)
class _Design:
    """The matrix X of some rows: the buckets of their `texts`, and then the `others`."""

    texts: list[Vectors]
    others: sparse.csr_array

    @classmethod
    def of(cls, rows: Rows, texts: tuple[int, ...], n_levels: Indices) -> Self:
        return cls([rows.texts[c] for c in texts], _others(rows, n_levels))

    def __getitem__(self, rows: slice) -> Self:
        return type(self)([text[rows] for text in self.texts], self.others[rows])

    def times(self, coefficients: Matrix) -> Matrix:
        """X @ coefficients."""
        *of_texts, of_others = self._split(coefficients)
        values = self.others @ of_others
        for x, own in zip(self.texts, of_texts, strict=True):
            _add_product(values, x.codes, x.starts, x.entries, x.scales, own, VALUE_BITS)
        return values

    def transposed_times(self, values: Matrix, power: int = 1) -> Matrix:
        """X' @ values, with each entry of X raised to the `power` 1 or 2."""
        sums = np.zeros((len(self.texts) * N_BUCKETS + self.others.shape[1], values.shape[1]))
        *of_texts, of_others = self._split(sums)
        of_others[:] = self.others.power(power).T @ values
        for x, own in zip(self.texts, of_texts, strict=True):
            _add_transposed(own, x.codes, x.starts, x.entries, x.scales, values, VALUE_BITS, power)
        return sums

    def _split(self, coefficients: Matrix) -> list[Matrix]:
        return np.split(coefficients, N_BUCKETS * np.arange(1, len(self.texts) + 1))


class _Problem:
    """(X'WX + ridge) coefficients = X'WY, for each output by itself."""

    def __init__(self, sample: Sample, design: _Design) -> None:
        self.sample, self.design = sample, design
        parts = slices(len(sample), -(-len(sample) // _PARTS))
        self._parts = [(part, design[part]) for part in parts]
        self._diagonal = design.transposed_times(sample.weights[:, None].copy(), power=2)

    def solve(self, ridge: float, held: Indices, start: Matrix | None) -> tuple[Matrix, Matrix]:
        """The coefficients with one copy of each of the rows `held` out, and those rows' values."""
        weights = self.sample.weights[:, None].copy()
        weights[held, 0] *= (1 - 1 / self.sample.copies[held]) * (self.sample.groups is None)
        scales = 1 / (self._diagonal + ridge)
        residual = self.design.transposed_times(weights * self.sample.targets)
        enough = _TOLERANCE**2 * _inner(residual, scales * residual)
        coefficients = np.zeros_like(residual) if start is None else start
        if start is not None:
            residual -= self._normal(start, weights) + ridge * start
        direction = scales * residual
        size = _inner(residual, direction)
        for _ in range(_MAX_STEPS):
            if (size <= enough).all():
                break
            image = self._normal(direction, weights) + ridge * direction
            step = size / np.maximum(_inner(direction, image), 1e-300)
            coefficients += step * direction
            residual -= step * image
            size, before = _inner(residual, scales * residual), size
            direction = scales * residual + size / np.maximum(before, 1e-300) * direction
        return coefficients, self.design.times(coefficients)[held]

    def _normal(self, coefficients: Matrix, weights: Matrix) -> Matrix:
        def of_part(part: tuple[slice, _Design]) -> Matrix:
            rows, design = part
            return design.transposed_times(weights[rows] * design.times(coefficients))

        return sum(parallel_map(of_part, self._parts))  # type: ignore[return-value]


def _inner(first: Matrix, second: Matrix) -> Vector:
    return np.einsum("ij,ij->j", first, second)


def _others(rows: Rows, n_levels: Indices) -> sparse.csr_array:
    """A constant, the numbers, the ranks, and an indicator of each level."""
    dense = sparse.csr_array(np.column_stack([np.ones(len(rows)), rows.numbers, rows.ranks]))
    known = (rows.codes >= 0) & (rows.codes < n_levels)
    places = np.nonzero(known)[0], (rows.codes + np.cumsum(n_levels) - n_levels)[known]
    levels = sparse.csr_array((np.ones(known.sum()), places), shape=(len(rows), n_levels.sum()))
    return sparse.hstack([dense, levels], format="csr")


@compiled
def _add_product(
    values: Matrix,
    rows: Indices,
    starts: Indices,
    entries: Entries,
    scales: Vector,
    coefficients: Matrix,
    bits: int,
) -> None:
    for i, k in enumerate(rows):
        own = entries[starts[k] : starts[k + 1]]
        for output in range(values.shape[1]):
            total = 0.0
            for entry in own:
                total += (entry & ((1 << bits) - 1)) * coefficients[
                    np.uint32(entry >> bits), output
                ]
            values[i, output] += scales[k] * total


@compiled
def _add_transposed(
    sums: Matrix,
    rows: Indices,
    starts: Indices,
    entries: Entries,
    scales: Vector,
    values: Matrix,
    bits: int,
    power: int,
) -> None:
    for i, k in enumerate(rows):
        own = entries[starts[k] : starts[k + 1]]
        for output in range(values.shape[1]):
            factor = values[i, output] * scales[k] ** power
            for entry in own:
                whole = entry & ((1 << bits) - 1)
                sums[np.uint32(entry >> bits), output] += factor * (
                    whole if power == 1 else whole * whole
                )
