"""Which vectors of text a fit can afford, in a table with more of them than memory allows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from hyperkernels.data.vectors import Vectors
from hyperkernels.encoding.columns.encoder import Encoder
from hyperkernels.encoding.columns.text import TextEncoder
from hyperkernels.encoding.targets import Task
from hyperkernels.runtime.arrays import Indices, Matrix
from hyperkernels.runtime.remarks import warn

# Learning holds each text's inner products, a triangle for about so many rows, and its index.
_LEARNED_ROWS, _BYTES_PER_PAIR, _INDEX_BYTES = 1000, 4, 3e6
_MEMORY_SHARE = 0.45
_ALWAYS_AFFORDABLE = 4


def affordable_texts(n_rows: int, memory_limit: float, task: Task) -> float:
    """On how many columns of text the kernels can be learned. A classifier learns two at once."""
    n_kernels = 2 if task == "classification" else 1
    each = n_kernels * (_BYTES_PER_PAIR * min(n_rows, _LEARNED_ROWS) ** 2 + _INDEX_BYTES)
    return max(np.floor(_MEMORY_SHARE * memory_limit / each), _ALWAYS_AFFORDABLE)


def keep_best_texts(
    encoder: Encoder, values: Sequence[Any], targets: NDArray[Any], rows: Indices, most: float
) -> Encoder:
    """`encoder` with vectors for only the `most` texts that align best with the targets.

    `rows` must be in random order, since only the first of them are used.
    """
    used = zip(encoder.used, encoder.features, values, strict=True)
    texts = {j: (text, cells) for j, text, cells in used if isinstance(text, TextEncoder)}
    if len(texts) <= most:
        return encoder
    rows = rows[:_LEARNED_ROWS]
    target_gram = _target_gram(targets[rows])
    alignments = {
        j: max(_alignment(vectors, target_gram) for vectors in text.views(cells, rows)[1])
        for j, (text, cells) in texts.items()
    }
    best = sorted(texts, key=lambda j: -alignments[j])[: int(most)]
    warn(
        f"of {len(texts)} columns of text, only the {len(best)} that tell most of the target are "
        "used, for want of memory; to use more, raise memory_limit"
    )
    return encoder.keeping_texts(np.isin(encoder.layout.texts, best), coded=texts)


def _target_gram(targets: NDArray[Any]) -> Matrix:
    """The centred Gram matrix of labels, shape (n,), or of the ranks of numbers, shape (n, q)."""
    if targets.ndim == 1:
        return _centred((targets[:, None] == targets).astype(np.float64))
    ranks = scipy.stats.rankdata(targets, axis=0)
    return _centred(ranks @ ranks.T)


def _alignment(vectors: Vectors, target_gram: Matrix) -> float:
    """The centred kernel alignment with the targets, up to a constant factor."""
    matrix = vectors.matrix()
    gram = _centred((matrix @ matrix.T).toarray())
    return float(np.vdot(gram, target_gram) / (np.linalg.norm(gram) or 1.0))


def _centred(gram: Matrix) -> Matrix:
    """Centre in place, and zero the diagonal, on which any text agrees with any target."""
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    np.fill_diagonal(gram, 0)
    return gram
