"""Which classes meet in a pairwise machine. Of many classes, most pairs are never confused."""

import numpy as np

from hyperkernels.data.sample import Sample
from hyperkernels.data.sampling import leading
from hyperkernels.kernels.base import Kernel
from hyperkernels.model.class_pairs import ClassPairs
from hyperkernels.runtime.arrays import Matrix

# Up to this many classes, all meet each other and take part in a trial, whatever their distances.
FEW_CLASSES = 12
_ROWS_FOR_MEANS = 2000
# Each class meets its nearest ones: this many in all, and for each class within these limits.
_MEETINGS, _NEIGHBOURS = 1600, (6, 25)


def class_distances(kernel: Kernel, sample: Sample, n_classes: int) -> Matrix:
    """Squared, between the means of the classes under the kernel; shape (q, q)."""
    if n_classes <= FEW_CLASSES:
        return np.zeros((n_classes, n_classes))
    few = sample[leading(sample.labels, _ROWS_FOR_MEANS)]
    shares = (few.labels[:, None] == np.arange(n_classes)) / np.bincount(few.labels)
    products = shares.T @ kernel.expand(few.rows, few.rows, shares)
    return products.diagonal()[:, None] + products.diagonal() - 2 * products


def choose_pairs(distances: Matrix) -> ClassPairs:
    return ClassPairs.nearest(distances, int(np.clip(_MEETINGS // len(distances), *_NEIGHBOURS)))
