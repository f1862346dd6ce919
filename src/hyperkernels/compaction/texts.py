"""Making the n-gram vectors of texts that were never written."""

import numpy as np
from scipy import sparse

from hyperkernels.data.ngrams import pack
from hyperkernels.data.vectors import N_BUCKETS, VALUE_BITS, Vectors
from hyperkernels.runtime.arrays import Vector


def as_vectors(matrix: sparse.csr_array, squares: Vector) -> Vectors:
    """The rows of `matrix`, none of which is 0, scaled to these squared lengths."""
    buckets, starts = matrix.indices.astype(np.uint32), matrix.indptr.astype(np.intp)
    each_entry = np.arange(matrix.nnz, dtype=np.uint32)
    entries, _, whole = pack(
        buckets, each_entry, starts, matrix.data, np.ones(N_BUCKETS), VALUE_BITS
    )
    return Vectors(np.arange(len(whole)), starts, entries, np.sqrt(squares / whole), squares)
