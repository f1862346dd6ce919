"""A text column as a few numbers, for what cannot take sparse vectors."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from hyperkernels.data.vectors import Vectors
from hyperkernels.kernels.text_products import Index
from hyperkernels.runtime.arrays import Matrix
from hyperkernels.storage.registry import storable

_LANDMARKS = 500
_NEGLIGIBLE = 1e-9  # of the total variance


@storable("TextComponents")
@dataclass(frozen=True, eq=False)
class Components:
    """Kernel PCA on `landmarks`: a text's inner products with them, times `axes`."""

    landmarks: Vectors
    axes: Matrix

    @classmethod
    def of(cls, text: Vectors, count: int) -> Self:
        """At most `count` components, fitted to the first rows, which must be in random order."""
        landmarks = text[np.arange(min(len(text), _LANDMARKS))]
        gram = Index.of(landmarks).products(landmarks)
        means = gram.mean(axis=0)
        variances, axes = np.linalg.eigh(gram - means - means[:, None] + means.mean())
        leading = np.flatnonzero(variances > _NEGLIGIBLE * gram.trace())[::-1][:count]
        return cls(landmarks, axes[:, leading] / np.sqrt(variances[leading]))

    def __call__(self, text: Vectors) -> Matrix:
        return self._index.products(text) @ self.axes

    @cached_property
    def _index(self) -> Index:
        return Index.of(self.landmarks)
