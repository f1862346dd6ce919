"""Making the n-gram vectors of texts that were never written."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hyperkernels.data.ngrams import pack
from hyperkernels.data.vectors import N_BUCKETS, VALUE_BITS, Vectors
from hyperkernels.runtime.arrays import Vector


def restricted_to(text: Vectors, buckets: NDArray[np.int32]) -> Vectors:
    """As if all n-grams outside these `buckets` were new: they add only to a text's length."""
    if text.is_blank:
        return text
    is_kept = np.zeros(N_BUCKETS, bool)
    is_kept[buckets] = True
    blanked = text.entries >> VALUE_BITS << VALUE_BITS
    return replace(
        text, entries=np.where(is_kept[text.entries >> VALUE_BITS], text.entries, blanked)
    )


def as_vectors(matrix: sparse.csr_array, squares: Vector) -> Vectors:
    """The rows of `matrix`, none of which is 0, scaled to these squared lengths."""
    buckets, starts = matrix.indices.astype(np.uint32), matrix.indptr.astype(np.intp)
    each_entry = np.arange(matrix.nnz, dtype=np.uint32)
    entries, _, whole = pack(
        buckets, each_entry, starts, matrix.data, np.ones(N_BUCKETS), VALUE_BITS
    )
    return Vectors(np.arange(len(whole)), starts, entries, np.sqrt(squares / whole), squares)
